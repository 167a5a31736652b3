"""Bags for tests, packed and written here without the readers' tables of fields.

Where rosbags is the oracle, the helper skips the test without it.
"""

import math
import sqlite3
import struct
import zlib
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache
from importlib.util import find_spec

import numpy as np
import pytest
import yaml
from scipy.signal import lfilter

from sysid_ros.logs import events
from sysid_ros.logs.bags.bag import read_bag
from sysid_ros.logs.records import ReadReport
from sysid_ros.logs.writer import BagWriter

TWIST = 'geometry_msgs/msg/Twist'
TWIST_STAMPED = 'geometry_msgs/msg/TwistStamped'
POSE_STAMPED = 'geometry_msgs/msg/PoseStamped'
ODOMETRY = 'nav_msgs/msg/Odometry'
IMU = 'sensor_msgs/msg/Imu'
STRING = 'std_msgs/msg/String'

EPOCH = 1_800_000_000 * 10**9


def optional(module):
    """Import a module of the `bags` extra, or skip the test."""
    return pytest.importorskip(module, reason=f'{module.partition(".")[0]} is not installed')


def slow(*values):
    """Further values of a parameter, which only the slow tests run."""
    return [pytest.param(value, marks=pytest.mark.slow) for value in values]


def compress(method, data):
    """Compress with 'zstd' or 'lz4', or not at all with ''."""
    modules = {'zstd': 'zstandard', 'lz4': 'lz4.frame'}
    return optional(modules[method]).compress(data) if method else data


@cache
def store():
    typesys = optional('rosbags.typesys')
    return typesys.get_typestore(typesys.Stores.ROS2_JAZZY)


@cache
def _ros1_store():
    typesys = optional('rosbags.typesys')
    return typesys.get_typestore(typesys.Stores.ROS1_NOETIC)


def ns(seconds):
    """The bag's clock at `seconds` into a test's drive."""
    return EPOCH + round(float(seconds) * 1e9)


@dataclass(frozen=True)
class Message:
    topic: str
    type: str
    received: int
    data: bytes


def pack_cdr(doubles=(), strings=(), stamp=None, big=False):
    """Serialise a stamp in ns, then strings, then doubles, each aligned to its size."""
    order = '>' if big else '<'
    body = b'' if stamp is None else struct.pack(f'{order}iI', *divmod(stamp, 10**9))
    for string in strings:
        letters = string.encode() + b'\0'
        body += bytes(-len(body) % 4) + struct.pack(f'{order}I', len(letters)) + letters
    if len(doubles):
        body += bytes(-len(body) % 8) + struct.pack(f'{order}{len(doubles)}d', *doubles)
    return bytes([0, not big, 0, 0]) + body


def message(
    topic, kind, received, twist=(0, 0, 0), pose=(0, 0, 0), stamp=0, frame='odom', big=False
):
    """One message of any type that carries motion. A yaw of None is an all-zero quaternion."""
    linear, angular, covariance = (*twist[:2], 0), (0, 0, twist[2]), (0.5,) * 36
    half = None if pose[2] is None else pose[2] / 2
    turn = (0, 0, 0, 0) if half is None else (0, 0, np.sin(half), np.cos(half))
    place, small = (*pose[:2], 0, *turn), covariance[:9]
    frames, doubles = {
        TWIST: ((), linear + angular),
        TWIST_STAMPED: ((frame,), linear + angular),
        POSE_STAMPED: ((frame,), place),
        ODOMETRY: ((frame, frame[::2]), place + covariance + linear + angular + covariance),
        IMU: ((frame,), (*turn, *small, *angular, *small, 0, 0, 9.8, *small)),
    }[kind]
    return Message(topic, kind, received, pack_cdr(doubles, frames, stamp if frames else None, big))


def text(topic, received, data, big=False):
    return Message(topic, STRING, received, pack_cdr(strings=[data], big=big))


def event(name, seconds, topic='/sysid/events', **fields):
    return text(topic, ns(seconds), events.encode(name, ns(seconds), **fields))


