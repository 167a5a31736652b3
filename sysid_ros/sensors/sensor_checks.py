"""The checks of the `sensors` section: each sensor against its transform and its stamps."""

import math
from collections.abc import Iterator

from sysid_ros.data.estimate import half_width
from sysid_ros.sensors.odometry_checks import check, is_off
from sysid_ros.sensors.result import ImuCalibration, ScanCalibration, SensorCalibration
from sysid_ros.sensors.scan_motion import Lidar
from sysid_ros.text import join_words
from sysid_ros.verdict import Check

# The errors that matter.
_POSE = {'x': (0.015, 'm'), 'y': (0.015, 'm'), 'yaw': (0.015, 'rad')}
_TIME_OFFSET = 0.02  # s
_BIAS = 0.002  # rad/s
_SCALE = 0.01
_SWEEPS = {0: 'all at once', 1: 'in the order of their index', -1: 'in the reverse order'}


def scan_checks(result: ScanCalibration, lidar: Lidar) -> Iterator[Check]:
    """Yield the lidar's checks."""
    yield _mounting(result)
    yield from _timing(result)
    if lidar.sweep is not None:
        yield check(
            'sweep',
            False,
            f'The scans match best if the beams are measured {_SWEEPS[lidar.sweep]}, which is not '
            'what time_increment says. The fit assumes that.',
        )
    yield from _undetermined(result, ('x', 'y', 'yaw', 'time_offset'))
    if result.error_before is not None and result.error_after is not None:
        worse = result.error_after > 1.2 * result.error_before
        yield check(
            'sharpness',
            worse,
            f'Held-out scans lie {1000 * result.error_before:.0f} mm apart, and '
            f'{1000 * result.error_after:.0f} mm once corrected.'
            + ' So keep your present values, and calibrate again on a longer drive.'
            * worse,
        )


def imu_checks(result: ImuCalibration) -> Iterator[Check]:
    """Yield the gyro's checks."""
    bias, scale = result.gyro_bias, result.gyro_scale
    assert bias
    assert scale
    is_in_radians = 1 / 8 < abs(scale.value) < 8
    if math.isfinite(bias.high) and is_in_radians:
        off = is_off(bias, 0.0, _BIAS * abs(scale.value))
        finding = f'The gyro reads {bias.value:+.4f} rad/s at rest.'
        yield check('gyro_bias', off, finding + ' Subtract that in its driver.' * off)
    finding = f'The gyro reads {scale.value:.3f} times the true rate.'
    off = is_off(scale, 1, _SCALE)
    if scale.value < 0:
        yield check(
            'gyro_scale',
            True,
            'The gyro turns against the odometry. If it is upside down, say so in its transform; '
            'otherwise correct the sign in its driver, or in the odometry.',
        )
    if not is_in_radians:
        yield check('gyro_scale', True, f'{finding} Degrees are mixed up with radians: send rad/s.')
    elif scale.value > 0 and math.isfinite(scale.high):
        yield check('gyro_scale', off, finding + ' Divide it by that in its driver.' * off)
    yield from _timing(result)
    yield from _undetermined(result, ('gyro_bias',))


def _mounting(result: ScanCalibration) -> Check:
    if not result.logged:
        turned = ' It is upside down, or the odometry turns the wrong way.' * result.upside_down
        return check(
            'mounting', False, f"The log has no transform to compare the lidar's pose with.{turned}"
        )
    if result.upside_down != result.logged.upside_down:
        return check(
            'mounting',
            True,
            'The scans turn against the odometry. The lidar is the other way up than its transform '
            'says, or its driver mirrors the scan, or the odometry turns the wrong way.',
        )
    stated = dict(zip(_POSE, (*result.logged.pose[:2], result.logged.pose[5]), strict=True))
    errors = [
        f'{key} is {found.value:.3f} {unit}, not {stated[key]:.3f}'
        for key, (tolerance, unit) in _POSE.items()
        if is_off(found := getattr(result, key), stated[key], tolerance)
    ]
    if errors:
        detail = f'The lidar is not where its transform says: {"; ".join(errors)}.'
        is_turned = result.yaw and math.cos(result.yaw.value - stated['yaw']) < -0.9
        return check(
            'mounting', True, detail + ' Or the odometry runs backwards.' * bool(is_turned)
        )
    return check(
        'mounting', False, "The lidar's transform needs no correction that this drive shows."
    )


def _timing(result: SensorCalibration) -> Iterator[Check]:
    if (offset := result.time_offset) and math.isfinite(offset.high):
        off = is_off(offset, 0.0, _TIME_OFFSET)
        when, verb = ('early', 'Add that to') if offset.value > 0 else ('late', 'Take that off')
        detail = (
            f'{result.topic} is stamped {abs(offset.value):.3f} s {when}, compared with the '
            'odometry.'
        )
        yield check('time_offset', off, detail + f' {verb} its stamps in its driver.' * off)


def _undetermined(result: SensorCalibration, keys: tuple[str, ...]) -> Iterator[Check]:
    if unknown := [key for key in keys if math.isinf(half_width(getattr(result, key)))]:
        yield check(
            'coverage',
            True,
            f'This drive does not determine {join_words(unknown, "or")}. Drive straights, spins '
            'and stops, where there are corners or furniture.',
        )
