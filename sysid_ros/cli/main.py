"""The `sysid` command."""

import json
import os
import sys

from sysid_ros.errors import InputError, SysidError


def main(argv: list[str] | None = None, program: str = 'sysid') -> int:
    """Run a command line, and return the exit status."""
    argv = sys.argv[1:] if argv is None else argv
    try:
        return _dispatch(argv, program)
    except SysidError as error:
        from sysid_ros.text import printable

        print(f'Error: {printable(str(error))}', file=sys.stderr)
        _document(argv, 'error', str(error))
        return 2 if isinstance(error, InputError) else 3
    except KeyboardInterrupt:
        print('Interrupted.', file=sys.stderr)
        _document(argv, 'aborted', 'Interrupted.')
        return 3
    except BrokenPipeError:
        # The reader has gone, as `head` does. Keep Python from complaining as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 3


def _document(argv: list[str], outcome: str, reason: str) -> None:
    """Give `--json` its one document, even if the command line could not be parsed."""
    if '--json' in argv:
        print(json.dumps({'outcome': outcome, 'reasons': [reason]}, indent=2))


def _dispatch(argv: list[str], program: str) -> int:
    # Imported here, where Ctrl-C is caught.
    from sysid_ros.cli.parser import STANDALONE, build, parse

    parser = build(program)
    options, given = parse(parser, argv)
    if options.verb == 'fit':
        from sysid_ros.cli.fit import run_fit

        return run_fit(options, given)
    if options.verb in ('validate', 'compare'):
        from sysid_ros.cli.judge import run_compare, run_validate

        return run_validate(options, given) if options.verb == 'validate' else run_compare(options)
    if options.verb in STANDALONE:
        return int(STANDALONE[options.verb].run(options))
    if options.verb == 'monitor' and options.logs:
        from sysid_ros.cli.monitor import run_replay

        return run_replay(options, given)
    if options.verb:
        from sysid_ros.cli.live import run_live

        return run_live(options, given)
    parser.print_help()
    return 0