@dataclass(frozen=True, eq=False)
class Drive:
    """A first-order robot's true motion. Rows are samples, and columns x, y and yaw."""

    command_times: np.ndarray
    commands: np.ndarray
    times: np.ndarray
    velocities: np.ndarray
    poses: np.ndarray

    def sent(self, topic='/cmd_vel', kind=TWIST, received=None, stamps=None):
        """The commands as messages. Times are seconds into the drive."""
        if received is None and stamps is None:
            return list(_true_messages(self, 'sent', topic, kind))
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
        if all(one is None for one in given):
            return list(_true_messages(self, 'seen', topic, kind))
        true = (self.times, self.times, self.velocities, self.poses)
        columns = [
            np.asarray(own if other is None else other).tolist()
            for other, own in zip(given, true, strict=True)
        ]
        return [
            message(topic, kind, ns(at), twist, pose, 0 if math.isnan(stamp) else ns(stamp))
            for at, stamp, twist, pose in zip(*columns, strict=True)
        ]


@cache
def _true_messages(robot, method, topic, kind):
    times = robot.command_times if method == 'sent' else robot.times
    return getattr(robot, method)(topic, kind, received=times)


@cache
def drive(duration=20.0, rate=50, seed=0, gain=0.9, time_constant=0.35, delay=0.1):
    """Drive a differential base with commands at 20 Hz that change every second."""
    step = 0.002
    levels = np.random.default_rng(seed).uniform(-1, 1, (int(duration) + 1, 3)) * [0.3, 0, 1]
    command_times = np.arange(round(duration * 20)) / 20
    fine = np.arange(round(duration / step)) * step
    targets = gain * levels[np.maximum(fine - delay + 1e-9, 0).astype(int)]
    targets[fine < delay - 1e-9] = 0
    pole = np.exp(-step / time_constant)
    velocities = lfilter([0, 1 - pole], [1, -pole], targets, axis=0)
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
    """Write a bag in the order given. `silent` are (topic, type) with no message.

    Compression and older versions are left to rosbags.
    """
    if compression or version != 9:
        return write_with_rosbags(folder, messages, storage, compression, version, silent)
    keys = list(dict.fromkeys([*((one.topic, one.type) for one in messages), *silent]))
    if storage == 'sqlite3':
        with BagWriter(folder) as writer:
            ids = {key: writer.add_topic(*key) for key in keys}
            for one in messages:
                writer.write(ids[one.topic, one.type], one.received, one.data)
        return folder
    file = folder / f'{folder.name}.mcap'
    folder.mkdir(parents=True)
    file.write_bytes(_indexed_mcap(messages, keys))
    information = {'relative_file_paths': [file.name], 'message_count': len(messages)}
    (folder / 'metadata.yaml').write_text(yaml.dump({'rosbag2_bagfile_information': information}))
    return folder


def write_with_rosbags(folder, messages, storage='mcap', compression=None, version=9, silent=()):
    """As `write`, so that our readers meet another writer's bytes."""
    rosbag2 = optional('rosbags.rosbag2')
    plugin = rosbag2.StoragePlugin[storage.upper()]
    writer = rosbag2.Writer(folder, version=version, storage_plugin=plugin)
    if compression:
        mode = rosbag2.CompressionMode[compression.upper()]
        writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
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
    """Every message of a sqlite3 bag, by SQL. If rosbags is installed, it must find the same."""
    information = yaml.safe_load((path / 'metadata.yaml').read_text())
    query = (
        'SELECT name, type, timestamp, data FROM messages JOIN topics ON topic_id = topics.id '
        'ORDER BY timestamp, messages.id'
    )
    messages = []
    for name in information['rosbag2_bagfile_information']['relative_file_paths']:
        with closing(sqlite3.connect(f'{(path / name).as_uri()}?mode=ro', uri=True)) as database:
            messages += [Message(*row) for row in database.execute(query)]
    if find_spec('rosbags'):
        assert read_with_rosbags(path) == messages
    return messages


def read_with_rosbags(path):
    """Every message of a bag or a storage file, as rosbags reads it."""
    with optional('rosbags.rosbag2').Reader(path) as reader:
        return [
            Message(link.topic, link.msgtype, received, bytes(data))
            for link, received, data in reader.messages()
        ]


