"""Detect a command timeout that is shorter than the interval of a steady stream of commands.

Such a base is driven for a part of each interval only. On average that looks like a lower gain,
but it leaves a ripple on the velocity that keeps time with the commands and grows with the speed.

The minute with the most driving is tested. In a table that repeats the last command in each row,
the rate of the commands is taken from the times of their changes.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sysid_ros.data.arrays import sampled_median
from sysid_ros.data.log import Segment
from sysid_ros.motion.screening.binned_log import BinnedLog
from sysid_ros.motion.screening.gaps import Gaps
from sysid_ros.motion.screening.timeout_model import TimeoutAxis, TimeoutModel

SHORTEST_INTERVAL = 0.06  # s; no base times out sooner
_SPAN = 60.0  # s of the log that are searched
_CELL = 0.01  # s
_SHARES = (0.3, 0.6, 0.85)  # of the interval, from which the search for the timeout starts
_MOST_PARTS = 8  # commands that a table's shortest hold may span
_SIGMAS = 4.5
_BLOCK = 3  # commands, over which errors may be correlated


def as_sent(segment: Segment) -> Segment:
    """Undo a table's repeating of the last command in each row, if its changes show their rate."""
    times = segment.command_times
    if len(times) != len(segment.times) or len(times) < 100 or (times != segment.times).any():
        return segment
    changed = np.any([np.diff(values) != 0 for values in segment.commands.values()], axis=0)
    changes, step = times[1:][changed], sampled_median(np.diff(times))
    if len(changes) < 10:
        return segment
    holds = np.diff(changes)
    for parts in range(1, _MOST_PARTS + 1):
        rough = float(np.mean(holds[holds < holds.min() + 1.5 * step])) / parts
        if rough < max(SHORTEST_INTERVAL, 3.5 * step):
            break
        counts = np.maximum(np.rint(holds / rough), 1)
        period = holds.sum() / counts.sum()
        if period < 1.0 and np.mean(np.abs(holds - counts * period) < 1.1 * step) > 0.9:
            # A change shows in the first row after it, so the earliest ones give the phase.
            ticks = np.append(0, np.cumsum(counts))
            lates = np.pad(changes - ticks * period, 4, mode='edge')
            phases = sliding_window_view(lates, 9).min(axis=1)
            every = np.arange(
                -((changes[0] - times[0]) // period), ticks[-1] + (times[-1] - changes[-1]) / period
            )
            sent_at = np.maximum.accumulate(every * period + np.interp(every, ticks, phases))
            rows = np.searchsorted(times, sent_at + period / 2).clip(max=len(times) - 1)
            commands = {axis: values[rows] for axis, values in segment.commands.items()}
            return replace(segment, command_times=sent_at, commands=commands)
    return segment


def busiest_minute(segments: list[Segment]) -> Segment | None:
    """Return the minute with the most driving on commands that are slow enough to time out."""
    best: tuple[Segment, float] | None = None
    most = 0.0
    for part in segments:
        sent_at = part.command_times
        intervals = np.diff(sent_at, append=sent_at[-1])
        slow = (intervals > SHORTEST_INTERVAL) & (intervals < 2.0)
        if np.count_nonzero(slow) < max(20, len(sent_at) / 4):
            continue
        driven = slow & np.any([values != 0 for values in part.commands.values()], axis=0)
        seconds = np.bincount(((sent_at - sent_at[0]) // _SPAN).astype(np.intp), intervals * driven)
        if seconds.max() > most:
            best, most = (part, sent_at[0] + _SPAN * np.argmax(seconds)), seconds.max()
    if best is None:
        return None
    part, start = best
    sent = slice(*np.searchsorted(part.command_times, (start - 5.0, start + _SPAN)))
    rows = slice(*np.searchsorted(part.times, (start, start + _SPAN)))
    excerpt = Segment(
        part.command_times[sent],
        {axis: values[sent] for axis, values in part.commands.items()},
        part.times[rows],
        {axis: values[rows] for axis, values in part.velocities.items()},
        {axis: values[rows] for axis, values in part.positions.items()},
    )
    return excerpt if len(excerpt.times) > 20 else None


def timeout_from_ripple(segment: Segment, axes: list[str]) -> float | None:
    """Return the timeout in seconds, if one explains a ripple that is beyond chance."""
    gaps = Gaps(BinnedLog.of([segment], axes, _CELL), SHORTEST_INTERVAL)
    found = []
    for axis in filter(None, (TimeoutAxis.of(gaps, name) for name in axes if len(gaps.rows))):
        interval, holding = float(np.median(gaps.lengths)), axis.on_grid(math.inf)
        if _ripple(axis, holding, interval)[1] < _SIGMAS:
            continue
        holding = axis.refined(holding)
        size, sigmas = _ripple(axis, holding, interval)
        if sigmas < _SIGMAS:
            continue
        starts = (axis.on_grid(share * interval) for share in _SHARES)
        model = min(map(axis.refined, starts), key=lambda model: model.cost)
        # That search may only have found a better lag and delay, with a timeout that does nothing.
        if (again := axis.refined(replace(model, timeout=math.inf))).cost < holding.cost:
            holding, (size, sigmas) = again, _ripple(axis, again, interval)
        is_better = model.cost < holding.cost and _ripple(axis, model, interval)[0] < size / 2
        if is_better and sigmas >= _SIGMAS:
            found.append((sigmas, axis.refined(model, 1e-5).timeout))
    return round(float(max(found)[1]), 4) if found else None


def _ripple(axis: TimeoutAxis, model: TimeoutModel, interval: float) -> tuple[float, float]:
    """The model's error at the rate of the commands and in step with the speed.

    Returns its size as a share of the speed, and in standard errors.
    """
    binned, rows = axis.gaps.binned, np.flatnonzero(np.isfinite(axis.values))
    predicted, times = axis.predict(model, model.timeout)[rows], binned.times[rows]
    latest = np.searchsorted(binned.command_times, times, side='right') - 1
    wave = np.exp(2j * np.pi * (times - binned.command_times[latest]) / interval)
    # Samples that always fall at one point of the ripple cannot show it.
    column = np.diff((wave - wave.mean()) * (predicted - model.weights[-1]))
    terms = column.conj() * np.diff(axis.values[rows] - predicted)
    blocks = latest[1:] // _BLOCK
    sums = np.array([np.bincount(blocks, part) for part in (terms.real, terms.imag)])
    total, powers = sums.sum(axis=1), np.bincount(blocks, np.abs(column) ** 2)
    if abs(wave.mean()) > 0.9 or not total.any():
        return 0.0, 0.0
    along = total @ sums
    error_std = float(np.linalg.norm(along - along.sum() * powers / powers.sum()))
    return math.hypot(*total) / powers.sum(), float(along.sum()) / (error_std or 1.0)
