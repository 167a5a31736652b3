"""The compensator node: takes wanted velocities, and sends the commands that give them."""

import math
import os
import sys
import time
from typing import Any

from sysid_ros.bases.car import USUAL_WHEELBASE
from sysid_ros.bases.planar import ZERO, Twist
from sysid_ros.messages import STEERING_TYPES
from sysid_ros.motion.calibration import Calibration
from sysid_ros.nodes.client import Client
from sysid_ros.nodes.common.discovery import explain_silence, type_on_graph
from sysid_ros.nodes.common.graph import Graph, UnreadableGraph
from sysid_ros.nodes.common.heartbeat import TIMEOUT
from sysid_ros.nodes.common.messages import ODOMETRY_TYPES, body_of, set_twist, stamp_ns, twist_of
from sysid_ros.nodes.common.process import NodeProcess, run_node
from sysid_ros.nodes.common.status import Status
from sysid_ros.nodes.relay.inputs import DirectSubscription, Waiter
from sysid_ros.nodes.relay.odometry import OdometryRelay
from sysid_ros.nodes.relay.output import GuardedOutput
from sysid_ros.store.locks import acquire_lock
from sysid_ros.workflows.compensation_source import CalibrationSource

_TICK = 0.1  # s for which the loop waits, and a command with lead is held, at most
_HOUSEKEEPING = 0.5  # s between two looks at the graph and the node's services
_STALE = 0.1  # s after a stall of ours, in which messages may be from before it
_SILENCE = 3.0  # s without odometry, or without a listener, that are reported
_CLOCK_STALL = 0.5  # s without simulation time, in which the model cannot advance
_DROPOUTS = 3  # short silences of the input in a row, which show that it is too slow
_CHANGE = 0.01  # of a command, from which it is sent again before the next input


