"""Gives the compensator the robot's odometry, and publishes `odom_predicted`."""

import math
import time

from nav_msgs.msg import Odometry as OdometryMessage

from sysid_ros.control.compensation import Compensator
from sysid_ros.nodes.common.messages import (
    ODOMETRY_TYPES,
    odometry_of,
    reliable,
    set_twist,
)
from sysid_ros.nodes.common.process import NodeProcess
from sysid_ros.nodes.relay.inputs import DirectSubscription

PREDICTED = 'odom_predicted'
_CHECK_PERIOD = 0.09  # s between two messages that the model is checked on


class OdometryRelay:
    """Reads the newest odometry a few times a second, or every message while anybody listens.

    Attributes:
        has_listeners: Whether `odom_predicted` has any, as of the last `look_for_listeners`.
        received_at: The steady time of the last message.
    """

    def __init__(self, process: NodeProcess, compensator: Compensator) -> None:
        settings, node = process.settings, process.node
        self.topic = settings.resolve(settings.odom_topic)
        self.subscription = DirectSubscription(node, self.topic, ODOMETRY_TYPES[0], 1)
        self.has_listeners, self.received_at = False, time.monotonic()
        self._compensator, self._checked_at = compensator, -math.inf
        topic = settings.resolve(PREDICTED)
        self._publisher = node.create_publisher(OdometryMessage, topic, reliable())

    def look_for_listeners(self) -> None:
        """Update `has_listeners`."""
        self.has_listeners = self._publisher.get_subscription_count() > 0

    def relay(self, now: float) -> None:
        """Handle the newest message, if there is one and it is needed."""
        is_due = not 0 <= now - self._checked_at < _CHECK_PERIOD
        if not (is_due or self.has_listeners):
            return
        if (message := next(self.subscription.take(), None)) is None:
            return
        self.received_at, (_, pose, twist) = time.monotonic(), odometry_of(message)
        if self.has_listeners:
            ahead, speeds = self._compensator.predict(now, pose, twist)
            place, turn = message.pose.pose.position, message.pose.pose.orientation
            place.x, place.y = ahead[:2]
            # A turn about the vertical, which keeps any roll and pitch.
            half = complex(math.cos((ahead[2] - pose[2]) / 2), math.sin((ahead[2] - pose[2]) / 2))
            tilt, heading = complex(turn.x, turn.y) * half, complex(turn.w, turn.z) * half
            turn.x, turn.y, turn.w, turn.z = tilt.real, tilt.imag, heading.real, heading.imag
            set_twist(message.twist.twist, speeds)
            self._publisher.publish(message)
        if is_due:
            self._checked_at = now
            self._compensator.observe(now, pose, twist)
