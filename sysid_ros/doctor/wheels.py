"""Diagnoses of the wheels: their signs and sizes, and a car's steering."""

import operator
from functools import partial

from sysid_ros.bases.drives import ACKERMANN, MECANUM, TRICYCLE
from sysid_ros.data.estimate import Estimate, propagated
from sysid_ros.doctor import charts, fixes
from sysid_ros.doctor.case import Case, has_check, warned
from sysid_ros.doctor.definition import (
    BY_MODEL,
    DRIVE,
    FINE,
    MEASURE,
    Diagnosis,
    Examined,
    Finding,
    Unchecked,
)
from sysid_ros.export.measured import usable_odometry
from sysid_ros.motion.cross_axis import crossed_axes, describe_veer, pivot_ratio, shown_veer
from sysid_ros.motion.steering.section import OFFSET_MATTERS, SOURCE_CHECK
from sysid_ros.motion.wheels import NEGLIGIBLE, is_closed, is_reversed, wheel_ratios
from sysid_ros.report.page.chart import Chart
from sysid_ros.sensors.odometry_checks import is_off

_SIZES = r'_multiplier$|wheels?_radius$|^wheelbase$|projection_on_X_Y_axis$'
_WHEELBASE = Unchecked('give wheelbase, and record a lidar or an IMU')
_BY_ODOMETRY = (
    *BY_MODEL, 'wheel_radius', 'wheel_separation', 'veer', 'scan_mounting', 'scan_time_offset',
    'gyro_scale', 'gyro_bias', 'oscillation', 'no_response',
)  # fmt: skip
_SERIOUS = 0.1  # error of a ratio
_AS_LOADED = 'The diff takes your file to be the one that was loaded during the drive.'


def _encoder_reversed(case: Case) -> Examined:
    failed = {
        name: evidence.intervals.estimate('steady_gain')
        for name, evidence in case.fitted.evidence.items()
        if name not in case.axes and evidence.residual_std < 0.7 * evidence.series.std
    }
    backwards = [name for name in ('x', 'yaw') if name in failed and failed[name].high < 0]
    odometry, wheel = case.calibration.odometry, 'both encoders'
    if crossed := crossed_axes(case.whole, case.calibration.axes):
        wheel, detail = f'the {crossed.side} encoder', f'{crossed.seen}.'
        cause = f'The {crossed.side} encoder counts backwards, or else that motor runs backwards.'
    elif backwards or (odometry and odometry.accepted and is_reversed(odometry)):
        gains = ', '.join(f'{failed[name].value:.2f} on {name}' for name in backwards)
        detail = (
            f'The odometry moves against the commands: the steady gain is {gains}.'
            if backwards
            else 'The odometry moves against the outside measure.'
        )
        cause = 'Both encoders count backwards, or both motors run backwards.'
        if 'x' not in backwards:
            wheel, cause = 'the turn', 'Left and right are swapped, in the odometry or the motors.'
    else:
        return FINE if case.axes or usable_odometry(case.calibration) else DRIVE
    return Finding(
        detail=detail,
        cause=cause,
        remedy='Tell it to drive slowly ahead, and to turn left. If it does both, reverse the '
        f'sign of {wheel} in the odometry; if not, correct the motors.',
        effect='The odometry follows the robot. Until then, no controller can steer by it.',
        chart=partial(charts.response, case, 'Each should follow its own command.', 'x', 'yaw'),
        is_serious=True,
        spoils=_BY_ODOMETRY,
    )


def _dead_wheel(case: Case) -> Examined:
    if case.calibration.base == ACKERMANN:
        return None
    if not (case.is_driven and (ratio := pivot_ratio(case.whole))):
        return FINE if case.axes else DRIVE
    side = 'left' if ratio > 0 else 'right'
    return Finding(
        detail=f'Whatever the command, the odometry circles at a radius of {1 / abs(ratio):.2f} m.',
        cause=f'The {side} encoder counts nothing, or that wheel does not turn.',
        remedy='Lift the robot, turn that wheel by hand and then by command, and check its cables. '
        'A speed loop on a dead encoder runs the wheel at full power.',
        effect='Both wheels drive, and the odometry follows the robot.',
        chart=partial(charts.response, case, 'Speed and turn rate have one shape.', 'x', 'yaw'),
        is_serious=True,
        spoils=_BY_ODOMETRY,
    )


