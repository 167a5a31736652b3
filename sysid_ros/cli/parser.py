"""The parser of `sysid`'s command line. It loads nothing heavy, so that help comes at once."""

import argparse
import os
import re
from typing import Any, NoReturn

from sysid_ros import __version__
from sysid_ros.cli.commands import COMMANDS
from sysid_ros.cli.log_options import add_columns_flag
from sysid_ros.errors import InputError
from sysid_ros.settings import SPECS, Settings, names_for, suggestion, values

_COLUMNS = {
    'time': "a table's column of time, with its unit if that is unclear: 't [ms]'",
    'command': "a table's column of commands, or a product such as 'a*b'; in a bag, TOPIC:FIELD",
    'velocity': "a table's column of measured velocity; in a bag, TOPIC:FIELD",
}
_MAY_BE_DASHED = ('--command', '--velocity', '--cmd-topic', '--odom-topic')  # as in -1*speed


class Parser(argparse.ArgumentParser):
    """An argument parser that raises InputError, so a wrong command line gets one line."""

    def error(self, message: str) -> NoReturn:
        raise InputError(f'{message[0].upper()}{message[1:]}. See `{self.prog} --help`.')


def build(program: str, only: str | None = None) -> Parser:
    """Return the parser. If `only` names a command, the others get no flags, which saves time."""
    parser = Parser(
        prog=program,
        description="Calibrate a ROS 2 robot's response to velocity commands.",
        epilog='Exit status: 0 pass or warn, 1 fail, 2 bad input, 3 refused or aborted.',
        allow_abbrev=False,
    )
    parser.add_argument('--version', action='version', version=f'sysid_ros {__version__}')
    commands = parser.add_subparsers(dest='verb', metavar='COMMAND')
    for verb, command in COMMANDS.items():
        purpose = command.module.PURPOSE
        description = f'{purpose[0].upper()}{purpose[1:]}.'
        sub = commands.add_parser(verb, help=purpose, description=description, allow_abbrev=False)
        if only in COMMANDS and verb != only:
            continue
        if command.logs:
            sub.add_argument(
                'logs', nargs='*', metavar='LOG', help='a bag, a table, or one of a pair of tables'
            )
            for name, meaning in _COLUMNS.items():
                sub.add_argument(f'--{name}', metavar='COLUMN', help=meaning)
            add_columns_flag(sub)
        command.module.add_arguments(sub)
        if settings := names_for(verb):
            usage = ('%(prog)s', command.logs or command.usage, '[--name VALUE | name:=value]...')
            sub.usage = ' '.join(filter(None, usage))
        for name in settings:
            _add_setting(sub, name)
    return parser


def parse(parser: Parser, argv: list[str]) -> tuple[argparse.Namespace, dict[str, Any]]:
    """Return the options, and the settings that were given, by name."""
    command = COMMANDS.get(argv[0]) if argv else None
    if command and not names_for(argv[0]):
        flags = [re.sub(r'^(\w+):=', lambda found: f'{_flag(found[1])}=', word) for word in argv]
        return parser.parse_args(flags), {}
    takes_logs, words = bool(command and command.logs), list[str]()
    for word, following in zip(argv, [*argv[1:], ''], strict=False):
        if words and words[-1] in _MAY_BE_DASHED and re.match('-[^-]', word):
            words[-1] += f'={word}'
            continue
        if takes_logs and ('--' in words or _is_dashed_path(word)):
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
    names = names_for(options.verb or '')
    given = {key: text for key, text in vars(options).items() if key in names and text is not None}
    if '--ros-args' in unknown:
        raise InputError(
            'This command takes no --ros-args. Give settings as name:=value, such as '
            'cmd_topic:=wheels, or start the node with `ros2 run sysid_ros`.'
        )
    for word in unknown:
        name = word.removeprefix('--').partition('=')[0].replace('-', '_')
        if takes_logs and (word == '--' or not word.startswith('-')):
            if word != '--':
                options.logs.append(word)
        elif options.verb and name in SPECS:
            return options, {name: word}  # another command's setting: `gather` explains
        elif options.verb and word.startswith('-'):
            hint = suggestion(name, names)
            raise InputError(f'{name!r} is not a setting of {options.verb}. {hint}')
        else:
            raise InputError(f'{word!r} is not understood. Give settings as --name VALUE.')
    return options, given


def _is_dashed_path(word: str) -> bool:
    """Return whether a word is a log whose name starts with a dash, as bagpy's may."""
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
