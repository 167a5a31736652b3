"""The built-in robot as a node. The calibrator knows it only through its topics."""

import math
import sys
import time
from typing import Any

from geometry_msgs.msg import TwistStamped
from nav_msgs.msg import Odometry as OdometryMessage
from rosgraph_msgs.msg import Clock

from sysid_ros.nodes.crew import GRACE, Channel
from sysid_ros.nodes.messages import reliable, set_stamp, set_twist, stamp_ns, twist_of
from sysid_ros.nodes.session import Session, serve
from sysid_ros.odometry import Odometry
from sysid_ros.sim.robot import SimulatedRobot

_START = 1_000_000_000  # ns; a stamp of zero would mean that there is none
_REPEAT = 0.1  # s after which an unanswered message is sent again


class Simulator:
    """Steps the robot on a clock of its own.

    In a calibration it is in lockstep: it waits for the command stamped with the present time
    before it takes the next step. So no timing of the computer reaches the data, at any speed.
    """

    def __init__(self, session: Session) -> None:
        settings, node = session.settings, session.node
        self._session = session
        self._lockstep = session.command == 'calibrate' and not settings.dry_run
        self._speed = settings.sim_speed if self._lockstep else 1.0
        self._robot = SimulatedRobot(settings, _START / 1e9)
        self._time = _START
        self._answered = False
        self._message = OdometryMessage()
        self._message.header.frame_id, self._message.child_frame_id = 'odom', 'base_link'
        topic = settings.resolve
        self._odometry = node.create_publisher(
            OdometryMessage, topic(settings.odom_topic), reliable(1000)
        )
        self._clock = node.create_publisher(Clock, settings.clock_topic, reliable(1))
        node.create_subscription(
            TwistStamped, topic(settings.cmd_topic), self._on_command, reliable(100)
        )
        self._crew = Channel(session, leader=False)

    def work(self) -> int:
        """Run until the calibration ends, or a signal comes."""
        step = round(1e9 / self._session.settings.sim_rate)
        due = time.monotonic()
        while not self._over():
            self._publish(self._robot.advance(self._time / 1e9))
            due = max(due + step / 1e9 / self._speed, time.monotonic() - 0.1)
            self._wait(due)
            self._time, self._answered = self._time + step, False
        return 0

    def _wait(self, due: float) -> None:
        sent_at = time.monotonic()
        while not self._over():
            now, waiting = time.monotonic(), self._lockstep and not self._answered
            if now >= due and not waiting:
                return
            if waiting and now - sent_at > _REPEAT:
                self._odometry.publish(self._message)
                sent_at = now
            self._session.spin(_REPEAT if waiting else min(due - now, _REPEAT))

    def _over(self) -> bool:
        state = self._crew.last('calibrator').get('state')
        return state == 'released' or self._session.interrupted_for(GRACE if state else 0)

    def _on_command(self, message: Any) -> None:
        if self._lockstep and stamp_ns(message.header.stamp) != self._time:
            return
        twist = twist_of(message)
        if math.isfinite(sum(twist)):
            self._robot.command(twist)
        self._answered = True

    def _publish(self, odometry: Odometry) -> None:
        message, clock = self._message, Clock()
        set_stamp(message.header.stamp, self._time)
        set_stamp(clock.clock, self._time)
        pose = message.pose.pose
        pose.position.x, pose.position.y, heading = odometry.pose
        pose.orientation.z, pose.orientation.w = math.sin(heading / 2), math.cos(heading / 2)
        set_twist(message.twist.twist, odometry.twist)
        self._odometry.publish(message)
        self._clock.publish(clock)


def main() -> int:
    """Be the simulator's process. Started by hand, it runs in real time."""
    return serve('simulator', lambda session: Simulator(session).work(), 'record', robot='sim')


if __name__ == '__main__':
    sys.exit(main())