def _wheel_radius(case: Case) -> Examined:
    if not ((odometry := usable_odometry(case.calibration)) and odometry.speed_ratio):
        return MEASURE
    if not (check := warned(odometry, 'speed_ratio')):
        return FINE if has_check(odometry, 'speed_ratio') else MEASURE
    return _size_finding(
        case,
        check.detail,
        "The driver's wheel radius is wrong, or its ticks per turn or gear ratio.",
        f'Multiply the wheel radius by {odometry.speed_ratio.value:.4f}.',
        odometry.speed_ratio,
    )


def _wheel_separation(case: Case) -> Examined:
    odometry = usable_odometry(case.calibration)
    if case.calibration.base == ACKERMANN or (odometry and odometry.gyro_heading):
        return None
    if not (odometry and is_closed((ratios := wheel_ratios(odometry)).turn)):
        return MEASURE
    speed = ratios.speed if is_closed(ratios.speed) else Estimate(1.0, 1.0, 1.0)
    # A wrong radius turns the robot wrongly too, so that is taken out first.
    if not is_off(wider := propagated(operator.truediv, speed, ratios.turn), 1.0, NEGLIGIBLE):
        return FINE
    size = {TRICYCLE: 'wheelbase', MECANUM: 'sum of half the length and width'}.get(
        odometry.base, 'wheel separation'
    )
    unsure = '' if is_closed(ratios.speed) else " A wrong radius or gyro's scale looks the same."
    return _size_finding(
        case,
        f'When its odometry shows one turn on the spot, the robot has turned '
        f'{360 * ratios.turn.value:.0f}°.',
        f"The driver's {size} is not the effective one, which wide or skidding tyres change."
        + unsure,
        'First check one turn against a mark on the floor. ' * bool(unsure)
        + f'Multiply the {size} by {wider.value:.4f}.',
        wider,
    )


def _veer(case: Case) -> Examined:
    odometry = usable_odometry(case.calibration)
    if case.calibration.base in (ACKERMANN, TRICYCLE):
        return None
    if odometry and odometry.veer and (check := warned(odometry, 'veer')):
        if odometry.gyro_heading:
            return FINE
        side = 'right' if odometry.veer.value > 0 else 'left'
        return _size_finding(
            case,
            check.detail,
            f'The {side} wheel is the larger: by wear, pressure or load.',
            f'Make the {side} radius larger than the other, by {abs(odometry.veer.value) * 10:.2g} '
            '% for each 0.1 m between the wheels.',
            Estimate(1.0, 1.0, 1.0),
        )
    if veer := shown_veer(case.fitted.log, case.calibration.axes):
        side = 'left' if veer.value > 0 else 'right'
        return Finding(
            detail=describe_veer(veer),
            cause=f'The {side} wheel runs slower than it is told: a weaker motor, more friction, '
            "or no speed control. On a car, the steering's trim is off.",
            remedy='Give each wheel a speed loop with an integral term, or run `sysid compensate`.',
            effect=f'It no longer turns by {abs(veer.value) * 172:.0f}° in 3 m.',
            chart=partial(charts.response, case, 'It turns whenever it drives.', 'x', 'yaw'),
        )
    return FINE if has_check(odometry, 'veer') else MEASURE


def _sideways_slip(case: Case) -> Examined:
    if case.calibration.base != MECANUM:
        return None
    odometry = usable_odometry(case.calibration)
    if not (odometry and odometry.side_ratio and odometry.speed_ratio):
        return MEASURE
    ratio = propagated(operator.truediv, odometry.side_ratio, odometry.speed_ratio)
    if not is_off(ratio, 1.0, NEGLIGIBLE):
        return FINE if is_closed(ratio) else MEASURE
    return Finding(
        detail=f'Sideways, the robot moves {ratio.value:.3f} times as far as it does ahead, for '
        'the same odometry.',
        cause='The rollers slip on this floor.',
        remedy=f"Multiply the odometry's y by {ratio.value:.3f}, and divide commands of y by it.",
        effect=_drift(case),
        chart=partial(charts.path_by_odometry, case),
    )


