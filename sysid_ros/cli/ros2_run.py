"""The executables behind `ros2 run sysid_ros NODE`, which are installed in lib/sysid_ros."""

import os
import sys
from importlib import import_module

from sysid_ros.errors import InputError, SysidError
from sysid_ros.text import printable

# These start the rest of their run, as the launch file of their command does.
_COMMANDS = {
    'calibrator': 'calibrate',
    'recorder': 'record',
    'monitor': 'monitor',
    'compensator': 'compensate',
}
_HELP = """usage: ros2 run sysid_ros {node} --ros-args [-p name:=value] [--params-file FILE] [-r from:=to]

The parameters are the settings that `ros2 sysid {command} --help` lists.
A remap of __ns or of one of the robot's topics becomes the matching setting."""  # noqa: E501


def main(node: str) -> int:
    """Run a node with the ROS arguments on the command line, and return the exit status."""
    parent = os.getppid()
    os.environ.setdefault('OPENBLAS_NUM_THREADS', '1')  # before numpy loads; see `processes`
    if {'-h', '--help'} & set(sys.argv[1:]):
        command = (_COMMANDS | {'watchdog': 'calibrate'}).get(node, 'record')
        print(_HELP.format(node=node, command=command))
        return 0
    from sysid_ros.cli.live import plan_processes, require_ros, run_processes

    try:
        require_ros()
        if node not in _COMMANDS:
            return int(import_module(f'sysid_ros.nodes.{node}').main())
        from sysid_ros.nodes.common.ros_arguments import read_settings, split_arguments

        command, arguments = _COMMANDS[node], split_arguments(sys.argv[1:])
        drives = command == 'calibrate'
        given = read_settings(node, command, arguments, {'stay': True} if drives else {})
        if given.get('namespace') == '':  # as text, that would mean that none was given
            given['namespace'] = '/'
        processes = plan_processes(command, given, arguments.others)
        # `ros2 run` passes no signal on, so a robot must not drive on once it has been killed.
        return run_processes(processes, parent=parent if drives or node == 'compensator' else None)
    except SysidError as error:
        print(f'Error: {printable(str(error))}', file=sys.stderr)
        return 2 if isinstance(error, InputError) else 3
    except BrokenPipeError:  # the reader of our output has gone, and the nodes have been ended
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 3
