"""A car's wheelbase, steering offset and understeer, for the `odometry` section.

The axis `steer` describes the turns that the odometry reports. An outside measure's ratios, where
there are any, carry that over to the true turns.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sysid_ros.bases.drives import ACKERMANN
from sysid_ros.data.estimate import Estimate, half_width, propagated
from sysid_ros.effects import in_stage
from sysid_ros.effects.definition import Stage
from sysid_ros.motion.calibration import AxisCalibration
from sysid_ros.motion.dynamics.response import targets_of
from sysid_ros.motion.estimation.objective import AxisFit
from sysid_ros.motion.steering.car_log import USUAL_ANGLE, CarLog, extra_term
from sysid_ros.motion.wheels import NEGLIGIBLE, Correction, is_closed, is_reversed, odometry_ratios
from sysid_ros.sensors.odometry_checks import check, is_off
from sysid_ros.sensors.result import OdometryCalibration
from sysid_ros.verdict import Check, Verdict, worst

SOURCE_CHECK = 'steering_source'
OFFSET_MATTERS, RATIO_MATTERS = 0.005, 0.02  # rad, and a share of the curvature
_UNKNOWN_SCALE = 3.0  # the factor by which an assumed steering angle may be off
_AT_ONCE = 0.02  # s of time constant, which no steering reaches


def with_steering(
    odometry: OdometryCalibration | None, car: CarLog, axis: AxisCalibration, fit: AxisFit
) -> OdometryCalibration:
    """Return the section with the steering's values and checks added."""
    if not (odometry and odometry.accepted and not is_reversed(odometry)):
        causes = (one for one in (odometry.checks if odometry else ()) if one.verdict != 'pass')
        kept = tuple(replace(one, verdict=Verdict.WARN) for one in causes)
        odometry = OdometryCalibration(verdict=Verdict.PASS, created=axis.created, checks=kept)
    odometry = _with_values(replace(odometry, base=ACKERMANN), car, axis, fit)
    checks = (*_checks(odometry, car, axis), *odometry.checks)
    return replace(odometry, checks=checks, verdict=worst(one.verdict for one in checks))


def _with_values(
    odometry: OdometryCalibration, car: CarLog, axis: AxisCalibration, fit: AxisFit
) -> OdometryCalibration:
    geometry, joint = car.geometry, car.joint
    ratios = zip(odometry_ratios(odometry), Correction(), strict=True)
    speed, turn, veer = (one if is_closed(one) else _exact(none) for one, none in ratios)
    slope, angle = _linearised(fit)
    length = joint.wheelbase if joint else _exact(geometry.wheelbase)

    def effective(gain: float, speed: float, turn: float) -> float:
        """The wheelbase at which the commanded angle gives the true curvature."""
        reached = math.tan(min(slope * gain * angle, 1.4))
        return geometry.wheelbase * math.tan(angle) / reached * speed / turn

    measured = (axis.steady_gain, speed, turn)
    driver, ratio = geometry.twist_wheelbase or (car.commands_angles and car.given), None
    if driver:
        ratio = propagated(lambda *values: driver / effective(*values), *measured)
    if joint or _is_odometry_by_wheelbase(odometry, car):
        wheelbase = propagated(lambda own, speed, turn: own * speed / turn, length, speed, turn)
    elif car.given and not geometry.twist_wheelbase:
        wheelbase = _exact(car.given)
    else:
        wheelbase = propagated(effective, *measured)

    def true_offset(own: float, trim: float, speed: float, turn: float, veer: float) -> float:
        return math.atan(
            wheelbase.value * (turn * math.tan(own + trim) / length.value + veer) / speed
        )

    own = axis.offset or extra_term(fit, np.ones(len(fit.series)))[0]
    trim = half_width(joint.offset) if joint else 0.0  # which the measured angle holds already
    offset = propagated(true_offset, own, Estimate(0.0, -trim, trim), speed, turn, veer)
    understeer = car.understeer(fit)[0]
    scale = wheelbase.value / geometry.wheelbase / speed.value**2
    has_scale = bool(car.given or joint or car.commands_angles)
    return replace(
        odometry,
        wheelbase=wheelbase if has_scale else None,
        curvature_ratio=ratio,
        from_wheel_angles=bool(joint),
        steering_offset=offset if has_scale else _of_unknown_scale(offset),
        understeer=propagated(scale.__mul__, understeer) if understeer and has_scale else None,
    )


