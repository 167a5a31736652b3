"""`read_streams`: read bags and tables into stamped samples by role."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from sysid_ros.data.streams import Streams
from sysid_ros.errors import InputError
from sysid_ros.logs.bag_streams import read_bag_streams
from sysid_ros.logs.bags.bag import is_bag
from sysid_ros.logs.channels import read_channel
from sysid_ros.logs.merging import note_repeat
from sysid_ros.logs.records import ReadReport
from sysid_ros.logs.tables.headerless import ColumnNames
from sysid_ros.logs.tables.reading import ColumnSelection, read_tables
from sysid_ros.logs.topics import TopicSelection
from sysid_ros.messages import Role
from sysid_ros.progress import stage


def read_streams(
    *paths: str | os.PathLike[str],
    cmd_topic: str | None = None,
    odom_topic: str | None = None,
    applied_topic: str | None = None,
    reference_topic: str | None = None,
    time: str | None = None,
    command: str | None = None,
    velocity: str | None = None,
    scan_topic: str | None = None,
    imu_topic: str | None = None,
    joints_topic: str | None = None,
    odometry: bool | None = False,
    columns: ColumnNames | None = None,
) -> Iterator[Streams]:
    """Yield the streams of each log, in the order given. A log needs odometry, but no commands.

    The arguments are those of `read_log`, but `odometry` is off by default. With it, wheel angles
    may stand in for the odometry. A table of commands and one of velocities are one log. Each bag
    is read when its turn comes, so that many need not be in memory at once.

    Raises:
        InputError: A log cannot be read, lacks odometry, or leaves the choice of a topic unclear.
    """
    given = distinct_files(paths, ReadReport())
    with _explaining_os_errors(given[0]):
        bags = [path for path in given if is_bag(path)]
        if len(bags) == len(given):
            _refuse(given[0], 'a bag', time=time, columns=columns or None)
        sensors = {'scan_topic': scan_topic, 'imu_topic': imu_topic, 'joints_topic': joints_topic}
        if not bags:
            unused = {} if odometry is False else sensors
            _refuse(given[0], 'not a bag', reference_topic=reference_topic, **unused)
        choice = ColumnSelection(
            time, command, velocity, applied_topic or cmd_topic, odom_topic, columns
        )
        tables = [path for path in given if path not in bags]
        logs = read_tables(tables, choice, bool(bags), odometry is not False)
        topics = TopicSelection(
            cmd_topic, odom_topic, applied_topic, reference_topic, *sensors.values()
        )
        for path in given:
            if path in bags:
                with stage(bags.index(path) / len(bags), (bags.index(path) + 1) / len(bags)):
                    if (command or velocity) and not tables:
                        logs[path] = read_channel(
                            path, command or cmd_topic, velocity or odom_topic
                        )
                    else:
                        logs[path] = read_bag_streams(path, topics, odometry)
            if path in logs:
                yield _without_idle_z(logs.pop(path))


def _without_idle_z(streams: Streams) -> Streams:
    """Keep `linear.z` only if it is commanded and measured: on a floor it may hold anything."""
    both = [streams.by_role.get(role) for role in (Role.COMMAND, Role.ODOMETRY)]
    is_used = all(one and np.nan_to_num(one.twist.get('z', 0.0)).any() for one in both)
    by_role = {
        role: one
        if (is_used and role is not Role.REFERENCE) or one.twist.keys() == {'z'}
        else replace(one, twist={axis: v for axis, v in one.twist.items() if axis != 'z'})
        for role, one in streams.by_role.items()
    }
    return replace(streams, by_role=by_role)


def distinct_files(paths: Sequence[str | os.PathLike[str]], report: ReadReport) -> list[Path]:
    """Return the paths without those that name a file again, and refuse any that is no file."""
    if not paths:
        raise InputError('No log was given. Give a bag or a table.')
    files: dict[tuple[int, int], Path] = {}
    for path in map(Path, paths):
        with _explaining_os_errors(path):
            status = path.stat()
        if not path.is_dir() and not path.is_file():
            raise InputError(f'{path} is a pipe or a device. Save the log to a file first.')
        if (key := (status.st_dev, status.st_ino)) in files:
            note_repeat(str(path), str(files[key]), report)
        files.setdefault(key, path)
    return list(files.values())


@contextmanager
def _explaining_os_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f'Cannot read {error.filename or path}: {error.strerror}. Check the path.'
        ) from None


def _refuse(path: Path, kind: str, **options: object) -> None:
    for name, value in options.items():
        if value is not None:
            raise InputError(
                f'{path} is {kind}, so --{name.replace("_", "-")} does not apply. Omit it.'
            )
