"""Subscriptions that write their messages, undecoded, into a bag."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path

from sysid_ros.logs.writer import BagWriter
from sysid_ros.nodes.common.message_queue import MessageQueue
from sysid_ros.nodes.common.messages import is_latched
from sysid_ros.nodes.common.process import NodeProcess

_FLUSH = 0.25  # s; a crash loses little more than this


class TopicRecorder:
    """Records topics into a bag, which is created when the first topic is added.

    Attributes:
        counts: Messages so far, by topic.
    """

    def __init__(
        self, process: NodeProcess, folder: Path, open_bag: Callable[[Path], BagWriter] = BagWriter
    ) -> None:
        self.folder = folder
        self.counts: dict[str, int] = {}
        self._open_bag = open_bag
        self._messages = MessageQueue(process)
        self._writer: BagWriter | None = None
        self._ids: dict[str, int] = {}
        self._fixed: set[str] = set()
        self._sensors: set[str] = set()
        self._flushed_at = 0.0

    @property
    def written(self) -> int:
        """Bytes that have gone to the disk, also those that were deleted since."""
        return self._writer.written if self._writer else 0

    def add(self, topic: str, type_name: str, *, sensor: bool = False) -> None:
        """Record a topic from now on."""
        self._writer = self._writer or self._open_bag(self.folder)
        self._ids[topic] = self._writer.add_topic(topic, type_name, latched=is_latched(topic))
        self.counts.setdefault(topic, 0)
        self._messages.add(topic, type_name, sensor=sensor)
        (self._sensors if sensor else self._fixed).add(topic)

    def set_sensors(self, types: Mapping[str, str]) -> None:
        """Record just these sensors from now on, beside the other topics that were added."""
        for topic in self._sensors - types.keys():
            self._sensors.remove(topic)
            self._messages.remove(topic)
        for topic in sorted(types.keys() - self._sensors - self._fixed):
            self.add(topic, types[topic], sensor=True)

    def run(self, seconds: float) -> None:
        """Spin the node for a while. What arrives is put on the disk a few times a second."""
        arrivals = self._messages.collect(seconds)
        if not self._writer:
            return
        for topic, received, data in arrivals:
            self.counts[topic] += 1
            self._writer.write(self._ids[topic], received, data)
        if time.monotonic() - self._flushed_at >= _FLUSH:
            self._flushed_at = time.monotonic()
            self._writer.flush()

    def close(self) -> None:
        """Finish the bag."""
        self._messages.close()
        if self._writer:
            self._writer.close()
