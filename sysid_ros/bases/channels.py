"""Single channels, each with one command and one measurement. Only their logs are fitted."""

from sysid_ros.bases.definition import Axis, Base


def _channel(name: str, axis: Axis) -> Base:
    return Base(name=name, axes=(axis,), combinations={axis.name: 'alone'}, has_travel_guard=False)


MOTOR = _channel('motor', Axis('joint', 'rad/s'))
SERVO = _channel('servo', Axis('servo', 'rad', quantity='position'))
SIGNAL = _channel('signal', Axis('signal', 'units', quantity='value'))  # the log gives no unit
CHANNELS = (MOTOR, SERVO, SIGNAL)
