"""A node's messages for people, written to the terminal and published on /rosout."""

import contextlib
import json
import os
import queue
import sys
import threading
import time
from typing import Any

from rcl_interfaces.msg import Log
from rclpy.duration import Duration
from rclpy.logging import LoggingSeverity

from sysid_ros.nodes.common.messages import latched, set_stamp
from sysid_ros.report.console_messages import PlainText

_VERDICT_LEVELS = {'warn': LoggingSeverity.WARN, 'fail': LoggingSeverity.ERROR}


class Console:
    """Writes messages from a thread, so that a blocked terminal cannot hold up the robot's stop.

    With a file descriptor it writes JSON lines for the `sysid` command to show. Without one, as
    under launch, it prints plain lines.
    """

    def __init__(self, descriptor: int | None) -> None:
        self._descriptor = descriptor
        self._rosout: _Rosout | None = None
        self._queue: queue.SimpleQueue[tuple[int, dict[str, Any]] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._write, daemon=True)
        self._thread.start()

    def copy_to_rosout(self, node: Any) -> None:
        """Publish each later message on /rosout too, under the node's logger name."""
        self._rosout = _Rosout(node)

    def send(self, kind: str, **fields: Any) -> None:
        """Queue a message of one of the kinds in `report.console_messages`."""
        level = LoggingSeverity.ERROR if kind == 'stop' else LoggingSeverity.INFO
        if kind == 'result':
            level = _VERDICT_LEVELS.get(fields['calibration']['verdict'], level)
        self._queue.put((level, {'kind': kind, **fields}))

    def note(self, text: str) -> None:
        """Queue a sentence of information."""
        self.send('note', text=text)

    def warn(self, text: str) -> None:
        """Queue a sentence that is a warning on /rosout."""
        self._queue.put((LoggingSeverity.WARN, {'kind': 'note', 'text': text}))

    def close(self) -> None:
        """Give the last messages a moment to go out. Call it before the node is destroyed."""
        self._queue.put(None)
        self._thread.join(2.0)
        self._rosout = None

    def _write(self) -> None:
        plain = PlainText()
        descriptor = sys.stdout.fileno() if self._descriptor is None else self._descriptor
        while entry := self._queue.get():
            level, message = entry
            lines = plain.lines(message)
            if lines and (rosout := self._rosout):
                rosout.publish(level, '\n'.join(lines))
            if self._descriptor is not None:
                lines = [json.dumps(message)]
            data = ''.join(line + '\n' for line in lines).encode(errors='replace')
            with contextlib.suppress(OSError):  # nobody is reading any more
                while data:
                    data = data[os.write(descriptor, data) :]


class _Rosout:
    """A publisher on /rosout, with the QoS and the level of the node's own logger.

    That logger would print each message a second time. It also writes to the terminal and to a
    file while it holds Python's global lock, so if either blocked, the control loop would too.
    """

    def __init__(self, node: Any) -> None:
        qos = latched(1000)
        qos.lifespan = Duration(seconds=10)
        self._publisher = node.create_publisher(Log, '/rosout', qos)
        self._name = node.get_logger().name
        self._threshold = node.get_logger().get_effective_level()

    def publish(self, level: int, text: str) -> None:
        if level >= self._threshold:
            message = Log(level=int(level), name=self._name, msg=text)
            set_stamp(message.stamp, time.time_ns())
            self._publisher.publish(message)
