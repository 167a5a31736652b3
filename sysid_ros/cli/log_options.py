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
    from sysid_ros.motion.calibration import axes_by_pose
    from sysid_ros.workflows.reading import read_log

    log = read_log(*paths, **sources)
    by_pose = any('velocity_source' in one for one in (log.origin, *log.origin.get('logs', ())))
    if not (calibration and by_pose) or sources.get('velocity_source') or axes_by_pose(calibration):
        return log
    if any(axis.noise and axis.noise.pose is not None for axis in calibration.axes.values()):
        return log
    return read_log(*paths, **(sources | {'velocity_source': 'twist'}))
