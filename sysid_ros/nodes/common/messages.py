"""ROS message types and QoS, and their conversion to plain values."""

import math
from array import array
from functools import cache
from importlib import import_module
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from sysid_ros.bases.car import USUAL_WHEELBASE, steering_angle, turn_rate
from sysid_ros.bases.planar import Odometry, Twist, heading_of
from sysid_ros.errors import InputError
from sysid_ros.messages import Role, types_for

COMMAND_TYPES = types_for(Role.COMMAND, live=True)
ODOMETRY_TYPES = types_for(Role.ODOMETRY, live=True)


def reliable(depth: int = 10) -> Any:
    """Return the QoS for a publisher: it matches reliable and best-effort subscribers alike."""
    return QoSProfile(depth=depth, reliability=ReliabilityPolicy.RELIABLE)


def best_effort(depth: int = 100) -> Any:
    """Return the QoS for a subscriber: it matches every publisher."""
    return QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)


def latched(depth: int = 1) -> Any:
    """Return the transient-local QoS, which keeps messages for subscribers that join later."""
    return QoSProfile(
        depth=depth,
        reliability=ReliabilityPolicy.RELIABLE,
        durability=DurabilityPolicy.TRANSIENT_LOCAL,
    )


@cache
def message_class(type_name: str) -> Any:
    """Return the class of a type such as `nav_msgs/msg/Odometry`."""
    package, _, name = type_name.split('/')
    try:
        return getattr(import_module(f'{package}.msg'), name)
    except ImportError:
        raise InputError(
            f'{type_name} cannot be imported. Install ros-$ROS_DISTRO-{package.replace("_", "-")}, '
            'or source the workspace that has it.'
        ) from None


@cache
def is_installed(type_name: str) -> bool:
    """Tell whether a type can be imported. ROS's wheels have no tf2_msgs."""
    try:
        message_class(type_name)
    except InputError:
        return False
    return True


def is_latched(topic: str) -> bool:
    """Tell whether a topic's messages are sent once, and hold from then on."""
    return topic.endswith('/tf_static')


def stamp_ns(stamp: Any) -> int:
    """Return a builtin_interfaces/Time in nanoseconds."""
    return int(stamp.sec) * 1_000_000_000 + int(stamp.nanosec)


def set_stamp(stamp: Any, nanoseconds: int) -> None:
    """Fill in a builtin_interfaces/Time."""
    stamp.sec, stamp.nanosec = divmod(max(nanoseconds, 0), 1_000_000_000)


def body_of(message: Any) -> Any:
    """Return the Twist or the AckermannDrive that a message is, or holds beside its header."""
    return getattr(message, 'twist', None) or getattr(message, 'drive', message)


def twist_of(message: Any, wheelbase: float = USUAL_WHEELBASE) -> Twist:
    """Return x, y and yaw of a command. `wheelbase` makes a turn rate of a steering angle."""
    body = body_of(message)
    if hasattr(body, 'linear'):
        return body.linear.x, body.linear.y, body.angular.z
    angle = body.steering_angle if math.isfinite(body.steering_angle) else math.nan
    return body.speed, 0.0, turn_rate(body.speed, angle, wheelbase)


def set_twist(body: Any, twist: Twist, wheelbase: float = USUAL_WHEELBASE) -> None:
    """Fill in a geometry_msgs/Twist, or an AckermannDrive as its float32 fields will arrive."""
    if hasattr(body, 'linear'):
        body.linear.x, body.linear.y, body.angular.z = map(float, twist)
    else:
        angle = steering_angle(twist[0], twist[2], wheelbase)
        body.speed, body.steering_angle = array('f', (twist[0], angle))


def command_message(
    type_name: str, twist: Twist, nanoseconds: int, wheelbase: float = USUAL_WHEELBASE
) -> Any:
    """Return a command of a type, with the given stamp if that has a header."""
    message = message_class(type_name)()
    if header := getattr(message, 'header', None):
        header.frame_id = 'base_link'
        set_stamp(header.stamp, nanoseconds)
    set_twist(body_of(message), twist, wheelbase)
    return message


def odometry_of(message: Any) -> Odometry:
    """Return the plain form of a nav_msgs/Odometry."""
    position, turn = message.pose.pose.position, message.pose.pose.orientation
    pose = (position.x, position.y, heading_of(turn.x, turn.y, turn.z, turn.w))
    return Odometry(stamp_ns(message.header.stamp) / 1e9, pose, twist_of(message.twist))
