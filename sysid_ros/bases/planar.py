"""The axes of a ground robot, as REP 103 defines them."""

import math
from typing import NamedTuple

AXES = ('x', 'y', 'yaw')
UNITS = {'x': 'm/s', 'y': 'm/s', 'yaw': 'rad/s'}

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


def heading_of(x: float, y: float, z: float, w: float) -> float:
    """Return the heading of a quaternion, which need not have unit length."""
    return math.atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)
