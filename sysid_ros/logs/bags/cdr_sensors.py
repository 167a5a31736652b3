"""Decode scans, IMUs, joint states and transforms, whose strings and sequences vary in length.

One message is walked field by field. All messages of the batch that have its size, byte order,
lengths and strings are then read at once, at its offsets.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sysid_ros.data.streams import Integers, Mask
from sysid_ros.logs.records import MAX_MESSAGE, MAX_VALUE, Batch, SensorSamples, at_every_byte
from sysid_ros.messages import IMU, JOINT_STATE, LASER_SCAN, TF_MESSAGE, message_type
from sysid_ros.text import shortened

MAX_BEAMS = 512
MAX_NAMES = 1000  # joints or transforms in a message
_MAX_LAYOUTS = 64  # among a batch's messages of one size
_LONGEST_SWEEP = 2.0  # s


class _MalformedError(Exception):
    """A message does not have the layout of its type."""


class FieldWalker:
    """Reads fields from messages of one size, shape (n, size), at the offsets of the first."""

    def __init__(self, block: NDArray[np.uint8]) -> None:
        self._block, self._first, self._at = block, bytes(block[0]), 4
        self._order: Literal['little', 'big'] = 'little' if self._first[1] else 'big'
        self.count = len(block)
        self._layout = [0, 1]  # the places of the bytes that the offsets and names depend on

    def alike(self) -> Mask:
        """Return which messages have the first one's layout, as far as it was read."""
        marks = self._block[:, self._layout]
        return np.asarray((marks == marks[0]).all(axis=1))

    def _advance(self, size: int, count: int) -> slice:
        start = self._at + ((4 - self._at) % size if count else 0)
        self._at = start + size * count
        if self._at > len(self._first) or self._first[:2] not in (b'\0\0', b'\0\1'):
            raise _MalformedError
        return slice(start, self._at)

    def _shared(self, size: int, count: int) -> bytes:
        span = self._advance(size, count)
        self._layout += range(span.start, span.stop)
        return self._first[span]

    def length(self, most: int = MAX_MESSAGE) -> int:
        """Read the length of a sequence."""
        length = int.from_bytes(self._shared(4, 1), self._order)
        if length > most:
            raise _MalformedError
        return length

    def name(self) -> str:
        """Read a string, without a leading slash."""
        text = self._shared(1, self.length()).rstrip(b'\0').decode(errors='replace')
        return shortened(text.lstrip('/'))

    def numbers(self, kind: str, count: int) -> NDArray[Any]:
        """Read numbers of a numpy kind, such as `f8`, shape (n, count)."""
        raw = self._block[:, self._advance(int(kind[1]), count)].tobytes()
        values = np.frombuffer(raw, ('<' if self._order == 'little' else '>') + kind)
        return values.reshape(len(self._block), count).astype(kind)

    def header(self) -> tuple[Integers, str]:
        """Read the stamps in ns, and the frame."""
        seconds, rest = self.numbers('i4', 2).astype(np.int64).T
        return seconds * 1_000_000_000 + (rest & 0xFFFFFFFF), self.name()

    def end(self) -> None:
        """Refuse more than a writer's padding after the last field."""
        if len(self._first) - self._at >= 8:
            raise _MalformedError


class StampedValues(NamedTuple):
    """What a reader makes of messages of one layout, with a row of `values` for each."""

    stamps: Integers
    frame: str
    values: NDArray[Any]
    names: tuple[str, ...] = ()


def _scan(fields: FieldWalker) -> Iterator[StampedValues]:
    header = fields.header()
    first, _, step, interval, _, least, most = fields.numbers('f4', 7).T
    ranges = fields.numbers('f4', fields.length())
    fields.numbers('f4', fields.length())
    interval = np.where(np.abs(interval) * ranges.shape[1] < _LONGEST_SWEEP, interval, 0)
    stride = max(1, math.ceil(ranges.shape[1] / MAX_BEAMS))
    ranges = ranges[:, ::stride]
    # Drivers leave the limits at zero, or swap them.
    limited = most > np.fmax(least, 0)
    least = np.where(limited | ~(most > 0), np.fmax(least, 0), 0)[:, None]
    most = np.where(limited, most, np.inf)[:, None]
    ranges = np.where((ranges > 0) & (ranges >= least) & (ranges < most), ranges, np.nan)
    values = np.column_stack([first, step * stride, interval * stride, ranges])
    yield StampedValues(*header, values.astype(np.float32))


