"""`sysid monitor`: detect changes in a running robot's response, or in a replayed log."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from sysid_ros.cli.display import add_json_flag, open_display, show_next
from sysid_ros.cli.log_options import log_options
from sysid_ros.errors import InputError
from sysid_ros.report import next_step
from sysid_ros.settings import complete, gather, names_for
from sysid_ros.store.folders import CALIBRATION, robot_folder
from sysid_ros.store.locks import lock_folder
from sysid_ros.verdict import Verdict

if TYPE_CHECKING:
    from sysid_ros.monitoring.events import Alarm
    from sysid_ros.motion.calibration import Calibration

PURPOSE = "keep a robot's calibration true while others drive it, or replay a log"
_REPLAY_SETTINGS = (
    'name', 'out', 'config', 'axes', 'dt', 'forgetting', 'update', 'max_disk', 'base', 'wheelbase',
)  # fmt: skip


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's own flags."""
    meaning = 'with a LOG: the calibration to start from; default: that of --name, or none'
    parser.add_argument('--calibration', metavar='FILE', help=meaning)
    add_json_flag(parser)


def run(options: argparse.Namespace) -> int:
    """Replay the logs if there are any, or else run the monitor's node."""
    return _replay(options) if options.logs else _run_node(options)


def _run_node(options: argparse.Namespace) -> int:
    from sysid_ros.cli.live import run_live

    for flag in ('calibration', 'time', 'command', 'velocity', 'columns'):
        if getattr(options, flag):
            raise InputError(f'--{flag} is for the replay of a log. Give the log, or leave it out.')
    if status := run_live(options, options.settings):
        return status
    given = gather('monitor', options.settings)
    settings = complete('monitor', given)
    step = ['history', *next_step.flags({'name': settings.name})]
    if not any(robot_folder(settings.name).glob('calibration*.yaml')):
        shared = set(names_for('calibrate')) - {'config', 'out', 'duration', 'axes'}
        robot = {'robot': settings.robot} | {k: v for k, v in given.items() if k in shared}
        step = ['calibrate', *next_step.flags(robot), '--dry-run']
    show_next(step, sys.stderr if options.json else sys.stdout)
    return 0


def _replay(options: argparse.Namespace) -> int:
    """Run the monitor over the logs, and list the alarms that it would have raised."""
    from sysid_ros.store.alarms import ALARMS, AlarmRecorder
    from sysid_ros.store.files import save
    from sysid_ros.workflows.reading import read_log
    from sysid_ros.workflows.replay import replay

    for name, value in options.settings.items():
        if name not in _REPLAY_SETTINGS and not name.endswith('_topic'):
            gather('monitor', {name: value})
            raise InputError(f'{name} is for a running robot, and a log was given. Leave it out.')
    given = gather('monitor', options.settings)
    sources = log_options(options, given)
    settings = complete('monitor', {key: given[key] for key in _REPLAY_SETTINGS if key in given})
    out = Path(settings.out) if settings.out else None
    start, origin = _initial_calibration(options.calibration, given.get('name'))
    with lock_folder(out, CALIBRATION, ALARMS), open_display(options.json) as display:
        log = read_log(*options.logs, like=start, keep_disturbances=True, odometry=False, **sources)
        recorder = AlarmRecorder(out / ALARMS, settings.max_disk, settings.name) if out else None
        found = replay(log, settings, start, recorder)
        result = replace(found.calibration, dt=given.get('dt', found.calibration.dt))
        changes = [alarm.to_dict() for alarm in found.alarms if alarm.after]
        others = [alarm.to_dict() for alarm in found.alarms if not alarm.after]
        summary = f'{_count(len(changes), "change")}, {_count(len(others), "disturbance")}.'
        for line in (summary, *map(_alarm_line, found.alarms), f'{origin} At the end:'):
            display.show({'kind': 'note', 'text': line})
        document = result.to_dict() | {'changes': changes, 'disturbances': others}
        text, step = '', next_step.with_out(options.argv)
        if out:
            save(result, out / CALIBRATION)
            text, step = f'Saved in {out}.', next_step.after_result(document, out)
            if changes and options.calibration:
                step = ['compare', *map(next_step.as_argument, (options.calibration, out))]
        display.show({'kind': 'result', 'calibration': document, 'text': text, 'next': step})
    return int(result.verdict == Verdict.FAIL)


def _initial_calibration(path: str | None, name: str | None) -> tuple['Calibration | None', str]:
    """Return the calibration that a replay starts from, and a sentence that names it."""
    from sysid_ros.store.files import load
    from sysid_ros.store.robot import RobotStore

    if path:
        return load(path), f'Starting from {path}.'
    for simulated in (False, True):
        if name and (stored := RobotStore(name, simulated=simulated).current()):
            return stored, f'Starting from revision {stored.revision} of {name}.'
    return None, 'The robot is learned from the start of the log. To skip that, give --calibration.'


def _alarm_line(alarm: 'Alarm') -> str:
    return f'{alarm.time:8.1f} s  {alarm.axis}, since about {alarm.since:.0f} s: {alarm.detail}'


def _count(number: int, noun: str) -> str:
    return f'1 {noun}' if number == 1 else f'{number} {noun}s'
