"""What the live estimator remembers, and the model that solves it."""

import math
from dataclasses import dataclass

import numpy as np

from sysid_ros.motion.log import Array
from sysid_ros.motion.model import AxisModel

# Candidate delays, in seconds. The estimate interpolates between neighbours.
DELAYS = np.concatenate((np.arange(0, 30, 2), np.arange(30, 121, 5))) / 100

# Columns of a row: ∫v, Δv, then for each delay ∫command, then for each delay ∫simulated velocity.
_AREA, _CHANGE = 0, 1
_PUSH = 2 + np.arange(len(DELAYS))
_SIMULATED = _PUSH + len(DELAYS)
WIDTH = 2 + 2 * len(DELAYS)
_TERMS = 2 + len(DELAYS)

_FEWEST_ROWS = 6
_SHORTEST, _LONGEST = 1e-3, 100.0  # time constants, s


@dataclass(frozen=True)
class Tracked:
    """A recursive estimate, with approximate standard errors."""

    model: AxisModel
    steady_gain_sd: float
    response_time_sd: float


@dataclass(frozen=True, eq=False)
class Moments:
    """Weighted sums over the informative rows.

    Attributes:
        gram: Of the products of a row's columns, shape (WIDTH, WIDTH).
        lagged: Of the products of a row's terms with those of the row before.
        totals: Of 1, the step, the command's size and the filter's pole.
    """

    gram: Array
    lagged: Array
    totals: Array

    @classmethod
    def empty(cls) -> 'Moments':
        return cls(np.zeros((WIDTH, WIDTH)), np.zeros((_TERMS, _TERMS)), np.zeros(4))

    @classmethod
    def of(
        cls, rows: Array, earlier: Array, weights: Array, steps: Array, sizes: Array, pole: float
    ) -> 'Moments':
        weighted = rows.T * weights
        count = weights.sum()
        totals = np.array((count, weights @ steps, weights @ sizes, count * pole))
        return cls(weighted @ rows, weighted[:_TERMS] @ earlier[:, :_TERMS], totals)

    def plus(self, other: 'Moments', keep: float = 1.0) -> 'Moments':
        return Moments(
            keep * self.gram + other.gram,
            keep * self.lagged + other.lagged,
            keep * self.totals + other.totals,
        )

    @property
    def seconds(self) -> float:
        return float(self.totals[1])

    @property
    def command_size(self) -> float:
        return float(self.totals[2] / self.totals[0]) if self.totals[0] else 0.0


def solve(moments: Moments) -> Tracked | None:
    """Return the model that the moments give, or None if they give no stable one."""
    count = moments.totals[0]
    if count < _FEWEST_ROWS:
        return None
    step = moments.seconds / count
    with np.errstate(all='ignore'):
        gains, lags, costs = _at_each_delay(moments.gram, step)
        node = int(np.argmin(costs))
        if not math.isfinite(costs[node]):
            return None
        node, root = _between_delays(moments.gram, node, step, np.isfinite(costs))
        cell = min(node, len(DELAYS) - 2)
        gain, lag, share = root or (gains[node], lags[node], float(node - cell))
        delay = DELAYS[cell] + share * (DELAYS[cell + 1] - DELAYS[cell])
        gain_sd, time_sd = _errors(moments, cell, gain, lag, share)
    if not (math.isfinite(gain_sd + time_sd) and abs(gain) > 2 * gain_sd):
        return None
    # The trapezoid rule turns a time constant T into (step / 2) / tanh(step / 2T).
    ratio = step / (2 * lag) if lag > step / 2 else 1.0
    time_constant = step / (2 * math.atanh(ratio)) if ratio < 1 else 0.0
    if time_constant < _SHORTEST:
        time_constant, delay = _SHORTEST, max(0.0, delay + lag - step / 2)
    return Tracked(AxisModel(float(gain), time_constant, float(delay)), gain_sd, time_sd)


