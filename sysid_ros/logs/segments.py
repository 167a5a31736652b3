"""`assemble`: put the streams of one log on one clock, and cut them into a `Log`'s segments.

A backward jump of time splits the streams into epochs. Each is put on one clock and trimmed by
itself; then they are laid end to end, and cut where the robot's state is lost or it disobeyed.

A new segment begins:

- where time jumps back or a clock steps, by more than 50 ms. Samples are never sorted across that;
- after 1 s without odometry, or 0.25 s if a steady stream of commands stops too. Either gap must
  also be five times the usual interval;
- where a pose that stands in for the twist jumps;
- after a span that the run excluded, and, once screened, after a stall, a takeover or an unknown
  command.
"""

from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from sysid_ros.data.arrays import count_edges, sampled_median
from sysid_ros.data.log import Array, Log, Reference, Segment
from sysid_ros.data.recorded_run import EventTime, RecordedRun
from sysid_ros.data.streams import Integers, Mask, Stream, Streams, complete, join
from sysid_ros.errors import InputError
from sysid_ros.logs import clock
from sysid_ros.logs.bursts import retime_bursts
from sysid_ros.logs.clock import SECOND
from sysid_ros.logs.odometry import BodyVelocities, body_velocities
from sysid_ros.logs.records import ReadReport
from sysid_ros.logs.reference import split_reference, stamp_reference
from sysid_ros.logs.sensors.stretches import is_measured
from sysid_ros.logs.trials import extract_trials, truncate
from sysid_ros.messages import Role

MARGIN = SECOND  # of measurements kept before the first command and after the last
LONG_GAP = 1.0  # s without measurements that ends a segment
SHORT_GAP = 0.25  # the same when the commands stop too
GAP_PERIODS = 5  # a gap is also at least this many of the usual intervals
MAX_EPOCHS = 1000
_LATEST = 1 << 62  # ns; differences of times below this cannot overflow


@dataclass(frozen=True, eq=False)
class _Epoch:
    """The trimmed streams between two backward jumps of time, with final times in `received`.

    `cuts` marks each measurement that begins a segment. `losses` are the times, in order, of
    measurements after which messages may be missing: no command before one can be trusted later.
    """

    number: int
    commands: Stream
    measured: Stream
    cuts: Mask
    losses: Integers


def assemble(streams: Streams, velocity_source: str | None = None) -> Log:
    """Put commands and odometry on one clock, and cut them into the segments of a `Log`.

    The log is not screened, and `streams` stays as it is. `velocity_source` is as in `read_log`.
    Streams with an outside measure and no commands give a log without segments.

    Raises:
        InputError: There is neither of those, or no measurements while commands were sent.
    """
    run, report = streams.run, ReadReport.continuing(streams)
    settings = run.get('settings') or {}
    if not streams.by_role.get(Role.COMMAND) and any(map(is_measured, streams.sensors)):
        findings = {axis: tuple(checks) for axis, checks in report.findings.items()}
        dropped = dict(report.dropped)
        return Log((), None, dropped, findings, settings, report.origin, sensors=streams.sensors)
    commands, measured = streams.require(Role.COMMAND), streams.require(Role.ODOMETRY)
    source = velocity_source or settings.get('velocity_source', 'auto')
    simulated = bool(run.get('sim_time'))
    report.origin.update(
        clock='simulation' if simulated else 'receive', clock_offset=None, clock_drift=None
    )
    commands = commands[report.keep(complete(commands.twist), 'non-finite command')]
    if simulated:
        commands = commands[~clock.is_unstamped_among_stamped(commands)]  # the simulator drops them
        commands = replace(commands, received=clock.sim_times(commands))
        times = clock.sim_times(measured)
        # A command must hold from some time, but a measurement of unknown time can be spared.
        timed = (measured.stamps > 0) | (times == measured.received)
        measured = replace(measured, received=times)[report.keep(timed, 'out of order')]
    commands, measured = _drop_bad_times(commands, report), _drop_bad_times(measured, report)
    if not len(commands):
        report.warn(
            'commands', f'{commands.name} holds no commands. Check that it is the right one.'
        )
    idle = not any(values.any() for values in commands.twist.values())

    pairs, places = _split_epochs(commands, measured)
    if len(pairs) > 1:
        report.inform('clock', f'The log is split where time jumps back ({len(pairs) - 1} in all).')
    epochs = []
    # The longest goes last, so that it is its clock that the origin describes.
    for number in sorted(range(len(pairs)), key=lambda number: len(pairs[number][1])):
        sent, seen = pairs[number]
        seen = seen if simulated else retime_bursts(seen, report)
        timing = (clock.align if streams.stamped and not simulated else clock.as_received)(
            seen, report
        )
        seen = replace(seen[timing.kept], received=timing.times)
        sent, seen = _trim(sent, seen, _EpochPosition(number, places), run, idle, report)
        if len(seen):
            epochs.append(
                _make_epoch(sent, seen, timing.steps, _EpochPosition(number, places), run, report)
            )
    epochs = sorted((e for e in epochs if len(e.measured)), key=lambda epoch: epoch.number)

    shifts = _shifts(epochs)
    segments = _segments(epochs, shifts, source, report) if epochs else ()
    starts = [_log_time(one.start, places, epochs, shifts) for one in run.passes]
    trials = extract_trials(segments, starts, run, report)
    if (closed := _log_time(run.closed_loop, places, epochs, shifts)) is not None:
        segments = truncate(segments, closed)
    if not segments:
        counted = ', '.join(f'{reason}: {count}' for reason, count in report.dropped.items())
        raise InputError(
            f'{report.origin["path"]} has no two measurements in a row while commands were sent'
            f'{f" (left out, {counted})" if counted else ""}. '
            'Record both at once, on one clock, while the robot drives.'
        )
    report.origin['start_ns'] = -shifts[0]
    reference = None
    if Role.REFERENCE in streams.by_role:
        stream = _on_log_clock(streams.by_role[Role.REFERENCE], places, epochs, shifts, simulated)
        reference = split_reference(stream, segments)
    elif topic := streams.origin.get('reference_topic'):
        fault = 'has no readable message in the bag. Check that it was sent during the run.'
        reference = Reference(topic, fault=fault)
    return Log(
        segments,
        _log_time(run.validation, places, epochs, shifts),
        dict(report.dropped),
        {axis: tuple(checks) for axis, checks in report.findings.items()},
        settings,
        report.origin,
        reference,
        trials,
        streams.sensors,
        run.figures,
    )