def contents(path, kinds=(TWIST, TWIST_STAMPED, ODOMETRY)):
    """What our container readers find in a bag: its `Bag`, and their notes."""
    report = ReadReport()
    return read_bag(path, lambda topic: topic.type in kinds, report), report


def _record(opcode, content):
    return struct.pack('<BQ', opcode, len(content)) + content


def _string(value):
    return struct.pack('<I', len(value.encode())) + value.encode()


def _channel(number, topic, kind):
    """The MCAP records of a schema and of its channel, both under one number."""
    both = struct.pack('<H', number)
    schema = _record(3, both + _string(kind) + _string('ros2msg') + bytes(4))
    return schema + _record(4, 2 * both + _string(topic) + _string('cdr') + bytes(4))


def _message_record(number, one):
    return _record(5, struct.pack('<HIQQ', number, 0, one.received, one.received) + one.data)


def _chunk(records, method='', packed=None):
    packed = records if packed is None else packed
    head = struct.pack('<16xQI', len(records), zlib.crc32(records)) + _string(method)
    return _record(6, head + struct.pack('<Q', len(packed)) + packed)


_MCAP_MAGIC = b'\x89MCAP0\r\n'
_MCAP_START = _MCAP_MAGIC + _record(1, _string('ros2') + _string(''))


def _indexed_mcap(messages, keys, per_chunk=2000):
    """An MCAP with an index after each chunk, and a summary of its channels."""
    numbers = {key: number for number, key in enumerate(keys, 1)}
    channels = b''.join(_channel(number, *key) for key, number in numbers.items())
    file = bytearray(_MCAP_START + channels)
    for first in range(0, len(messages), per_chunk):
        records, index = bytearray(), {}
        for one in messages[first : first + per_chunk]:
            number = numbers[one.topic, one.type]
            index.setdefault(number, []).append(struct.pack('<QQ', one.received, len(records)))
            records += _message_record(number, one)
        file += _chunk(records)
        for number, entries in index.items():
            file += _record(7, struct.pack('<HI', number, 16 * len(entries)) + b''.join(entries))
    file += _record(15, bytes(4))
    return bytes(file + channels + _record(2, struct.pack('<Q12x', len(file))) + _MCAP_MAGIC)


def plain_mcap(messages, per_chunk=0, method='', pack=None):
    """An MCAP with no summary or index, in forms that rosbags does not write.

    Returns its bytes and, if it is not compressed, the place at which each message ends.
    """
    file, ends, channels = _MCAP_START, [], {}
    for first in range(0, len(messages), per_chunk or 1):
        records, own_ends = b'', []
        for one in messages[first : first + (per_chunk or 1)]:
            if one.topic not in channels:
                channels[one.topic] = len(channels) + 1
                records += _channel(len(channels), one.topic, one.type)
            records += _message_record(channels[one.topic], one)
            own_ends.append(len(records))
        if per_chunk:
            file += _chunk(records, method, pack(records) if pack else compress(method, records))
        else:
            file += records
        ends += [len(file) - len(records) + end for end in own_ends]
    return file + _record(15, bytes(4)) + _record(2, bytes(20)) + _MCAP_MAGIC, ends


def details(log, axis=''):
    """A log's findings as (verdict, sentence)."""
    return [(str(check.verdict), check.detail) for check in log.findings.get(axis, ())]


def as_ros1(messages):
    """The messages as ROS 1 serialises them."""
    return [replace(one, data=bytes(store().cdr_to_ros1(one.data, one.type))) for one in messages]


def write_ros1(file, messages, compression=None, chunk_bytes=1 << 20):
    """Write a ROS 1 bag with rosbags, in the order given. The messages are those of `as_ros1`."""
    rosbag1 = optional('rosbags.rosbag1')
    writer = rosbag1.Writer(file)
    writer.chunk_threshold = chunk_bytes
    if compression:
        writer.set_compression(rosbag1.Writer.CompressionFormat[compression.upper()])
    with writer:
        keys = dict.fromkeys((one.topic, one.type) for one in messages)
        types = _ros1_store()
        links = {key: writer.add_connection(*key, typestore=types) for key in keys}
        for one in messages:
            writer.write(links[one.topic, one.type], one.received, one.data)
    return file
