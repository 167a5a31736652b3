"""The topics of the built-in robot's sensors: scan, imu, joint_states and tf_static."""

from array import array
from typing import Any

from geometry_msgs.msg import TransformStamped
from sensor_msgs.msg import Imu, JointState, LaserScan

from sysid_ros.messages import TF_MESSAGE
from sysid_ros.nodes.common.messages import is_installed, latched, message_class, set_stamp
from sysid_ros.nodes.common.process import NodeProcess
from sysid_ros.sim import sensors

_HISTORY = 1000  # messages that wait for a recorder that subscribes late
_GRAVITY = 9.81  # m/s²
_NOMINAL_MOUNTS = {'laser': (0.1, 0.0, 0.2), 'imu_link': (0.0, 0.0, 0.1)}  # m from base_link


class SensorPublisher:
    """Publishes the readings of `SimulatedSensors`. Its publishers are made on first use."""

    def __init__(self, process: NodeProcess, source: sensors.SimulatedSensors) -> None:
        self._process, self._source = process, source
        self._publishers: dict[str, Any] = {}
        self._scan = LaserScan(
            angle_min=sensors.ANGLE_MIN,
            angle_max=sensors.ANGLE_MIN + (sensors.BEAMS - 1) * sensors.ANGLE_INCREMENT,
            angle_increment=sensors.ANGLE_INCREMENT,
            time_increment=sensors.SCAN_PERIOD / sensors.BEAMS,
            scan_time=sensors.SCAN_PERIOD,
            range_min=0.05,
            range_max=source.room.diagonal,
        )
        self._imu = Imu()
        self._imu.orientation_covariance[0] = -1.0  # it has no orientation
        self._imu.angular_velocity_covariance[::4] = sensors.GYRO_NOISE**2
        self._imu.linear_acceleration.z = _GRAVITY
        self._scan.header.frame_id, self._imu.header.frame_id = _NOMINAL_MOUNTS
        self._joints = JointState(name=['left_wheel_joint', 'right_wheel_joint'])

    def publish(self, now: int) -> None:
        """Publish what was measured in the step that ends at `now`, in ns."""
        if not self._publishers:
            self._open(now)
        readings = self._source.read()
        self._imu.angular_velocity.z = readings.turn_rate
        self._send('imu', self._imu, now)
        self._joints.position = array('d', readings.wheel_angles)
        self._joints.velocity = array('d', readings.wheel_rates)
        if 'joint_states' in self._publishers:
            self._send('joint_states', self._joints, now)
        for stamp, ranges in readings.sweeps:
            self._scan.ranges = array('f', ranges.tobytes())
            self._send('scan', self._scan, round(stamp * 1e9))

    def _open(self, now: int) -> None:
        kinds = {'scan': LaserScan, 'imu': Imu}
        if self._process.settings.sim_drive == 'differential':
            kinds['joint_states'] = JointState
        if is_installed(TF_MESSAGE.name):
            kinds['tf_static'] = message_class(TF_MESSAGE.name)
        node, settings = self._process.node, self._process.settings
        for name, kind in kinds.items():
            topic = settings.resolve(name)
            self._publishers[name] = node.create_publisher(kind, topic, latched(_HISTORY))
        if 'tf_static' in kinds:
            mounts = [_transform(frame, now) for frame in _NOMINAL_MOUNTS]
            self._publishers['tf_static'].publish(kinds['tf_static'](transforms=mounts))

    def _send(self, name: str, message: Any, stamp: int) -> None:
        set_stamp(message.header.stamp, stamp)
        self._publishers[name].publish(message)


def _transform(frame: str, stamp: int) -> Any:
    message = TransformStamped(child_frame_id=frame)
    message.header.frame_id = 'base_link'
    set_stamp(message.header.stamp, stamp)
    place = message.transform.translation
    place.x, place.y, place.z = _NOMINAL_MOUNTS[frame]
    return message
