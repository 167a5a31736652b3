"""Which kind of drive a log is of: as given, or as its topics and its motion show."""

import numpy as np

from sysid_ros.bases.car import STEER
from sysid_ros.bases.drives import ACKERMANN, MECANUM
from sysid_ros.bases.planar import AXES
from sysid_ros.data.log import Log
from sysid_ros.errors import InputError
from sysid_ros.motion.calibration import Calibration
from sysid_ros.sensors.wheel_geometry import DriverSizes
from sysid_ros.verdict import Check, Verdict

BASE_CHECK = 'base'
_CAR_HINT = Check(
    BASE_CHECK,
    Verdict.PASS,
    'The robot never turns on the spot. If it is a car, set base:=ackermann and its wheelbase.',
)


def stated_drive(log: Log, sizes: DriverSizes, commanded: list[str]) -> str | None:
    """Return the drive that is known before the fit, or raise an InputError on a contradiction."""
    if STEER in commanded and sizes.base not in (None, ACKERMANN):
        raise InputError(
            f'base is {sizes.base}, but the log commands a steering angle. Leave base out.'
        )
    if sizes.base == ACKERMANN and (odd := [a for a in commanded if a not in ('x', 'yaw', STEER)]):
        raise InputError(f'base is ackermann, but the log commands {odd[0]}. Leave base out.')
    if sizes.base or STEER in commanded:
        return sizes.base or ACKERMANN
    named = next((origin['base'] for origin in log.origins if 'base' in origin), None)
    if sizes.wheelbase and not sizes.wheel_radius and not named and commanded:
        named = ACKERMANN  # a tricycle would need its wheel's radius too
    return named if set(commanded) <= {'x', 'yaw'} or named == MECANUM else None


def shown_drive(result: Calibration) -> str | None:
    """Return the drive that a result shows: by motion sideways, or by its wheels' angles."""
    axes, odometry = result.axes, result.odometry
    if 'y' in axes and axes['y'].accepted and axes.keys() <= set(AXES):
        return MECANUM
    is_seen = odometry and (odometry.from_wheel_angles or odometry.base == MECANUM)
    return odometry.base if odometry and is_seen else None


def car_hint(log: Log) -> tuple[Check, ...]:
    """Return a hint for a log of twists whose turns could all be a car's."""
    sent = [part.commands for part in log.segments if {'x', 'yaw'} <= part.commands.keys()]
    turns = sum(np.count_nonzero(one['yaw']) for one in sent)
    spins = sum(np.count_nonzero(one['yaw'][one['x'] == 0]) for one in sent)
    return (_CAR_HINT,) if turns and not spins else ()
