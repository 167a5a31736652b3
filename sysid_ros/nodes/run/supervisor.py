"""Arms the recorder and the watchdog, and aborts the run if a heartbeat stops."""

import time
from pathlib import Path
from typing import Any

from sysid_ros.messages import STRING
from sysid_ros.nodes.common.heartbeat import GRACE, TIMEOUT, Heartbeat
from sysid_ros.nodes.common.process import NodeProcess
from sysid_ros.nodes.run.robot_interface import RobotInterface
from sysid_ros.safety.faults import Fault, RealRobotDetected
from sysid_ros.settings.table import RECORDED_TOPICS

_RECORDER_TIMEOUT = 3.0  # s; it may be waiting for the disk


class Supervisor:
    """The calibrator's end of the heartbeat. Only a robot on the floor has a watchdog."""

    def __init__(self, process: NodeProcess) -> None:
        self._process = process
        self._heartbeat = Heartbeat(process, leader=True)
        self._robot: RobotInterface | None = None
        self._timeouts = {'recorder': _RECORDER_TIMEOUT}
        if process.settings.robot == 'floor':
            self._timeouts['watchdog'] = TIMEOUT
        else:
            self._timeouts['recorder'] *= 10  # nothing real is at risk
        self._sent_at = 0.0
        self._all_ready = False

    def arm(self, robot: RobotInterface) -> None:
        """Make each heartbeat ask the recorder and the watchdog to use this robot's topics."""
        self._robot = robot

    def send_heartbeat(self) -> None:
        """Send the heartbeat."""
        if not self._robot:
            return
        resolved = self._robot.resolved
        topics = {
            resolved.topics[n]: resolved.types[n] for n in RECORDED_TOPICS if n in resolved.topics
        }
        self._heartbeat.send(
            state='armed',
            topics=topics | {self._process.settings.resolve('sysid/events'): STRING.name},
            cmd_topic=resolved.topics['cmd_topic'],
            cmd_type=resolved.types['cmd_topic'],
            stamp_offset=self._robot.stamp_offset,
            listeners=self._robot.expected_matches,
        )
        self._sent_at = time.monotonic()

    def absence_reason(self) -> str | None:
        """Return why the run cannot start, if a node sends no heartbeat. This needs no arming."""
        for node, timeout in self._timeouts.items():
            if self._heartbeat.silence(node) > timeout:
                return _not_ready(node)
        return None

    def unready_reason(self) -> str | None:
        """Return what is not ready yet. Once all is, a missing heartbeat becomes a fault."""
        for node in self._timeouts:
            reply = self._heartbeat.last(node)
            if silent := reply.get('silent'):
                return f'The recorder gets nothing on {", ".join(silent)}. Check that it is sent.'
            if reply.get('state') != 'ready':
                return _not_ready(node)
        self._all_ready = True
        return None

    def check(self) -> None:
        """Raise a Fault if one of the run's nodes has failed, the calibrator included."""
        for node in ('simulator', 'gazebo'):
            if reason := self._heartbeat.last(node).get('reason'):
                raise RealRobotDetected(reason)
        for node, timeout in self._timeouts.items():
            reply = self._heartbeat.last(node)
            if reply.get('state') == 'failed':
                raise Fault(reply['reason'])
            if not self._all_ready:
                continue
            if node == 'watchdog' and time.monotonic() - self._sent_at > timeout:
                raise Fault('The calibrator was held up too long. Lower the load on this computer.')
            if self._heartbeat.silence(node) > timeout:
                raise Fault(f'The {node} died or hung, so the run cannot go on. Run again.')

    def release(self, events: int) -> Path | Fault:
        """Let the other nodes exit. Return the closed bag, or why there is none."""
        heartbeat, end = self._heartbeat, time.monotonic() + self._timeouts['recorder'] + GRACE
        reply: dict[str, Any] = {}
        # Before the run is armed, the others may not have started yet.
        max_silence = self._timeouts['recorder'] if self._robot else float('inf')
        while time.monotonic() < end and not self._process.interrupted_for(GRACE + 1):
            heartbeat.send(state='released', events=events)
            self._process.spin_for(0.02)
            reply = heartbeat.last('recorder')
            if reply.get('state') == 'closed' or reply.get('final'):
                break
            if heartbeat.silence('recorder') > max_silence or (
                self._process.interruption and not (reply and self._robot)
            ):
                break
        heartbeat.close()
        if reply.get('state') == 'closed':
            return Path(reply['bag'])
        return Fault(reply.get('reason', 'The recorder did not close the bag. Run again.'))


def _not_ready(node: str) -> str:
    return (
        f'The {node} is not ready. Start the run with `sysid calibrate`, calibrate.launch.py or '
        '`ros2 run sysid_ros calibrator`, which start every node.'
    )
