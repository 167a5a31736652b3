"""Undecoded messages with their times of arrival, fetched in batches.

Waking rclpy's executor costs far more than taking a message. So messages wait in Fast DDS, which
notes when each came, and are taken a few times a second. Other middlewares may note no time, or
that of the taking, and none knows simulated time: there the executor takes each as it comes.
The sensors of our own simulator are timed by their stamps, so they too can wait.
"""

import heapq
import struct
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.subscription import Subscription
from rclpy.utilities import get_rmw_implementation_identifier

from sysid_ros.logs.events import TOPIC_SUFFIX
from sysid_ros.messages import TF_MESSAGE, message_type
from sysid_ros.nodes.common.graph import Graph
from sysid_ros.nodes.common.messages import (
    best_effort,
    is_latched,
    latched,
    message_class,
    reliable,
)
from sysid_ros.nodes.common.process import NodeProcess

_DEPTH = 10_000  # messages of a topic that wait while we are busy
_HAS_MESSAGE_INFO = hasattr(Subscription, 'CallbackType')  # in callbacks; Humble has not


class Arrival(NamedTuple):
    """A serialised message, and when it came, in nanoseconds on a bag's clock."""

    topic: str
    time: int
    data: bytes


class Unwatched(ReentrantCallbackGroup):  # type: ignore[misc]
    """Hides subscriptions from the executor, with their QoS events, which data would also wake."""

    def can_execute(self, entity: Any) -> bool:
        return False


class MessageQueue:
    """Raw subscriptions, read in batches, for a node that needs every message but none at once."""

    def __init__(self, process: NodeProcess) -> None:
        self._process = process
        self._fast_dds = get_rmw_implementation_identifier().startswith('rmw_fastrtps')
        self._own_robot = process.settings.robot != 'floor'
        self._subscriptions: dict[str, Any] = {}
        self._batched: dict[str, Callable[[bytes, Any], Arrival]] = {}
        self._delivered: list[Arrival] = []
        self._newest_stamp = 0

    def add(self, topic: str, type_name: str, *, sensor: bool = False) -> None:
        """Receive a topic from now on. The stamps of a `sensor` never move the bag's clock."""
        stamped = type_name != TF_MESSAGE.name if sensor else bool(message_type(type_name).frames)

        def arrival(data: bytes, info: Any) -> Arrival:
            return Arrival(topic, self._time(data if stamped else b'', info, sensor), data)

        def deliver(data: bytes, info: Any) -> None:
            self._delivered.append(arrival(data, info))

        can_wait = not self._process.settings.use_sim_time or (sensor and self._own_robot)
        if self._fast_dds and can_wait:
            self._batched[topic] = arrival
        self._subscriptions[topic] = self._process.node.create_subscription(
            message_class(type_name),
            topic,
            deliver if _HAS_MESSAGE_INFO else lambda data: deliver(data, {}),
            self._qos(topic, sensor),
            callback_group=Unwatched() if topic in self._batched else None,
            raw=True,
        )

    def remove(self, topic: str) -> None:
        """Stop receiving a topic."""
        self._batched.pop(topic, None)
        self._process.node.destroy_subscription(self._subscriptions.pop(topic))

    def collect(self, seconds: float) -> list[Arrival]:
        """Run the node's callbacks for a while, and return what has come since the last call.

        Each topic keeps its order, and the topics are merged by time.
        """
        self._process.spin_for(seconds)
        batches = [self._delivered, *map(self._take, self._batched)]
        self._delivered = []
        now = time.time_ns()  # what came before the clock was set back lies after this
        return list(heapq.merge(*batches, key=lambda one: (one.time <= now, one.time)))

    def close(self) -> None:
        """Stop receiving."""
        for topic in list(self._subscriptions):
            self.remove(topic)

    def _take(self, topic: str) -> list[Arrival]:
        subscription, arrival = self._subscriptions[topic], self._batched[topic]
        take, kind = subscription.handle.take_message, subscription.msg_type
        batch: list[Arrival] = []
        with subscription.handle:
            while len(batch) < _DEPTH and (taken := take(kind, True)):
                batch.append(arrival(*taken))
        return batch

    def _qos(self, topic: str, sensor: bool) -> Any:
        if topic.endswith(TOPIC_SUFFIX):
            return reliable(_DEPTH)
        if is_latched(topic) or (sensor and self._own_robot):
            return latched(_DEPTH)
        # Only where we know every publisher is it safe to ask for reliable delivery.
        offers = Graph(self._process.node).publishers(topic, ours=True)
        certain = self._own_robot and all(offer.reliable for offer in offers)
        return reliable(_DEPTH) if certain else best_effort(_DEPTH)

    def _time(self, stamped: bytes, info: Any, sensor: bool) -> int:
        if not self._process.settings.use_sim_time:
            return int(info.get('received_timestamp') or time.time_ns())
        if not self._own_robot:
            return int(self._process.node.get_clock().now().nanoseconds)
        # A simulator of ours outruns any subscriber to its clock, but its stamps are exact.
        if len(stamped) >= 12:
            seconds, rest = struct.unpack_from('<iI' if stamped[1] & 1 else '>iI', stamped, 4)
            if stamp := seconds * 1_000_000_000 + rest:
                if not sensor:
                    self._newest_stamp = max(self._newest_stamp, stamp)
                return int(stamp)
        return self._newest_stamp
