"""The command line. It loads nothing heavy, so that help comes at once."""

import argparse
import os
import re
from typing import Any, NoReturn

from sysid_ros import __version__
from sysid_ros.cli import export, history, identify
from sysid_ros.errors import InputError
from sysid_ros.settings import SPECS, Settings, names_for, suggestion, values

_COMMANDS = {
    'calibrate': 'drive a robot, identify it and publish the result',
    'record': "record a robot's commands and odometry into a bag",
    'monitor': "keep a robot's calibration true while others drive it, or replay a log",
    'fit': 'identify a robot from bags or tables; needs no ROS',
    'validate': 'test a calibration on new logs; needs no ROS',
}
# These declare their own arguments, and take no settings.
STANDALONE = {'export': export, 'history': history, 'identify': identify}
_PATHS = {'monitor': '[LOG...] ', 'fit': 'LOG... ', 'validate': 'CALIBRATION LOG... '}
_COLUMNS = {
    'time': "a table's column of time, with its unit if that is unclear: 't [ms]'",
    'command': "a table's column of commands, or a product of columns: 'a*b'; becomes axis x",
    'velocity': "a table's column of measured velocity",
}
_MAY_BE_DASHED = ('--command', '--velocity', '--cmd-topic', '--odom-topic')  # as in -1*speed


class Parser(argparse.ArgumentParser):
    """Reports a wrong command line in one line, like any other bad input."""

    def error(self, message: str) -> NoReturn:
        raise InputError(f'{message[0].upper()}{message[1:]}. See `{self.prog} --help`.')


def build(program: str) -> Parser:
    """Return the parser of the whole command."""
    parser = Parser(
        prog=program,
        description="Calibrate a ROS 2 robot's response to velocity commands.",
        epilog='Exit status: 0 pass or warn, 1 fail, 2 bad input, 3 refused or aborted.',
        allow_abbrev=False,
    )
    parser.add_argument('--version', action='version', version=f'sysid_ros {__version__}')
    commands = parser.add_subparsers(dest='verb', metavar='COMMAND')
    for command, purpose in _COMMANDS.items():
        sub = commands.add_parser(
            command,
            help=purpose,
            description=f'{purpose[0].upper()}{purpose[1:]}.',
            usage=f'%(prog)s {_PATHS.get(command, "")}[--name VALUE | name:=value]...',
            allow_abbrev=False,
        )
        if command in _PATHS:
            sub.add_argument(
                'logs', nargs='*', metavar='LOG', help='a bag, a table, or one of a pair of tables'
            )
            for name, meaning in _COLUMNS.items():
                sub.add_argument(f'--{name}', metavar='COLUMN', help=meaning)
        if command == 'fit':
            sub.add_argument('--each', action='store_true', help='fit each log by itself: a fleet')
            sub.add_argument(
                '--scheduler', metavar='ADDRESS', help='with --each: work on this Dask cluster'
            )
        if command == 'monitor':
            meaning = 'with a LOG: the calibration to start from; default: that of --name, or none'
            sub.add_argument('--calibration', metavar='FILE', help=meaning)
        if command != 'record':
            sub.add_argument('--json', action='store_true', help='put the result on stdout as JSON')
        for name in names_for(command):
            _add_setting(sub, name)
    for command, module in STANDALONE.items():
        purpose = module.PURPOSE
        description = f'{purpose[0].upper()}{purpose[1:]}.'
        module.add_arguments(
            commands.add_parser(command, help=purpose, description=description, allow_abbrev=False)
        )
    purpose = 'say what changed between two calibrations'
    sub = commands.add_parser(
        'compare', help=purpose, description=f'{purpose.capitalize()}.', allow_abbrev=False
    )
    sub.add_argument('before', metavar='A', help="a calibration.yaml, or a run's folder")
    sub.add_argument('after', metavar='B', help='a later one')
    sub.add_argument('--json', action='store_true', help='put the result on stdout as JSON')
    return parser


def parse(parser: Parser, argv: list[str]) -> tuple[argparse.Namespace, dict[str, Any]]:
    """Return the options, and the settings that were given, by name."""
    if argv and argv[0] in (*STANDALONE, 'compare'):
        flags = [re.sub(r'^(\w+):=', lambda found: f'{_flag(found[1])}=', word) for word in argv]
        return parser.parse_args(flags), {}
    words: list[str] = []
    for word, following in zip(argv, [*argv[1:], ''], strict=False):
        if words and words[-1] in _MAY_BE_DASHED and re.match('-[^-]', word):
            words[-1] += f'={word}'
            continue
        if argv[0] in _PATHS and ('--' in words or _is_odd_path(word)):
            words.append(f'./{word}' if word.startswith('-') else word)
            continue
        name, mark, value = word.partition(':=')
        if mark and name.replace('-', '_').isidentifier() and not name.startswith('-'):
            word = f'--{name}={value}'  # noqa: PLW2901
        flag, equals, value = word.partition('=')
        name = flag.removeprefix('--').replace('-', '_')
        if flag.startswith('--') and name in SPECS:
            # A switch stands alone unless a truth value follows, so it never swallows a log.
            bare = not equals and SPECS[name].read is values.switch and not _is_switch(following)
            word = _flag(name) + ('=true' if bare else equals + value)  # noqa: PLW2901
        words.append(word)
    options, unknown = parser.parse_known_args(words)
    given = {key: text for key, text in vars(options).items() if key in SPECS and text is not None}
    for word in unknown:
        name = word.removeprefix('--').partition('=')[0].replace('-', '_')
        if options.verb in _PATHS and (word == '--' or not word.startswith('-')):
            options.logs += [word] * (word != '--')
        elif options.verb and name in SPECS:
            return options, {name: word}  # another command's setting: `gather` explains
        elif options.verb and word.startswith('-'):
            hint = suggestion(name, names_for(options.verb))
            raise InputError(f'{name!r} is not a setting of {options.verb}. {hint}')
        else:
            raise InputError(f'{word!r} is not understood. Give settings as --name VALUE.')
    return options, given


def _is_odd_path(word: str) -> bool:
    """Whether a word is a log whose name starts with a dash, as bagpy's may."""
    dashed = word.startswith('-') and not word.startswith('--') and word not in ('-', '-h')
    return dashed and (word.lower().endswith('.csv') or os.path.lexists(word))


def _add_setting(parser: argparse.ArgumentParser, name: str) -> None:
    spec, default = SPECS[name], getattr(Settings, name)
    shown = ','.join(default) if isinstance(default, tuple) else default
    shown = f'{shown:.4g}' if isinstance(shown, float) else str(shown).lower()
    quiet = default in (None, '') or 'default' in spec.meaning
    parser.add_argument(
        _flag(name),
        metavar='true|false' if spec.read is values.switch else 'VALUE',
        help=(spec.meaning + ('' if quiet else f' (default: {shown})')).replace('%', '%%'),
    )


def _flag(name: str) -> str:
    return '--' + name.replace('_', '-')


def _is_switch(word: str) -> bool:
    try:
        values.switch(word)
    except ValueError:
        return False
    return True
