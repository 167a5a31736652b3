"""The calibrator's side of the crew: it gives the orders, and checks that the others live."""

import time
from pathlib import Path
from typing import Any

from sysid_ros.nodes.common.heartbeat import GRACE, PULSE_TIMEOUT, Heartbeat
from sysid_ros.nodes.common.messages import STRING
from sysid_ros.nodes.common.process import NodeProcess
from sysid_ros.nodes.run.robot_interface import RobotInterface
from sysid_ros.safety.faults import Fault, RealRobotDetected

_RECORDER_TIMEOUT = 3.0  # s; it may be waiting for the disk
_RECORDED = ('cmd_topic', 'odom_topic', 'applied_topic', 'reference_topic')


class Supervisor:
    """Arms the recorder and, for a robot on the floor, the watchdog."""

    def __init__(self, session: NodeProcess) -> None:
        self._session = session
        self._channel = Heartbeat(session, leader=True)
        self._link: RobotInterface | None = None
        self._timeouts = {'recorder': _RECORDER_TIMEOUT}
        if session.settings.robot == 'floor':
            self._timeouts['watchdog'] = PULSE_TIMEOUT
        else:
            self._timeouts['recorder'] *= 10  # nothing real is at risk
        self._beaten_at = 0.0
        self._in_service = False

    def arm(self, link: RobotInterface) -> None:
        """From now on, `beat` orders the others to work on this link's topics."""
        self._link = link

    def beat(self) -> None:
        """Send the heartbeat."""
        if not self._link:
            return
        wiring = self._link.wiring
        topics = {wiring.topics[n]: wiring.types[n] for n in _RECORDED if n in wiring.topics}
        self._channel.say(
            state='armed',
            topics=topics | {self._session.settings.resolve('sysid/events'): STRING},
            cmd_topic=wiring.topics['cmd_topic'],
            cmd_type=wiring.types['cmd_topic'],
            stamp_offset=self._link.stamp_offset,
            listeners=self._link.audience,
        )
        self._beaten_at = time.monotonic()

    def absent(self) -> str | None:
        """Say which of the others does not answer. This needs no arming."""
        for node, timeout in self._timeouts.items():
            if self._channel.silence(node) > timeout:
                return _not_ready(node)
        return None

    def unready(self) -> str | None:
        """Say what is not ready yet. Once all is, silence from the others becomes a fault."""
        for node in self._timeouts:
            report = self._channel.last(node)
            if silent := report.get('silent'):
                return f'The recorder gets nothing on {", ".join(silent)}. Check that it is sent.'
            if report.get('state') != 'ready':
                return _not_ready(node)
        self._in_service = True
        return None

    def check(self) -> None:
        """Raise a Fault if one of the crew has failed, ourselves included."""
        for node in ('simulator', 'gazebo'):
            if reason := self._channel.last(node).get('reason'):
                raise RealRobotDetected(reason)
        for node, timeout in self._timeouts.items():
            report = self._channel.last(node)
            if report.get('state') == 'failed':
                raise Fault(report['reason'])
            if not self._in_service:
                continue
            if node == 'watchdog' and time.monotonic() - self._beaten_at > timeout:
                raise Fault('The calibrator was held up too long. Lower the load on this computer.')
            if self._channel.silence(node) > timeout:
                raise Fault(f'The {node} died or hung, so the run cannot go on. Run again.')

    def release(self, events: int) -> Path | Fault:
        """Dismiss the others. Return the closed bag, or why there is none."""
        channel, end = self._channel, time.monotonic() + self._timeouts['recorder'] + GRACE
        report: dict[str, Any] = {}
        # Before the run is armed, the others may not have started yet.
        patience = self._timeouts['recorder'] if self._link else float('inf')
        while time.monotonic() < end and not self._session.interrupted_for(GRACE + 1):
            channel.say(state='released', events=events)
            self._session.spin_for(0.02)
            report = channel.last('recorder')
            if report.get('state') == 'closed' or report.get('final'):
                break
            if channel.silence('recorder') > patience or (
                self._session.interruption and not (report and self._link)
            ):
                break
        channel.close()
        if report.get('state') == 'closed':
            return Path(report['bag'])
        return Fault(report.get('reason', 'The recorder did not close the bag. Run again.'))


def _not_ready(node: str) -> str:
    return (
        f'The {node} is not ready. Start the run with `sysid calibrate` or calibrate.launch.py, '
        'which start every node.'
    )
