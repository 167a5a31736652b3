"""Results and live estimates, as rcl_interfaces/ParameterEvent messages."""

import math
from collections.abc import Mapping
from typing import Any

from rcl_interfaces.msg import ParameterEvent
from rclpy.parameter import Parameter

from sysid_ros.motion.calibration import Calibration
from sysid_ros.nodes.messages import latched, reliable
from sysid_ros.nodes.session import Session

_TOP = ('format', 'name', 'source', 'revision', 'created', 'verdict', 'dt')
_PER_AXIS = (
    'verdict',
    'created',
    'unit',
    'structure',
    'fit_percent',
    'residual_std',
    'full_command',
)


def flatten(calibration: Calibration) -> dict[str, Any]:
    """Return a calibration as flat parameters, such as `x.gain_low`. An open end is infinite."""
    document = calibration.to_dict()
    flat = {key: document[key] for key in _TOP}
    flat |= {'axes': list(document['axes']), 'reasons': document['reasons']}
    for name, axis in document['axes'].items():
        for key, entry in axis.items():
            if isinstance(entry, dict) and 'value' in entry:
                flat |= _with_interval(f'{name}.{key}', entry)
            elif key in _PER_AXIS:
                flat[f'{name}.{key}'] = math.nan if entry is None else entry
        for key, ends in (axis['envelope'] or {}).items():
            flat |= {f'{name}.tested_{key}_{end}': float(ends[end]) for end in ends or ()}
    for key, entry in document.get('wheel_factors', {}).items():
        flat |= _with_interval(f'wheel_factors.{key}', entry)
    return flat


def _with_interval(name: str, entry: Mapping[str, Any]) -> dict[str, float]:
    flat = {name: float(entry['value'])}
    for end, open_end in (('low', -math.inf), ('high', math.inf)):
        flat[f'{name}_{end}'] = open_end if entry[end] is None else entry[end]
    return flat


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
                name, Parameter.Type.STRING_ARRAY if isinstance(value, list) else None, value
            ).to_parameter_msg()
            for name, value in flat.items()
        ]
        return event
