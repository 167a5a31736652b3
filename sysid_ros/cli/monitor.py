"""`sysid monitor LOG`."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

from sysid_ros.cli.display import open_display
from sysid_ros.cli.log_options import log_options, read_like
from sysid_ros.errors import InputError
from sysid_ros.monitoring.events import Alarm
from sysid_ros.motion.calibration import Calibration
from sysid_ros.motion.screening import keeping_disturbances
from sysid_ros.settings import complete, gather
from sysid_ros.store.alarms import ALARMS, AlarmRecorder
from sysid_ros.store.files import load, save
from sysid_ros.store.folders import CALIBRATION
from sysid_ros.store.locks import lock_folder
from sysid_ros.store.robot import RobotStore
from sysid_ros.verdict import Verdict
from sysid_ros.workflows.replay import replay

_REPLAY = ('name', 'out', 'config', 'axes', 'dt', 'forgetting', 'update', 'max_disk')


def run_replay(options: argparse.Namespace, arguments: dict[str, Any]) -> int:
    """Replay the logs, and list what the monitor would have said."""
    for name in arguments:
        if name not in _REPLAY and not name.endswith('_topic'):
            gather('monitor', {name: arguments[name]})
            raise InputError(f'{name} is for a running robot, and a log was given. Leave it out.')
    given = gather('monitor', arguments)
    sources = log_options(options, given)
    settings = complete('monitor', {key: given[key] for key in _REPLAY if key in given})
    out = Path(settings.out) if settings.out else None
    start, origin = _start(options.calibration, given.get('name'))
    with lock_folder(out, CALIBRATION, ALARMS), open_display(options.json) as display:
        with keeping_disturbances():
            log = read_like(start, options.logs, sources)
        clips = AlarmRecorder(out / ALARMS, settings.max_disk, settings.name) if out else None
        found = replay(log, settings, start, clips)
        result = replace(found.calibration, dt=given.get('dt', found.calibration.dt))
        changes = [alarm for alarm in found.alarms if alarm.after]
        others = [alarm for alarm in found.alarms if not alarm.after]
        summary = f'{_count(changes, "change")}, {_count(others, "disturbance")}. At the end:'
        for line in (origin, *map(_line, found.alarms), summary):
            display.show({'kind': 'note', 'text': line})
        document = result.to_dict() | {
            'changes': [alarm.to_dict() for alarm in changes],
            'disturbances': [alarm.to_dict() for alarm in others],
        }
        if out:
            save(result, out / CALIBRATION)
        display.show(
            {'kind': 'result', 'calibration': document, 'text': f'Saved in {out}.' * bool(out)}
        )
    return int(result.verdict == Verdict.FAIL)


def _start(path: str | None, name: str | None) -> tuple[Calibration | None, str]:
    if path:
        return load(path), f'Starting from {path}.'
    for simulated in (False, True) if name else ():
        if stored := RobotStore(name or '', simulated=simulated).current():
            return stored, f'Starting from revision {stored.revision} of {name}.'
    return None, 'The robot is learned from the start of the log. To skip that, give --calibration.'


def _line(alarm: Alarm) -> str:
    return f'{alarm.time:8.1f} s  {alarm.axis}, since about {alarm.since:.0f} s: {alarm.detail}'


def _count(alarms: list[Alarm], noun: str) -> str:
    return f'{len(alarms)} {noun}{"s" * (len(alarms) != 1)}'
