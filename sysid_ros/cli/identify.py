"""The command `sysid identify`. The parser imports this, so anything heavy is loaded on use."""

import argparse
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sysid_ros.cli.log_options import add_columns_flag
from sysid_ros.errors import InputError
from sysid_ros.report import next_step
from sysid_ros.settings import values

if TYPE_CHECKING:
    from sysid_ros.report.ranking.records import Ranking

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
_SOURCES = ('time', 'columns', *_ROBOT, *(name.replace('-', '_') for name in _TOPICS))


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
        type=_argument_type(values.number(0.1, 0.9)),
        metavar='SHARE',
        help='the last part of the data, which only scores (default: 0.3, or a validation script)',
    )
    add(
        '--step',
        type=_argument_type(values.number(1e-9, 1e9)),
        metavar='SECONDS',
        help="the models' time step (default: that of the samples)",
    )
    add(
        '--time',
        metavar='COLUMN',
        help="a table's column of time, with its unit if that is unclear: 't [ms]'",
    )
    add_columns_flag(parser)
    add(
        '--seed',
        type=_argument_type(values.whole),
        default=0,
        help='of the neural methods (default: 0)',
    )
    add(
        '--out',
        type=_argument_type(values.path),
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
    add(
        '--feedback',
        type=_argument_type(values.switch),
        metavar='true|false',
        help='whether a controller computed the inputs from the outputs (default: warn if it may)',
    )

    add = parser.add_argument_group("a robot's log").add_argument
    add(
        '--axes',
        type=_argument_type(values.axes),
        help='such as x,yaw (default: all that were driven)',
    )
    for name, meaning in _ROBOT.items():
        add(f'--{name}', metavar='COLUMN', help=meaning)
    for name, meaning in _TOPICS.items():
        add(f'--{name}', type=_argument_type(values.topic), metavar='TOPIC', help=meaning)


def run(options: argparse.Namespace) -> int:
    """Rank the methods on the logs, and with `out` save the models and a report."""
    from sysid_ros.store.locks import lock_folder
    from sysid_ros.workflows.ranking.saving import ENTRIES

    _check_kind(options)
    with lock_folder(options.out, *ENTRIES):
        return _rank(options)


def _rank(options: argparse.Namespace) -> int:
    from sysid_ros.cli.progress import showing_progress
    from sysid_ros.progress import stage
    from sysid_ros.report.ranking.records import document
    from sysid_ros.report.ranking.text import lines
    from sysid_ros.text import printable
    from sysid_ros.workflows.ranking import methods, reading, saving

    sources = {key: getattr(options, key) for key in _SOURCES}
    paths, chosen = [Path(log) for log in options.logs], methods.parse_methods(options.methods)
    ranking_options = methods.RankingOptions(
        chosen, options.held_out, options.step, options.seed, options.feedback
    )
    with showing_progress():
        if options.inputs:
            columns = options.inputs, options.outputs, options.time, options.columns
            rankings, notes = reading.from_tables(paths, *columns, ranking_options)
        else:
            rankings, notes = reading.from_robot(paths, sources, options.axes, ranking_options)
    stream = sys.stderr if options.json else sys.stdout
    print('\n'.join(lines(rankings, notes)), file=stream, flush=True)
    saved = 'Nothing was saved. For the models and a report with charts, add --out FOLDER.'
    if options.out:
        name = paths[0].absolute().name
        if len(paths) > 1:
            name += f' and {len(paths) - 1} more'
        with showing_progress(), stage(0.0, 1.0, 'Drawing the report'):
            saved = saving.save(Path(options.out), name, rankings, notes)
    print(printable(saved), file=stream)
    print(printable(f'Next: {_next_step(options, rankings)}'), file=stream)
    result = document(rankings, notes, bool(options.out))
    if options.json:
        print(json.dumps(result, indent=2))
    return int(result['verdict'] == 'fail')


def _next_step(options: argparse.Namespace, rankings: list['Ranking']) -> str:
    """Return the line to paste next: fit the physical model, save the others, or load the best."""
    sources = {key: getattr(options, key) for key in (*_SOURCES, 'axes')}
    if all(ranking.is_physical_enough for ranking in rankings):
        return next_step.command(next_step.on_logs('fit', options.logs, sources))
    if not options.out:
        flags = {'input': options.inputs, 'output': options.outputs, **sources}
        flags |= {key: getattr(options, key) for key in ('methods', 'held_out', 'step')}
        flags['feedback'] = None if options.feedback is None else str(options.feedback).lower()
        flags |= {'seed': options.seed or None, 'out': next_step.unused_path('ranking')}
        return next_step.command(next_step.on_logs('identify', options.logs, flags))
    for ranking in sorted(rankings, key=lambda one: one.is_physical_enough):
        for entry in ranking.entries:
            if entry.fit > 0 and (file := ranking.file_of(entry)):
                path = str(Path(options.out, file))
                return f'from sysid_ros import identify; model = identify.load({path!r})'
    return 'sysid identify --help'


def _check_kind(options: argparse.Namespace) -> None:
    """Refuse a mix of the options for any table and those for a robot's log."""
    if bool(options.inputs) != bool(options.outputs):
        hint = ' The folder to save in is --out.' if options.outputs else ''
        raise InputError(f'A table needs both --input and --output columns. Give both.{hint}')
    if options.feedback is not None and not options.inputs:
        raise InputError("--feedback is for --input columns. A robot's log needs none. Omit it.")
    for name in ('axes', *_ROBOT, *_TOPICS) if options.inputs else ():
        if getattr(options, name.replace('-', '_')):
            raise InputError(f"--{name} is for a robot's log, not for --input columns. Omit it.")


def _argument_type(read: values.Reader) -> Callable[[str], Any]:
    def convert(word: str) -> Any:
        try:
            return read(word)
        except ValueError as error:
            raise argparse.ArgumentTypeError(f'{word!r:.40} is not {error}') from None

    return convert
