"""The variances that a publisher of odometry or of a gyro's rate should state."""

import math
from collections.abc import Mapping

from sysid_ros.export.measured import measured_value
from sysid_ros.motion.calibration import AxisCalibration
from sysid_ros.motion.wheels import Correction, Ratios, is_closed, largest_error
from sysid_ros.sensors.result import OdometryCalibration

_LEAST = 1e-6  # 1 mm/s or 1 mrad/s; robot_localization takes a zero for an exact measurement
_UNUSED = 1.0  # of z, roll and pitch: any sensor that measures them outweighs the wheels
_UNKNOWN_ERROR = 0.1  # assumed of a ratio, or of a veer in rad/m, that was not determined
_USUAL_SPEEDS = {'x': 0.5, 'y': 0.5, 'yaw': 1.0}
POSE_SECONDS = 5.0
MEASURED_ENTRIES = (0, 1, 5)  # x, y and yaw


def as_variance(value: float) -> float:
    """Return a variance rounded up to two digits, and never near zero."""
    value = max(value, _LEAST)
    step = 10.0 ** (math.floor(math.log10(value)) - 1)
    return float(f'{math.ceil(value / step - 1e-9) * step:.2g}')


def top_speed(axes: Mapping[str, AxisCalibration], name: str) -> float:
    """Return the highest speed that an axis was tested at, or else a usual one."""
    envelope = axes[name].envelope if name in axes else None
    return max(envelope.speed.high, -envelope.speed.low) if envelope else _USUAL_SPEEDS[name]


def twist_diagonal(
    odometry: OdometryCalibration,
    axes: Mapping[str, AxisCalibration],
    ratios: Ratios,
    applied: Correction,
) -> list[float] | None:
    """Return the variances of a twist's x, y, z, roll, pitch and yaw, if they were measured.

    Each is the high end of the noise, plus the square of the systematic error that `applied`
    leaves at top speed. A wheel slips sideways too, so y gets the noise of x.
    """
    x, yaw = odometry.twist_variance_x, odometry.twist_variance_yaw
    if not (x and yaw) or None in (measured_value(x), measured_value(yaw)):
        return None
    speed, turn, veer = ratios.errors(applied, _UNKNOWN_ERROR)
    fastest = top_speed(axes, 'x')
    along = as_variance(x.high + (speed * fastest) ** 2)
    about = as_variance(yaw.high + (turn * top_speed(axes, 'yaw')) ** 2 + (veer * fastest) ** 2)
    side, aside = odometry.side_ratio, along
    if side and is_closed(side):
        error = largest_error(side, applied.speed) / applied.speed
        aside = as_variance(x.high + (error * top_speed(axes, 'y')) ** 2)
    return [along, aside, _UNUSED, _UNUSED, _UNUSED, about]


def pose_diagonal(twist: list[float]) -> list[float]:
    """Return the variances of a pose, as the error of a twist that lasts POSE_SECONDS.

    robot_localization's differential mode takes twice this times the period as a twist's variance.
    At 50 Hz that gives `twist` back.
    """
    return [
        as_variance(value * POSE_SECONDS**2) if index in MEASURED_ENTRIES else value
        for index, value in enumerate(twist)
    ]
