"""The ROS side of a simulator that we start: odometry and a clock out, commands in."""

import math
import time
from collections.abc import Callable
from typing import Any

from geometry_msgs.msg import TwistStamped
from nav_msgs.msg import Odometry as OdometryMessage
from rosgraph_msgs.msg import Clock

from sysid_ros.bases.planar import ZERO, Odometry, Twist
from sysid_ros.nodes.common.heartbeat import GRACE, Heartbeat
from sysid_ros.nodes.common.messages import reliable, set_stamp, set_twist, stamp_ns, twist_of
from sysid_ros.nodes.common.process import NodeProcess
from sysid_ros.nodes.common.sim_isolation import SimIsolation
from sysid_ros.safety.faults import RealRobotDetected

_REPEAT = 0.1  # s after which an unanswered message is sent again
_HOLD = 0.02  # s between two checks of whether odometry may go out


class SimInterface:
    """Publishes a simulated robot's odometry and clock, step by step, and takes its commands.

    In a calibration it is in lockstep: it waits for the command stamped with the present time
    before the next step. So no timing of the computer reaches the data, at any speed.
    Otherwise it keeps to real time.

    Attributes:
        reference: A stamp in ns and a reading, which go out on `reference_topic` with the odometry.
    """

    def __init__(self, process: NodeProcess, sensors: Callable[[int], None] | None = None) -> None:
        """`sensors` publishes any other readings. It gets each step's time, once it may publish."""
        settings, node = process.settings, process.node
        self._process = process
        self._sensors = sensors
        self._lockstep = process.command == 'calibrate' and not settings.dry_run
        self._time = -1
        self._due = time.monotonic()
        self._command = ZERO
        self._answered = False
        self._message = OdometryMessage()
        self._message.header.frame_id, self._message.child_frame_id = 'odom', 'base_link'
        self._isolation = SimIsolation(node, settings)
        self.reference: tuple[int, Odometry] | None = None
        self._references: Any = None
        self._odometry: Any = None
        self._clock: Any = None
        node.create_subscription(
            TwistStamped, settings.resolve(settings.cmd_topic), self._on_command, reliable(100)
        )
        self._heartbeat = Heartbeat(process, leader=False)

    @property
    def is_over(self) -> bool:
        """Whether the calibration has ended, or a signal has come."""
        state = self._heartbeat.last('calibrator').get('state')
        return state == 'released' or self._process.interrupted_for(GRACE if state else 0)

    def exchange(self, now: int, odometry: Odometry, step: float, speed: float) -> Twist:
        """Publish the odometry of `now`, in ns, and return the command for the next `step` seconds.

        `speed` is the most simulated seconds per real second in lockstep.
        """
        self._time, self._answered = now, False
        self._publish(odometry)
        pace = step / speed if self._lockstep else step
        self._due = max(self._due + pace, time.monotonic() - 0.1)
        self._wait()
        return self._command

    def _wait(self) -> None:
        sent_at = time.monotonic()
        while not self.is_over:
            now, waiting = time.monotonic(), self._lockstep and not self._answered
            if now >= self._due and not waiting:
                return
            if waiting and now - sent_at > _REPEAT and self._await_isolation():
                self._send()
                sent_at = now
            self._process.spin(_REPEAT if waiting else min(self._due - now, _REPEAT))

    def _on_command(self, message: Any) -> None:
        if self._lockstep and stamp_ns(message.header.stamp) != self._time:
            return
        twist = twist_of(message)
        if math.isfinite(sum(twist)):
            self._command = twist
        self._answered = True

    def _publish(self, odometry: Odometry) -> None:
        message, clock = self._message, Clock()
        _fill(message, self._time, odometry)
        set_stamp(clock.clock, self._time)
        if not self._odometry and self._await_isolation():
            settings, node = self._process.settings, self._process.node
            topic = settings.resolve(settings.odom_topic)
            self._odometry = node.create_publisher(OdometryMessage, topic, reliable(1000))
            self._clock = node.create_publisher(Clock, settings.clock_topic, reliable(1))
            if topic := settings.topics().get('reference_topic', ''):
                self._references = node.create_publisher(OdometryMessage, topic, reliable(1000))
        if self._await_isolation():
            if self._sensors:
                self._sensors(self._time)
            self._send()
            self._clock.publish(clock)

    def _send(self) -> None:
        if self.reference:
            self._references.publish(_fill(OdometryMessage(), *self.reference))
        self._odometry.publish(self._message)

    def _await_isolation(self) -> bool:
        """Wait until odometry may go out. Return False if the run ends first."""
        try:
            while not self.is_over:
                if self._isolation.may_publish(self._odometry):
                    return True
                self._process.spin_for(_HOLD)
        except RealRobotDetected as detected:
            if self._process.command != 'calibrate':
                raise
            while not self.is_over:  # the calibrator gives the reason, in its status too
                self._heartbeat.send(state='failed', reason=str(detected))
                self._process.spin_for(_HOLD)
        return False


def _fill(message: Any, stamp: int, odometry: Odometry) -> Any:
    set_stamp(message.header.stamp, stamp)
    pose = message.pose.pose
    pose.position.x, pose.position.y, heading = odometry.pose
    pose.orientation.z, pose.orientation.w = math.sin(heading / 2), math.cos(heading / 2)
    set_twist(message.twist.twist, odometry.twist)
    return message
