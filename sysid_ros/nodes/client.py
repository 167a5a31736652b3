"""A subscriber that keeps the latest calibration, for a node of the user's own."""

from collections.abc import Callable
from typing import Any

from sysid_ros.errors import InputError
from sysid_ros.motion.calibration import Calibration
from sysid_ros.motion.flat_parameters import unflatten

__all__ = ['Client']


class Client:
    """Follows the `parameters` topic, while you spin your node.

    Attributes:
        calibration: That of the highest revision so far, or None. It has the estimates, the
            envelope and all that prediction needs, but no checks.
    """

    def __init__(
        self,
        node: Any,
        topic: str = 'sysid/parameters',
        on_update: Callable[[Calibration], object] | None = None,
    ) -> None:
        """Subscribe on an rclpy node. `on_update` is called with each newer calibration."""
        # Imported here, so that every public name resolves with no ROS installed.
        from rcl_interfaces.msg import ParameterEvent

        from sysid_ros.nodes.common.messages import latched

        self.calibration: Calibration | None = None
        self._node, self._on_update = node, on_update
        # Each publisher keeps one message, and there may be several.
        node.create_subscription(ParameterEvent, topic, self._receive, latched(10))

    def _receive(self, event: Any) -> None:
        from rclpy.parameter import parameter_value_to_python

        try:
            new = unflatten(
                {p.name: parameter_value_to_python(p.value) for p in event.new_parameters}
            )
        except InputError as error:
            self._node.get_logger().error(f'A calibration from {event.node} is ignored. {error}')
            return
        old = self.calibration
        if old is None or (new.revision, new.created) > (old.revision, old.created):
            self.calibration = new
            if self._on_update:
                self._on_update(new)
