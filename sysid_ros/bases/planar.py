"""A robot that moves on a floor: its axes as REP 103 defines them, its pose and its twist."""

import math
from typing import NamedTuple

from sysid_ros.bases.definition import Axis, Base

PLANAR = Base(
    name='planar',
    axes=(Axis('x', 'm/s'), Axis('y', 'm/s'), Axis('yaw', 'rad/s')),
    combinations={
        'x': 'straight',
        'y': 'sideways',
        'x+y': 'diagonally',
        'yaw': 'on the spot',
        'x+yaw': 'on arcs',
        'y+yaw': 'on sideways arcs',
        'x+y+yaw': 'on diagonal arcs',
    },
    has_travel_guard=True,
)
AXES = PLANAR.axis_names

# A command or a body-frame velocity, in the order of AXES.
Twist = tuple[float, float, float]
ZERO: Twist = (0.0, 0.0, 0.0)
Pose = tuple[float, float, float]  # x and y in metres, heading in radians


class Odometry(NamedTuple):
    """What a robot reports. `stamp` is in seconds on the robot's own clock, or 0 if it has none."""

    stamp: float
    pose: Pose
    twist: Twist


def wrap(angle: float) -> float:
    """Return the same angle within ±π."""
    return math.remainder(angle, math.tau)


def rotate(x: float, y: float, angle: float) -> tuple[float, float]:
    """Turn a vector counter-clockwise."""
    cos, sin = math.cos(angle), math.sin(angle)
    return cos * x - sin * y, sin * x + cos * y


def moved(pose: Pose, twist: Twist, seconds: float) -> Pose:
    """Return the pose after a short time at a constant twist."""
    turn = twist[2] * seconds
    dx, dy = rotate(twist[0] * seconds, twist[1] * seconds, pose[2] + turn / 2)
    return pose[0] + dx, pose[1] + dy, pose[2] + turn


def heading_of(x: float, y: float, z: float, w: float) -> float:
    """Return the heading of a quaternion, which need not have unit length."""
    return math.atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)
