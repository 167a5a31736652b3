"""Simulated drives for benchmarks/reading.py, written as bags by rosbags."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

TYPES = get_typestore(Stores.ROS2_JAZZY)
ODOMETRY, TWIST, IMAGE = 'nav_msgs/msg/Odometry', 'geometry_msgs/msg/Twist', 'sensor_msgs/msg/Image'
START = 1_800_000_000 * 10**9
TICK = 10**7  # ns; odometry comes every second tick, and a command every fifth
TRUTH = {'x': (0.9, 0.3, 0.08), 'yaw': (0.7, 0.15, 0.08)}  # steady gain, time constant, delay
FRICTION, ACCEL = 0.04, 0.8


@dataclass(frozen=True)
class Drive:
    """Odometry at 50 Hz and commands at 20 Hz, on x and yaw.

    The commands are steps of one to three seconds. A `planner` also changes them with every
    message. With `effects`, x has dry friction and an acceleration limit.
    """

    seconds: int
    effects: bool = False
    planner: bool = False

    @cached_property
    def commands(self) -> dict[str, np.ndarray]:
        random, count, found = np.random.default_rng(1), 20 * self.seconds, {}
        for axis in TRUTH:
            holds = random.integers(20, 60, self.seconds)
            levels = random.uniform(-1, 1, len(holds)) * (random.random(len(holds)) > 0.15)
            levels[0] = 0
            found[axis] = np.repeat(levels, holds)[:count]
            if self.planner:
                wander = np.convolve(random.normal(0, 0.3, count), np.ones(10) / 10, 'same')
                found[axis] *= 1 + wander
        return found

    @cached_property
    def odometry(self) -> dict[str, np.ndarray]:
        random = np.random.default_rng(2)
        speed, turn = (self._velocity(axis) for axis in TRUTH)
        heading = np.cumsum(turn) / 100
        place = np.cumsum(speed * np.exp(1j * heading))[::2] / 100
        noisy = [one[::2] + random.normal(0, 0.01, len(place)) for one in (speed, turn)]
        return {'x': noisy[0], 'yaw': noisy[1], 'place': place, 'heading': heading[::2]}

    def _velocity(self, axis: str) -> np.ndarray:
        gain, lag, delay = TRUTH[axis]
        late = np.zeros(round(delay * 100) + 1)
        targets = gain * np.append(late, np.repeat(self.commands[axis], 5))[: 100 * self.seconds]
        share, limited = -math.expm1(-0.01 / lag), self.effects and axis == 'x'
        pull, v, found = share * gain * FRICTION * limited, 0.0, []
        for target in targets.tolist():
            new = v + share * (target - v)
            new = math.copysign(max(abs(new) - pull, 0.0), new)
            if limited and abs(new) > abs(v) + ACCEL / 100:
                new = math.copysign(abs(v) + ACCEL / 100, new)
            found.append(v := new)
        return np.array(found)

    def write(self, path: Path, storage: str = 'mcap', image_bytes: int = 0) -> None:
        """Write the bag; with `image_bytes`, also ten images of that size a second."""
        seen, plugin = self.odometry, StoragePlugin[storage.upper()]
        odometry, twist, image = _odometry(), _twist(), _image(image_bytes)
        stamp, pose = (
            np.ndarray(2, '<i4', odometry, 4),
            np.ndarray(85, '<f8', odometry, len(odometry) - 680),
        )
        sent = np.ndarray(6, '<f8', twist, 4)
        waits = np.random.default_rng(3).integers(0, 10**6, len(seen['x'])).tolist()
        with Writer(path, version=8, storage_plugin=plugin) as writer:
            topics = {'/odom': ODOMETRY, '/cmd_vel': TWIST} | (
                {'/image': IMAGE} if image_bytes else {}
            )
            to = {n: writer.add_connection(n, kind, typestore=TYPES) for n, kind in topics.items()}
            for tick in range(100 * self.seconds):
                now = START + tick * TICK
                if tick % 5 == 0:
                    sent[0], sent[5] = (self.commands[axis][tick // 5] for axis in TRUTH)
                    writer.write(to['/cmd_vel'], now, bytes(twist))
                if tick % 2 == 0:
                    row = tick // 2
                    place, half = seen['place'][row], seen['heading'][row] / 2
                    stamp[0], stamp[1] = divmod(now, 10**9)
                    pose[0], pose[1], pose[5], pose[6] = (
                        place.real,
                        place.imag,
                        math.sin(half),
                        math.cos(half),
                    )
                    pose[43], pose[48] = seen['x'][row], seen['yaw'][row]
                    writer.write(to['/odom'], now + waits[row], bytes(odometry))
                if image_bytes and tick % 10 == 1:
                    writer.write(to['/image'], now, image)


def _message(name: str, *fields: object) -> object:
    package, kind = name.split('/')
    return TYPES.types[f'{package}/msg/{kind}'](*fields)


def _header(frame: str) -> object:
    return _message('std_msgs/Header', _message('builtin_interfaces/Time', 0, 0), frame)


def _rest() -> object:
    zero = _message('geometry_msgs/Vector3', 0.0, 0.0, 0.0)
    return _message('geometry_msgs/Twist', zero, zero)


def _twist() -> bytearray:
    return bytearray(TYPES.serialize_cdr(_rest(), TWIST))


def _odometry() -> bytearray:
    pose = _message(
        'geometry_msgs/Pose',
        _message('geometry_msgs/Point', 0.0, 0.0, 0.0),
        _message('geometry_msgs/Quaternion', 0.0, 0.0, 0.0, 1.0),
    )
    message = _message(
        'nav_msgs/Odometry',
        _header('odom'),
        'base_link',
        _message('geometry_msgs/PoseWithCovariance', pose, np.zeros(36)),
        _message('geometry_msgs/TwistWithCovariance', _rest(), np.zeros(36)),
    )
    return bytearray(TYPES.serialize_cdr(message, ODOMETRY))


def _image(size: int) -> bytes:
    pixels = np.random.default_rng(4).integers(0, 256, size, np.uint8)
    message = _message('sensor_msgs/Image', _header('camera'), 1, size, 'mono8', 0, size, pixels)
    return bytes(TYPES.serialize_cdr(message, IMAGE))