class CompensatorNode:
    """Answers each wanted velocity at once, and stops the robot when they end."""

    def __init__(self, process: NodeProcess, output: GuardedOutput) -> None:
        settings, node = process.settings, process.node
        self._process, self._settings, self._output = process, settings, output
        self._source = CalibrationSource(settings)
        self._compensator = self._source.compensator
        self._graph, self._waiter = Graph(node), Waiter(node)
        self._status = Status(process, 'compensation', topic='compensator_status')
        self._odometry = OdometryRelay(process, self._compensator)
        self._topic = settings.topics()['wanted_topic']
        self._input: DirectSubscription | None = None
        self._clock: DirectSubscription | None = None
        if settings.use_sim_time:
            self._clock = DirectSubscription(node, settings.clock_topic, _CLOCK, 1)
        if not settings.calibration:
            Client(node, settings.resolve('sysid/parameters'), self._on_calibration)
        self._sim_time, self._ticked_at, self._is_calibrating = 0, -math.inf, False
        self._timed_out_at, self._dropouts = -math.inf, 0
        self._message: Any = None  # the last wanted command, until the robot is stopped
        self._header, self._wanted, self._sent = (0, ''), ZERO, ZERO
        self._began = self._received_at = self._computed_at = time.monotonic()
        self._shown, self._warnings = ('', ''), set[str]()

    def run(self) -> int:
        """Run until a signal comes or `duration` has passed."""
        process, settings = self._process, self._settings
        process.console.note(f'From {self._topic} to {self._output.topic}. Ctrl-C ends it.')
        woke_at = deaf_until = kept_at = -math.inf
        while not process.interruption and woke_at < self._began + settings.duration:
            watched = [self._input] if self._input else []
            watched += [self._odometry.subscription] if self._odometry.has_listeners else []
            left = self._received_at + settings.wanted_timeout - time.monotonic()
            if watched:
                self._waiter.wait(watched, min(left, _TICK) if self._message else _TICK)
            else:
                time.sleep(_TICK / 2)
            slept, woke_at = time.monotonic() - woke_at, time.monotonic()
            if slept > TIMEOUT:
                deaf_until = woke_at + _STALE
                self._stop()
            for message in self._input.take() if self._input else ():
                if woke_at >= deaf_until:
                    self._on_wanted(message)
            self._between_inputs()
            self._output.supervise()
            self._odometry.relay(self._now())
            process.check_parent()
            if woke_at - kept_at >= (_HOUSEKEEPING if self._input else _TICK / 2):
                kept_at = woke_at
                self._keep_house()
        return 0

    def _now(self) -> float:
        if not self._clock:
            return time.monotonic()
        for message in self._clock.take():
            if stamp_ns(message.clock) != self._sim_time:
                self._sim_time, self._ticked_at = stamp_ns(message.clock), time.monotonic()
        return self._sim_time / 1e9

    def _on_wanted(self, message: Any) -> None:
        twist = body_of(message)
        wanted = twist_of(twist, self._compensator.wheelbase or USUAL_WHEELBASE)
        if not all(map(math.isfinite, (*wanted, *_other_fields(twist)))):
            twist, wanted = type(twist)(), ZERO
            self._warn_once(f'{self._topic} carries NaN or infinity, which goes out as zero.')
        now = self._now()
        if header := getattr(message, 'header', None):
            self._header = (stamp_ns(header.stamp), header.frame_id)
        else:
            self._header = (self._sim_time if self._clock else time.time_ns(), 'base_link')
        self._message, self._wanted, self._received_at = twist, wanted, time.monotonic()
        self._sent = wanted
        self._send(self._command(now))

    def _command(self, now: float) -> Twist:
        self._computed_at = time.monotonic()
        is_used = self._output.is_ready and not self._obstacle()
        command = self._compensator.command(now, self._wanted if is_used else ZERO)
        return command if is_used else self._wanted

    def _obstacle(self) -> str:
        """Return why the node itself must pass commands through, if it must."""
        if self._clock and time.monotonic() - self._ticked_at > _CLOCK_STALL:
            return (
                f'use_sim_time is true, but {self._settings.clock_topic} is silent or stands '
                'still. Run the simulation, or for a real robot set use_sim_time:=false.'
            )
        return 'A calibration is running.' if self._is_calibrating else ''

    def _send(self, command: Twist) -> None:
        if command != self._sent:  # what passes unchanged stays whole, as a standing car's angle
            set_twist(self._message, command, self._compensator.wheelbase or USUAL_WHEELBASE)
        self._output.send(self._message, *self._header)
        self._sent = command

    def _between_inputs(self) -> None:
        """Stop when the input has fallen silent. Until then, hold no lead for longer than meant."""
        now = time.monotonic()
        if self._message is None:
            return
        if now - self._received_at >= self._settings.wanted_timeout:
            is_soon = (
                any(self._wanted) and now - self._timed_out_at < 2 + self._settings.wanted_timeout
            )
            self._timed_out_at, self._dropouts = now, (self._dropouts + 1) * is_soon
            self._stop()
            if self._dropouts == _DROPOUTS:
                self._warn_once(
                    f'{self._topic} keeps falling silent, which stops the robot. Publish at 10 Hz '
                    'or more, or raise wanted_timeout.'
                )
        elif now - self._computed_at >= _TICK and any(self._wanted):
            command = self._command(self._now())
            if any(abs(a - b) > _CHANGE * abs(b) for a, b in zip(command, self._sent, strict=True)):
                self._send(command)

    def _stop(self) -> None:
        self._compensator.command(self._now(), ZERO)
        self._output.stop()
        self._message, self._wanted, self._sent = None, ZERO, ZERO

    def _keep_house(self) -> None:
        self._process.catch_up(0.002)
        self._odometry.look_for_listeners()
        self._is_calibrating = self._graph.is_calibrating()
        self._connect()
        for name, (low, high) in self._compensator.exceeded_limits.items():
            self._warn_once(
                f'{name} is wanted beyond {low:.3g} to {high:.3g}, and then passes unchanged. '
                'To compensate it there too, calibrate over the range that you drive.'
            )
        phase, reason = self._state()
        if (phase, reason) != self._shown:
            self._shown, is_well = (phase, reason), phase in ('compensating', 'starting')
            self._status.set(phase, reason=reason, warn=not is_well)
            if reason:
                console = self._process.console
                (console.note if is_well else console.warn)(f'{_TITLES[phase]}. {reason}')

    def _connect(self) -> None:
        """Follow the types on the graph: the publisher's for the input, and the base's."""
        settings, node, output = self._settings, self._process.node, self._output
        try:
            offered = [one.type for one in self._graph.publishers(self._topic, ours=True)]
        except UnreadableGraph:
            return
        offered = [kind for kind in offered if kind in settings.topic_types('wanted_topic')]
        types = settings.topic_types('cmd_topic')
        kind = types[0] if len(types) == 1 else type_on_graph(self._graph, output.topic, types)
        if (kind := kind or output.type or (*offered, '')[0]) != output.type:
            output.open(kind)
        if not output.is_ready:  # a publisher that waits for its subscriber then loses nothing
            return
        steers = output.type in STEERING_TYPES
        if len(alike := [k for k in offered if (k in STEERING_TYPES) == steers]) < len(offered):
            self._warn_once(
                f'Of {self._topic} and {output.topic}, one carries twists and the other steering '
                'angles, so nothing is passed on. Put the compensator on one side of the converter.'
            )
        known = self._input and (self._input.type in STEERING_TYPES) == steers and self._input.type
        offered = alike or [known or output.type]
        if not (self._input and self._input.type in offered):
            if self._input:
                self._input.close()
            self._input = DirectSubscription(node, self._topic, offered[0], 10)
        if len(set(offered)) > 1:
            self._warn_once(f'{self._topic} carries two types. Only {self._input.type} is heard.')

    def _state(self) -> tuple[str, str]:
        now = time.monotonic()
        if not (self._output.is_ready and self._output.is_heard):
            if now - self._began < 2 * _SILENCE:
                return 'starting', ''
            return (
                'waiting',
                f'No base listens on {self._output.topic}. Start it, or set cmd_topic.',
            )
        if reason := self._obstacle() or self._source.error or self._compensator.reason:
            return 'passing', reason
        if now - self._odometry.received_at > _SILENCE:
            silence = explain_silence(self._graph, self._odometry.topic, ODOMETRY_TYPES)
            return 'unchecked', silence
        return 'compensating', self._source.describe()

    def _on_calibration(self, calibration: Calibration) -> None:
        if reason := self._source.offer(calibration):
            self._process.console.warn(reason)

    def _warn_once(self, text: str) -> None:
        if text not in self._warnings:
            self._warnings.add(text)
            self._process.console.warn(text)


def _other_fields(body: Any) -> tuple[float, ...]:
    if hasattr(body, 'linear'):
        return body.linear.z, body.angular.x, body.angular.y
    return body.steering_angle_velocity, body.acceleration, body.jerk


_CLOCK = 'rosgraph_msgs/msg/Clock'
_TITLES = {
    'waiting': 'Waiting',
    'passing': 'Commands pass through unchanged',
    'unchecked': 'Compensating, but with no odometry to check the model by',
    'compensating': 'Compensating',
}


def _run(process: NodeProcess) -> int:
    topic = process.settings.resolve(process.settings.cmd_topic)
    taken = f'Another compensator sends on {topic}. End it, or set another cmd_topic.'
    with acquire_lock(f'compensate {os.environ.get("ROS_DOMAIN_ID", "0")} {topic}', taken):
        output = GuardedOutput(process)
        try:
            return CompensatorNode(process, output).run()
        finally:
            output.close()


def main() -> int:
    """Run the compensator node, and return its exit status."""
    return run_node('compensator', _run, 'compensate')


if __name__ == '__main__':
    sys.exit(main())
