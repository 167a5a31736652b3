"""Scans, IMU readings, joint states, transforms and poses, as messages for `bags.write`.

Times are seconds into a test's drive. A stamp of None is the receive time, and one of NaN is zero.
"""

import math
import struct

import numpy as np
from bags import IMU, Message, ns
from scipy.spatial.transform import Rotation

SCAN = 'sensor_msgs/msg/LaserScan'
JOINTS = 'sensor_msgs/msg/JointState'
TF = 'tf2_msgs/msg/TFMessage'
POSE_WITH_COVARIANCE = 'geometry_msgs/msg/PoseWithCovarianceStamped'
ODOMETRY = 'nav_msgs/msg/Odometry'


class Packer:
    """Serialises one message as CDR, field by field."""

    def __init__(self, received, stamp=None, big=False):
        self.received, self.big, self.body = received, big, b''
        self.stamp = ns(received) if stamp is None else 0 if math.isnan(stamp) else ns(stamp)

    def numbers(self, kind, values):
        packed = np.asarray(values, ('>' if self.big else '<') + kind).tobytes()
        self.body += bytes(-len(self.body) % int(kind[1]) if packed else 0) + packed
        return self

    def length(self, count):
        self.body += bytes(-len(self.body) % 4) + struct.pack('>I' if self.big else '<I', count)
        return self

    def sequence(self, kind, values):
        return self.length(len(values)).numbers(kind, values)

    def string(self, text):
        letters = text.encode() + b'\0'
        self.length(len(letters)).body += letters
        return self

    def header(self, frame):
        seconds, rest = divmod(self.stamp, 10**9)
        return self.length(seconds).length(rest).string(frame)

    def message(self, topic, kind):
        return Message(topic, kind, ns(self.received), bytes([0, not self.big, 0, 0]) + self.body)


def scan(
    received,
    ranges,
    *,
    topic='/scan',
    stamp=None,
    frame='laser',
    angle_min=-math.pi,
    angle_increment=None,
    time_increment=0.0,
    limits=(0.1, 12.0),
    intensities=(),
    big=False,
):
    """A LaserScan, whose beams by default go once round."""
    step = 2 * math.pi / max(len(ranges), 1) if angle_increment is None else angle_increment
    last, sweep = angle_min + step * (len(ranges) - 1), time_increment * len(ranges)
    packer = Packer(received, stamp, big).header(frame)
    packer.numbers('f4', [angle_min, last, step, time_increment, sweep, *limits])
    return packer.sequence('f4', ranges).sequence('f4', intensities).message(topic, SCAN)


def imu(
    received, rates, acceleration=(0, 0, 9.81), *, topic='/imu', stamp=None, frame='imu', big=False
):
    """An Imu with these angular velocities about x, y and z."""
    doubles = [0, 0, 0, 1, *[0] * 9, *rates, *[0] * 9, *acceleration, *[0] * 9]
    return Packer(received, stamp, big).header(frame).numbers('f8', doubles).message(topic, IMU)


def joints(
    received, names, positions=(), velocities=(), *, topic='/joint_states', stamp=None, big=False
):
    """A JointState."""
    packer = Packer(received, stamp, big).header('').length(len(names))
    for name in names:
        packer.string(name)
    for values in (positions, velocities, ()):
        packer.sequence('f8', values)
    return packer.message(topic, JOINTS)


def transforms(received, *edges, topic='/tf_static', stamp=None, big=False):
    """A TFMessage. An edge is parent, child and (x, y, z, roll, pitch, yaw)."""
    packer = Packer(received, stamp, big).length(len(edges))
    for parent, child, pose in edges:
        turn = Rotation.from_euler('xyz', pose[3:]).as_quat()
        packer.header(parent).string(child).numbers('f8', [*pose[:3], *turn])
    return packer.message(topic, TF)


def _with_covariance(pose):
    return [*pose[:2], 0, 0, 0, math.sin(pose[2] / 2), math.cos(pose[2] / 2), *[0] * 36]


def localised(received, pose, *, topic='/amcl_pose', stamp=None, frame='map'):
    """A PoseWithCovarianceStamped at x, y and yaw."""
    packer = Packer(received, stamp).header(frame).numbers('f8', _with_covariance(pose))
    return packer.message(topic, POSE_WITH_COVARIANCE)


def odometry(received, pose, twist, *, topic='/odom', stamp=None, frames=('odom', 'base_link')):
    """An Odometry that names its frames. `pose` and `twist` are x, y and yaw."""
    doubles = [*_with_covariance(pose), *twist[:2], 0, 0, 0, twist[2], *[0] * 36]
    packer = Packer(received, stamp).header(frames[0]).string(frames[1])
    return packer.numbers('f8', doubles).message(topic, ODOMETRY)
