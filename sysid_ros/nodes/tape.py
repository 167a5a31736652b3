"""Subscriptions that write their messages, undecoded, into a bag."""

import struct
import time
from pathlib import Path
from typing import Any

from rclpy.subscription import Subscription

from sysid_ros.logs.events import TOPIC_SUFFIX
from sysid_ros.logs.writer import BagWriter
from sysid_ros.nodes.graph import Graph
from sysid_ros.nodes.messages import STRING, TWIST, best_effort, message_class, reliable
from sysid_ros.nodes.session import Session

_DEPTH = 10_000  # messages that wait while the disk is busy
_FLUSH = 0.25  # s; a crash loses little more than this
_HAS_ARRIVAL_TIME = hasattr(Subscription, 'CallbackType')  # Humble has not


class Tape:
    """A bag that is made when its first topic is added.

    Attributes:
        counts: Messages so far, by topic.
    """

    def __init__(self, session: Session, folder: Path) -> None:
        self.folder = folder
        self.counts: dict[str, int] = {}
        self._session = session
        self._writer: BagWriter | None = None
        self._subscriptions: list[Any] = []
        self._flushed_at = 0.0
        self._newest_stamp = 0

    def add(self, topic: str, type_name: str) -> None:
        """Record a topic from now on."""
        writer = self._writer = self._writer or BagWriter(self.folder)
        index = writer.add_topic(topic, type_name)
        stamped = type_name not in (TWIST, STRING)
        self.counts[topic] = 0

        def keep(data: bytes, info: Any) -> None:
            self.counts[topic] += 1
            writer.write(index, self._arrival(data if stamped else None, info), data)

        callback = keep if _HAS_ARRIVAL_TIME else lambda data: keep(data, {})
        self._subscriptions.append(
            self._session.node.create_subscription(
                message_class(type_name), topic, callback, self._qos(topic), raw=True
            )
        )

    def flush_if_due(self) -> None:
        """Put what has arrived on the disk, a few times a second."""
        if self._writer and time.monotonic() - self._flushed_at >= _FLUSH:
            self._flushed_at = time.monotonic()
            self._writer.flush()

    def close(self) -> None:
        """Finish the bag."""
        while self._subscriptions:
            self._session.node.destroy_subscription(self._subscriptions.pop())
        if self._writer:
            self._writer.close()

    def _qos(self, topic: str) -> Any:
        if topic.endswith(TOPIC_SUFFIX):
            return reliable(_DEPTH)
        # Only where we know every publisher is it safe to ask for reliable delivery.
        own_robot = self._session.settings.robot != 'floor'
        offers = Graph(self._session.node).publishers(topic, ours=True)
        certain = own_robot and all(offer.reliable for offer in offers)
        return reliable(_DEPTH) if certain else best_effort(_DEPTH)

    def _arrival(self, stamped: bytes | None, info: Any) -> int:
        settings = self._session.settings
        if not settings.use_sim_time:
            # The middleware's own time is not held up while we write to the disk.
            return int(info.get('received_timestamp') or time.time_ns())
        if settings.robot == 'floor':
            return int(self._session.node.get_clock().now().nanoseconds)
        # A simulator of ours outruns any subscriber to its clock, but its stamps are exact.
        if stamped and len(stamped) >= 12:
            seconds, rest = struct.unpack_from('<iI' if stamped[1] & 1 else '>iI', stamped, 4)
            if stamp := seconds * 1_000_000_000 + rest:
                self._newest_stamp = max(self._newest_stamp, stamp)
                return int(stamp)
        return self._newest_stamp
