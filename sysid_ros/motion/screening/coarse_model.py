"""A rough model of one axis, which stalls and takeovers do not sway.

    v = lagged(curve(own command)) + sum of coupling * lagged(other command) + offset

The curve has a gain for each direction, and a bend in each. The model only says what to expect,
and how far this robot usually strays from that.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sysid_ros.data.arrays import sample
from sysid_ros.data.log import Array
from sysid_ros.motion.dynamics.lag import LagBank, ZeroOrderHold
from sysid_ros.motion.screening.binned_log import BinnedLog, Mask, Rows, robust_std

LAGS = (0.03, 0.1, 0.2, 0.35, 0.6, 1.0, 1.7, 3.0, 6.0)
DELAYS = np.array((0.0, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1.0, 1.4, 2.0))
STILL = 0.02  # of the top speed
LEAST_EXPLAINED = 0.6  # of the variance; with less, the robot is not known to obey at all
_MOST_ROWS = 1500
_FEWEST_MOVING = 10
_CURVE_TERMS = 4  # columns of the curve


@dataclass(frozen=True, eq=False)
class CoarseModel:
    """A robust first-order model of one axis of a `BinnedLog`. Arrays have an entry per cell.

    Attributes:
        commands: The log's, times the gain: the speed that each asks for.
        top: The top speed, but for the fastest twentieth of the motion.
        still: The speed below which the robot stands.
        own: The velocity that the axis's commands explain.
        other: That which the offset and the other axes explain.
    """

    velocities: Array
    commands: Array
    top: float
    still: float
    lag: float
    delay: float
    own: Array
    other: Array

    @classmethod
    def of(cls, binned: BinnedLog, axis: str) -> 'CoarseModel | None':
        """Fit the model, or return None if the axis hardly moves, or not as it is commanded."""
        velocities, commands = binned.velocities[axis], binned.commands[axis]
        speeds = np.abs(velocities)
        clear = speeds[speeds > max(4 * binned.noise[axis], STILL * np.nan_to_num(speeds).max())]
        if len(clear) < _FEWEST_MOVING:
            return None
        top = float(np.percentile(sample(clear), 95))
        asked = binned.window_max(np.abs(commands), 1.0)
        idle = asked <= STILL * np.nanmax(np.abs(commands))
        # Filtered noise and a wandering velocity show only at rest.
        rest = velocities[idle & (speeds < top / 4)]
        wander = robust_std(rest - np.median(rest)) if len(rest) >= _FEWEST_MOVING else 0.0
        still = max(STILL * top, 3 * binned.noise[axis], 3 * wander)
        moving = (speeds > still) & np.isfinite(asked)
        if np.count_nonzero(moving) < _FEWEST_MOVING:
            return None

        in_motion = decimate(moving)
        rows = np.append(in_motion, decimate(idle & (speeds <= still))[: len(in_motion)])
        bend = float(np.percentile(sample(asked[moving]), 75)) / 2
        others = [np.nan_to_num(c[binned.changes]) for a, c in binned.commands.items() if a != axis]
        sent_at = binned.command_times[binned.changes]
        levels = np.vstack([curve_basis(commands[binned.changes], bend), *others])
        lags = LagBank(sent_at, levels, binned.times[rows] - DELAYS[:, None])
        grid: Array = np.ones((len(LAGS), len(DELAYS), len(levels) + 1, len(rows)))
        for designs, lag in zip(grid, LAGS, strict=True):
            for place, response in enumerate(lags.lagged(lag)):
                designs[:, place] = response
        grid = grid.reshape(-1, *grid.shape[2:])
        # Motion without a command is a slope or a takeover. Each gets its try.
        unasked = (idle & moving)[rows]
        starts = [np.ones(len(rows), bool)]
        if unasked.any() and not unasked.all():
            starts.append(~unasked)
        tries = (_trimmed(grid, velocities[rows], moving[rows], kept, still) for kept in starts)
        _, best, weights = min(tries, key=lambda found: found[0])
        lag, delay = LAGS[best // len(DELAYS)], float(DELAYS[best % len(DELAYS)])
        mixed = np.array(
            (
                weights[:_CURVE_TERMS] @ levels[:_CURVE_TERMS],
                weights[_CURVE_TERMS:-1] @ levels[_CURVE_TERMS:],
                levels[0],
            )
        )
        own, other, plain = LagBank(sent_at, mixed, binned.times - delay).lagged(lag)
        other, plain = other + weights[-1], plain[in_motion]
        gain = float(own[in_motion] @ plain / (plain @ plain or 1.0))
        if gain**2 * (plain @ plain) <= 0.5 * (own[in_motion] @ own[in_motion]):
            return None  # the curve does not even tell which way a command drives
        return cls(velocities, gain * commands, top, still, lag, delay, own, other)

    @cached_property
    def errors(self) -> Array:
        return self.velocities - self.own - self.other

    @cached_property
    def error_std(self) -> float:
        """The usual size of an error while the robot moves."""
        return max(robust_std(self.errors[np.abs(self.velocities) > self.still]), self.still / 3)

    @cached_property
    def unexplained(self) -> Mask:
        """The cells whose velocity is far from the model's."""
        return np.asarray(np.abs(self.errors) > max(3 * self.error_std, 0.1 * self.top))

    def explains(self, kept: Mask) -> bool:
        """Whether the axis follows its own commands in these cells."""
        rest = (self.velocities - self.other)[kept & np.isfinite(self.velocities)]
        errors = self.errors[kept & np.isfinite(self.velocities)]
        if len(rest) < _FEWEST_MOVING:
            return False
        power = min(float(rest @ rest), float(np.nansum(self.velocities[kept] ** 2)))
        return bool(errors @ errors < (1 - LEAST_EXPLAINED) * power)


