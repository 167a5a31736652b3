"""The few ROS 2 messages that we read, decoded a batch at a time with numpy.

A payload is four bytes that give the byte order, then the fields, each aligned to its own size
counted from after those four. Strings vary in length, so every message has offsets of its own.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sysid_ros.logs.records import MAX_VALUE, Batch, Integers, Mask, Stream
from sysid_ros.motion.log import Array

TWIST = 'geometry_msgs/msg/Twist'
TWIST_STAMPED = 'geometry_msgs/msg/TwistStamped'
POSE_STAMPED = 'geometry_msgs/msg/PoseStamped'
ODOMETRY = 'nav_msgs/msg/Odometry'
IMU = 'sensor_msgs/msg/Imu'
STRING = 'std_msgs/msg/String'


@dataclass(frozen=True)
class _Layout:
    """A stamp and `strings` strings (or neither), then `doubles` doubles.

    `twist` and `position` give the index of each axis among the doubles, and `orientation` that
    of the quaternion.
    """

    strings: int
    doubles: int
    twist: dict[str, int]
    position: dict[str, int]
    orientation: int | None = None


_LAYOUTS = {
    TWIST: _Layout(0, 6, {'x': 0, 'y': 1, 'yaw': 5}, {}),
    TWIST_STAMPED: _Layout(1, 6, {'x': 0, 'y': 1, 'yaw': 5}, {}),
    POSE_STAMPED: _Layout(1, 7, {}, {'x': 0, 'y': 1}, 3),
    ODOMETRY: _Layout(2, 85, {'x': 43, 'y': 44, 'yaw': 48}, {'x': 0, 'y': 1}, 3),
    IMU: _Layout(1, 37, {'yaw': 15}, {}, 0),
}


def decode(batch: Batch) -> Stream:
    """Decode a batch. Messages that do not have the layout of their type are left out."""
    layout = _LAYOUTS[batch.topic.type]
    buffer, body, ends = batch.buffer, batch.starts + 4, batch.starts + batch.sizes
    valid = batch.sizes >= 4 + 8 * layout.doubles
    if not valid.any():
        buffer = bytes(4 + 8 * layout.doubles)
    # Invalid messages are read at offset 0, which is harmless, and dropped at the end.
    encoding = _view(buffer, '>u2', 1)[batch.starts * valid, 0]
    valid &= encoding <= 1
    big = (encoding == 0) & valid
    stamps = np.zeros(len(body), np.int64)
    at = body
    if layout.strings:
        stamp = _gather(buffer, 'i4', 2, at * valid, big).astype(np.int64)
        stamps = stamp[:, 0] * 1_000_000_000 + (stamp[:, 1] & 0xFFFFFFFF)
        at = at + 8
    for _ in range(layout.strings):
        at = at + ((body - at) & 3)
        valid &= at + 4 <= ends
        at = at + 4 + _gather(buffer, 'u4', 1, at * valid, big)[:, 0]
    at = at + ((body - at) & 7)
    # Writers pad the end to a multiple of four or eight. More than that is another type.
    spare = ends - at - 8 * layout.doubles
    valid &= (spare >= 0) & (spare < 8)
    at, big = at[valid], big[valid]

    def doubles(first: int, count: int) -> Array:
        values: Array = _gather(buffer, 'f8', count, at + 8 * first, big)
        with np.errstate(invalid='ignore'):
            values[~(np.abs(values) < MAX_VALUE)] = np.nan
        return values

    def columns(places: dict[str, int]) -> dict[str, Array]:
        return {axis: doubles(place, 1)[:, 0] for axis, place in places.items()}

    pose = columns(layout.position)
    if layout.orientation is not None:
        pose['yaw'] = _heading(doubles(layout.orientation, 4))
    return Stream(
        batch.topic.name,
        batch.order[valid],
        batch.received[valid],
        stamps[valid],
        columns(layout.twist),
        pose,
    )


def decode_string(payload: bytes) -> bytes | None:
    """Return the text of a std_msgs/String, or None if the payload is not one."""
    if len(payload) < 8 or payload[:2] not in (b'\0\0', b'\0\1'):
        return None
    size = int.from_bytes(payload[4:8], 'little' if payload[1] else 'big')
    return payload[8 : 8 + size].rstrip(b'\0') if 8 + size <= len(payload) else None


def _heading(quaternions: Array) -> Array:
    """Yaw of quaternions (x, y, z, w) of any length, shape (n, 4). NaN for one that is all zero."""
    x, y, z, w = quaternions.T
    sine, cosine = 2 * (w * z + x * y), w * w + x * x - y * y - z * z
    return np.where((sine == 0) & (cosine == 0), np.nan, np.arctan2(sine, cosine))


def _view(buffer: bytes, kind: str, count: int) -> NDArray[Any]:
    """An array whose row i is the `count` numbers that begin at byte i. Nothing is copied."""
    size = np.dtype(kind).itemsize
    return np.ndarray((len(buffer) - size * count + 1, count), kind, buffer, strides=(1, size))


def _gather(buffer: bytes, kind: str, count: int, at: Integers, big: Mask) -> NDArray[Any]:
    values: NDArray[Any] = _view(buffer, '<' + kind, count)[at]
    if big.any():
        values[big] = values[big].byteswap()
    return values
