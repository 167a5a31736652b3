"""Bags for tests. rosbags serialises and writes them, so that our readers meet others' bytes."""

import struct
import zlib
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from rosbags import rosbag1
from rosbags.rosbag2 import CompressionFormat, CompressionMode, Reader, StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from sysid_ros.logs import events
from sysid_ros.logs.bags.bag import read_bag
from sysid_ros.logs.records import ReadReport

TWIST = 'geometry_msgs/msg/Twist'
TWIST_STAMPED = 'geometry_msgs/msg/TwistStamped'
POSE_STAMPED = 'geometry_msgs/msg/PoseStamped'
ODOMETRY = 'nav_msgs/msg/Odometry'
IMU = 'sensor_msgs/msg/Imu'
STRING = 'std_msgs/msg/String'

EPOCH = 1_800_000_000 * 10**9


@cache
def store():
    return get_typestore(Stores.ROS2_JAZZY)


def ns(seconds):
    """The bag's clock at `seconds` into a test's drive."""
    return EPOCH + round(float(seconds) * 1e9)


@dataclass(frozen=True)
class Message:
    topic: str
    type: str
    received: int
    data: bytes


def _new(name, *fields):
    package, _, kind = name.rpartition('/')
    return store().types[f'{package or "geometry_msgs"}/msg/{kind}'](*fields)


def _header(stamp, frame):
    return _new('std_msgs/Header', _new('builtin_interfaces/Time', *divmod(stamp, 10**9)), frame)


def _twist(x, y, yaw):
    return _new('Twist', _new('Vector3', x, y, 0.0), _new('Vector3', 0.0, 0.0, yaw))


def _quaternion(yaw):
    if yaw is None:
        return _new('Quaternion', 0.0, 0.0, 0.0, 0.0)
    return _new('Quaternion', 0.0, 0.0, np.sin(yaw / 2), np.cos(yaw / 2))


def _pose(x, y, yaw):
    return _new('Pose', _new('Point', x, y, 0.0), _quaternion(yaw))


def message(
    topic, kind, received, twist=(0, 0, 0), pose=(0, 0, 0), stamp=0, frame='odom', big=False
):
    """One message of any type that carries motion. A yaw of None is an all-zero quaternion."""
    header, spread = _header(stamp, frame), np.full(36, 0.5)
    fields = {
        TWIST: lambda: _twist(*twist),
        TWIST_STAMPED: lambda: _new('TwistStamped', header, _twist(*twist)),
        POSE_STAMPED: lambda: _new('PoseStamped', header, _pose(*pose)),
        ODOMETRY: lambda: _new(
            'nav_msgs/Odometry',
            header,
            frame[::2],
            _new('PoseWithCovariance', _pose(*pose), spread),
            _new('TwistWithCovariance', _twist(*twist), spread),
        ),
        IMU: lambda: _new(
            'sensor_msgs/Imu',
            *(header, _quaternion(pose[2]), spread[:9]),
            *(_twist(*twist).angular, spread[:9], _new('Vector3', 0.0, 0.0, 9.8), spread[:9]),
        ),
    }
    data = store().serialize_cdr(fields[kind](), kind, little_endian=not big)
    return Message(topic, kind, received, bytes(data))


def text(topic, received, data, big=False):
    payload = store().serialize_cdr(_new('std_msgs/String', data), STRING, little_endian=not big)
    return Message(topic, STRING, received, bytes(payload))


def event(name, seconds, topic='/sysid/events', **fields):
    return text(topic, ns(seconds), events.encode(name, ns(seconds), **fields))


@dataclass(frozen=True)
class Drive:
    """A first-order robot's true motion. Rows are samples, and columns x, y and yaw."""

    command_times: np.ndarray
    commands: np.ndarray
    times: np.ndarray
    velocities: np.ndarray
    poses: np.ndarray

    def sent(self, topic='/cmd_vel', kind=TWIST, received=None, stamps=None):
        """The commands as messages. Times are seconds into the drive."""
        received = self.command_times if received is None else received
        stamps = self.command_times if stamps is None else stamps
        return [
            message(topic, kind, ns(at), twist, stamp=ns(stamp))
            for at, stamp, twist in zip(received, stamps, self.commands, strict=True)
        ]

    def seen(
        self, topic='/odom', kind=ODOMETRY, received=None, stamps=None, twists=None, poses=None
    ):
        """The odometry as messages, true but for what is given. A stamp of NaN is zero."""
        given = (received, stamps, twists, poses)
        true = (self.times, self.times, self.velocities, self.poses)
        columns = [own if other is None else other for other, own in zip(given, true, strict=True)]
        return [
            message(topic, kind, ns(at), twist, pose, 0 if np.isnan(stamp) else ns(stamp))
            for at, stamp, twist, pose in zip(*columns, strict=True)
        ]


