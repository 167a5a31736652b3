"""ROS message types and QoS, and their conversion to plain values."""

from functools import cache
from importlib import import_module
from typing import Any

from geometry_msgs.msg import Twist as TwistMessage
from geometry_msgs.msg import TwistStamped
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from sysid_ros.bases.planar import Odometry, Twist, heading_of
from sysid_ros.messages import TWIST, Role, types_for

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


def message_class(type_name: str) -> Any:
    """Return the class of a type such as `nav_msgs/msg/Odometry`."""
    package, _, name = type_name.split('/')
    return getattr(import_module(f'{package}.msg'), name)


@cache
def is_installed(type_name: str) -> bool:
    """Tell whether a type can be imported. ROS's wheels have no tf2_msgs."""
    try:
        message_class(type_name)
    except ImportError:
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


def twist_of(message: Any) -> Twist:
    """Return x, y and yaw of a Twist or a TwistStamped."""
    twist = getattr(message, 'twist', message)
    return twist.linear.x, twist.linear.y, twist.angular.z


def set_twist(message: Any, twist: Twist) -> None:
    """Fill in a geometry_msgs/Twist."""
    message.linear.x, message.linear.y, message.angular.z = map(float, twist)


def command_message(type_name: str, twist: Twist, nanoseconds: int) -> Any:
    """Return a velocity command as a Twist, or as a TwistStamped with the given stamp."""
    if type_name == TWIST.name:
        message = TwistMessage()
        set_twist(message, twist)
        return message
    stamped = TwistStamped()
    stamped.header.frame_id = 'base_link'
    set_stamp(stamped.header.stamp, nanoseconds)
    set_twist(stamped.twist, twist)
    return stamped


def odometry_of(message: Any) -> Odometry:
    """Return the plain form of a nav_msgs/Odometry."""
    position, turn = message.pose.pose.position, message.pose.pose.orientation
    pose = (position.x, position.y, heading_of(turn.x, turn.y, turn.z, turn.w))
    return Odometry(stamp_ns(message.header.stamp) / 1e9, pose, twist_of(message.twist))