@dataclass(frozen=True)
class _EpochPosition:
    """An epoch's number, and the places in the file at which each epoch but the first begins."""

    number: int
    places: list[int]

    def since(self, order: int) -> int:
        """How many jumps this epoch comes after a place in the file; negative if before."""
        return self.number - int(np.searchsorted(self.places, order, side='right'))

    def bound(self, moment: EventTime) -> int:
        """A moment on this epoch's clock: before or after everything, if it is of another."""
        since = self.since(moment.order)
        return moment.time if since == 0 else -_LATEST if since > 0 else _LATEST


def _drop_bad_times(stream: Stream, report: ReadReport) -> Stream:
    possible = (stream.received > -_LATEST) & (stream.received < _LATEST)
    stream = stream[report.keep(possible, 'impossible time')]
    return stream[report.keep(clock.inlier_mask(stream.received, clock.JUMP), 'out of order')]


def _split_epochs(
    commands: Stream, measured: Stream
) -> tuple[list[tuple[Stream, Stream]], list[int]]:
    streams = [commands, measured]
    rows = [clock.backward_rows(stream.received) for stream in streams]
    if max(map(len, rows)) >= MAX_EPOCHS or 4 * len(rows[1]) > len(measured) + 4:
        raise InputError(
            f'Time runs backward {max(map(len, rows))} times in {measured.name}. '
            'Put the samples in the order in which they were taken.'
        )
    apart = len(commands) and len(measured)
    if apart and (commands.order[-1] < measured.order[0] or measured.order[-1] < commands.order[0]):
        # Written topic by topic: only their number can pair the jumps.
        if len(rows[0]) != len(rows[1]):
            raise InputError(
                f'Time jumps back {len(rows[0])} times on {commands.name} and {len(rows[1])} times '
                f'on {measured.name}, so they cannot be matched. Use the bag as it was recorded.'
            )
        places = measured.order[rows[1]].tolist()
    else:
        places = clock.jumps(streams)
        rows = [np.searchsorted(stream.order, places) for stream in streams]
    sent, seen = (
        [stream[a:b] for a, b in pairwise([0, *edges, len(stream)])]
        for stream, edges in zip(streams, rows, strict=True)
    )
    return list(zip(sent, seen, strict=True)), places


