"""The calibrator's topics to and from the robot: odometry and guards in, commands out."""

import time
from collections.abc import Callable
from typing import Any

from sysid_ros.bases.planar import AXES, ZERO, Twist
from sysid_ros.experiment.run import Run
from sysid_ros.nodes.common.graph import Graph
from sysid_ros.nodes.common.messages import (
    best_effort,
    command_message,
    message_class,
    odometry_of,
    reliable,
    stamp_ns,
    twist_of,
)
from sysid_ros.nodes.common.process import NodeProcess
from sysid_ros.nodes.common.sim_isolation import SimIsolation
from sysid_ros.nodes.run.clock import RunClock
from sysid_ros.nodes.run.preflight import ResolvedTopics
from sysid_ros.safety.clock_sync import JUMP
from sysid_ros.safety.faults import Fault, Takeover
from sysid_ros.safety.takeover_guards import MuxGuard, PublisherGuard

_FINAL_ZEROS = 25
_FINAL_PERIOD = 0.02  # s


class RobotInterface:
    """Feeds a run from the robot's topics, and owns the only publisher that can move it.

    Attributes:
        newest_stamp: Of the odometry, in seconds, once any has come.
        expected_matches: How many subscriptions a publisher of commands must match.
        has_reference: In a dry run, whether a message has come on `reference_topic`.
    """

    def __init__(
        self, process: NodeProcess, resolved: ResolvedTopics, clock: RunClock, run: Run
    ) -> None:
        self.resolved = resolved
        self.newest_stamp: float | None = None
        self.has_reference = False
        self.last_sent = ZERO
        self.expected_matches = len(resolved.listeners)
        self._node, self._wheelbase = process.node, process.settings.driver_wheelbase
        self._clock = clock
        self._run = run
        self._publisher: Any = None
        self._publisher_guard = PublisherGuard(resolved.topics['cmd_topic'])
        x, y, yaw = map(process.settings.limit, AXES)
        self._mux_guard = MuxGuard(resolved.topics.get('applied_topic', ''), (x, y, yaw))
        handlers = {
            'odom_topic': self._on_odometry,
            'applied_topic': self._on_applied,
            'deadman_topic': lambda joy: run.surroundings.take_joy(clock.now(), joy.buttons),
        }
        if process.settings.footprint_radius:
            handlers['scan_topic'] = self._on_scan
        # A simulator of ours ignores every command but the one that answers its last odometry.
        if process.settings.robot == 'floor':
            handlers['cmd_topic'] = lambda message: self._publisher_guard.check_received(
                twist_of(message, self._wheelbase)
            )
        if process.settings.dry_run:  # in a real one, the recorder listens
            handlers['reference_topic'] = self._on_reference
        self._subscriptions = [
            self._node.create_subscription(
                message_class(resolved.types[name]),
                resolved.topics[name],
                self._guarded(handler),
                best_effort(1 if name in ('deadman_topic', 'scan_topic') else 200),
            )
            for name, handler in handlers.items()
            if name in resolved.topics
        ]

    def open(self) -> None:
        """Create the command publisher."""
        kind = message_class(self.resolved.types['cmd_topic'])
        self._publisher = self._node.create_publisher(
            kind, self.resolved.topics['cmd_topic'], reliable()
        )

    def unconnected_reason(self, graph: Graph) -> str | None:
        """Return why the base does not get our commands yet, or None once it does.

        A publisher only counts its matches, and our own nodes are among them. So all must match.
        """
        topic, kind = self.resolved.topics['cmd_topic'], self.resolved.types['cmd_topic']
        self.expected_matches = graph.expected_matches(topic, kind)
        present = any(one.type == kind and not one.strict_qos for one in graph.listeners(topic))
        if present and self._publisher.get_subscription_count() >= self.expected_matches:
            return None
        return (
            f'The base does not connect to our publisher on {topic}. Check that it still runs, '
            'and that it uses the same middleware and ROS 2 release.'
        )

    @property
    def stamp_offset(self) -> int:
        """Nanoseconds from our ROS clock to the robot's."""
        lag = self._run.observer.clock_sync.lag
        # Odometry that follows /clock can outrun it by a tick, which is no offset.
        on_our_clock = self._clock.simulated and abs(lag or 0.0) < JUMP
        return self._clock.stamp_offset(None if on_our_clock else lag)

    def may_publish(self, isolation: SimIsolation) -> bool:
        """Tell whether one command may go out: a simulated run must not reach a real robot."""
        return isolation.may_publish(self._publisher)

    def send(self, command: Twist, *, stamped: bool = True) -> None:
        """Publish a command, if the publisher is open."""
        if not self._publisher:
            return
        stamp = self._clock.ros_now() + self.stamp_offset if stamped else 0
        self.last_sent = command
        message = command_message(self.resolved.types['cmd_topic'], command, stamp, self._wheelbase)
        self._publisher_guard.note_sent(twist_of(message, self._wheelbase))
        self._publisher.publish(message)
        if 'applied_topic' in self.resolved.topics:
            self._guarded(lambda sent: self._mux_guard.note_sent(self._clock.now(), sent))(command)

    def close(self, *, stopped: bool) -> None:
        """Destroy the publisher, so that nothing can move the robot again.

        Unless the run has `stopped` the robot in good order, zeros go out first.
        """
        try:
            for _ in range(0 if stopped or not self._publisher else _FINAL_ZEROS):
                self.send(ZERO)
                time.sleep(_FINAL_PERIOD)
        finally:
            if self._publisher:
                self._node.destroy_publisher(self._publisher)
            for subscription in self._subscriptions:
                self._node.destroy_subscription(subscription)
            self._publisher, self._subscriptions = None, []

    def _guarded(self, handler: Callable[[Any], None]) -> Callable[[Any], None]:
        def call(message: Any) -> None:
            try:
                handler(message)
            except Fault as fault:
                self._run.abort(fault)

        return call

    def _on_odometry(self, message: Any) -> None:
        if self._clock.update(stamp_ns(message.header.stamp)):
            odometry = odometry_of(message)
            self.newest_stamp = odometry.stamp
            self._run.take(self._clock.now(), odometry)

    def _on_applied(self, message: Any) -> None:
        applied = twist_of(message, self._wheelbase)
        if self._publisher:
            self._mux_guard.check_received(self._clock.now(), applied)
        elif applied != ZERO:
            raise Takeover(
                f'Somebody is driving the robot through {self.resolved.topics["applied_topic"]}. '
                'Run again when they have finished.'
            )

    def _on_reference(self, _: Any) -> None:
        self.has_reference = True

    def _on_scan(self, scan: Any) -> None:
        self._run.surroundings.take_scan(self._clock.now(), scan.ranges, scan.range_min)
