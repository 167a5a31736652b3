"""Which logs a command reads, and how: the options that every reader of logs shares."""

import argparse
from typing import Any

_COLUMNS = ('time', 'command', 'velocity')


def log_options(options: argparse.Namespace, given: dict[str, Any]) -> dict[str, Any]:
    """Return the keywords of `read_log`: the columns, and the topics, which leave `given`."""
    topics = {key: given.pop(key) for key in list(given) if key.endswith(('_topic', '_source'))}
    return topics | {key: getattr(options, key, None) for key in _COLUMNS}
