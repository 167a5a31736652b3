"""Diagnoses of the lidar and the gyro, from the checks of their calibration."""

from functools import partial

from sysid_ros.doctor import charts, fixes
from sysid_ros.doctor.case import Case, has_check, warned
from sysid_ros.doctor.definition import FINE, MEASURE, Diagnosis, Examined, Finding
from sysid_ros.motion.wheels import is_closed
from sysid_ros.sensors.result import SensorCalibration


def _late(case: Case, sensor: SensorCalibration | None) -> Examined:
    if not (sensor and (offset := sensor.time_offset) and has_check(sensor, 'time_offset')):
        return MEASURE
    if not warned(sensor, 'time_offset'):
        return FINE
    is_scan, size = sensor is case.calibration.sensors.scan, abs(offset.value)
    return Finding(
        detail=f'{sensor.topic} is stamped {size:.3f} s {"early" if offset.value > 0 else "late"}, '
        'compared with the odometry.',
        cause='Its driver stamps on arrival, or runs on another clock.',
        remedy=f'Add {offset.value:+.3f} s to its stamps in its driver.',
        effect=_sharpness(case)
        if is_scan
        else f'At 1 rad/s, the heading is {size:.2f} rad nearer.',
        chart=partial(charts.smeared_scans if is_scan else charts.gyro_and_odometry, case),
    )


def _scan_mounting(case: Case) -> Examined:
    scan = case.calibration.sensors.scan
    if not (scan and scan.logged and has_check(scan, 'mounting')):
        return MEASURE
    if not (check := warned(scan, 'mounting')):
        return FINE if all(one and is_closed(one) for one in (scan.x, scan.yaw)) else MEASURE
    return Finding(
        detail=check.detail,
        cause='The robot description does not match how the lidar is mounted.',
        remedy="Correct the origin of the lidar's joint.",
        effect=_sharpness(case),
        diff=fixes.of_description(case),
        chart=partial(charts.smeared_scans, case),
        is_serious=scan.upside_down != scan.logged.upside_down,
    )


def _sharpness(case: Case) -> str:
    scan = case.calibration.sensors.scan
    if not scan or scan.error_before is None or scan.error_after is None:
        return 'Walls no longer smear in the map when the robot turns.'
    return (
        f'With wheels and lidar right, held-out scans lie {1000 * scan.error_after:.0f} mm apart, '
        f'where they now lie {1000 * scan.error_before:.0f} mm.'
    )


def _gyro_bias(case: Case) -> Examined:
    imu = case.calibration.sensors.imu
    if not (imu and (bias := imu.gyro_bias) and has_check(imu, 'gyro_bias')):
        return MEASURE
    if not warned(imu, 'gyro_bias'):
        return FINE
    return Finding(
        detail=f'The gyro reads {bias.value:+.4f} rad/s at rest.',
        cause='Its bias was not taken out, or has changed with the temperature.',
        remedy="Subtract it in the IMU's driver, or have that measure it at each start.",
        effect=f'A heading by the gyro no longer drifts {abs(bias.value) * 3438:.0f}° a minute.',
        chart=partial(charts.gyro_and_odometry, case),
    )


def _gyro_scale(case: Case) -> Examined:
    imu = case.calibration.sensors.imu
    if not (imu and (scale := imu.gyro_scale) and has_check(imu, 'gyro_scale')):
        return MEASURE
    if not warned(imu, 'gyro_scale'):
        odometry = case.calibration.odometry
        return FINE if odometry and odometry.sources != (imu.topic,) else MEASURE
    cause, remedy = 'Its range or its scale is set wrongly.', f'Divide it by {scale.value:.4g}.'
    if not 1 / 8 < abs(scale.value) < 8:
        cause, remedy = 'Its driver mixes up degrees and radians.', f'{remedy} Send rad/s.'
    elif scale.value < 0:
        cause = 'It is the other way up than its transform says, or its driver has the wrong sign.'
        remedy = 'Correct the transform, or else the sign.'
    return Finding(
        detail=f'The gyro reads {scale.value:.4g} times the true turn rate.',
        cause=cause,
        remedy=remedy,
        effect=f'One turn reads as 360°, where it now reads as {360 * scale.value:.0f}°.',
        chart=partial(charts.gyro_and_odometry, case),
        is_serious=abs(scale.value - 1) > 0.1,
    )


DIAGNOSES = (
    Diagnosis('scan_time_offset', lambda case: _late(case, case.calibration.sensors.scan)),
    Diagnosis('scan_mounting', _scan_mounting),
    Diagnosis('gyro_scale', _gyro_scale),
    Diagnosis('gyro_bias', _gyro_bias),
    Diagnosis('imu_time_offset', lambda case: _late(case, case.calibration.sensors.imu)),
)
