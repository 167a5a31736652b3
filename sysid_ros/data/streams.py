"""Stamped samples by role, as a bag or a table holds them, before they are put on one clock."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sysid_ros.data.log import Array
from sysid_ros.data.recorded_run import RecordedRun
from sysid_ros.data.sensor_log import SensorLog
from sysid_ros.errors import InputError
from sysid_ros.messages import Role
from sysid_ros.verdict import Check

Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Stream:
    """Decoded messages of one topic, or the rows of a table, in the order of their file.

    Attributes:
        name: The topic or the file, for messages.
        order: Rises with the place in the log, across streams, shape (n,).
        received: Receive times in ns, shape (n,).
        stamps: Header stamps in ns, or zero where there is none, shape (n,).
        twist: Per axis, shape (n,). NaN where there is no finite value.
        pose: The same for x, y and yaw in a fixed frame; empty if the type has no pose.
    """

    name: str
    order: Integers
    received: Integers
    stamps: Integers
    twist: dict[str, Array]
    pose: dict[str, Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.order)

    def __getitem__(self, rows: Mask | slice) -> 'Stream':
        if not isinstance(rows, slice) and rows.all():
            return self
        return Stream(
            self.name,
            self.order[rows],
            self.received[rows],
            self.stamps[rows],
            {axis: values[rows] for axis, values in self.twist.items()},
            {axis: values[rows] for axis, values in self.pose.items()},
        )


def complete(columns: dict[str, Array]) -> Mask:
    """Return a mask of the rows that are finite in every column."""
    return np.asarray(np.all([np.isfinite(column) for column in columns.values()], axis=0))


def join(parts: Sequence[Stream]) -> Stream:
    """Concatenate consecutive parts of one stream."""
    if len(parts) == 1:
        return parts[0]
    return Stream(
        parts[0].name,
        np.concatenate([part.order for part in parts]),
        np.concatenate([part.received for part in parts]),
        np.concatenate([part.stamps for part in parts]),
        {axis: np.concatenate([part.twist[axis] for part in parts]) for axis in parts[0].twist},
        {axis: np.concatenate([part.pose[axis] for part in parts]) for axis in parts[0].pose},
    )


@dataclass(frozen=True, eq=False)
class Streams:
    """The streams of one log by role, from `logs.read_streams`.

    The odometry is always there, except in a table that has only `sensors`.

    Attributes:
        by_role: The streams that the log has.
        missing: For a role that was looked for in vain, the error that says what to do about it.
        stamped: Whether the odometry is of a form that has header stamps.
        run: The calibration run that recorded the log; empty if none did.
        dropped: How many samples the reader left out, by reason.
        findings: What the reader has to say, by axis, or under '' for the whole log.
        origin: Where the data came from (`path`, format, topics), as plain values.
        sensors: The odometry beside its outside measures, if they were asked for.
    """

    by_role: Mapping[Role, Stream]
    missing: Mapping[Role, str] = field(default_factory=dict)
    stamped: bool = True
    run: RecordedRun = field(default_factory=RecordedRun)
    dropped: Mapping[str, int] = field(default_factory=dict)
    findings: Mapping[str, Sequence[Check]] = field(default_factory=dict)
    origin: Mapping[str, Any] = field(default_factory=lambda: {'path': 'The log'})
    sensors: tuple[SensorLog, ...] = ()

    def require(self, role: Role) -> Stream:
        """Return the stream of a role, or raise an InputError that says why there is none."""
        if role not in self.by_role:
            raise InputError(
                self.missing.get(role, f'{self.origin["path"]} has no {role.value} topic.')
            )
        return self.by_role[role]
