"""The launch description behind each launch file."""

import os
import sys
from pathlib import Path
from typing import Any

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, EmitEvent, ExecuteProcess, OpaqueFunction
from launch.events.process import ShutdownProcess

from sysid_ros.processes import describe, launch_arguments
from sysid_ros.settings import SPECS, names_for


def launch_description(command: str, file: str) -> Any:
    """Return the description of a live command, for the launch file at `file`."""
    declared = [
        DeclareLaunchArgument(name, default_value='', description=SPECS[name].meaning)
        for name in names_for(command)
    ]
    start = OpaqueFunction(function=_start, args=[command, Path(file)])
    return LaunchDescription([*declared, start])


def _is_launched_directly(file: Path) -> bool:
    """Tell whether `ros2 launch` was given our file, and not one that includes it."""
    words = [word for word in sys.argv[1:] if ':=' not in word and not word.startswith('-')]
    return words[-2:] == ['sysid_ros', file.name] or any(
        os.path.realpath(word) == str(file.resolve()) for word in words[-1:]
    )


def _start(context: Any, command: str, file: Path) -> list[Any]:
    configurations = context.launch_configurations
    arguments = launch_arguments(command, configurations, included=not _is_launched_directly(file))
    # An empty default of ours must not hide the default of a file that is included after us.
    for name in names_for(command):
        if configurations.get(name) == '':
            del configurations[name]
    defaults: dict[str, Any] = {'stay': True} if command == 'calibrate' else {}
    actions: list[Any] = []

    def on_exit(leads: bool) -> Any:
        # Only our own processes end: a bring-up that includes us goes on.
        def end_the_rest(event: Any, context: Any) -> list[Any]:
            if context.is_shutdown or not (leads or event.returncode):
                return []
            return [EmitEvent(event=ShutdownProcess(process_matcher=_running(actions)))]

        return end_the_rest

    # SetRemap sets this one.
    remaps = configurations.get('ros_remaps', ())
    for process in describe(command, arguments, defaults, remaps):
        actions.append(
            ExecuteProcess(
                cmd=list(process.argv),
                name=process.name,
                additional_env=dict(process.environment),
                output='screen',
                on_exit=on_exit(process.leads),
            )
        )
    return actions


def _running(actions: list[Any]) -> Any:
    return lambda action: action in actions and action.return_code is None