def _steering_offset(case: Case) -> Examined:
    odometry = case.calibration.odometry
    if case.calibration.base not in (ACKERMANN, TRICYCLE):
        return None
    if not (odometry and (offset := odometry.steering_offset)) or warned(odometry, SOURCE_CHECK):
        return MEASURE
    if not is_off(offset, 0.0, OFFSET_MATTERS):
        return FINE if odometry.wheelbase and is_closed(offset) else _WHEELBASE
    length = odometry.wheelbase.value if odometry.wheelbase else None
    return Finding(
        detail=f'Steering straight, the wheels point {abs(offset.value):.3f} rad to the '
        f'{"left" if offset.value > 0 else "right"}.',
        cause="The servo's centre or the linkage is off.",
        remedy=f'Add {-offset.value:+.4f} rad to the commanded angle, or trim the linkage.',
        effect=f'It drives straight, not on a circle of {length / abs(offset.value):.0f} m radius.'
        if length
        else 'It drives straight when told to.',
        diff=fixes.by_export(case, 'vesc', '^steering_angle_to_servo'),
        chart=partial(_steering_chart, case),
    )


def _steering_gain(case: Case) -> Examined:
    odometry = case.calibration.odometry
    if case.calibration.base != ACKERMANN:
        return None
    if not (odometry and (ratio := odometry.curvature_ratio)) or warned(odometry, SOURCE_CHECK):
        return _WHEELBASE
    if not (check := warned(odometry, 'curvature_ratio')):
        return FINE
    return Finding(
        detail=check.detail,
        cause="The servo's gain is wrong, or the driver's wheelbase.",
        remedy=f'Measure the wheelbase. If it is right, divide the angle by {ratio.value:.3f}.',
        effect=f'A circle that should have a radius of 2 m no longer has {2 / ratio.value:.2f} m.',
        diff=fixes.by_export(case, 'vesc', '^steering_angle_to_servo')
        or fixes.by_export(case, 'ros2_control', _SIZES),
        chart=partial(_steering_chart, case),
    )


def _steering_chart(case: Case) -> Chart | None:
    if 'steer' in case.axes:
        return charts.steady_response(case, 'steer')
    return charts.path_by_odometry(case)


def _size_finding(case: Case, detail: str, cause: str, remedy: str, factor: Estimate) -> Finding:
    """The sizes act on each other, so each of their findings has the diff of all."""
    diff = fixes.by_export(case, 'ros2_control', _SIZES)
    diff += fixes.by_export(case, 'vesc', '^speed_to_erpm_gain')
    return Finding(
        detail=detail,
        cause=cause,
        remedy=f'{remedy} {_AS_LOADED}' if diff else remedy,
        effect=_drift(case),
        diff=diff,
        chart=partial(charts.path_by_odometry, case),
        is_serious=abs(factor.value - 1) > _SERIOUS,
    )


def _drift(case: Case) -> str:
    """Return the held-out drift before and after: of the heading, if that gains far more."""
    found, options = case.calibration.odometry, []
    for key, scale, unit, weight in (('drift', 1000, ' mm', 0.7), ('heading_drift', 57.3, '°', 1)):
        before, after = (getattr(found, f'{key}_{when}', None) for when in ('before', 'after'))
        if before and after is not None:
            sizes = (f'{float(f"{scale * one:.2g}"):g}{unit}' for one in (after, before))
            options.append((weight * after / before, *sizes))
    if not (found and options):
        return 'The odometry matches the true motion.'
    _, after, before = min(options)
    return (
        f'With all sizes right, it drifts {after} in {found.drift_seconds:.0f} s of held-out '
        f'driving, where it now drifts {before}.'
    )


BROKEN = (Diagnosis('encoder_reversed', _encoder_reversed), Diagnosis('dead_wheel', _dead_wheel))
DIAGNOSES = (
    Diagnosis('wheel_radius', _wheel_radius),
    Diagnosis('wheel_separation', _wheel_separation),
    Diagnosis('steering_offset', _steering_offset),
    Diagnosis('steering_gain', _steering_gain),
    Diagnosis('veer', _veer),
    Diagnosis('sideways_slip', _sideways_slip),
)
