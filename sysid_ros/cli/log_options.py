"""Which logs a command reads, and how: the options that every reader of logs shares."""

import argparse
from typing import Any

_COLUMNS = ('time', 'command', 'velocity', 'columns')


def add_columns_flag(parser: argparse.ArgumentParser) -> None:
    """Declare `--columns`, which may be given once for each table."""
    parser.add_argument(
        '--columns',
        action='append',
        metavar='NAMES',
        help='names for a table with no header, such as time,cmd_x,vel_x; once for each, in order',
    )


def log_options(options: argparse.Namespace, given: dict[str, Any]) -> dict[str, Any]:
    """Return the keywords of `read_log`: the columns, and its settings, which leave `given`."""
    names = [key for key in given if key.endswith(('_topic', '_source')) or key == 'odometry']
    settings = {key: given.pop(key) for key in names}
    return settings | {key: getattr(options, key, None) for key in _COLUMNS}
