"""The wheelbase, the joint's offset and the understeer, from a steering joint and the turn rate."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares
from scipy.special import stdtrit

from sysid_ros.bases.car import STEER
from sysid_ros.data.arrays import inverse_gram
from sysid_ros.data.estimate import Estimate, half_width
from sysid_ros.data.log import Array, Log
from sysid_ros.motion.steering.geometry import has_turn_rate, speed_and_turn_rate

_WINDOW = 2.0  # s over which turns are compared, so that a twist's own lag biases nothing
_FEWEST_WINDOWS = 8
_LEAST_CORNERING = 2.5  # m/s² per rad of steering, so about 1 m/s² in a usual turn
SIGNIFICANT = 1.7  # half-widths, which chance exceeds once in 1,000 times


@dataclass(frozen=True)
class JointGeometry:
    """The values at which the joint's angle plus `offset` gives the odometry's turn rate."""

    wheelbase: Estimate
    offset: Estimate
    understeer: Estimate | None = None


def fit_joint(log: Log) -> JointGeometry | None:
    """Return the geometry, or None without a joint or if it does not explain the turns."""
    parts = [part for part in log.segments if STEER in part.velocities and has_turn_rate(part)]
    rows = [
        (
            p.times,
            np.diff(p.times, prepend=p.times[0]),
            p.velocities[STEER],
            *speed_and_turn_rate(p),
        )
        for p in parts
    ]
    samples = np.hstack([np.array(one) for one in rows] or [np.zeros((5, 0))])
    times, steps, angles, speeds, rates = samples[:, np.isfinite(samples).all(axis=0)]
    _, windows = np.unique(times // _WINDOW, return_inverse=True)
    turns, ideal = (np.bincount(windows, steps * one) for one in (rates, speeds * np.tan(angles)))
    if len(turns) < _FEWEST_WINDOWS or not turns @ ideal > 0:
        return None

    def errors(values: Array) -> Array:
        length = values[0] + (values[2] * speeds**2 if len(values) > 2 else 0.0)
        predicted = np.bincount(windows, steps * speeds * np.tan(angles + values[1]) / length)
        return np.asarray(turns - predicted, float)

    def estimates(start: list[float]) -> list[Estimate]:
        found = least_squares(errors, start, x_scale='jac')
        pulls = found.jac @ inverse_gram(found.jac.T @ found.jac)
        leverages = np.minimum((pulls * found.jac).sum(axis=1), 0.9)
        variances = (found.fun**2 / (1 - leverages)) @ pulls**2
        halves = stdtrit(len(turns) - len(start), 0.975) * np.sqrt(np.abs(variances))
        return [
            Estimate(v, v - h, v + h)
            for v, h in zip(found.x.tolist(), halves.tolist(), strict=True)
        ]

    plain = estimates([float(ideal @ ideal / (turns @ ideal)), 0.0])
    whole = estimates([plain[0].value, plain[1].value, 0.0])
    top = float(np.abs(speeds).max())
    chosen = whole if shows_understeer(whole[2], whole[0].value, top) else plain
    misfit = math.sqrt(
        np.sum(errors(np.array([one.value for one in chosen])) ** 2) / (turns @ turns)
    )
    return JointGeometry(*chosen) if misfit < 0.3 and chosen[0].low > 0 else None


def shows_understeer(found: Estimate, wheelbase: float, top_speed: float) -> bool:
    """Return whether understeer is beyond chance, and takes 2 % off the turn at the top speed.

    The car must be fast enough for its tyres to slip, and its speeds varied enough to tell that
    from the steering's gain. Otherwise the gain holds it.
    """
    size, doubt = (one * top_speed**2 / wheelbase for one in (abs(found.value), half_width(found)))
    is_fast = top_speed**2 / wheelbase > _LEAST_CORNERING
    return is_fast and size > max(SIGNIFICANT * doubt, 0.02) and doubt < max(0.03, size / 3)
