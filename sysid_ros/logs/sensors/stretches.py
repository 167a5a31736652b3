"""Choose the most informative stretches of a long log, and cut its tracks to them."""

from collections.abc import Sequence
from dataclasses import fields, replace
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np

from sysid_ros.data.log import Array
from sysid_ros.data.sensor_log import PoseTrack, SensorLog, Track
from sysid_ros.logs.records import ReadReport
from sysid_ros.verdict import Verdict

WITH_SCANS, WITHOUT_SCANS = 320.0, 1800.0  # s of a log that are read
MARGIN = 0.5  # s of other tracks that are kept at each end of a stretch
FEWEST_SAMPLES = 3
_STRETCHES = 8
_CELL = 0.5  # s over which a speed is taken
_LEAST_SPEED = 0.05  # m/s or rad/s; slower motion is not scaled up to count as driving

AnyTrack = TypeVar('AnyTrack', bound=Track)


class ChosenSpan(NamedTuple):
    """The seconds from `start` to `end` on the clock of the path with this `number`."""

    number: int
    start: float
    end: float


def choose_spans(paths: Sequence[PoseTrack], budget: float, report: ReadReport) -> list[ChosenSpan]:
    """Return all of the paths or, if they last over `budget` s, their most varied driving.

    Each stretch in turn is the one that most raises the sum, over the kinds of motion, of the
    square root of the amount chosen. So a kind that is still scarce counts most.
    """
    whole = [ChosenSpan(n, *path.times[[0, -1]].tolist()) for n, path in enumerate(paths)]
    total = sum(span.end - span.start for span in whole)
    if total <= budget:
        return whole
    length, spans, speeds = budget / _STRETCHES, [], []
    for number, path in enumerate(paths):
        cells = np.flatnonzero(np.diff(path.times // _CELL, prepend=-np.inf))
        times, poses = path.times[cells], path.poses[cells]
        edges = np.flatnonzero(np.diff((times - times[0]) // length, prepend=-1))
        own = _speeds(times, poses)
        for first, after in pairwise([*edges.tolist(), len(times)]):
            start = float(times[0] + (times[first] - times[0]) // length * length)
            spans.append(ChosenSpan(number, start, min(start + length, whole[number].end)))
            speeds.append(own[first:after])
    sizes = np.abs(np.concatenate(speeds))
    usual = np.array([np.percentile([_LEAST_SPEED, *s[s > _LEAST_SPEED]], 90) for s in sizes.T])
    amounts = np.array([_amounts(np.clip(own / usual, -1.5, 1.5)) for own in speeds])
    chosen: list[int] = []
    left = budget
    while len(chosen) < len(spans) and left > length / 2:
        scores = np.sqrt(amounts + amounts[chosen].sum(axis=0)).sum(axis=1)
        scores[chosen] = -1
        chosen.append(int(np.argmax(scores)))
        left -= spans[chosen[-1]].end - spans[chosen[-1]].start
    report.inform(
        'stretches',
        f'Of {total:.0f} s, the {len(chosen)} stretches with the most varied driving are used for '
        f'the odometry and sensors: {budget - left:.0f} s in all.',
    )
    return [spans[place] for place in sorted(chosen)]


def _speeds(times: Array, poses: Array) -> Array:
    """The forward speed and the rate of turn after each pose, shape (n, 2). Zero in a gap."""
    steps = np.diff(poses, axis=0, append=poses[-1:])
    intervals = np.diff(times, append=np.inf)
    intervals[intervals > 10 * _CELL] = np.inf
    turns = (steps[:, 2] + np.pi) % (2 * np.pi) - np.pi
    heading = poses[:, 2] + turns / 2
    forward = steps[:, 0] * np.cos(heading) + steps[:, 1] * np.sin(heading)
    return np.asarray(np.column_stack([forward, turns]) / intervals[:, None])


def _amounts(speeds: Array) -> Array:
    """How much there is of straights, spins and arcs, each both ways, and of changes of speed."""
    forward, turn = speeds.T
    straight, spin = forward * (1 - np.abs(turn)).clip(0), turn * (1 - np.abs(forward)).clip(0)
    signed = np.array([straight, spin, np.abs(forward) * turn])
    changes = np.square(np.diff(speeds, axis=0)).sum(axis=0)
    return np.concatenate([signed.clip(0).sum(axis=1), (-signed).clip(0).sum(axis=1), changes])


def cut(log: SensorLog, span: ChosenSpan) -> SensorLog:
    """Return a span of a log, with times that count from its start."""
    return replace(
        log,
        odometry=_cut_track(log.odometry, span, 0.0),
        joints=_cut_track(log.joints, span, MARGIN if log.odometry else 0.0),
        scans=_cut_track(log.scans, span, MARGIN),
        gyro=_cut_track(log.gyro, span, MARGIN),
        reference=_cut_track(log.reference, span, MARGIN),
    )


def _cut_track(track: AnyTrack | None, span: ChosenSpan, margin: float) -> AnyTrack | None:
    if track is None:
        return None
    rows = (track.times >= span.start - margin) & (track.times <= span.end + margin)
    if np.count_nonzero(rows) < FEWEST_SAMPLES:
        return None
    parts: dict[str, Any] = {}
    for field in fields(track):
        value = getattr(track, field.name)
        if isinstance(value, np.ndarray):
            parts[field.name] = value[rows]
        elif isinstance(value, dict):
            parts[field.name] = {name: column[rows] for name, column in value.items()}
    parts['times'] -= span.start
    return replace(track, **parts)


def is_measured(log: SensorLog) -> bool:
    """Whether a stretch has an outside measure."""
    return bool(log.scans or log.gyro or log.reference)


def with_findings(logs: Sequence[SensorLog], report: ReadReport) -> tuple[SensorLog, ...]:
    """Return the stretches that have an outside measure, with the findings on the first.

    If none has, one is kept to carry a warning that says why.
    """
    logs, findings = (
        [log for log in logs if log.odometry or log.joints],
        report.findings.get('', []),
    )
    kept = list(filter(is_measured, logs))
    if not kept and any(check.verdict is Verdict.WARN for check in findings):
        kept = logs[:1]
    return (replace(kept[0], findings=tuple(findings)), *kept[1:]) if kept else ()
