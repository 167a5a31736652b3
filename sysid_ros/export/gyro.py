"""Whether a filter may fuse a gyro as it stands, and what its driver should do."""

import math
from collections.abc import Iterator

from sysid_ros.data.estimate import UNKNOWN, is_supported
from sysid_ros.export.measured import passed, usable_odometry
from sysid_ros.export.text import to_yaml
from sysid_ros.export.variances import as_variance, top_speed
from sysid_ros.motion.calibration import Calibration
from sysid_ros.motion.wheels import NEGLIGIBLE, is_closed, largest_error, odometry_ratios
from sysid_ros.sensors.result import ImuCalibration

# Ordinary driving, stops included, over which the two headings are compared.
_MEAN_SPEED, _MEAN_TURN_RATE, _SECONDS = 0.2, 0.2, 60.0


def objection(calibration: Calibration, imu: ImuCalibration) -> str:
    """Return why fusing the gyro could make the heading worse, or nothing if it would not."""
    odometry = usable_odometry(calibration)
    if imu.logged:
        is_misplaced = imu.logged.upside_down != imu.upside_down and imu.axis == 'z'
    else:
        is_misplaced = imu.frame == imu.base_frame and (imu.upside_down or imu.axis != 'z')
    if is_misplaced:
        return 'its transform does not say which way up it is mounted'
    drift = _rate_error(imu, _MEAN_TURN_RATE)
    if math.isinf(drift):
        return 'its bias or its scale was not determined'
    turn = veer = variance = 0.0
    if odometry:
        ratios = odometry_ratios(odometry)
        _, turn, veer = ratios.errors(ratios.correction(), 0.0)
        variance = (odometry.turn_noise or 0.0) * _MEAN_TURN_RATE
        variance += (odometry.heading_noise or 0.0) * _MEAN_SPEED
    wheels = max(turn, NEGLIGIBLE) * _MEAN_TURN_RATE + max(veer, NEGLIGIBLE) * _MEAN_SPEED
    wheels += math.sqrt(variance / _SECONDS)
    if drift > wheels:
        return (
            f'its heading may drift by {drift * _SECONDS:.2g} rad in a minute of driving, and that '
            f'of calibrated wheels by {wheels * _SECONDS:.2g}'
        )
    return ''


def _rate_error(imu: ImuCalibration, rate: float) -> float:
    """Return the largest systematic error of a reading at a true rate, in rad/s."""
    scale = largest_error(imu.gyro_scale, 1.0) if imu.gyro_scale else 0.0
    return largest_error(imu.gyro_bias, 0.0) + scale * rate if imu.gyro_bias else math.inf


def for_driver(calibration: Calibration, imu: ImuCalibration) -> Iterator[str]:
    """Yield the variance that the IMU's messages need, and the correction of their rate."""
    if imu.gyro_scale and not 1 / 8 < abs(imu.gyro_scale.value) < 8:
        yield "The IMU's driver mixes up degrees and radians. Send rad/s, and calibrate again."
        return
    noise = (imu.gyro_noise or UNKNOWN).high
    variance = noise**2 + _rate_error(imu, top_speed(passed(calibration), 'yaw')) ** 2
    if math.isfinite(variance):
        yield (
            f"The IMU's messages need {to_yaml(as_variance(variance))} on the diagonal of "
            'angular_velocity_covariance.'
        )
    steps = [
        step.format(one.value)
        for one, neutral, step in (
            (imu.gyro_bias, 0.0, 'subtract {:.5f} rad/s'),
            (imu.gyro_scale, 1.0, 'divide by {:.4f}'),
        )
        if one and is_closed(one) and is_supported(one, neutral)
    ]
    if steps:
        yield (
            "robot_localization has no gyro bias or scale. In the IMU's driver, take the rate "
            f'about its vertical axis and {", then ".join(steps)}. Then calibrate again.'
        )
