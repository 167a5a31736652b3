"""The node processes of each live command, for the launch files, `sysid` and `ros2 run`."""

import json
import os
import sys
import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sysid_ros.nodes.common.remaps import Remap, apply_remaps
from sysid_ros.settings import GAZEBO_ONLY, complete, gather, names_for, near_miss
from sysid_ros.workflows.preparation import prepare

_NODES = {
    'calibrate': ('calibrator', 'recorder'),
    'record': ('recorder',),
    'monitor': ('monitor',),
    'compensate': ('compensator',),
}
_LAUNCH_OWN = (
    'launch-prefix', 'launch-prefix-filter', 'sigterm_timeout', 'sigkill_timeout', 'emulate_tty',
    'ros_namespace', 'ros_remaps', 'global_params',
)  # fmt: skip


@dataclass(frozen=True)
class Process:
    """The command line of one node. When the one that `leads` exits, the others are ended."""

    name: str
    argv: tuple[str, ...]
    environment: Mapping[str, str]
    leads: bool


def describe(
    command: str,
    arguments: Mapping[str, Any],
    defaults: Mapping[str, Any] | None = None,
    remaps: Iterable[Remap] = (),
    ros_arguments: Sequence[str] = (),
) -> list[Process]:
    """Check the settings, and return the processes of a live command.

    `defaults` are the caller's own, and yield to the arguments and the config file. `remaps` are a
    bring-up's, and become settings. `ros_arguments`, such as a log level, go to every node. The
    processes stop the robot and exit if the calling process does.
    """
    names = list(_NODES[command])
    given = {**(defaults or {}), **gather(command, arguments)}
    given = prepare(command, apply_remaps(command, given, remaps, names[0], inherited=True))
    settings = complete(command, given)
    if command == 'calibrate' and settings.robot == 'floor':
        names.append('watchdog')
    if settings.robot != 'floor':
        names.append('simulator' if settings.robot == 'sim' else 'gazebo')
    if settings.namespace == '':
        given.pop('namespace', None)
    options = (
        f'--command={command}',
        f'--run={uuid.uuid4().hex[:8]}',
        f'--parent={os.getpid()}',
        f'--settings={json.dumps(given)}',
        *(('--ros-args', *ros_arguments) if ros_arguments else ()),
    )
    return [
        Process(
            name,
            (sys.executable, '-m', f'sysid_ros.nodes.{name}', *options),
            _environment(),
            leads=name == names[0],
        )
        for name in names
    ]


def launch_arguments(
    command: str, configurations: Mapping[str, Any], *, included: bool
) -> dict[str, Any]:
    """Pick our settings out of launch's configurations, with any that seem misspelt.

    Launch passes on whatever it is given. If our file was launched itself, every name is meant
    for us. If it was included, the others' names are there too, so only near misses count.
    """
    ours = names_for(command)
    arguments = {
        name: value
        for name, value in configurations.items()
        if value != '' and name not in _LAUNCH_OWN
        if name in ours or not included or near_miss(name)
    }
    # A bring-up that runs its own Gazebo is likely to have these names for it.
    if included and str(arguments.get('robot', '')).strip().lower() != 'gazebo':
        arguments = {name: value for name, value in arguments.items() if name not in GAZEBO_ONLY}
    # PushRosNamespace sets this one.
    pushed = str(configurations.get('ros_namespace', '')).strip('/')
    namespace = str(arguments.get('namespace', ''))
    if pushed and not namespace.startswith('/'):
        # A bring-up often pushes its own `namespace` argument, which we see as well.
        if namespace.strip('/') == pushed:
            del arguments['namespace']
        below = complete(command, gather(command, arguments)).namespace
        arguments['namespace'] = pushed if below == pushed else f'{pushed}/{below}'
    return arguments


def _environment() -> dict[str, str]:
    """Return the variables that each process needs beside the caller's environment."""
    # Threads in BLAS gain nothing on our small arrays, and would compete with the control loop.
    environment = {'OPENBLAS_NUM_THREADS': '1'}
    root = Path(__file__).resolve().parents[1]
    if (root / 'package.xml').is_file():  # a checkout, which may not be installed
        paths = filter(None, (str(root), os.environ.get('PYTHONPATH')))
        environment['PYTHONPATH'] = os.pathsep.join(paths)
    return environment