def _imu(fields: FieldWalker) -> Iterator[StampedValues]:
    header, doubles = fields.header(), fields.numbers('f8', len(IMU.doubles))
    vectors = ('angular_velocity', 'linear_acceleration')
    places = [IMU.doubles.index(f'{vector}.{axis}') for vector in vectors for axis in 'xyz']
    yield StampedValues(*header, doubles[:, places])


def _joints(fields: FieldWalker) -> Iterator[StampedValues]:
    stamps, frame = fields.header()
    names = tuple(fields.name() for _ in range(fields.length(MAX_NAMES)))
    positions, velocities, _ = (fields.numbers('f8', fields.length()) for _ in range(3))
    absent = np.full((len(stamps), len(names)), np.nan)
    both = [one if one.shape == absent.shape else absent for one in (positions, velocities)]
    yield StampedValues(stamps, frame, np.hstack(both), names)


def _transforms(fields: FieldWalker) -> Iterator[StampedValues]:
    for _ in range(fields.length(MAX_NAMES)):
        header, child = fields.header(), fields.name()
        yield StampedValues(*header, fields.numbers('f8', 7), (child,))


Reader = Callable[[FieldWalker], Iterator[StampedValues]]
_READERS: dict[str, Reader] = {
    LASER_SCAN.name: _scan,
    IMU.name: _imu,
    JOINT_STATE.name: _joints,
    TF_MESSAGE.name: _transforms,
}
SENSOR_TYPES = tuple(_READERS)


def decode_sensor(batch: Batch) -> list[SensorSamples]:
    """Decode a batch into groups that share their frame and names. Malformed ones are left out.

    A row of `values` is, with NaN for what is absent or not finite:

    - LaserScan: angle_min, angle_increment, time_increment and at most `MAX_BEAMS` ranges;
    - Imu: the angular velocity and the linear acceleration;
    - JointState: the position of each of `names`, and then each velocity;
    - TFMessage: translation and quaternion of the child, which is in `names`, in `frame`.
    """
    return decode_groups(batch, _READERS[batch.topic.type])


def decode_groups(batch: Batch, reader: Reader) -> list[SensorSamples]:
    """Apply a reader to each set of a batch's messages that share their layout."""
    groups = []
    for size in np.unique(batch.sizes[(batch.sizes >= 8) & (batch.sizes <= MAX_MESSAGE)]).tolist():
        rows = np.flatnonzero(batch.sizes == size)
        block = at_every_byte(batch.buffer, f'V{size}')[batch.starts[rows]]
        block = block.view(np.uint8).reshape(len(rows), size)
        for _ in range(_MAX_LAYOUTS):
            fields = FieldWalker(block)
            parts, alike = _walk(fields, reader), fields.alike()
            order, received = batch.order[rows[alike]], batch.received[rows[alike]]
            for stamps, frame, values, names in parts:
                own = values[alike]
                with np.errstate(invalid='ignore'):
                    own[~(np.abs(own) < MAX_VALUE)] = np.nan
                groups.append(SensorSamples(order, received, stamps[alike], own, frame, names))
            if alike.all():
                break
            rows, block = rows[~alike], block[~alike]
    return groups


def _walk(fields: FieldWalker, reader: Reader) -> list[StampedValues]:
    with suppress(_MalformedError), np.errstate(all='ignore'):
        parts = list(reader(fields))
        fields.end()
        return parts
    return []


def frames_of(payload: bytes, kind: str) -> tuple[str, ...]:
    """Return the frames that a well-formed message of fixed length names."""
    fields, frames = FieldWalker(np.frombuffer(payload, np.uint8)[None]), message_type(kind).frames
    with suppress(_MalformedError):
        return (fields.header()[1], *(fields.name() for _ in frames[1:])) if frames else ()
    return ()
