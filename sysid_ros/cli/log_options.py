"""Which logs a command reads, and how: the options that every reader of logs shares."""

import argparse
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sysid_ros.data.log import Log
    from sysid_ros.motion.calibration import Calibration

_COLUMNS = ('time', 'command', 'velocity')


def log_options(options: argparse.Namespace, given: dict[str, Any]) -> dict[str, Any]:
    """Return the keywords of `read_log`: the columns, and the topics, which leave `given`."""
    topics = {key: given.pop(key) for key in list(given) if key.endswith(('_topic', '_source'))}
    return topics | {key: getattr(options, key, None) for key in _COLUMNS}


def read_like(
    calibration: 'Calibration | None', paths: list[str], sources: dict[str, Any]
) -> 'Log':
    """Read logs to compare with a calibration: by the twist, if that is what it was fitted to."""
    from sysid_ros.workflows.reading import read_log

    return read_log(*paths, like=calibration, **sources)
