"""Wider intervals for errors in a log's timing: bursts, filters, timeouts and lost commands.

An error that all samples share does not average out, so noise alone gives too narrow an interval.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from sysid_ros.data.arrays import sampled_median
from sysid_ros.data.log import Array, Log, Segment
from sysid_ros.effects.rolling_mean import ROLLING_MEAN
from sysid_ros.logs.odometry import LEAST_LAG
from sysid_ros.motion.dynamics.lag import ZeroOrderHold
from sysid_ros.motion.estimation.intervals import Intervals
from sysid_ros.motion.estimation.objective import CORE, DELAY, LAG
from sysid_ros.motion.validation.residuals import Residuals, ResidualTerm

_FILTER_LAG = 1.5  # a low-pass filter's mean lag is up to this many times the shift that fits best
_NUDGE = 0.01  # of a timeout
_MOST_LOST = 10  # commands in a row; a longer gap is a silence


@dataclass(frozen=True, eq=False)
class TimingError:
    """Intervals that allow for one error of timing.

    Attributes:
        twist_lag: Seconds by which the odometry's twist lags, if that is enough to warn of.
        has_lost_commands: The robot surely got commands that the log lacks.
    """

    intervals: Intervals
    twist_lag: float = 0.0
    has_lost_commands: bool = False


def timing_errors(log: Log, residuals: Residuals, found: Intervals) -> Iterator[TimingError]:
    """Yield an allowance for bursts, a filtered twist, timeouts and lost commands."""
    if error := max(origin.get('time_error', 0.0) for origin in log.origins):
        yield TimingError(_off_by(found, DELAY, -error, error))
    if residuals.fit.series.from_pose and any('velocity_source' in one for one in log.origins):
        # An odometry that sums its speeds into a pose may take them at either end of each step.
        half = residuals.fit.series.step / 2
        yield TimingError(_off_by(found, DELAY, -half, half))
    yield from _filtered_twist(log.origins, residuals, found)
    for timeout in {
        origin['command_timeout'] for origin in log.origins if 'command_timeout' in origin
    }:
        if term := _moved_commands(log, residuals, partial(_timeouts, timeout)):
            low, high = np.clip(term.interval, -0.5 / _NUDGE, 0.5 / _NUDGE)
            yield TimingError(found.with_nuisance(term.effect, low, high))
    if term := _moved_commands(log, residuals, _lost_commands):
        # At 0 the robot missed them too, at 1 it got them all, and 2 is the whole of each gap.
        wider = found.with_nuisance(term.effect, *np.clip(term.interval, 0.0, 2.0))
        yield TimingError(wider, has_lost_commands=term.value > 0 and term.p_value < 1e-4)


def _off_by(found: Intervals, index: int, low: float, high: float) -> Intervals:
    """Return the intervals, if a parameter may be off by anything from `low` to `high`."""
    below, above = (found.shifted(end * np.eye(CORE)[index]) for end in (low, high))
    return below.union(above)


def _filtered_twist(
    origins: tuple[Mapping[str, Any], ...], residuals: Residuals, found: Intervals
) -> Iterator[TimingError]:
    """Allow for the twist's lag behind the pose, which the model counts as the robot's."""
    series = residuals.fit.series
    axes = {segment.axis for segment in series.segments if segment.begins is None}
    lag = max((one.get('twist_lag', {}).get(a, 0.0) for one in origins for a in axes), default=0.0)
    lag -= (found.model.effects.get(ROLLING_MEAN.name, series.step) - series.step) / 2
    if lag > LEAST_LAG:
        large = lag > max(2 * LEAST_LAG, series.step)
        trade = min(series.step / 2, lag)  # a sampled filter also moves time from delay to lag
        ends = (-_FILTER_LAG * lag - trade, trade)
        by_lag, by_delay = (_off_by(found, index, *ends) for index in (LAG, DELAY))
        yield TimingError(by_lag.union(by_delay), twist_lag=lag if large else 0.0)


def _timeouts(timeout: float, segment: Segment) -> Array:
    """Return a small shift in time for each zero command that stands for a timeout."""
    intervals = np.diff(segment.command_times, prepend=-np.inf)
    return np.where(np.abs(intervals - timeout) < 1e-7, -_NUDGE * timeout, 0.0)


def _lost_commands(segment: Segment) -> Array:
    """Return the mean shift of each command after a gap, back to when it was first sent."""
    intervals = np.diff(segment.command_times, prepend=-np.inf)
    period = sampled_median(intervals[1:]) if len(intervals) > 20 else np.nan
    missing = np.rint(intervals / period) - 1
    if not np.mean(missing == 0) > 0.55:
        return np.zeros(len(intervals))
    return np.where((missing > 0) & (missing <= _MOST_LOST), (period - intervals) / 2, 0.0)


def _moved_commands(
    log: Log, residuals: Residuals, moves: Callable[[Segment], Array]
) -> ResidualTerm | None:
    """Estimate by how many times these moves the commands' times are off; None with no move."""
    fit, starts = residuals.fit, [part.times[:1].sum() for part in log.segments]
    logged, moved, changed = [], [], False
    for segment in fit.series.segments:
        part = log.segments[int(np.searchsorted(starts, segment.times[0], side='right')) - 1]
        times, levels = part.command_times, part.commands[segment.axis]
        before, after = (
            ZeroOrderHold.compressed(one, levels) for one in (times, times + moves(part))
        )
        changed |= not np.array_equal(before.times, after.times)
        logged.append(replace(segment, commands=before))
        moved.append(replace(segment, commands=after))
    if not changed:
        return None
    one, other = (
        replace(fit.series, segments=tuple(p)).predict(fit.model) for p in (logged, moved)
    )
    return residuals.term(fit.innovation_filter(other - one))
