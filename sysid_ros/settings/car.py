"""The settings of a calibration run once its robot is known to be a car, and those refused."""

import math
from dataclasses import replace

from sysid_ros.bases.car import STEER
from sysid_ros.bases.drives import ACKERMANN
from sysid_ros.errors import InputError
from sysid_ros.settings.table import Settings

_LEAST_RADIUS = 3.0  # wheelbases
_LEAST_TURNING_RADIUS = 0.5  # of the tightest circle that is commanded
_NOT_FOR_CARS = {
    'forward_only': 'A car stays in its radius by reversing',
    'tape': 'A car cannot spin on the spot',
    'trial': "The trial's figure of eight is tighter than a car can steer",
    'precision': "A car's steering has no live estimate to end the run by",
    'shared': 'Speed and steering have different units',
}


def as_car(settings: Settings) -> Settings:
    """Return the settings with steer in the place of yaw, or raise an InputError."""
    if settings.base not in ('auto', ACKERMANN):
        raise InputError(f'base is {settings.base}, but the robot steers. Set base:=ackermann.')
    if not set(settings.axes) <= {'x', 'yaw', STEER}:
        raise InputError('A car has the axes x and steer. Leave out axes.')
    for name, why in _NOT_FOR_CARS.items():
        if getattr(settings, name):
            raise InputError(f'{why}. Leave out {name}.')
    axes = ('x',) if settings.axes == ('x',) else ('x', STEER)
    length = settings.driver_wheelbase
    tightest = length / math.tan(settings.max_steering_angle)
    least = max(_LEAST_RADIUS * length, _LEAST_TURNING_RADIUS * tightest)
    if STEER in axes and settings.radius < least:
        raise InputError(
            f'A radius of {settings.radius:g} m is too small for a car with '
            f'{"a" if settings.wheelbase else "an assumed"} wheelbase of {length:g} m and a '
            f'turning radius of {tightest:.2g} m. Clear more room, and set radius to '
            f'{math.ceil(least * 10) / 10:g} or more.'
        )
    return replace(settings, base=ACKERMANN, axes=axes)
