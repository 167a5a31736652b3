"""A car: a speed and a steering angle, as in a kinematic bicycle model."""

import math

from sysid_ros.bases.definition import Axis, Base

STEER = 'steer'
CAR = Base(
    name='ackermann',
    axes=(Axis('x', 'm/s'), Axis(STEER, 'rad', quantity='angle')),
    combinations={STEER: 'while coasting', f'x+{STEER}': 'on arcs'},
    has_travel_guard=True,
)
USUAL_WHEELBASE = 0.33  # m, of a 1:10 car; a run plans with it unless `wheelbase` is given


def steering_angle(speed: float, turn_rate: float, wheelbase: float) -> float:
    """Return the angle that a driver makes of a twist. With no speed it is zero."""
    return math.atan(wheelbase * turn_rate / speed) if speed else 0.0


def turn_rate(speed: float, angle: float, wheelbase: float) -> float:
    """Return the turn rate that a speed and a steering angle ask for."""
    return speed * math.tan(angle) / wheelbase
