"""The `Next: sysid ...` line that ends each command: which step follows, and how it is quoted.

A step is the list of a command's arguments, without the program's name.
"""

import itertools
import os
import re
import shlex
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sysid_ros.bases import QUANTITIES
from sysid_ros.bases.car import STEER
from sysid_ros.bases.planar import AXES
from sysid_ros.report import sensors
from sysid_ros.report.summary import Document

_PROGRAM = 'SYSID_PROGRAM'  # in the environment, so that the nodes of a live command know it too


@contextmanager
def invoked_as(name: str) -> Iterator[None]:
    """Set the name that printed commands begin with, here and in child processes."""
    os.environ[_PROGRAM] = name
    try:
        yield
    finally:
        os.environ.pop(_PROGRAM, None)


def is_under_sysid_command() -> bool:
    """Return whether `sysid` started this process, and so will print the next step itself."""
    return _PROGRAM in os.environ


def program() -> str:
    """Return `sysid` or `ros2 sysid`: what the user typed, or under launch what is on PATH."""
    if name := os.environ.get(_PROGRAM):
        return name
    return 'ros2 sysid' if not shutil.which('sysid') and shutil.which('ros2') else 'sysid'


def command(step: Sequence[str]) -> str:
    """Return a step as a shell command."""
    return ' '.join((program(), *map(_quote, step)))


def line(step: Sequence[str]) -> str:
    """Return a step as the last line of a command's output."""
    return f'Next: {command(step)}'


def _quote(word: str) -> str:
    """Quote a word for the shell. Control characters are spelt out, in bash's `$'...'`."""
    if word.isprintable():
        return shlex.quote(word)
    spelt = (chr(b) if 32 <= b < 127 and b not in b"'\\" else f'\\x{b:02x}' for b in _bytes(word))
    return f"$'{''.join(spelt)}'"


def _bytes(word: str) -> bytes:
    try:
        return os.fsencode(word)
    except UnicodeEncodeError:  # a name from a file, which no command line can hold
        return word.encode(errors='replace')


def as_argument(path: str | Path) -> str:
    """Return a path so that it cannot be taken for a flag or for `name:=value`."""
    text = str(path)
    return f'./{text}' if re.match(r'-|[\w-]+:=', text) else text


def flags(settings: Mapping[str, Any]) -> list[str]:
    """Return settings as `--name VALUE` arguments.

    True is a bare switch, None is left out, a list repeats the flag, and a tuple is one value.
    """
    words = []
    for name, given in settings.items():
        flag = f'--{name.replace("_", "-")}'
        for value in given if isinstance(given, list) else [given]:
            text = ','.join(value) if isinstance(value, tuple) else str(value)
            if value is True:
                words.append(flag)
            elif value is not None:
                words += [f'{flag}={text}'] if re.match('-|.*:=', text) else [flag, text]
    return words


def on_logs(verb: str, paths: Iterable[str | Path], settings: Mapping[str, Any]) -> list[str]:
    """Return the step that runs a command on these files, with these settings."""
    return [verb, *map(as_argument, paths), *flags(settings)]


def unused_path(stem: str, suffix: str = '') -> str:
    """Return the first of `stem`, `stem_2`, `stem_3` and so on that does not exist."""
    names = (f'{stem}_{n}{suffix}' if n > 1 else stem + suffix for n in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))


def with_flags(argv: Sequence[str], settings: Mapping[str, Any]) -> list[str]:
    """Return a command line again, with these settings added and without `--json`."""
    end = argv.index('--') if '--' in argv else len(argv)
    return [*(word for word in argv[:end] if word != '--json'), *flags(settings), *argv[end:]]


def with_out(argv: Sequence[str], stem: str = 'calibration') -> list[str]:
    """Return a command line again, saving its result in a new folder."""
    return with_flags(argv, {'out': unused_path(stem)})


def after_result(calibration: Document, path: str | Path) -> list[str]:
    """Return the step after a calibration saved at `path`: export it, or redo what failed."""
    if calibration['verdict'] == 'fail':
        failed = [name for name, axis in calibration['axes'].items() if axis['verdict'] == 'fail']
        return check_robot(calibration, ','.join(failed) or None)
    is_real = calibration['source'] not in ('sim', 'gazebo')
    is_helped = calibration.get('trial', {}).get('worthwhile')
    if is_real and is_helped and not sensors.is_odometry_off(calibration):
        return compensate(calibration, path)
    step = ['export', as_argument(path), '--to', _first_target(calibration)]
    doubtful = calibration['verdict'] == 'warn' and calibration['axes']
    return [*step, '--explain'] if doubtful else step


def compensate(calibration: Document, path: str | Path) -> list[str]:
    """Return the step that runs the compensator by the calibration at `path`."""
    clock = {'use_sim_time': True} if calibration.get('log', {}).get('simulated') else {}
    return on_logs('compensate', [path], _robot_settings(calibration) | clock)


def _first_target(calibration: Document) -> str:
    """Return the export that helps most. No controller does well on wrong odometry."""
    if (axes := calibration['axes']) and axes.keys().isdisjoint(AXES):
        return 'params' if QUANTITIES[next(iter(axes))] == 'position' else 'feedforward'
    if sensors.is_odometry_off(calibration) or sensors.is_steering_off(calibration):
        geometry = axes.get(STEER, {}).get('geometry')
        return 'vesc' if geometry and not geometry['twist_wheelbase'] else 'ros2_control'
    if sensors.is_lidar_misplaced(calibration):
        return 'urdf'
    by_reference = calibration.get('wheel_factors') and not sensors.is_measured(calibration)
    return 'ros2_control' if by_reference or not calibration['axes'] else 'nav2'


def after_tape_run(folder: str | Path) -> list[str]:
    """Return the step that asks for a tape run's distances, and saves the result in its folder."""
    return on_logs('tape', [folder], {'out': folder})


def after_use(calibration: Document) -> list[str]:
    """Return the step once a calibration is in use: monitor a real robot, or move on to one."""
    if calibration['source'] in ('sim', 'gazebo') or _is_logged_only(calibration):
        return check_robot(calibration)
    return ['monitor', *flags(_robot_settings(calibration))]


def check_robot(calibration: Document, axes: str | None = None) -> list[str]:
    """Return the dry run that prepares a new calibration of a real robot. It sends no command.

    What is never driven is recorded instead.
    """
    if _is_logged_only(calibration):
        known = _robot_settings(calibration)
        options = {'cmd_topic': 'command', 'odom_topic': 'velocity'}
        return [
            'record',
            *flags(
                {options[k] if ':' in str(v) and k in options else k: v for k, v in known.items()}
            ),
        ]
    settings = {'robot': 'floor', **_robot_settings(calibration), 'axes': axes, 'dry_run': True}
    if STEER in calibration['axes']:  # a car is always driven on both axes
        settings |= {'axes': None, 'base': calibration.get('base')}
    return ['calibrate', *flags(settings)]


def _is_logged_only(calibration: Document) -> bool:
    return not calibration['axes'].keys() <= {*AXES, STEER}


def _robot_settings(calibration: Document) -> dict[str, Any]:
    """Return a real robot's name and topics, where they differ from the defaults."""
    if calibration['source'] in ('sim', 'gazebo'):
        return {}
    origin = calibration.get('log', {}).get('origin')
    known = {**(origin if isinstance(origin, Mapping) else {}), 'name': calibration['name']}
    defaults = {'name': 'robot', 'cmd_topic': '/cmd_vel', 'odom_topic': '/odom'}
    return {key: known.get(key) for key, usual in defaults.items() if known.get(key) != usual}
