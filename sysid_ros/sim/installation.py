"""Find the installed Gazebo and the bridges to it. Needs only the standard library."""

import importlib.util
import os
import re
import shutil
from pathlib import Path

from sysid_ros.errors import InputError

_FIRST_NAMED = 13  # Harmonic's gz-transport, the first with Python bindings
_MSGS_BEHIND = 3  # gz-transport 13 goes with gz-msgs 10


def gz_command() -> str:
    """Return the path of the `gz` command."""
    if command := shutil.which('gz'):
        return command
    raise InputError(
        'Gazebo is not installed: there is no gz command. On ROS 2 Jazzy or later, run sudo apt '
        'install ros-$ROS_DISTRO-ros-gz and source ROS 2 again. Otherwise run `make gazebo` in '
        'the sysid_ros folder, which installs it.'
    )


def parameter_bridge() -> str | None:
    """Return the program of ros_gz_bridge, if a sourced ROS 2 has it."""
    for prefix in filter(None, os.environ.get('AMENT_PREFIX_PATH', '').split(os.pathsep)):
        program = Path(prefix) / 'lib' / 'ros_gz_bridge' / 'parameter_bridge'
        if os.access(program, os.X_OK):
            return str(program)
    return None


def bindings() -> tuple[str, str] | None:
    """Return the names of the newest gz-transport and gz-msgs modules, if Python finds them."""
    spec = importlib.util.find_spec('gz')
    folders = (spec and spec.submodule_search_locations) or ()
    names = {entry.name for folder in folders for entry in Path(folder).glob('*')}
    if {'transport', 'msgs'} <= names:  # Jetty and later
        return 'gz.transport', 'gz.msgs'
    versions = [int(found[1]) for name in names if (found := re.fullmatch(r'transport(\d+)', name))]
    for version in sorted(versions, reverse=True):
        if version >= _FIRST_NAMED and f'msgs{version - _MSGS_BEHIND}' in names:
            return f'gz.transport{version}', f'gz.msgs{version - _MSGS_BEHIND}'
    return None


def check_installation() -> None:
    """Raise an InputError unless there is a Gazebo and a way to talk to it."""
    command = gz_command()
    if not (parameter_bridge() or bindings()):
        raise InputError(
            f'Gazebo is at {command}, but there is no bridge to it: neither ros_gz_bridge nor the '
            'Python bindings of gz-transport and gz-msgs. Run sudo apt install '
            'ros-$ROS_DISTRO-ros-gz-bridge, or `make gazebo` in the sysid_ros folder.'
        )
