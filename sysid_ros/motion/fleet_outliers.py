"""Outliers among several robots' estimates, by a random-effects model.

    log(estimate) = centre + the robot's own difference + the estimate's error

The differences have the standard deviation `spread`, and each error has what its interval gives.

The limit rises with the number of comparisons, and where few robots give that deviation.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri, stdtrit

from sysid_ros.data.estimate import Estimate
from sysid_ros.data.log import Array

FEWEST = 4  # robots
LEAST = 0.05  # a smaller relative difference does not matter
_SUSPECT = 5.0  # robust standard deviations, past which a robot has no say in the centre and spread
_UNKNOWN = 10.0  # the error of an estimate whose interval is open


@dataclass(frozen=True)
class FleetSpread:
    """A fleet's typical value of one quantity, its variation, and which robots are outliers.

    Attributes:
        spread: The relative standard deviation between robots, beyond their estimates' errors.
        low: With `high`, the values between which no robot stands apart, however well it is known.
        apart: For each estimate, whether it is an outlier.
    """

    centre: float
    spread: float
    low: float
    high: float
    apart: tuple[bool, ...]


def find_outliers(
    estimates: Sequence[Estimate], chance: float, least: float = 0.0
) -> FleetSpread | None:
    """Find the outliers among positive estimates, or return None if they are too few.

    `chance` is that of naming any robot in a fleet of like ones. A difference of less than `least`,
    in the estimates' unit, does not count.
    """
    if len(estimates) < FEWEST:
        return None
    with np.errstate(divide='ignore'):
        values, low, high = np.log(np.maximum([(e.value, e.low, e.high) for e in estimates], 0)).T
    offsets = values - np.median(values)
    # An interval may be lopsided: the side towards the others counts.
    errors = np.where(offsets > 0, values - low, high - values) / 1.96
    errors = np.clip(errors, 1e-6, _UNKNOWN)
    usual = np.abs(offsets) <= _SUSPECT * np.hypot(1.4826 * np.median(np.abs(offsets)), errors)
    usual[np.argsort(np.abs(offsets))[: FEWEST - 1]] = True
    centre, spread, scatter = _pooled(values[usual], errors[usual])

    tail, count = 1 - chance / len(values) / 2, int(usual.sum())
    sigmas, student = float(ndtri(tail)), float(stdtrit(count - 1, tail))
    # The spread, the centre's own error, and room for a spread that few robots may hide.
    unseen = (student**2 - sigmas**2) * scatter**2 * (1 + 1 / count)
    reach = math.sqrt(sigmas**2 * (spread**2 + scatter**2 / count) + unseen)
    typical = math.exp(centre)
    margin = max(LEAST * typical, least)
    bottom = min(typical * math.exp(-min(reach, _UNKNOWN)), typical - margin)
    top = max(typical * math.exp(min(reach, _UNKNOWN)), typical + margin)
    apart = np.abs(values - centre) > np.hypot(reach, sigmas * errors)
    apart &= np.abs(np.exp(values) - typical) > margin
    return FleetSpread(typical, spread, max(bottom, 0.0), top, tuple(apart.tolist()))


def _pooled(values: Array, errors: Array) -> tuple[float, float, float]:
    """Return the centre, Paule and Mandel's spread, and the scatter seen, errors included."""

    def excess(spread: float) -> float:
        weights = 1 / (spread**2 + errors**2)
        return float(
            weights @ (values - np.average(values, weights=weights)) ** 2 - len(values) + 1
        )

    spread = float(brentq(excess, 0.0, 2 * np.ptp(values))) if excess(0.0) > 0 else 0.0
    weights = 1 / (spread**2 + errors**2)
    scatter = math.sqrt((excess(spread) / (len(values) - 1) + 1) / weights.mean())
    return float(np.average(values, weights=weights)), spread, scatter
