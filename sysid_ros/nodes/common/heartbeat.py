"""The heartbeat by which the nodes of one run watch each other, on two hidden topics.

The calibrator repeats its request, and the others repeat their replies, so each message is whole
and is a heartbeat too. This is internal, and may change with any release.

Request: `state` (`armed` or `released`); `topics` to record, by type; `cmd_topic`, `cmd_type` and
`stamp_offset` for the watchdog; and, once released, how many `events` the bag must hold.
Reply: `state` (`starting`, `ready`, `closed` or `failed`), with a `reason` if failed, and
`final` if the node will do no more.
"""

import json
import math
import time
from typing import Any

from std_msgs.msg import String

from sysid_ros.nodes.common.messages import reliable
from sysid_ros.nodes.common.process import NodeProcess

REQUESTS = '_orders'
REPLIES = '_reports'
PERIOD = 0.04  # s between heartbeats
TIMEOUT = 0.35  # s of silence from the calibrator or the watchdog that stop the robot
GRACE = 3.5  # s that the others wait for the calibrator after a signal; launch allows 5


class Heartbeat:
    """Publishes on one hidden topic, and keeps the newest message of each node on the other."""

    def __init__(
        self, process: NodeProcess, *, leader: bool, period: float = PERIOD, any_run: bool = False
    ) -> None:
        """With `any_run`, receive from the first run that is heard, instead of from our own."""
        self._process = process
        self._run_id = None if any_run else process.run_id
        self._period = period
        self._sent: dict[str, Any] = {}
        self._sent_at = -math.inf
        self._received: dict[str, tuple[float, dict[str, Any]]] = {}
        node = process.node
        outgoing, incoming = (REQUESTS, REPLIES) if leader else (REPLIES, REQUESTS)
        self._publisher = node.create_publisher(String, outgoing, reliable(1))
        self._subscription = node.create_subscription(
            String, incoming, self._on_message, reliable(10)
        )

    def send(self, **fields: Any) -> None:
        """Publish these fields now if the state is new, and otherwise once a period."""
        now = time.monotonic()
        if fields['state'] != self._sent.get('state') or now - self._sent_at >= self._period:
            self._sent, self._sent_at = fields, now
            sender = {'run': self._process.run_id, 'node': self._process.node.get_name()}
            self._publisher.publish(String(data=json.dumps(fields | sender)))

    def last(self, node: str) -> dict[str, Any]:
        """Return the newest message of a node, which is empty until one has come."""
        return self._received.get(node, (0.0, {}))[1]

    def silence(self, node: str) -> float:
        """Return the seconds since a node's newest message."""
        return time.monotonic() - self._received.get(node, (-math.inf, {}))[0]

    def close(self) -> None:
        """Destroy the publisher and the subscription."""
        self._process.node.destroy_publisher(self._publisher)
        self._process.node.destroy_subscription(self._subscription)

    def _on_message(self, message: Any) -> None:
        fields = json.loads(message.data)
        if self._run_id is None:
            self._run_id = fields['run']
        if fields['run'] == self._run_id:
            self._received[fields['node']] = (time.monotonic(), fields)
