"""The watchdog: stops the robot if the calibrator dies or hangs, on a base with no timeout."""

import contextlib
import os
import sys
import time
from typing import Any

from sysid_ros.bases.planar import ZERO
from sysid_ros.nodes.common.heartbeat import BEAT, GRACE, PULSE_TIMEOUT, Heartbeat
from sysid_ros.nodes.common.messages import command_message, message_class, reliable
from sysid_ros.nodes.common.process import NodeProcess, run_node
from sysid_ros.nodes.common.status import Status

_ZEROS_FOR = 2.0  # s; enough to get through a poor network, then the robot is free for others


def _work(session: NodeProcess) -> int:
    # Out of the terminal's process group, we outlive a kill of that whole group.
    with contextlib.suppress(OSError):
        os.setsid()
    crew, publisher = Heartbeat(session, leader=False), None
    while True:
        session.spin(BEAT / 2)
        orders = crew.last('calibrator')
        if orders.get('state') == 'released' or (session.interruption and not publisher):
            return 0
        if not orders:
            crew.say(state='starting')
            continue
        publisher = publisher or session.node.create_publisher(
            message_class(orders['cmd_type']), orders['cmd_topic'], reliable()
        )
        if crew.silence('calibrator') > PULSE_TIMEOUT:
            session.spin_for(0.02)  # if it was we who were held up, heartbeats are waiting
        if crew.last('calibrator')['state'] == 'released':
            return 0
        if crew.silence('calibrator') > PULSE_TIMEOUT or session.interrupted_for(GRACE):
            return _stop(session, crew, publisher)
        if session.interruption:
            crew.say(state='failed', reason=session.interruption)
        else:
            matched = publisher.get_subscription_count() >= orders['listeners']
            crew.say(state='ready' if matched else 'starting')


def _stop(session: NodeProcess, crew: Heartbeat, publisher: Any) -> int:
    reason = 'The calibrator died or hung, so the watchdog stopped the robot. Run again.'
    orders, status, end = crew.last('calibrator'), None, time.monotonic() + _ZEROS_FOR
    while time.monotonic() < end:
        stamp = session.node.get_clock().now().nanoseconds + orders['stamp_offset']
        publisher.publish(command_message(orders['cmd_type'], ZERO, stamp))
        crew.say(state='failed', reason=reason)
        if status is None:
            status = Status(session)
            status.set('aborted', reason=reason)
            session.console.tell('stop', outcome='aborted', text=reason)
        session.spin_for(BEAT)
    return 3


def main() -> int:
    """Be the watchdog's process."""
    return run_node('watchdog', _work, 'calibrate', robot='floor')


if __name__ == '__main__':
    sys.exit(main())