def _is_odometry_by_wheelbase(odometry: OdometryCalibration, car: CarLog) -> bool:
    """Return whether the odometry's curvature is off, as that of a driver's wheelbase would be.

    It then comes from the steering joints, and tells the wheelbase from the steering's gain.
    """
    speed, turn, _ = odometry_ratios(odometry).correction()
    return bool(car.given and car.geometry.twist_wheelbase and abs(turn / speed - 1) > NEGLIGIBLE)


def _exact(value: float) -> Estimate:
    return Estimate(value, value, value)


def _of_unknown_scale(found: Estimate) -> Estimate:
    ends = [end * _UNKNOWN_SCALE**power for end in (found.low, found.high) for power in (-1, 1)]
    return Estimate(found.value, min(ends), max(ends))


def _linearised(fit: AxisFit) -> tuple[float, float]:
    """Return the mean slope of the command's static maps, and the angle at which it counts most."""
    model, commands = fit.model, fit.series.commands()
    if lock := min((value for name, value in model.effects.items() if 'speed-' in name), default=0):
        commands = commands.clip(-lock / model.steady_gain, lock / model.steady_gain)
    maps = {one.name: model.effects[one.name] for one in in_stage(Stage.COMMAND, fit.effects)}
    targets, power = (
        targets_of(replace(model, steady_gain=1.0, effects=maps), commands),
        commands**2,
    )
    angle = math.sqrt(power @ power / power.sum())
    return max(float(targets @ commands / power.sum()), 1e-3), min(angle, 1.0)


def _checks(found: OdometryCalibration, car: CarLog, axis: AxisCalibration) -> Iterator[Check]:
    offset, ratio = found.steering_offset, found.curvature_ratio
    assert offset
    if not found.sources and not car.joint and axis.time_constant.high < _AT_ONCE:
        yield check(
            SOURCE_CHECK,
            True,
            "The turn rate repeats the steering command with no lag, as a VESC's odometry does. "
            'It then shows nothing of the true steering. Record an IMU or a lidar too.',
        )
        return
    side, off = 'left' if offset.value > 0 else 'right', is_off(offset, 0.0, OFFSET_MATTERS)
    pulls = f'Commanded straight, the car steers {abs(offset.value):.3f} rad to the {side}.'
    straight = f'This drive shows no steering offset ({offset.value:+.3f} rad).'
    if found.wheelbase or not is_off(offset, 0.0, 0.0):
        yield check('steering_offset', off, pulls if off else straight)
    if ratio:
        off = is_off(ratio, 1.0, RATIO_MATTERS)
        detail = f'It turns {ratio.value:.3f} times as sharply as commanded.'
        yield check('curvature_ratio', off, detail)
    yield check('wheelbase', not found.wheelbase, _assumption(found, car))
    if found.understeer:
        kind = 'understeers' if found.understeer.value > 0 else 'oversteers'
        size = abs(found.understeer.value)
        yield check('understeer', False, f'It {kind} by {size:.2g} rad per m/s² in a turn.')


def _assumption(found: OdometryCalibration, car: CarLog) -> str:
    """Return a sentence on what the wheelbase and the steering gain rest on."""
    if car.joint:
        return 'The wheelbase is fitted to the steering joint and the turn rate.'
    if car.given and not car.geometry.twist_wheelbase:
        return 'The wheelbase is taken as given. An error in it shows as steering gain.'
    if _is_odometry_by_wheelbase(found, car):
        return f"The wheelbase found corrects the odometry, if the driver's is {car.given:g} m."
    if car.given:
        return (
            f"The driver's wheelbase is taken to be {car.given:g} m. The one found assumes that "
            'the wheels take the angle that it asks for: a steering gain would look the same.'
        )
    if car.commands_angles:
        return (
            'The steering gain is assumed to be 1, and the wheelbase follows from that. To '
            'measure the gain, give wheelbase.'
        )
    assumed = 'The command is taken for an angle in rad'
    if car.geometry.twist_wheelbase:
        assumed = f'The sharpest turns are assumed to need {USUAL_ANGLE:g} rad'
    return f'{assumed}, so the steering angles and their offset have no true scale. Give wheelbase.'
