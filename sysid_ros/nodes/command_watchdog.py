"""The command watchdog node: stops the robot if the compensator dies or hangs.

The compensator starts it, and writes a heartbeat to its stdin: a line with the commands' type, 1 or
0 for whether the robot is told to move, and the robot's time in nanoseconds. A pipe costs far less
than a topic, and closes at once when its writer is killed. The watchdog answers each new type on
stdout, once the base hears it. This is internal, and may change with any release.
"""

import os
import select
import sys
import time
from typing import Any

from rclpy.duration import Duration

from sysid_ros.bases.planar import ZERO
from sysid_ros.nodes.common.graph import Graph
from sysid_ros.nodes.common.heartbeat import PERIOD, TIMEOUT
from sysid_ros.nodes.common.messages import command_message, message_class, reliable
from sysid_ros.nodes.common.process import NodeProcess, run_node

_ZEROS = 5  # against a lossy network; then the robot is free for others
_RESENDING = 4.0  # s for which a reliable listener that has missed them can ask again
_SPIN_PERIOD = 1.0  # s between two looks at the node's services
_MATCHING = 3.0  # s after which any match will do: a listener that has died lingers in the graph


class CommandWatchdog:
    """Follows the heartbeat, and sends zeros if it ends while the robot is told to move."""

    def __init__(self, process: NodeProcess, replies: int) -> None:
        self._process, self._replies = process, replies
        self._topic = process.settings.resolve(process.settings.cmd_topic)
        self._publisher: Any = None
        self._type, self._is_moving, self._stamp = '', False, 0
        self._heard_at = self._spun_at = time.monotonic()
        self._opened_at: float | None = None  # until the reply is sent

    def run(self) -> int:
        """Guard until the pipe closes, or a signal comes."""
        rest, is_open = b'', True
        while is_open and not self._process.interruption:
            left = self._heard_at + TIMEOUT - time.monotonic() if self._is_moving else TIMEOUT
            if select.select([0], [], [], max(left, 0))[0]:
                is_open = bool(data := os.read(0, 1 << 16))
                *lines, rest = (rest + data).split(b'\n')
                if lines:
                    self._take(*lines[-1].decode().split())
            elif self._is_moving:
                self._stop('hung')
            self._reply()
            if time.monotonic() - self._spun_at > _SPIN_PERIOD:
                self._spun_at = time.monotonic()
                self._process.catch_up(PERIOD / 2)
        if self._is_moving:
            self._stop('ended')
            self._publisher.wait_for_all_acked(Duration(seconds=_RESENDING))
        return 0

    def _take(self, kind: str, moving: str, stamp: str) -> None:
        self._heard_at, self._is_moving, self._stamp = time.monotonic(), moving == '1', int(stamp)
        if kind != self._type:
            node = self._process.node
            if self._publisher:
                node.destroy_publisher(self._publisher)
            self._publisher = node.create_publisher(message_class(kind), self._topic, reliable())
            self._type, self._opened_at = kind, time.monotonic()

    def _reply(self) -> None:
        if self._opened_at is None:
            return
        expected = Graph(self._process.node).expected_matches(self._topic, self._type)
        is_late = time.monotonic() - self._opened_at > _MATCHING
        if self._publisher.get_subscription_count() >= (1 if is_late else max(expected, 1)):
            os.write(self._replies, f'{self._type}\n'.encode())
            self._opened_at = None

    def _stop(self, cause: str) -> None:
        self._is_moving = False
        for _ in range(_ZEROS):
            stamp = self._stamp and self._stamp + round((time.monotonic() - self._heard_at) * 1e9)
            self._publisher.publish(command_message(self._type, ZERO, stamp))
            time.sleep(PERIOD)
        self._process.console.warn(f'The compensator {cause}, so its watchdog stopped the robot.')


def main() -> int:
    """Run the command watchdog node, and return its exit status."""
    replies = os.dup(1)
    os.dup2(2, 1)  # the middleware's messages must not pass for replies
    return run_node('command_watchdog', lambda one: CommandWatchdog(one, replies).run(), 'record')


if __name__ == '__main__':
    sys.exit(main())
