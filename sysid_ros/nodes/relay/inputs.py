"""Subscriptions that are waited for and read directly.

A wake-up of rclpy's executor costs several times what the compensator does with a message.
"""

from collections.abc import Iterator
from typing import Any

from rclpy.impl.implementation_singleton import rclpy_implementation

from sysid_ros.nodes.common.message_queue import Unwatched
from sysid_ros.nodes.common.messages import best_effort, message_class


class DirectSubscription:
    """A subscription that the node's executor leaves alone."""

    def __init__(self, node: Any, topic: str, kind: str, depth: int) -> None:
        self.type, self._node = kind, node
        self._subscription = node.create_subscription(
            message_class(kind), topic, print, best_effort(depth), callback_group=Unwatched()
        )
        self.handle = self._subscription.handle

    def take(self) -> Iterator[Any]:
        """Yield the messages that are waiting, oldest first."""
        while taken := self.handle.take_message(self._subscription.msg_type, False):
            yield taken[0]

    def close(self) -> None:
        """Stop receiving."""
        self._node.destroy_subscription(self._subscription)


class Waiter:
    """Waits for a message on either of two subscriptions."""

    def __init__(self, node: Any) -> None:
        self._set = rclpy_implementation.WaitSet(2, 0, 0, 0, 0, 0, node.context.handle)

    def wait(self, subscriptions: list[DirectSubscription], seconds: float) -> None:
        """Return when one of them has a message, or after that long."""
        self._set.clear_entities()
        for one in subscriptions:
            self._set.add_subscription(one.handle)
        self._set.wait(max(round(seconds * 1e9), 0))