def _trim(
    sent: Stream,
    seen: Stream,
    place: _EpochPosition,
    run: RecordedRun,
    idle: bool,
    report: ReadReport,
) -> tuple[Stream, Stream]:
    """Leave out what lies outside the run, or far from any command."""
    # Of commands that arrive together, it is the last that holds.
    times = clock.running_max(sent.received)
    last = report.keep(np.append(times[1:] > times[:-1], True)[: len(times)], 'duplicate command')
    sent = replace(sent, received=times)[last]

    start = place.bound(run.start) if run.start else -_LATEST
    end = place.bound(run.end) if run.end else _LATEST
    sent = sent[report.keep((sent.received >= start) & (sent.received <= end), 'outside the run')]
    inside = (seen.received >= start - MARGIN) & (seen.received <= end)
    seen = seen[report.keep(inside, 'outside the run')]
    if not len(seen):
        return sent, seen
    if start > -_LATEST:
        sent = _prepend_zero(sent, start - MARGIN)
    elif idle:
        sent = _prepend_zero(sent, int(seen.received[0]))
    if idle:
        return sent, seen
    if not len(sent):
        report.drop('no command', len(seen))
        return sent, seen[:0]
    near = (seen.received >= sent.received[0] - MARGIN) & (
        seen.received <= sent.received[-1] + MARGIN
    )
    return sent, seen[report.keep(near, 'no command')]


def _prepend_zero(sent: Stream, time: int) -> Stream:
    """The commands, after a zero command at `time` unless they begin by then."""
    if len(sent) and sent.received[0] <= time:
        return sent
    zero = np.zeros(1, np.int64)
    rest = Stream(sent.name, zero, zero + time, zero, {axis: np.zeros(1) for axis in sent.twist})
    return join([rest, sent])


def _make_epoch(
    sent: Stream,
    seen: Stream,
    steps: Integers,
    place: _EpochPosition,
    run: RecordedRun,
    report: ReadReport,
) -> _Epoch:
    """Take the excluded spans out, and find where segments begin."""
    lost = np.zeros(len(seen), bool)  # messages may be missing before these, commands too
    lost[1:] = _gaps(sent.received, seen.received)
    stepped = np.searchsorted(seen.received, steps)
    stepped = stepped[(stepped > 0) & (stepped < len(seen))]
    if len(stepped):
        lost[stepped] = True
        report.inform('clock', f'The log is split where a clock steps ({len(stepped)} in all).')
    losses = np.append(-_LATEST, seen.received[np.flatnonzero(lost) - 1])

    cuts, kept = lost.copy(), np.ones(len(seen), bool)
    for span in run.exclusions:
        if place.since(span.order) == 0 and span.start <= span.end:
            first, after = np.searchsorted(seen.received, [span.start, span.end + 1])
            count = np.count_nonzero(kept[first:after])
            report.drop(span.reason, count)
            kept[first:after] = False
            cuts[after : after + 1] = True
            if count:
                detail = f'Data is left out where the base did not obey: {span.reason.rstrip(".")}.'
                report.inform('excluded', detail, span.axis)
    cuts[np.argmax(kept)] = True
    return _Epoch(place.number, sent, seen[kept], cuts[kept], losses)


