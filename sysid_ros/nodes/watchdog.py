"""The watchdog node: stops the robot if the calibrator dies or hangs.

A base with no command timeout would drive on. A watchdog that is started by hand guards the next
run in its namespace, beside any that the run has of its own.
"""

import contextlib
import os
import sys
import time
from functools import partial
from typing import Any

from sysid_ros.bases.planar import ZERO
from sysid_ros.nodes.common.heartbeat import GRACE, PERIOD, TIMEOUT, Heartbeat
from sysid_ros.nodes.common.messages import command_message, message_class, reliable
from sysid_ros.nodes.common.process import NodeProcess, run_node
from sysid_ros.nodes.common.status import Status

_ZEROS_FOR = 2.0  # s; enough to get through a poor network, then the robot is free for others


def _run(process: NodeProcess, *, detach: bool) -> int:
    if detach:
        with contextlib.suppress(OSError):
            os.setsid()
    by_hand = not process.run_id
    heartbeat, publisher = Heartbeat(process, leader=False, any_run=by_hand), None
    if by_hand:
        process.console.note(f'Guarding the next run in {process.settings.resolve("sysid")}.')
    while True:
        process.spin(PERIOD / 2)
        request = heartbeat.last('calibrator')
        if request.get('state') == 'released' or (process.interruption and not publisher):
            return 0
        if not request:
            heartbeat.send(state='starting')
            continue
        publisher = publisher or process.node.create_publisher(
            message_class(request['cmd_type']), request['cmd_topic'], reliable()
        )
        if heartbeat.silence('calibrator') > TIMEOUT:
            process.spin_for(0.02)  # if it was we who were held up, heartbeats are waiting
        if heartbeat.last('calibrator')['state'] == 'released':
            return 0
        if heartbeat.silence('calibrator') > TIMEOUT or process.interrupted_for(GRACE):
            return _stop(process, heartbeat, publisher)
        if process.interruption:
            heartbeat.send(state='failed', reason=process.interruption)
        else:
            matched = publisher.get_subscription_count() >= request['listeners']
            heartbeat.send(state='ready' if matched else 'starting')


def _stop(process: NodeProcess, heartbeat: Heartbeat, publisher: Any) -> int:
    reason = 'The calibrator died or hung, so the watchdog stopped the robot. Run again.'
    request, status, end = heartbeat.last('calibrator'), None, time.monotonic() + _ZEROS_FOR
    while time.monotonic() < end:
        stamp = process.node.get_clock().now().nanoseconds + request['stamp_offset']
        publisher.publish(command_message(request['cmd_type'], ZERO, stamp))
        heartbeat.send(state='failed', reason=reason)
        if status is None:
            status = Status(process)
            status.set('aborted', reason=reason)
            process.console.send('stop', outcome='aborted', text=reason)
        process.spin_for(PERIOD)
    return 3


def main(*, detach: bool = False) -> int:
    """Run the watchdog node, and return its exit status.

    With `detach` it leaves the terminal's process group, and so outlives a kill of that whole
    group. Ctrl-C then reaches it only if its parent passes it on, which `ros2 run` does not.
    """
    return run_node('watchdog', partial(_run, detach=detach), 'calibrate', robot='floor')


if __name__ == '__main__':
    sys.exit(main(detach=True))
