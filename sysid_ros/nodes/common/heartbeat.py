"""How the processes of one run keep in touch, on two hidden topics.

The calibrator repeats its orders, and the others repeat their reports, so each message is whole
and is a heartbeat too. This is internal, and may change with any release.

Orders: `state` (`armed` or `released`); `topics` to record, by type; `cmd_topic`, `cmd_type` and
`stamp_offset` for the watchdog; and, once released, how many `events` the bag must hold.
Reports: `state` (`starting`, `ready`, `closed` or `failed`), with a `reason` if failed, and
`final` if the node will do no more.
"""

import json
import math
import time
from typing import Any

from std_msgs.msg import String

from sysid_ros.nodes.common.messages import reliable
from sysid_ros.nodes.common.process import NodeProcess

ORDERS = '_orders'
REPORTS = '_reports'
BEAT = 0.04  # s between heartbeats
PULSE_TIMEOUT = 0.35  # s of silence from the calibrator or the watchdog that stop the robot
GRACE = 3.5  # s that the others wait for the calibrator after a signal; launch allows 5


class Heartbeat:
    """Speaks on one of the two topics, and keeps the newest message of each node on the other."""

    def __init__(self, session: NodeProcess, *, leader: bool, beat: float = BEAT) -> None:
        self._session = session
        self._beat = beat
        self._said: dict[str, Any] = {}
        self._said_at = -math.inf
        self._heard: dict[str, tuple[float, dict[str, Any]]] = {}
        node = session.node
        speak, listen = (ORDERS, REPORTS) if leader else (REPORTS, ORDERS)
        self._publisher = node.create_publisher(String, speak, reliable(1))
        self._subscription = node.create_subscription(String, listen, self._hear, reliable(10))

    def say(self, **fields: Any) -> None:
        """Send these fields now if the state is new, and otherwise once a beat."""
        now = time.monotonic()
        if fields['state'] != self._said.get('state') or now - self._said_at >= self._beat:
            self._said, self._said_at = fields, now
            sender = {'run': self._session.run_id, 'node': self._session.node.get_name()}
            self._publisher.publish(String(data=json.dumps(fields | sender)))

    def last(self, node: str) -> dict[str, Any]:
        """Return what a node said last, or nothing."""
        return self._heard.get(node, (0.0, {}))[1]

    def silence(self, node: str) -> float:
        """Return the seconds since a node was heard."""
        return time.monotonic() - self._heard.get(node, (-math.inf, {}))[0]

    def close(self) -> None:
        """Stop speaking and listening."""
        self._session.node.destroy_publisher(self._publisher)
        self._session.node.destroy_subscription(self._subscription)

    def _hear(self, message: Any) -> None:
        fields = json.loads(message.data)
        if fields['run'] == self._session.run_id:
            self._heard[fields['node']] = (time.monotonic(), fields)
