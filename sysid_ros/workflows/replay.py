"""Replay a log through the monitor, as if the robot were running."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sysid_ros.bases.car import STEER
from sysid_ros.data.log import Array, Log, Segment
from sysid_ros.monitoring.axis_monitor import AxisMonitor
from sysid_ros.monitoring.blocks import rows_of
from sysid_ros.monitoring.events import Alarm
from sysid_ros.motion.calibration import Calibration
from sysid_ros.settings import Settings
from sysid_ros.store.alarms import AlarmRecorder
from sysid_ros.verdict import Verdict, worst
from sysid_ros.workflows.monitor_service import MonitorService

_PORTION = 10.0  # s
_CONFIRMING = 4  # informative blocks


@dataclass(frozen=True)
class Replay:
    """The result of a replay: the calibration at the log's end, and the alarms on the way."""

    calibration: Calibration
    alarms: tuple[Alarm, ...]


def replay(
    log: Log,
    settings: Settings,
    start: Calibration | None = None,
    recorder: AlarmRecorder | None = None,
    each_portion: Callable[[MonitorService, float], None] = lambda service, share: None,
) -> Replay:
    """Run the monitor over a log, from the calibration `start` if given. No store is used."""
    alarms: list[Alarm] = []

    def on_alarm(alarm: Alarm, _: Path | None) -> None:
        alarms.append(alarm)

    settings = replace(
        settings, axes=tuple(axis for axis in settings.axes if axis in (*log.axes, STEER))
    )
    service = MonitorService(settings, start, recorder, on_alarm, lambda _: None)
    total, done = sum(len(segment.times) for segment in log.segments), 0
    for segment in log.segments:
        for commands, measurements in _portions(segment):
            service.take(commands, measurements)
            done += len(measurements)
            each_portion(service, done / max(total, 1))
        service.monitor.restart()
    service.close()
    finals = {axis: monitor.final() for axis, monitor in service.monitor.axes.items()}
    result = service.calibration_of({axis: one for axis, one in finals.items() if one})
    reasons = [
        f'{axis}: {warning}'
        for axis, monitor in service.monitor.axes.items()
        if monitor.result and finals[axis] is monitor.result and (warning := _warning(monitor))
    ]
    if not result.axes:
        reasons = ['The commands never change enough to learn from. Record starts and stops.']
    result = replace(
        result,
        verdict=worst((result.verdict, Verdict.WARN)) if reasons else result.verdict,
        reasons=(*result.reasons, *reasons),
        log={'origin': dict(log.origin)},
    )
    return Replay(result, tuple(alarms))


def _warning(monitor: AxisMonitor) -> str | None:
    """Say why the log does not bear out the values that it ends with."""
    if not monitor.settled or monitor.steady_state.alarm:
        return (
            'Too few changes of speed follow the change to measure it. The values are from before.'
        )
    if monitor.learned < _CONFIRMING:
        return (
            'The log has too little undisturbed driving to confirm the values that it began with.'
        )
    return None


def _portions(segment: Segment) -> Iterator[tuple[Array, Array]]:
    velocities = dict(segment.velocities)
    for axis in segment.positions:
        # Each value is the mean over the step before. With the next, it is centred on its time.
        velocities[axis] = (velocities[axis] + np.append(velocities[axis][1:], np.nan)) / 2
    sent, seen = (
        rows_of(segment.command_times, segment.commands),
        rows_of(segment.times, velocities),
    )
    cuts = np.flatnonzero(np.diff(seen[:, 0] // _PORTION)) + 1
    before = np.searchsorted(sent[:, 0], seen[cuts, 0])
    yield from zip(np.split(sent, before), np.split(seen, cuts), strict=True)
