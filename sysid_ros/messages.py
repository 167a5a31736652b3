"""The ROS message types that are read, each once and as plain data. It needs no ROS and no numpy.

To add a type of fixed length, define it here and list it in `TYPES`: the bag readers, the reader
of `ros2 topic echo --csv` and the nodes all ask `types_for`. A type of varying length also needs a
decoder in `logs/bags/cdr.py` before it can have a role in logs.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum


class Role(Enum):
    """What a topic is used for. A command after a mux (`applied_topic`) is a `COMMAND` too."""

    COMMAND = 'command'
    ODOMETRY = 'odometry'
    REFERENCE = 'reference'
    DEADMAN = 'dead-man'
    SCAN = 'scan'
    IMU = 'imu'
    JOINTS = 'joints'
    TRANSFORMS = 'transforms'
    EVENTS = 'events'
    CHANNEL = 'channel'  # one of its numbers may be a command, or the response to one


@dataclass(frozen=True, eq=False)
class MessageType:
    """A ROS message type: the roles that it can serve and, if its length is fixed, its fields.

    On the wire, a type of fixed length is a header's stamp and `frames` (or neither), then
    `doubles` or `floats`.

    Attributes:
        name: As `package/msg/Name`.
        in_logs: The roles for which it is read from bags and tables.
        live: The roles for which a node accepts it on a topic.
        frames: The strings that follow the stamp. Empty if the type has no header.
        doubles: Every float64 field in order, with an array's items as `name[index]`.
        floats: Likewise, of a type whose numbers are all float32.
        twist: The field that holds the command or the measurement of each axis.
        pose: The fields of the position (x, y) and of the quaternion (qx, qy, qz, qw).
    """

    name: str
    in_logs: tuple[Role, ...] = ()
    live: tuple[Role, ...] = ()
    frames: tuple[str, ...] = ()
    doubles: tuple[str, ...] = ()
    floats: tuple[str, ...] = ()
    twist: Mapping[str, str] = field(default_factory=dict)
    pose: Mapping[str, str] = field(default_factory=dict)


def _vector(prefix: str, parts: str = 'xyz') -> tuple[str, ...]:
    return tuple(prefix + part for part in parts)


def _array(name: str, size: int) -> tuple[str, ...]:
    return tuple(f'{name}[{index}]' for index in range(size))


def _twist(prefix: str) -> tuple[str, ...]:
    return _vector(f'{prefix}linear.') + _vector(f'{prefix}angular.')


def _pose(prefix: str) -> tuple[str, ...]:
    return _vector(f'{prefix}position.') + _vector(f'{prefix}orientation.', 'xyzw')


def _twist_axes(prefix: str) -> dict[str, str]:
    fields = {'x': 'linear.x', 'y': 'linear.y', 'yaw': 'angular.z', 'z': 'linear.z'}
    return {axis: prefix + name for axis, name in fields.items()}


def _quaternion(prefix: str) -> dict[str, str]:
    return {f'q{part}': f'{prefix}orientation.{part}' for part in 'xyzw'}


def _planar_pose(prefix: str) -> dict[str, str]:
    return {'x': f'{prefix}position.x', 'y': f'{prefix}position.y', **_quaternion(prefix)}


ODOMETRY = MessageType(
    'nav_msgs/msg/Odometry',
    in_logs=(Role.ODOMETRY, Role.REFERENCE),
    live=(Role.ODOMETRY, Role.REFERENCE),
    frames=('frame_id', 'child_frame_id'),
    doubles=(
        *_pose('pose.pose.'),
        *_array('pose.covariance', 36),
        *_twist('twist.twist.'),
        *_array('twist.covariance', 36),
    ),
    twist=_twist_axes('twist.twist.'),
    pose=_planar_pose('pose.pose.'),
)
IMU = MessageType(
    'sensor_msgs/msg/Imu',
    in_logs=(Role.REFERENCE, Role.IMU),
    live=(Role.REFERENCE, Role.IMU),
    frames=('frame_id',),
    doubles=(
        *_vector('orientation.', 'xyzw'),
        *_array('orientation_covariance', 9),
        *_vector('angular_velocity.'),
        *_array('angular_velocity_covariance', 9),
        *_vector('linear_acceleration.'),
        *_array('linear_acceleration_covariance', 9),
    ),
    twist={'yaw': 'angular_velocity.z'},
    pose=_quaternion(''),
)
TWIST = MessageType(
    'geometry_msgs/msg/Twist',
    in_logs=(Role.COMMAND, Role.ODOMETRY),
    live=(Role.COMMAND,),
    doubles=_twist(''),
    twist=_twist_axes(''),
)
TWIST_STAMPED = MessageType(
    'geometry_msgs/msg/TwistStamped',
    in_logs=(Role.COMMAND, Role.ODOMETRY, Role.REFERENCE),
    live=(Role.COMMAND, Role.REFERENCE),
    frames=('frame_id',),
    doubles=_twist('twist.'),
    twist=_twist_axes('twist.'),
)


def _ackermann(name: str, prefix: str, frames: tuple[str, ...]) -> MessageType:
    fields = ('steering_angle', 'steering_angle_velocity', 'speed', 'acceleration', 'jerk')
    return MessageType(
        f'ackermann_msgs/msg/{name}',
        in_logs=(Role.COMMAND,),
        live=(Role.COMMAND,),
        frames=frames,
        floats=tuple(prefix + one for one in fields),
        twist={'x': f'{prefix}speed', 'steer': f'{prefix}steering_angle'},
    )


ACKERMANN = _ackermann('AckermannDrive', '', ())
ACKERMANN_STAMPED = _ackermann('AckermannDriveStamped', 'drive.', ('frame_id',))
STEERING_TYPES = (ACKERMANN.name, ACKERMANN_STAMPED.name)
POSE_STAMPED = MessageType(
    'geometry_msgs/msg/PoseStamped',
    in_logs=(Role.ODOMETRY, Role.REFERENCE),
    live=(Role.REFERENCE,),
    frames=('frame_id',),
    doubles=_pose('pose.'),
    pose=_planar_pose('pose.'),
)
POSE_WITH_COVARIANCE = MessageType(
    'geometry_msgs/msg/PoseWithCovarianceStamped',
    in_logs=(Role.REFERENCE,),
    live=(Role.REFERENCE,),
    frames=('frame_id',),
    doubles=(*_pose('pose.pose.'), *_array('pose.covariance', 36)),
    pose=_planar_pose('pose.pose.'),
)
JOY = MessageType('sensor_msgs/msg/Joy', live=(Role.DEADMAN,))
LASER_SCAN = MessageType('sensor_msgs/msg/LaserScan', (Role.SCAN,), (Role.SCAN,))
_CHANNEL = (Role.CHANNEL,)
JOINT_STATE = MessageType(
    'sensor_msgs/msg/JointState', (Role.JOINTS, *_CHANNEL), (Role.JOINTS, *_CHANNEL)
)
FLOAT64 = MessageType('std_msgs/msg/Float64', _CHANNEL, _CHANNEL, doubles=('data',))
FLOAT64_ARRAY = MessageType('std_msgs/msg/Float64MultiArray', _CHANNEL, _CHANNEL)
TF_MESSAGE = MessageType('tf2_msgs/msg/TFMessage', (Role.TRANSFORMS,), (Role.TRANSFORMS,))
STRING = MessageType('std_msgs/msg/String', in_logs=(Role.EVENTS,), live=(Role.EVENTS,))

TYPES = (
    ODOMETRY,
    IMU,
    TWIST,
    TWIST_STAMPED,
    ACKERMANN,
    ACKERMANN_STAMPED,
    POSE_STAMPED,
    POSE_WITH_COVARIANCE,
    JOY,
    LASER_SCAN,
    JOINT_STATE,
    FLOAT64,
    FLOAT64_ARRAY,
    TF_MESSAGE,
    STRING,
)


def types_for(role: Role, *, live: bool = False) -> tuple[str, ...]:
    """Return the names of the types that can serve a role in a log, or on a `live` topic."""
    return tuple(one.name for one in TYPES if role in (one.live if live else one.in_logs))


def message_type(name: str) -> MessageType:
    """Return the entry of `TYPES` for a name such as `nav_msgs/msg/Odometry`."""
    return {one.name: one for one in TYPES}[name]