def curve_basis(commands: Array, bend: float) -> Array:
    """Return the basis, shape (4, m), whose weighted sum is each command's steady speed."""
    known = np.nan_to_num(commands)
    return np.array((known, np.abs(known), (known - bend).clip(0), (-known - bend).clip(0)))


def to_hold(times: Array, commands: Array) -> ZeroOrderHold:
    """Return the commands as a zero-order hold that is zero where they are unknown."""
    return ZeroOrderHold.compressed(times, np.nan_to_num(commands))


def decimate(marked: Mask) -> Rows:
    """The marked rows; of many, a fixed sample, so that a long log costs no more to fit."""
    rows = np.flatnonzero(marked)
    if len(rows) <= _MOST_ROWS:
        return rows
    # Not every k-th, which could fall in step with periodic commands.
    return np.sort(np.random.default_rng(0).choice(rows, _MOST_ROWS, replace=False))


def _trimmed(
    grid: Array, values: Array, moving: Mask, kept: Mask, still: float
) -> tuple[float, int, Array]:
    """Fit again and again without the worst rows. Return the mean error, the design and weights."""
    whole = grid @ grid.transpose(0, 2, 1)
    for _ in range(4):
        left_out = grid.compress(~kept, 2)
        gram = whole - left_out @ left_out.transpose(0, 2, 1)
        # Of a column that lives in those rows alone, only rounding is left.
        gram += 1e-12 * whole * np.eye(grid.shape[1])
        best, weights = _solved(gram, grid @ np.where(kept, values, 0.0))
        errors = np.abs(values - weights @ grid[best])
        before, kept = kept, errors <= max(2.5 * robust_std(errors[moving]), 2 * still)
        if np.mean(kept != before) < 0.005:
            break
    return float(errors.mean()), best, weights


def lagged_columns(signals: list[ZeroOrderHold], lag: float, times: Array) -> Array:
    """The lagged signals and a constant, on a new axis before the last of `times`."""
    return np.stack([*(s.lagged(lag, times) for s in signals), np.ones(times.shape)], axis=-2)


def best_design(grid: Array, values: Array) -> tuple[int, Array]:
    """Least squares for each of the designs `grid`, shape (g, p, n): the best, and its weights."""
    return _solved(grid @ grid.transpose(0, 2, 1), grid @ values)


def _solved(gram: Array, cross: Array) -> tuple[int, Array]:
    # Where the axis's own command does as well as another column, it gets the credit.
    ridge = np.einsum('gii->gi', gram) * np.append(1e-9, np.full(gram.shape[1] - 1, 3e-3)) + 1e-30
    gram = gram + ridge[:, :, None] * np.eye(gram.shape[1])
    weights = np.linalg.solve(gram, cross[:, :, None])[:, :, 0]
    best = int(np.argmax((weights * cross).sum(axis=1)))
    return best, weights[best]
