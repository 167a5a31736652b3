"""Find sustained oscillation of a control loop in a log, with no model.

A swing is the motion from one extreme of the velocity to the next. A loop oscillates where several
like swings follow each other, the command swings smoothly with them, and the robot is late by a
good part of a cycle. A slalom is slower than that, and a script's steps are not smooth.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sysid_ros.data.log import Array, Log, Segment
from sysid_ros.motion.dynamics.lag import ZeroOrderHold

_STEP = 0.05  # s
_SWING = (0.2, 5.0)  # s
_ALIKE = 1.4  # the factor by which two cycles in a row may differ in duration
_FEWEST, _ENOUGH = 3, 6  # swings in a row, and in all
_BY_CHANCE = 0.05  # of the time under commands, for which short runs of swings mean nothing
_LAG = (0.75, 2.7)  # rad of a cycle
_LEAST_SHARE = 0.05  # of the axis's top speed, for an amplitude
_COHERENT = 0.6  # share of the command's variance that is at that frequency


@dataclass(frozen=True)
class Weave:
    """One run of like swings. `size` is half the velocity's swing, and `lag` is in rad."""

    start: float
    end: float
    swings: int
    size: float
    lag: float

    @property
    def period(self) -> float:
        return 2 * (self.end - self.start) / self.swings


def weaves(log: Log, axis: str, least: float) -> list[Weave]:
    """Return an axis's oscillations of an amplitude of `least` or more, if there are enough."""
    parts = [p for p in log.segments if axis in p.commands and axis in p.velocities]
    found = [one for part in parts for one in _of_segment(part, axis, least)]
    driven = sum(np.diff(p.command_times) @ (p.commands[axis][:-1] != 0) for p in parts)
    if sum(one.end - one.start for one in found) < _BY_CHANCE * driven:
        found = [one for one in found if one.swings >= 2 * _ENOUGH]
    return found if sum(one.swings for one in found) >= _ENOUGH else []


def _of_segment(part: Segment, axis: str, least: float) -> Iterator[Weave]:
    from scipy.ndimage import gaussian_filter1d, median_filter

    known = np.isfinite(part.velocities[axis])
    if known.sum() < 20 or not part.commands[axis].any():
        return
    times, values = part.times[known], median_filter(part.velocities[axis][known], 3)
    grid = np.arange(times[0], times[-1], _STEP)
    areas = np.interp(grid, times, np.cumsum(values * np.diff(times, prepend=times[0])))
    if len(grid) < 20:
        return
    values = gaussian_filter1d(np.gradient(areas, _STEP), 1.5)
    sent = ZeroOrderHold.compressed(part.command_times, part.commands[axis]).at(grid)
    for rows in _runs(_extremes(values, 2 * max(least, _LEAST_SHARE * np.abs(values).max()))):
        span = slice(rows[0], rows[-1] + 1)
        phases = np.pi * np.interp(np.arange(span.start, span.stop), rows, np.arange(len(rows)))
        (asked, share), (seen, _) = (_phasor(one[span], phases) for one in (sent, values))
        lag, jumps = float(np.angle(asked / seen)), np.sort(np.abs(np.diff(sent[span])))
        is_stepped = jumps[-len(rows) :].sum() > 0.8 * jumps.sum()
        if share > _COHERENT and _LAG[0] < lag < _LAG[1] and not is_stepped:
            yield Weave(float(grid[rows[0]]), float(grid[rows[-1]]), len(rows) - 1, abs(seen), lag)


def _extremes(values: Array, swing: float) -> list[int]:
    """Return the rows of alternate maxima and minima that are at least `swing` apart."""
    turning = np.flatnonzero(np.diff(np.sign(np.diff(values)))) + 1
    rows, way = [0], 0.0
    for row, value in zip(turning.tolist(), values[turning].tolist(), strict=True):
        change = value - values[rows[-1]]
        if change * way > 0:
            rows[-1] = row
        elif abs(change) > swing:
            rows.append(row)
            way = change
    return rows[1:]


def _runs(rows: list[int]) -> Iterator[list[int]]:
    """Yield the extremes of each run of like swings. A cycle may be lopsided."""
    lengths, first = np.diff(rows) * _STEP, 0
    for index in range(len(lengths) + 1):
        fits = index < len(lengths) and _SWING[0] <= lengths[index] <= _SWING[1]
        if fits and index - first >= 2:
            cycle, last = lengths[index - 1 : index + 1].sum(), lengths[index - 2 : index].sum()
            fits = last / _ALIKE < cycle < last * _ALIKE
        if fits and index > first:
            fits = 0.5 < lengths[index] / lengths[index - 1] < 2
        if not fits:
            if index - first >= _FEWEST:
                yield rows[first : index + 1]
            is_swing = index < len(lengths) and _SWING[0] <= lengths[index] <= _SWING[1]
            first = index + (not is_swing)


def _phasor(values: Array, phases: Array) -> tuple[complex, float]:
    """Return the complex amplitude at these phases, and its share of the detrended variance."""
    trend = np.column_stack([np.ones(len(values)), phases - phases.mean()])
    columns = np.column_stack([trend, np.cos(phases), -np.sin(phases)])
    fits = [np.linalg.lstsq(one, values, rcond=None)[0] for one in (trend, columns)]
    whole, left = (np.var(values - one @ f) for one, f in zip((trend, columns), fits, strict=True))
    return complex(*fits[1][2:]), 1 - left / whole if whole else 0.0
