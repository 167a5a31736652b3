"""Results and live estimates, as rcl_interfaces/ParameterEvent messages."""

from collections.abc import Mapping
from typing import Any

from rcl_interfaces.msg import ParameterEvent, SetParametersResult
from rclpy.parameter import Parameter

from sysid_ros.motion.calibration import Calibration
from sysid_ros.motion.flat_parameters import flatten
from sysid_ros.nodes.common.messages import latched, reliable
from sysid_ros.nodes.common.process import NodeProcess


class ResultPublisher:
    """Publishes the `parameters`, `estimate` and `candidate` topics."""

    def __init__(self, process: NodeProcess) -> None:
        self._process = process
        self._parameters = process.node.create_publisher(ParameterEvent, 'parameters', latched())
        self._estimate = process.node.create_publisher(ParameterEvent, 'estimate', reliable())
        self._candidate: Any = None
        self._shown: set[str] = set()  # the node parameters that hold the result
        self._writing = False
        process.node.add_on_set_parameters_callback(self._on_set)

    def result(self, calibration: Calibration) -> None:
        """Publish an accepted calibration, and show it as node parameters."""
        flat = flatten(calibration)
        self._parameters.publish(self._event(flat))
        node, self._writing = self._process.node, True
        try:
            for name in self._shown:
                node.undeclare_parameter(name)
            self._shown = {name for name in flat if not node.has_parameter(name)}
            # An empty list has no type that a node parameter could take.
            values = {name: [''] if flat[name] == [] else flat[name] for name in self._shown}
            node.declare_parameters('', list(values.items()))
        finally:
            self._writing = False

    def candidate(self, calibration: Calibration | None) -> None:
        """Publish the monitor's candidate, or a message without parameters once there is none."""
        if calibration and not self._candidate:
            node = self._process.node
            self._candidate = node.create_publisher(ParameterEvent, 'candidate', latched())
        if self._candidate:
            self._candidate.publish(self._event(flatten(calibration) if calibration else {}))

    def estimate(
        self, estimates: Mapping[str, Mapping[str, float]], dt: float | None = None
    ) -> None:
        """Publish the live estimate of each axis that has one."""
        flat = {
            f'{axis}.{key}': value for axis in estimates for key, value in estimates[axis].items()
        }
        self._estimate.publish(self._event({'dt': dt or self._process.settings.dt, **flat}))

    def _on_set(self, parameters: list[Any]) -> Any:
        foreign = not self._writing and any(one.name in self._shown for one in parameters)
        reason = 'The calibration is read-only.' if foreign else ''
        return SetParametersResult(successful=not foreign, reason=reason)

    def _event(self, flat: Mapping[str, Any]) -> Any:
        node = self._process.node
        event = ParameterEvent(node=node.get_fully_qualified_name())
        event.stamp = node.get_clock().now().to_msg()
        event.new_parameters = [
            Parameter(
                name, Parameter.Type.STRING_ARRAY if value == [] else None, value
            ).to_parameter_msg()
            for name, value in flat.items()
        ]
        return event
