"""Results and live estimates, as rcl_interfaces/ParameterEvent messages."""

from collections.abc import Mapping
from typing import Any

from rcl_interfaces.msg import ParameterEvent
from rclpy.parameter import Parameter

from sysid_ros.motion.calibration import Calibration
from sysid_ros.motion.flat import flatten
from sysid_ros.nodes.messages import latched, reliable
from sysid_ros.nodes.session import Session


class Publication:
    """The `parameters` and `estimate` topics."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._parameters = session.node.create_publisher(ParameterEvent, 'parameters', latched())
        self._estimate = session.node.create_publisher(ParameterEvent, 'estimate', reliable())

    def result(self, calibration: Calibration) -> None:
        """Publish an accepted calibration, and show it as node parameters."""
        flat = flatten(calibration)
        for name, value in flat.items():
            # An empty list has no type that a node parameter could take.
            self._session.declare(name, [''] if value == [] else value)
        self._parameters.publish(self._event(flat))

    def estimate(self, estimates: Mapping[str, Mapping[str, float]]) -> None:
        """Publish the live estimate of each axis that has one."""
        flat = {
            f'{axis}.{key}': value for axis in estimates for key, value in estimates[axis].items()
        }
        self._estimate.publish(self._event({'dt': self._session.settings.dt, **flat}))

    def _event(self, flat: Mapping[str, Any]) -> Any:
        node = self._session.node
        event = ParameterEvent(node=node.get_fully_qualified_name())
        event.stamp = node.get_clock().now().to_msg()
        event.new_parameters = [
            Parameter(
                name, Parameter.Type.STRING_ARRAY if value == [] else None, value
            ).to_parameter_msg()
            for name, value in flat.items()
        ]
        return event
