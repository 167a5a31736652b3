"""Merge several logs into one, laid one after another in time, each in its own segments.

The merged `Log` has:

- `segments` in the order given, with 1 s between logs, and the sums of `dropped`;
- `held_out_from` of the last log with commands, if that is a calibration run;
- each of `findings` once, with its files unless it is about all;
- the `settings` that every log was recorded with;
- the first usable `reference`, over all the logs that have its topic;
- the `sensors` of all, each stretch on its own clock;
- in `origin` what the logs share, and under `logs` the rest, with the time at which each `begins`.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sysid_ros.data.log import Array, Log, Reference, Segment
from sysid_ros.logs.records import ReadReport
from sysid_ros.text import listing, shortened
from sysid_ros.verdict import Check

PAUSE = 1.0  # s between the end of one log and the start of the next
_WINDOW = 16  # changes of velocity in a row, which two different drives do not share
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def merge(logs: Sequence[Log], report: ReadReport) -> Log:
    """Join logs in the order given, with what `report` has to add. Repeated data is used once."""
    if len(logs) == 1 and not report.findings:
        return logs[0]
    repeats = _repeats([log for log in logs if log.segments], _velocity_hashes, report)
    logs = [log for log in logs if log not in repeats]
    # A log with commands keeps its segments, even if another log holds its sensors.
    repeats = _repeats([log for log in logs if log.sensors], _pose_hashes, report)
    logs = [
        replace(log, sensors=()) if log in repeats else log
        for log in logs
        if log.segments or log not in repeats
    ]
    shifts = np.cumsum([0.0, *(_end(log) + PAUSE for log in logs[:-1])]).tolist()
    placed = list(zip(logs, shifts, strict=True))
    _gather_findings(logs, report)
    # All that follows this moment is held out, so only the last log can name it.
    last, begins = next((one for one in reversed(placed) if one[0].segments), placed[-1])
    settings, reference = _settings(logs, report), _reference(placed, report)
    return Log(
        tuple(_shifted(part, shift) for log, shift in placed for part in log.segments),
        None if last.held_out_from is None else last.held_out_from + begins,
        dict(sum((Counter(log.dropped) for log in logs), Counter())),
        {axis: tuple(checks) for axis, checks in report.findings.items()},
        settings,
        logs[0].origin if len(logs) == 1 else _origin(placed),
        reference,
        tuple(replace(one, times=one.times + shift) for log, shift in placed for one in log.trials),
        tuple(stretch for log in logs for stretch in log.sensors),
        next((log.figures for log in reversed(logs) if len(log.figures) > 1), ()),
    )


def note_repeat(name: str, first: str, report: ReadReport) -> None:
    """Say that a log is left out because `first` holds its data."""
    fault = 'is given twice' if name == first else f'repeats the data of {first}'
    report.warn('logs', f'{name} {fault}, so it is used once. Give each log once.')


def _name(log: Log) -> str:
    return shortened(str(log.origin['path']), 1000)


def _end(log: Log) -> float:
    ends = [max(part.times[-1], part.command_times[-1]) for part in log.segments]
    return float(max(ends + [trial.times[-1] for trial in log.trials], default=-PAUSE))


def _shifted(segment: Segment, shift: float) -> Segment:
    return replace(
        segment, times=segment.times + shift, command_times=segment.command_times + shift
    )


def _repeats(
    logs: Sequence[Log], fingerprints: Callable[[Log], NDArray[np.uint64]], report: ReadReport
) -> list[Log]:
    """Return each log of which a longer or earlier one holds more than half.

    Repeats would narrow the intervals, and put fitted data among the held-out. They are found by
    content, so a copy counts, and so does one file of a bag beside its folder.
    """
    hashes = [fingerprints(log) for log in logs]
    kept: list[int] = []
    for place in sorted(range(len(logs)), key=lambda place: -len(hashes[place])):
        own = hashes[place]
        probes = own[:: 1 + len(own) // 256]
        for other in kept:
            found = hashes[other][np.searchsorted(hashes[other][:-1], probes)] == probes
            if found.mean() > 0.5:
                note_repeat(_name(logs[place]), _name(logs[other]), report)
                break
        else:
            kept.append(place)
    return [log for place, log in enumerate(logs) if place not in kept]


def _velocity_hashes(log: Log) -> NDArray[np.uint64]:
    measured = [column for part in log.segments for column in part.velocities.values()]
    others = [column for part in log.segments for column in (part.times, *part.commands.values())]
    return _fingerprints(measured, others)


def _pose_hashes(log: Log) -> NDArray[np.uint64]:
    tracks = [track for part in log.sensors if (track := part.odometry or part.reference)]
    return _fingerprints([c for t in tracks for c in t.poses.T], [t.times for t in tracks])


def _fingerprints(measured: list[Array], others: list[Array]) -> NDArray[np.uint64]:
    """Sorted hashes of stretches of the measured values. `others` count if those barely change."""
    values = np.concatenate([*measured, np.zeros(1)])
    values = values[np.isfinite(values)]
    changes = values[np.diff(values, prepend=np.inf) != 0]
    if len(changes) < 2 * _WINDOW:  # too little motion to know it by: only the whole can match
        whole = [column.tobytes() for column in measured + others]
        return np.array([abs(hash(tuple(whole)))], np.uint64)
    bits, count = changes.view(np.uint64), len(changes) - _WINDOW + 1
    hashes = np.zeros(count, np.uint64)
    for start in range(_WINDOW):
        hashes = (hashes ^ bits[start : start + count]) * _MIXER
        hashes ^= hashes >> np.uint64(32)
    return np.unique(hashes)


def _gather_findings(logs: Sequence[Log], report: ReadReport) -> None:
    """State each finding once, with the logs that it is about unless that is all of them."""
    owners: dict[tuple[str, Check], list[str]] = {}
    for log in logs:
        for axis, checks in log.findings.items():
            for check in checks:
                owners.setdefault((axis, check), []).append(_name(log))
    for (axis, check), names in owners.items():
        evident = len(names) == len(logs) or names[0] in check.detail
        detail = check.detail if evident else f'{listing(names, 3)}: {check.detail}'
        report.findings.setdefault(axis, []).append(replace(check, detail=detail))


def _settings(logs: Sequence[Log], report: ReadReport) -> dict[str, Any]:
    """The settings that all the logs were recorded with."""
    runs = [log.settings for log in logs if log.settings]
    robots = sorted({f'{run.get("name")} ({run.get("robot")})' for run in runs})
    if len(robots) > 1:
        report.warn(
            'logs',
            f'The runs are of different robots: {listing(robots)}. Fit each robot by itself.',
        )
    return {
        key: value
        for key, value in logs[0].settings.items()
        if all(key in log.settings and log.settings[key] == value for log in logs)
    }


def _reference(placed: Sequence[tuple[Log, float]], report: ReadReport) -> Reference | None:
    """The first usable reference, over all the logs that have that sensor."""
    found = [(log, log.reference, shift) for log, shift in placed if log.reference]
    if not found:
        return None
    first = next((own for _, own, _ in found if not own.fault), None)
    if first is None:
        return found[0][1]
    segments: list[Segment] = []
    for log, own, shift in found:
        if own.fault or (own.topic, own.axes) != (first.topic, first.axes):
            fault = own.fault or f'is left out, since {first.topic} is the reference.'
            report.warn('reference', f'{_name(log)}: {own.topic} {fault}')
        else:
            segments += (_shifted(part, shift) for part in own.segments)
    return replace(first, segments=tuple(segments))


def _origin(placed: Sequence[tuple[Log, float]]) -> dict[str, Any]:
    """What the logs have in common, and under `logs` the rest, with when each begins."""
    origins = [log.origin for log, _ in placed]
    common = {
        key: value
        for key, value in origins[0].items()
        if key not in ('path', 'start_ns') and all(o.get(key, ...) == value for o in origins)
    }
    own = [
        {key: value for key, value in log.origin.items() if key not in common} | {'begins': shift}
        for log, shift in placed
    ]
    return {'path': listing([_name(log) for log, _ in placed], 3), **common, 'logs': own}
