"""The entry point of the `sysid` command: runs one command, and turns errors into one line."""

import json
import os
import shlex
import shutil
import sys
from pathlib import Path

from sysid_ros.errors import InputError, SysidError


def main(argv: list[str] | None = None, program: str = 'sysid') -> int:
    """Run a command line, and return the exit status."""
    argv = sys.argv[1:] if argv is None else argv
    try:
        return _dispatch(argv, program)
    except SysidError as error:
        from sysid_ros.text import printable

        print(f'Error: {printable(str(error))}', file=sys.stderr)
        _print_json_error(argv, 'error', str(error))
        return 2 if isinstance(error, InputError) else 3
    except KeyboardInterrupt:
        print('Interrupted.', file=sys.stderr)
        _print_json_error(argv, 'aborted', 'Interrupted.')
        return 3
    except BrokenPipeError:
        # The reader has gone, as `head` does. Keep Python from complaining as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 3


def _print_json_error(argv: list[str], outcome: str, reason: str) -> None:
    """Give `--json` its one document, even if the command line could not be parsed."""
    if '--json' in argv:
        print(json.dumps({'outcome': outcome, 'reasons': [reason]}, indent=2))


def _dispatch(argv: list[str], program: str) -> int:
    # Imported here, where Ctrl-C is caught.
    from sysid_ros.cli.commands import COMMANDS
    from sysid_ros.cli.parser import build, parse
    from sysid_ros.report.next_step import invoked_as

    parser = build(program, argv[0] if argv else None)
    options, settings = parse(parser, argv)
    if not options.verb:
        parser.print_help()
        return 0
    options.settings, options.argv = settings, argv
    if Path(sys.argv[0]).name == program and not shutil.which(program):
        program = shlex.quote(sys.argv[0])  # as under `make demo`, with no environment activated
    with invoked_as(program):
        return COMMANDS[options.verb].module.run(options)
