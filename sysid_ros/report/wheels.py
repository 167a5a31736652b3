"""Sentences on the wheel multipliers and the veer, for the corrections that the data support."""

from sysid_ros.data.estimate import is_supported
from sysid_ros.motion.calibration import Calibration
from sysid_ros.motion.wheels import RADII, corrections, measured_factors

_LEAST_VEER = 0.005  # rad/m; a quarter of a metre sideways in ten


def wheel_advice(calibration: Calibration) -> list[str]:
    """Return what to multiply each multiplier by, and how to take out a veer."""
    if calibration.odometry and calibration.odometry.accepted:
        return []
    lines, measured = [], measured_factors(calibration)
    if factors := corrections(calibration):
        lines.append("With ros2_control's diff_drive_controller, multiply your present")
        lines += [f'  {key} by {factor:.3f}' for key, factor in factors.items()]
        if RADII[0] not in measured:
            lines.append('That takes the wheel radius as right: it was not measured.')
    veer = calibration.axes['x'].veer if 'x' in calibration.axes else None
    if veer and abs(veer.value) > _LEAST_VEER and is_supported(veer, 0.0):
        side = 'left' if veer.value > 0 else 'right'
        lines.append(
            f'The robot veers {side} by {abs(veer.value):.3f} rad/m, unseen by the odometry.'
        )
        if measured:
            lines.append(
                'To correct the veer, use sysid export --to ros2_control --merge on your '
                "controller's file. It gives each wheel its own radius, with any factor above."
            )
    elif measured and not factors:
        lines.append('Keep the wheel multipliers: the data do not show that other ones would help.')
    return lines