def _at_each_delay(gram: Array, step: float) -> tuple[Array, Array, Array]:
    """Solve ∫v = gain * ∫a - lag * Δv for each delay. An unstable solution costs infinity."""
    push, cross = gram[_PUSH, _PUSH], gram[_SIMULATED, _PUSH]
    push_area, push_change = gram[_AREA, _PUSH], gram[_CHANGE, _PUSH]
    model_area, model_change = gram[_AREA, _SIMULATED], gram[_CHANGE, _SIMULATED]
    determinant = cross * push_change - push * model_change
    gains = (model_area * push_change - push_area * model_change) / determinant
    lags = (push * model_area - cross * push_area) / determinant
    squares = (
        gram[_AREA, _AREA]
        + lags * (2 * gram[_AREA, _CHANGE] + lags * gram[_CHANGE, _CHANGE])
        + gains * (gains * push - 2 * push_area - 2 * lags * push_change)
    )
    # Scaled so that a reading's noise enters each candidate's error alike.
    costs = squares / (np.maximum(lags, step / 2) + step / 2) ** 2
    stable = (lags > -step / 2) & (lags < _LONGEST) & np.isfinite(costs)
    return gains, lags, np.where(stable, costs, np.inf)


def _between_delays(
    gram: Array, node: int, step: float, stable: Array
) -> tuple[int, tuple[float, float, float] | None]:
    """Walk from a candidate delay to where the instruments leave no error.

    The least error alone would not do: process noise shifts it. Returns the candidate at or below
    the delay and, unless the delay is that candidate, (gain, lag, share of the way to the next).
    """
    for direction in (1, -1):
        for _ in range(4):
            cell = node if direction > 0 else node - 1
            if not 0 <= cell < len(DELAYS) - 1:
                break
            inverse, instruments = _system(gram, cell)
            near, far, lag = inverse @ gram[instruments, _AREA]
            share = far / (near + far)
            if 0 <= share <= 1 and -step / 2 < lag < _LONGEST:
                return cell, (near + far, lag, share)
            onward = share > 1 if direction > 0 else share < 0
            if not (onward and stable[node + direction]):
                break
            node += direction
    return node, None


def _system(gram: Array, cell: int) -> tuple[Array, list[int]]:
    """Invert the equations for the gains at two neighbouring delays and the lag."""
    instruments = [_PUSH[cell], _PUSH[cell + 1], _SIMULATED[cell]]
    matrix = gram[instruments][:, [_PUSH[cell], _PUSH[cell + 1], _CHANGE]] * (1, 1, -1)
    try:
        return np.linalg.inv(matrix), instruments
    except np.linalg.LinAlgError:
        return np.full((3, 3), np.nan), instruments


def _errors(
    moments: Moments, cell: int, gain: float, lag: float, share: float
) -> tuple[float, float]:
    """Return the standard errors of the steady gain and of the response time."""
    count, _, _, poles = moments.totals
    error = np.zeros(_TERMS)
    error[[_AREA, _CHANGE, _PUSH[cell], _PUSH[cell + 1]]] = (
        1, lag, gain * (share - 1), -gain * share,
    )  # fmt: skip
    squares = max(error @ moments.gram[:_TERMS, :_TERMS] @ error, 0.0)
    # Process noise makes the error persist, for about as long as the filter remembers.
    persistence = min(max(error @ moments.lagged @ error / squares, 0.0), 1.0) if squares else 0.0
    variance = squares / (count - 3) * (1 + 2 * persistence / (1 - (poles / count) ** 1.5))
    inverse, instruments = _system(moments.gram, cell)
    width = (DELAYS[cell + 1] - DELAYS[cell]) / gain
    slopes = np.array(((1, 1, 0), (-share * width, (1 - share) * width, 1))) @ inverse
    spread = (slopes @ moments.gram[instruments][:, instruments] * slopes).sum(axis=1)
    gain_sd, time_sd = np.sqrt(np.abs(variance * spread))
    return float(gain_sd), float(time_sd)