def _gaps(sent_at: Integers, seen_at: Integers) -> Mask:
    """Which intervals between measurements are gaps that end a segment."""
    intervals = np.diff(seen_at) / SECOND
    if not len(intervals):
        return np.zeros(0, bool)
    usual = GAP_PERIODS * sampled_median(intervals)
    gaps: Mask = intervals > max(LONG_GAP, usual)
    short = np.flatnonzero(intervals > max(SHORT_GAP, usual))
    if len(short) and len(sent_at) > 2:
        # When a steady stream of commands stops too, the recorder stalled or its clock stepped.
        pauses = np.diff(sent_at) / SECOND
        around = np.searchsorted(sent_at, seen_at[short] + np.diff(seen_at)[short] // 2)
        pause = np.concatenate([[0], pauses, [0]])[around]
        gaps[short] |= pause > np.maximum(0.8 * intervals[short], 3 * np.median(pauses))
    return gaps


def _shifts(epochs: list[_Epoch]) -> list[int]:
    """What to add to each epoch's times so that the first begins at zero and the rest follow."""
    shifts, free = [], 0
    for epoch in epochs:
        times = np.append(
            epoch.commands.received[[0, -1] if len(epoch.commands) else []],
            epoch.measured.received[[0, -1]],
        )
        shifts.append(free - int(times.min()))
        free = int(times.max()) + shifts[-1] + MARGIN
        if free >= _LATEST:
            raise InputError('The times of the log span centuries. Check that it is not damaged.')
    return shifts


def _segments(
    epochs: list[_Epoch], shifts: list[int], source: str, report: ReadReport
) -> tuple[Segment, ...]:
    def seconds(times: Integers, shift: int) -> Array:
        return (times + shift) / SECOND

    def command(axis: str, at: Array) -> Array:
        sent_at = [seconds(e.commands.received, s) for e, s in zip(epochs, shifts, strict=True)]
        levels = [epoch.commands.twist[axis] for epoch in epochs]
        return np.concatenate([np.zeros(1), *levels])[count_edges(np.concatenate(sent_at), at)]

    measured = join([epoch.measured for epoch in epochs])
    parts = [seconds(e.measured.received, shift) for e, shift in zip(epochs, shifts, strict=True)]
    times = parts[0] if len(parts) == 1 else np.concatenate(parts)
    commanded = {a for e in epochs for a, values in e.commands.twist.items() if values.any()}
    motion = body_velocities(
        measured, times, {a: partial(command, a) for a in commanded}, report, source
    )
    report.keep(motion.kept, 'non-finite pose')
    if (motion.jumped & ~np.concatenate([epoch.cuts for epoch in epochs])).any():
        report.inform('odometry', 'The log is split where the pose jumps or is missing.')

    segments, first_row = [], 0
    for epoch, shift in zip(epochs, shifts, strict=True):
        count, sent = len(epoch.measured), epoch.commands
        starts = np.flatnonzero(epoch.cuts | motion.jumped[first_row : first_row + count])
        for a, b in pairwise([*starts, count]):
            rows: slice | Integers = slice(first_row + a, first_row + b)
            if not motion.kept[rows].all():
                rows = first_row + a + np.flatnonzero(motion.kept[rows])
            received, size = epoch.measured.received[a:b], len(times[rows])
            known_from = int(epoch.losses[np.searchsorted(epoch.losses, received[0]) - 1])
            own = _commands_of(sent, received, known_from)
            if size < 2 or not len(own):
                report.drop('no command' if size > 1 else 'isolated', size)
                continue
            segment = _segment(seconds(own.received, shift), own, times[rows], motion, rows)
            missing = [
                np.isnan(segment.velocities[a]) for a in commanded & motion.velocities.keys()
            ]
            report.drop('non-finite velocity', np.count_nonzero(np.any(missing, axis=0)))
            segments.append(segment)
        first_row += count
    return tuple(segments)


def _commands_of(sent: Stream, times: Integers, known_from: int) -> Stream:
    """The commands that bear on measurements at `times`: through a delay, earlier ones too."""
    held = int(np.searchsorted(sent.received, times[0] - 2 * MARGIN, side='right')) - 1
    first = max(held, int(np.searchsorted(sent.received, known_from, side='right')))
    return sent[first : int(np.searchsorted(sent.received, times[-1], side='right'))]


def _segment(
    sent_at: Array, sent: Stream, times: Array, motion: BodyVelocities, rows: slice | Integers
) -> Segment:
    velocities = {axis: values[rows] for axis, values in motion.velocities.items()}
    positions = {axis: values[rows] for axis, values in motion.positions.items()}
    for axis, travel in positions.items():
        velocities[axis] = np.concatenate([[np.nan], np.diff(travel) / np.diff(times)])
    return Segment(sent_at, sent.twist, times, velocities, positions)


def _on_log_clock(
    stream: Stream, places: list[int], epochs: list[_Epoch], shifts: list[int], simulated: bool
) -> Stream:
    """Return another sensor's messages within the epochs, timed in ns from the log's start."""
    stream = _drop_bad_times(stream, ReadReport())
    rows = clock.backward_rows(stream.received)
    if len(rows) != len(places):
        rows = np.searchsorted(stream.order, places)
    edges, parts = [0, *rows, len(stream)], []
    for epoch, shift in zip(epochs, shifts, strict=True):
        part = stamp_reference(stream[edges[epoch.number] : edges[epoch.number + 1]], simulated)
        first, last = epoch.measured.received[[0, -1]]
        part = part[(part.received >= first) & (part.received <= last)]
        parts.append(replace(part, received=part.received + shift))
    return join(parts)


def _log_time(
    moment: EventTime | None, places: list[int], epochs: list[_Epoch], shifts: list[int]
) -> float | None:
    """A moment in seconds of the log, or the first measurement after it if none came before."""
    if moment is None:
        return None
    for epoch, shift in zip(epochs, shifts, strict=True):
        time, times = _EpochPosition(epoch.number, places).bound(moment), epoch.measured.received
        if time < times[-1]:
            return (max(time, int(times[0])) + shift) / SECOND
    return None  # the log ends before it
