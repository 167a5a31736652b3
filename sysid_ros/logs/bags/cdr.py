"""Decode CDR-serialised ROS 2 messages of fixed length, a batch at a time with numpy.

A payload is four bytes that give the byte order, then the fields, each aligned to its own size
counted from after those four. Strings vary in length, so every message may have offsets of its
own; most often a whole batch has those of its first.

rosbags could decode them, but it has only a pip key in rosdep, and is many times slower.
"""

import struct
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sysid_ros.data.log import Array
from sysid_ros.data.streams import Integers, Mask, Stream
from sysid_ros.logs.records import MAX_VALUE, Batch, at_every_byte
from sysid_ros.messages import MessageType, message_type


@dataclass(frozen=True)
class _Layout:
    """The CDR layout of a type: a stamp and `strings` strings (or neither), then `numbers`.

    Each has `width` bytes. `twist` and `pose` give the place of each axis, and of the quaternion.
    """

    strings: int
    numbers: int
    width: int
    twist: dict[str, int]
    pose: dict[str, int]


@cache
def _layout(kind: MessageType) -> _Layout:
    names = kind.doubles or kind.floats
    twist, pose = (
        {key: names.index(name) for key, name in fields.items()}
        for fields in (kind.twist, kind.pose)
    )
    return _Layout(len(kind.frames), len(names), 4 if kind.floats else 8, twist, pose)


def decode(batch: Batch) -> Stream:
    """Decode a batch. Messages that do not have the layout of their type are left out."""
    layout = _layout(message_type(batch.topic.type))
    return _decode_uniform(batch, layout) or _decode_each(batch, layout)


def _decode_uniform(batch: Batch, layout: _Layout) -> Stream | None:
    """Decode little-endian doubles that are all laid out as the first is. None if they are not."""
    buffer, starts, count = batch.buffer, batch.starts, len(batch.starts)
    size = int(batch.sizes[0]) if count else 0
    if layout.width != 8 or size < 4 + 8 * layout.numbers or np.count_nonzero(batch.sizes != size):
        return None
    first, at, shared = int(starts[0]), 12 if layout.strings else 4, [0]
    for _ in range(layout.strings):
        at += -at & 3
        if at + 4 > size:
            return None
        shared.append(at // 4)
        at += 4 + struct.unpack_from('<I', buffer, first + at)[0]
    at += (4 - at) & 7
    if not 0 <= size - at - 8 * layout.numbers < 8 or buffer[first : first + 2] != b'\0\1':
        return None
    # One copy takes the header and the pose, or a twist that follows at once.
    near = layout.pose or layout.twist
    width = at + 8 * (max(near.values()) + 1)
    heads = at_every_byte(buffer, f'V{width}')[starts]
    words = heads.view('<u4').reshape(count, -1)
    marks = words.take(shared, axis=1).tobytes()
    if marks != marks[: 4 * len(shared)] * count:
        return None
    values = np.ndarray(((width - at) // 8, count), '<f8', heads, at, (8, width))
    pose = twist = _pick_fields(values, near, 0)
    if layout.pose and layout.twist:
        low, high = min(layout.twist.values()), max(layout.twist.values())
        block = at_every_byte(buffer, f'V{8 * (high - low + 1)}')[starts + (at + 8 * low)]
        twist = _pick_fields(block.view('<f8').reshape(count, -1).T, layout.twist, low)
    stamps = np.zeros(count, np.int64)
    if layout.strings:
        stamps = words[:, 1].view('<i4').astype(np.int64) * 1_000_000_000 + words[:, 2]
    twist, pose = twist if layout.twist else {}, _with_yaw(pose) if layout.pose else {}
    return Stream(batch.topic.name, batch.order, batch.received, stamps, twist, pose)


def _decode_each(batch: Batch, layout: _Layout) -> Stream:
    buffer, body, ends = batch.buffer, batch.starts + 4, batch.starts + batch.sizes
    width, length = layout.width, layout.width * layout.numbers
    valid = batch.sizes >= 4 + length
    if not valid.any():
        buffer = bytes(4 + length)
    # Invalid messages are read at offset 0, which is harmless, and dropped at the end.
    encoding = at_every_byte(buffer, '>u2')[batch.starts * valid]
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
    at = at + ((body - at) & (width - 1))
    # Writers pad the end to a multiple of four or eight. More than that is another type.
    spare = ends - at - length
    valid &= (spare >= 0) & (spare < 8)
    at, big = at[valid], big[valid]

    def columns(places: dict[str, int]) -> dict[str, Array]:
        if not places:
            return {}
        first, last = min(places.values()), max(places.values())
        block = _gather(buffer, f'f{width}', last - first + 1, at + width * first, big)
        return _pick_fields(block.T, places, first)

    return Stream(
        batch.topic.name,
        batch.order[valid],
        batch.received[valid],
        stamps[valid],
        columns(layout.twist),
        _with_yaw(columns(layout.pose)),
    )


def decode_string(payload: bytes) -> bytes | None:
    """Return the text of a std_msgs/String, or None if the payload is not one."""
    if len(payload) < 8 or payload[:2] not in (b'\0\0', b'\0\1'):
        return None
    size = int.from_bytes(payload[4:8], 'little' if payload[1] else 'big')
    return payload[8 : 8 + size].rstrip(b'\0') if 8 + size <= len(payload) else None


def _pick_fields(doubles: Array, places: dict[str, int], first: int) -> dict[str, Array]:
    """Pick rows of the numbers, which begin at place `first`. What no robot has becomes NaN."""
    values = np.empty((len(places), doubles.shape[1]))
    for row, place in enumerate(places.values()):
        values[row] = doubles[place - first]
    # One product looks at them all: NaN and overflow fail the test too.
    with np.errstate(all='ignore'):
        if not np.einsum('ij,ij->', values, values) < MAX_VALUE**2:
            values[~(np.abs(values) < MAX_VALUE)] = np.nan
    return dict(zip(places, values, strict=True))


def _with_yaw(pose: dict[str, Array]) -> dict[str, Array]:
    if pose:
        pose['yaw'] = yaw_from_quaternion(*(pose.pop(part) for part in ('qx', 'qy', 'qz', 'qw')))
    return pose


def yaw_from_quaternion(x: Array, y: Array, z: Array, w: Array) -> Array:
    """Yaw of quaternions of any length. NaN for one that is all zero."""
    sine, cosine = 2 * (w * z + x * y), w * w + x * x - y * y - z * z
    yaw: Array = np.arctan2(sine, cosine)
    return (
        yaw
        if np.count_nonzero(cosine == 0) == 0
        else np.where((sine == 0) & (cosine == 0), np.nan, yaw)
    )


def _gather(
    buffer: bytes | bytearray, kind: str, count: int, at: Integers, big: Mask
) -> NDArray[Any]:
    # Whole rows of raw bytes are copied faster than numbers that are not aligned.
    rows = at_every_byte(buffer, f'V{int(kind[1:]) * count}')[at]
    values = rows.view('<' + kind).reshape(len(at), count)
    if big.any():
        values[big] = values[big].byteswap()
    return values
