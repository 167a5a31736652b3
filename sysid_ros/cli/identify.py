"""`sysid identify`. The parser imports this, so anything heavy is loaded on use."""

import argparse
from collections.abc import Callable
from typing import Any

from sysid_ros.errors import InputError
from sysid_ros.settings import values

PURPOSE = 'try many kinds of model on a log or any table, and rank them; needs no ROS'

_ROBOT = {
    'command': "a table's column of commands, or a product of columns: 'a*b'; becomes axis x",
    'velocity': "a table's column of measured velocity",
}
_TOPICS = {
    'cmd-topic': 'topic of the velocity commands',
    'odom-topic': 'topic of the odometry',
    'applied-topic': 'topic of what reaches the base, after a mux or smoother',
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    add = parser.add_argument
    add('logs', nargs='+', metavar='LOG', help='a bag or a table; several are separate experiments')
    add(
        '--methods',
        metavar='NAMES',
        help='which to try, such as arx,n4sid or all (default: all but the neural ones)',
    )
    add(
        '--held-out',
        type=_reader(values.number(0.1, 0.9)),
        default=0.3,
        metavar='SHARE',
        help='the last part of the data, which only scores the models (default: 0.3)',
    )
    add(
        '--step',
        type=_reader(values.number(1e-9, 1e9)),
        metavar='SECONDS',
        help="the models' time step (default: that of the samples)",
    )
    add(
        '--time',
        metavar='COLUMN',
        help="a table's column of time, with its unit if that is unclear: 't [ms]'",
    )
    add('--seed', type=_reader(values.whole), default=0, help='of the neural methods (default: 0)')
    add(
        '--out',
        type=_reader(values.path),
        metavar='FOLDER',
        help='save the models and report.html here; otherwise only print',
    )
    add('--json', action='store_true', help='put the result on stdout as JSON')

    add = parser.add_argument_group('any table').add_argument
    for name in ('input', 'output'):
        add(
            f'--{name}',
            action='append',
            dest=f'{name}s',
            metavar='COLUMN',
            help=f'an {name} of the plant, by name or by number from 1; repeat it for several',
        )

    add = parser.add_argument_group("a robot's log").add_argument
    add('--axes', type=_reader(values.axes), help='such as x,yaw (default: all that were driven)')
    for name, meaning in _ROBOT.items():
        add(f'--{name}', metavar='COLUMN', help=meaning)
    for name, meaning in _TOPICS.items():
        add(f'--{name}', type=_reader(values.topic), metavar='TOPIC', help=meaning)


def run(options: argparse.Namespace) -> int:
    """Rank the methods on the logs, and with `out` save the models and a report."""
    raise InputError('This command has no methods yet. Use sysid_ros.identify from Python.')


def _reader(read: values.Reader) -> Callable[[str], Any]:
    def convert(word: str) -> Any:
        try:
            return read(word)
        except ValueError as error:
            raise argparse.ArgumentTypeError(f'{word!r:.40} is not {error}') from None

    return convert