@cache
def drive(duration=20.0, rate=50, seed=0, gain=0.9, time_constant=0.35, delay=0.1):
    """Drive a differential base with commands at 20 Hz that change every second."""
    step = 0.002
    levels = np.random.default_rng(seed).uniform(-1, 1, (int(duration) + 1, 3)) * [0.3, 0, 1]
    command_times = np.arange(round(duration * 20)) / 20
    fine = np.arange(round(duration / step)) * step
    targets = gain * levels[np.maximum(fine - delay + 1e-9, 0).astype(int)]
    targets[fine < delay - 1e-9] = 0
    velocities = np.zeros_like(targets)
    for k in range(1, len(fine)):
        lag = velocities[k - 1] - targets[k - 1]
        velocities[k] = targets[k - 1] + lag * np.exp(-step / time_constant)
    yaw = np.cumsum(velocities[:, 2]) * step
    place = np.cumsum(velocities[:, 0] * np.exp(1j * yaw)) * step
    poses = np.column_stack([place.real, place.imag, yaw])
    rows = slice(None, None, round(1 / rate / step))
    commands = levels[command_times.astype(int)]
    return Drive(command_times, commands, fine[rows], velocities[rows], poses[rows])


def merged(*streams):
    """Messages in the order in which a recorder would get them."""
    return sorted((one for stream in streams for one in stream), key=lambda one: one.received)


def write(folder, messages, storage='mcap', compression=None, version=9, silent=()):
    """Write a bag with rosbags, in the order given. `silent` are (topic, type) with no message."""
    writer = Writer(folder, version=version, storage_plugin=StoragePlugin[storage.upper()])
    if compression:
        writer.set_compression(CompressionMode[compression.upper()], CompressionFormat.ZSTD)
    with writer:
        keys = dict.fromkeys([*((one.topic, one.type) for one in messages), *silent])
        links = {key: writer.add_connection(*key, typestore=store()) for key in keys}
        for one in messages:
            writer.write(links[one.topic, one.type], one.received, one.data)
    return folder


def storage_file(folder):
    (file,) = (file for file in folder.iterdir() if file.name != 'metadata.yaml')
    return file


def read_back(path):
    """Every message of a bag, as rosbags reads it."""
    with Reader(path) as reader:
        return [
            Message(link.topic, link.msgtype, received, bytes(data))
            for link, received, data in reader.messages()
        ]


def contents(path, kinds=(TWIST, TWIST_STAMPED, ODOMETRY)):
    """What our container readers find in a bag: its `Bag`, and their notes."""
    notes = ReadReport()
    return read_bag(path, lambda topic: topic.type in kinds, notes), notes


def plain_mcap(messages, per_chunk=0, method='', pack=bytes):
    """An MCAP with no summary or index, in forms that rosbags does not write.

    Returns its bytes and, if it is not compressed, the place at which each message ends.
    """

    def record(opcode, content):
        return struct.pack('<BQ', opcode, len(content)) + content

    def string(value):
        return struct.pack('<I', len(value)) + value.encode()

    file, ends, channels = b'\x89MCAP0\r\n' + record(1, string('ros2') + string('')), [], {}
    for first in range(0, len(messages), per_chunk or 1):
        records, own_ends = b'', []
        for one in messages[first : first + (per_chunk or 1)]:
            if one.topic not in channels:
                number = channels[one.topic] = struct.pack('<H', len(channels) + 1)
                records += record(3, number + string(one.type) + string('ros2msg') + bytes(4))
                records += record(4, 2 * number + string(one.topic) + string('cdr') + bytes(4))
            times = struct.pack('<IQQ', 0, one.received, one.received)
            records += record(5, channels[one.topic] + times + one.data)
            own_ends.append(len(records))
        if per_chunk:
            packed = pack(records)
            head = struct.pack('<16xQI', len(records), zlib.crc32(records)) + string(method)
            file += record(6, head + struct.pack('<Q', len(packed)) + packed)
        else:
            file += records
        ends += [len(file) - len(records) + end for end in own_ends]
    return file + record(15, bytes(4)) + record(2, bytes(20)) + file[:8], ends


def details(log, axis=''):
    """A log's findings as (verdict, sentence)."""
    return [(str(check.verdict), check.detail) for check in log.findings.get(axis, ())]


def as_ros1(messages):
    """The messages as ROS 1 serialises them."""
    return [replace(one, data=bytes(store().cdr_to_ros1(one.data, one.type))) for one in messages]


def write_ros1(file, messages, compression=None, chunk_bytes=1 << 20):
    """Write a ROS 1 bag with rosbags, in the order given. The messages are those of `as_ros1`."""
    writer = rosbag1.Writer(file)
    writer.chunk_threshold = chunk_bytes
    if compression:
        writer.set_compression(rosbag1.Writer.CompressionFormat[compression.upper()])
    with writer:
        keys = dict.fromkeys((one.topic, one.type) for one in messages)
        types = get_typestore(Stores.ROS1_NOETIC)
        links = {key: writer.add_connection(*key, typestore=types) for key in keys}
        for one in messages:
            writer.write(links[one.topic, one.type], one.received, one.data)
    return file
