"""`screen`: insert the base's timeouts into a log, cut out stalls and takeovers, and report.

No stall or takeover is cut for an axis whose commands explain under 60 % of the remaining variance,
or that is taken over for more than 40 % of its motion.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace

import numpy as np

from sysid_ros.data.arrays import sampled_median
from sysid_ros.data.log import Array, Log, Segment
from sysid_ros.motion.screening.binned_log import BinnedLog, Mask
from sysid_ros.motion.screening.coarse_model import CoarseModel
from sysid_ros.motion.screening.gaps import has_gaps, with_timeout
from sysid_ros.motion.screening.ripple import as_sent, busiest_minute, timeout_from_ripple
from sysid_ros.motion.screening.stalls import detect_stalls
from sysid_ros.motion.screening.takeovers import detect_takeovers
from sysid_ros.motion.screening.timeouts import TimeoutBehaviour, detect_timeout
from sysid_ros.verdict import Check, Verdict

CELL = 0.2  # s
FINE_CELL = 0.05  # s, for timing a timeout
MOST_TAKEN_OVER = 0.4  # of the time in motion
_HISTORY = 2.0  # s of commands that a segment keeps from before its first sample
_KEEP_BY_DEFAULT = ContextVar('keep_disturbances', default=False)

_CAUSES = {
    'unknown command': (
        'No command was logged, and the data does not tell whether the base held the last',
        'Publish commands at a steady rate, and record close to the robot.',
    ),
    'takeover': (
        'The robot moved against or without its commands',
        'If a mux or a joystick was in control, give what reached the base as --applied-topic.',
    ),
    'stall': (
        'The robot stood under commands that move it elsewhere',
        'Check for an emergency stop or an obstacle.',
    ),
}


def screen(log: Log, *, keep_disturbances: bool | None = None) -> Log:
    """Return the log with the base's own stops inserted, and split where it did not obey.

    What is left out is counted in `dropped`, and described in `findings`. An axis that does not
    follow its commands in most of its motion is left as it is, for the fit to fail.
    With `keep_disturbances`, stalls and takeovers stay in, and only timeouts are dealt with.
    """
    if keep_disturbances is None:
        keep_disturbances = _KEEP_BY_DEFAULT.get()
    with np.errstate(all='ignore'):
        log = _with_timeouts(log)
    return log if keep_disturbances else without_disturbances(log)


@contextmanager
def keeping_disturbances() -> Iterator[None]:
    """Make `keep_disturbances` true by default, in the calls of `read_log` and `screen` inside."""
    token = _KEEP_BY_DEFAULT.set(True)
    try:
        yield
    finally:
        _KEEP_BY_DEFAULT.reset(token)


def _bin(log: Log, cell: float) -> BinnedLog | None:
    axes = _driven(log, _usable(log))
    return BinnedLog.of(_usable(log), axes, cell) if axes else None


def _driven(log: Log, segments: list[Segment]) -> list[str]:
    """The axes that are commanded in these segments; none, if a command is absurdly large."""
    axes = [a for a in log.axes if any(np.any(part.commands.get(a, 0)) for part in segments)]
    largest = max((np.abs(c).max() for s in segments for c in s.commands.values()), default=0)
    return axes if largest < 1e12 else []


def _usable(log: Log) -> list[Segment]:
    return [part for part in log.segments if len(part.times) and len(part.command_times)]


def _with_timeouts(log: Log) -> Log:
    if any(check.name == 'timeout' for check in log.findings.get('', ())):
        return log
    binned = _bin(log, FINE_CELL) if any(map(has_gaps, _usable(log))) else None
    found = detect_timeout(binned) if binned else TimeoutBehaviour()
    if not found.timeout and (pulsed := _with_short_timeout(log)):
        log, found = pulsed
    if timeout := found.timeout:
        log = _map_segments(log, lambda part: [with_timeout(part, timeout)])
        log = replace(log, origin={**log.origin, 'command_timeout': timeout})
        detail = f'The base stops by itself {timeout:.2f} s after a command, so zeros stand there.'
        if found.pulsed:
            detail += (
                ' Nearly every command timed out, so the robot was slower than the gain says, and '
                'the gain is only as good as that figure. Send commands faster than the timeout.'
            )
        log = _with_finding(
            log, Check('timeout', Verdict.WARN if found.pulsed else Verdict.PASS, detail)
        )
    elif found.longest_hold:
        log = replace(log, origin={**log.origin, 'longest_hold': round(found.longest_hold, 3)})
        detail = f'The base held its last command through gaps of up to {found.longest_hold:.1f} s.'
        log = _with_finding(log, Check('timeout', Verdict.PASS, detail))
    return _without(log, binned, found.unknown, 'unknown command') if binned else log


def _with_short_timeout(log: Log) -> tuple[Log, TimeoutBehaviour] | None:
    """The log with its commands as they were sent, if a ripple shows that they time out."""
    sent = _map_segments(log, lambda part: [as_sent(part)])
    part = busiest_minute(_usable(sent))
    axes = _driven(log, [part]) if part else []
    timeout = timeout_from_ripple(part, axes) if part and axes else None
    if not (part and timeout):
        return None
    if sent.segments != log.segments:  # the rows of a table time its commands no better
        error = max(
            round(sampled_median(np.diff(part.times)), 4), log.origin.get('time_error', 0.0)
        )
        sent = replace(sent, origin={**log.origin, 'time_error': error})
    return sent, TimeoutBehaviour(timeout=timeout, pulsed=True)


def without_disturbances(log: Log) -> Log:
    """Return a log whose timeouts have been dealt with, with its stalls and takeovers cut out."""
    with np.errstate(all='ignore'):
        return _without_disturbances(log)


def _without_disturbances(log: Log) -> Log:
    if not (binned := _bin(log, CELL)):
        return log
    models = {axis: found for axis in binned.velocities if (found := CoarseModel.of(binned, axis))}
    taken, stalled = np.zeros((2, len(binned.times)), bool)
    for axis, model in models.items():
        foreign = detect_takeovers(binned, model)
        standing = detect_stalls(binned, models, axis, ~foreign)
        moving = np.abs(model.velocities) > model.still
        if foreign[moving].mean() <= MOST_TAKEN_OVER and model.explains(~(foreign | standing)):
            taken |= foreign
            stalled |= standing
    # A takeover reaches over all that is amiss around it, so the stalls are counted first.
    log = _without(log, binned, _widened(binned, stalled), 'stall')
    return _without(log, binned, _widened(binned, taken), 'takeover')


def _widened(binned: BinnedLog, marked: Mask) -> Mask:
    """Widen each marked stretch by two cells, since it begins and ends before that shows."""
    wider = marked.copy()
    for step in (1, 2):
        same = binned.segment[step:] == binned.segment[:-step]
        wider[:-step] |= marked[step:] & same
        wider[step:] |= marked[:-step] & same
    return wider


def _without(log: Log, binned: BinnedLog, marked: Mask, reason: str) -> Log:
    if not marked.any():
        return log
    spans = np.array(
        [(binned.bounds[r][0, 0], binned.bounds[r][-1, 1]) for r in binned.runs(marked)]
    )
    cut = _map_segments(log, lambda part: _outside(part, spans))
    before, after = (sum(len(part.times) for part in one.segments) for one in (log, cut))
    if not 0 < after < before:
        return log
    cause, remedy = _CAUSES[reason]
    where = ', '.join(f'{start:.1f} to {end:.1f} s' for start, end in spans[:3])
    if len(spans) > 3:
        where += f' and {len(spans) - 3} more times'
    detail = f'{cause}, from {where}: {before - after} samples are left out. {remedy}'
    dropped = {**log.dropped, reason: log.dropped.get(reason, 0) + before - after}
    verdict = Verdict.WARN if after < before / 3 else Verdict.PASS
    return _with_finding(
        replace(cut, dropped=dropped), Check(reason.replace(' ', '_'), verdict, detail)
    )


def _outside(segment: Segment, spans: Array) -> Iterator[Segment]:
    """The parts of a segment between the spans, which are in order, shape (k, 2)."""
    times, sent_at = segment.times, segment.command_times
    if len(times):
        spans = spans[np.searchsorted(spans[:, 1], times[0]) :]
        spans = spans[: np.searchsorted(spans[:, 0], times[-1], side='right')]
    if not len(times) or not len(spans):
        yield segment
        return
    starts = np.append(0, np.searchsorted(times, spans[:, 1], side='right'))
    stops = np.append(np.searchsorted(times, spans[:, 0]), len(times))
    for start, stop in zip(starts, stops, strict=True):
        if stop - start < 2:
            continue
        first, last = np.searchsorted(sent_at, [times[start] - _HISTORY, times[stop - 1]], 'right')
        if not last:
            continue
        rows, sent = slice(start, stop), slice(max(first - 1, 0), last)
        velocities = {axis: values[rows].copy() for axis, values in segment.velocities.items()}
        for axis in segment.positions:
            velocities[axis][0] = np.nan
        yield Segment(
            sent_at[sent],
            {axis: values[sent] for axis, values in segment.commands.items()},
            times[rows],
            velocities,
            {axis: values[rows] for axis, values in segment.positions.items()},
        )


def _map_segments(log: Log, change: Callable[[Segment], Iterable[Segment]]) -> Log:
    """Change each segment, and those of the reference alike."""

    def changed(segments: Iterable[Segment]) -> tuple[Segment, ...]:
        return tuple(new for old in segments for new in change(old))

    reference = log.reference and replace(log.reference, segments=changed(log.reference.segments))
    return replace(log, segments=changed(log.segments), reference=reference)


def _with_finding(log: Log, check: Check) -> Log:
    return replace(log, findings={**log.findings, '': (*log.findings.get('', ()), check)})
