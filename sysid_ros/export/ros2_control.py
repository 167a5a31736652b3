"""Exports to ros2_control's diff_drive_controller: its parameters, signs and defaults.

Where braking follows `max_acceleration` by default, it is written out before that is lowered. A
speed limiter is not switched on if that would bring a `min_velocity` of the user's into force.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from sysid_ros.bases.drives import ACKERMANN, MECANUM, TRICYCLE
from sysid_ros.export import drive_odometry, mecanum, steering_controllers
from sysid_ros.export.controlled_axis import (
    ControlledAxis,
    Parameters,
    number,
    size,
)
from sysid_ros.export.controllers import NodeFamily, ParameterTarget, export_parameters
from sysid_ros.export.distros import is_at_least
from sysid_ros.export.interface import Export, Request
from sysid_ros.export.measured import Limits, accepted, limits, passed
from sysid_ros.export.rules import ParameterEdits, ParameterKind, negative
from sysid_ros.export.start_stop import ControllerLimiter, NotModelledError
from sysid_ros.export.text import Note, Value, is_number, to_yaml, warning
from sysid_ros.motion import wheels
from sysid_ros.motion.calibration import Calibration

_PREFIXES = {'x': 'linear.x.', 'yaw': 'angular.z.'}
_SPEEDS = ('max_velocity', 'min_velocity')


def export(request: Request) -> Export:
    """Return the controller's parameters, as a file of their own or merged into the user's."""
    calibration = request.calibration
    if not (calibration.odometry and calibration.odometry.accepted):
        accepted(calibration)
    base = calibration.base or (calibration.odometry and calibration.odometry.base)
    if base == ACKERMANN:
        target = ParameterTarget(
            'ros2_control', [steering_controllers.FAMILY], steering_controllers.advise
        )
    elif base == MECANUM and mecanum.is_meant(request):
        target = ParameterTarget('ros2_control', [mecanum.FAMILY], mecanum.advise)
    elif base == TRICYCLE:
        target = ParameterTarget('ros2_control', [drive_odometry.TRICYCLE], lambda *_: iter(()))
    else:
        sought = 'a diff_drive_controller, known by its left_wheel_names or wheel_separation'
        drive = NodeFamily(('diff_drive_controller',), sought, _propose, 'left_wheel_names')
        target = ParameterTarget('ros2_control', [drive], _advise)
    result = export_parameters(target, request)
    return replace(result, summary=[*result.summary, *drive_odometry.for_firmware(calibration)])


def _propose(calibration: Calibration, distro: str, node: str, edits: ParameterEdits) -> bool:
    """Offer a node the values that it has parameters for. Return whether it is such a drive."""
    marks = {'left_wheel_names', 'wheel_separation'} & set(edits.current or ())
    if not marks and 'diff_drive' not in node.rpartition('/')[2]:
        return False
    for name, axis in passed(calibration).items():
        if name in _PREFIXES:
            prefix = _PREFIXES[name]
            controlled = ControlledAxis(axis, partial(_limiters, prefix, distro))
            _speeds(limits(axis), prefix, distro, edits, controlled)
            _rates(limits(axis), prefix, distro, edits, controlled)
    _multipliers(calibration, edits)
    drive_odometry.propose_differential(calibration, edits)
    return True


def _multipliers(calibration: Calibration, edits: ParameterEdits) -> None:
    """Offer the multipliers of a calibration whose wheels were measured through its axes."""
    sizes = (edits.now('wheel_separation', None), edits.now(wheels.SEPARATION, 1.0))
    separation = math.prod(sizes) if all(is_number(one) and one > 0 for one in sizes) else None
    factors = wheels.corrections(calibration, separation)
    # The factors rest on each other: a radius also scales the rate of turn.
    if odd := [key for key in factors if not is_number(edits.now(key, 1.0))]:
        listed = ', '.join(f'{key} by {factor:.4f}' for key, factor in factors.items())
        edits.notes.append(
            f'The wheel multipliers are kept, as {odd[0]} is not a plain number. Multiply {listed}.'
        )
        return
    for key, factor in factors.items():
        edits.values[key] = float(f'{factor * edits.now(key, 1.0):.5g}')
        edits.kinds[key] = ParameterKind.WHEEL
    for key, estimate in wheels.measured_factors(calibration).items():
        if key not in factors:
            edits.notes.append(
                f'{key} is not corrected, as the data do not show that this would help. Its factor '
                f'is {estimate.value:.3f} ({estimate.low:.3f} to {estimate.high:.3f}).'
            )
    left, right = map(factors.get, wheels.RADII)
    if left == right and (veer := wheels.supported_veer(calibration)):
        remedy = (
            'That is too much for unequal wheels: check the reference and the drive.'
            if separation
            else 'That needs wheel_separation: use --merge with a file that holds it as a number.'
        )
        edits.notes.append(f'The veer of {veer.value:.3g} rad/m is not corrected. {remedy}')


def _limiters(prefix: str, distro: str, parameters: Parameters) -> list[ControllerLimiter]:
    """Return the controller's clamp, which starts from its last command in every release."""
    speeds, rates = (math.inf, math.inf), [math.inf] * 4
    if not _is_switched_off(prefix + 'has_velocity_limits', distro, parameters):
        top, bottom = (number(parameters, prefix + k, math.nan) for k in _SPEEDS)
        if not math.isnan(top):
            speeds = (top, top if math.isnan(bottom) else -bottom)
    off = _is_switched_off(prefix + 'has_acceleration_limits', distro, parameters)
    if not off and not _is_unset(prefix + 'max_acceleration', parameters):
        keys = _rate_keys(Limits(), prefix, distro)
        given = {**parameters, **_implied(keys, parameters)}
        sizes = [size(given, rate.key, math.nan) for rate in keys]
        rates = [sizes[i] for i in ((0, 2, 1, 3) if is_at_least('jazzy', distro) else (0, 1, 1, 0))]
    accel, brake, reverse_accel, reverse_brake = rates
    return [ControllerLimiter(speeds, (accel, brake, reverse_accel, reverse_brake))]


def _is_switched_off(switch: str, distro: str, parameters: Parameters) -> bool:
    """Return whether a limit is off: by default in Humble, not in Jazzy, and never later."""
    return not is_at_least('kilted', distro) and parameters.get(switch, distro == 'jazzy') is False


def _is_unset(key: str, parameters: Parameters) -> bool:
    value = parameters.get(key, math.nan)
    return is_number(value) and math.isnan(value)


def _speeds(
    found: Limits, prefix: str, distro: str, edits: ParameterEdits, controlled: ControlledAxis
) -> None:
    switch, top, bottom = (prefix + key for key in ('has_velocity_limits', *_SPEEDS))
    current = edits.current or {}
    off = _is_switched_off(switch, distro, current)
    if not off and not _is_unset(top, current):
        before = current[top]
        # Unless it is set, the minimum is minus the maximum. It is written out before that moves.
        follows = _is_unset(bottom, current) and is_number(before)
        implied: dict[str, Value] = {bottom: -float(before)} if follows else {}
        trial = replace(edits, current={**current, **implied}, values=dict(edits.values))
        trial.offer(top, found.forward, ParameterKind.CAP, math.nan, controlled)
        trial.offer(bottom, negative(found.reverse), ParameterKind.CAP, math.nan, controlled)
        if trial.values != edits.values:
            edits.values |= trial.values | ({} if bottom in trial.values else implied)
    elif found.forward is not None and _would_bind(top, bottom, found.reverse, edits):
        edits.notes.append(
            f'{top} is not set, as that would bring your {bottom} into force. The measured value '
            f'is {to_yaml(found.forward)}.'
        )
    elif found.forward is not None:
        values: dict[str, Value] = {switch: True} if off else {}
        values |= {top: found.forward} | ({bottom: -found.reverse} if found.reverse else {})
        if harm := edits.predicted_harm(controlled, values):
            edits.notes.append(
                f'{top} is not set. The measured value is {to_yaml(found.forward)}, but {harm}.'
            )
        else:
            edits.values |= values
            edits.kinds |= dict.fromkeys((top, bottom), ParameterKind.CAP)
    elif found.reverse is not None:
        edits.notes.append(
            f'{bottom} is not set, as it acts only beside {top}. The measured value is '
            f'{to_yaml(-found.reverse)}.'
        )


def _would_bind(top: str, bottom: str, reverse: float | None, edits: ParameterEdits) -> bool:
    """Return whether an idle minimum is the user's own, and no measured value replaces it."""
    if _is_unset(bottom, edits.current or {}):
        return False
    value = edits.now(bottom, math.nan)
    if reverse is None or not is_number(value):
        return True
    return bool(abs(value) < reverse and not value == edits.now(top, math.nan) == 0)


class _Rate(NamedTuple):
    """A limit of acceleration or braking. If it is not set, it follows one of its `leaders`.

    The controller's manual and its code name different ones, so the strongest is assumed.
    """

    key: str
    value: float | None
    kind: ParameterKind
    leaders: tuple[str, ...] = ()
    sign: float = -1.0


def _rates(
    found: Limits, prefix: str, distro: str, edits: ParameterEdits, controlled: ControlledAxis
) -> None:
    if found.rate is None:
        return
    rates, switch = _rate_keys(found, prefix, distro), prefix + 'has_acceleration_limits'
    current = edits.current or {}
    off = _is_switched_off(switch, distro, current)
    if off or _is_unset(rates[0].key, current):
        _start_limiting(found, prefix, rates, {switch: True} if off else {}, edits, controlled)
        return
    try:
        implied = _implied(rates, current)
    except NotModelledError:
        edits.notes.append(f'{prefix}* rates are kept, as one is not a plain number.')
        return
    before = {**current, **implied}
    trial = replace(edits, current=before, values=dict(edits.values))
    for key, value, kind, *_ in rates:
        trial.offer(key, value, kind, math.nan, controlled)
    if any(trial.values.get(key, before[key]) != before[key] for key, *_ in rates):
        # A key that follows another is written out, or it would move with that one.
        edits.values |= implied | trial.values


def _implied(rates: list[_Rate], parameters: Parameters) -> dict[str, float]:
    """Return the values of the rates that are not set."""
    implied: dict[str, float] = {}
    for key, _, _, leaders, sign in rates:
        if leaders and _is_unset(key, parameters):
            known = {**parameters, **implied}
            implied[key] = sign * max(size(known, leader, math.nan) for leader in leaders)
    return implied


def _rate_keys(found: Limits, prefix: str, distro: str) -> list[_Rate]:
    top, brake = prefix + 'max_acceleration', prefix + 'max_deceleration'
    if is_at_least('jazzy', distro):
        return [
            _Rate(top, found.accel, ParameterKind.CAP),
            _Rate(f'{top}_reverse', negative(found.accel), ParameterKind.CAP, (top,)),
            _Rate(brake, negative(found.brake), ParameterKind.BRAKE, (top, f'{top}_reverse')),
            _Rate(f'{brake}_reverse', found.brake, ParameterKind.BRAKE, (top, brake), 1.0),
        ]
    # Humble picks a rate by the sign of the change, so max_acceleration also brakes in reverse.
    linear = prefix == _PREFIXES['x']
    size, kind = (
        (found.brake, ParameterKind.BRAKE) if linear else (found.falling, ParameterKind.BOTH)
    )
    return [
        _Rate(top, found.rising, ParameterKind.BOTH),
        _Rate(prefix + 'min_acceleration', negative(size), kind, (top,)),
    ]


def _start_limiting(
    found: Limits,
    prefix: str,
    rates: list[_Rate],
    switch: dict[str, Value],
    edits: ParameterEdits,
    controlled: ControlledAxis,
) -> None:
    """Switch the limiter on. It limits speeding up and braking together, or neither."""
    measured = {rate.key: rate.value for rate in rates if rate.value is not None}
    values = {**measured, **switch}
    if found.accel is None or found.brake is None:
        remedy = 'Only one of the two was measured: set both yourself, and then use --merge.'
    elif harm := edits.predicted_harm(controlled, values):
        remedy = f'With them, {harm}.'
    elif not edits.lower_braking:
        remedy = 'Add --lower-braking to write them.'
    else:
        edits.values |= values
        edits.kinds |= {rate.key: rate.kind for rate in rates}
        return
    listed = ', '.join(f'{key} {to_yaml(value)}' for key, value in measured.items())
    edits.notes.append(
        f'The rate limits of {prefix[:-1]} are not set, as they limit braking along with speeding '
        f'up. Measured: {listed}. {remedy}'
    )


def _advise(calibration: Calibration, distro: str, top_speeds: Iterable[float]) -> Iterator[Note]:
    """Yield what the controller has no parameter for, and what to do instead."""
    axes = passed(calibration)
    if axes:
        yield Note(
            'diff_drive_controller has no parameter for the time constant, the delay or a '
            "dead-band. They belong to the motors' own controller. To plan round them, export "
            '--to nav2.'
        )
    if axes and not is_at_least('jazzy', distro):
        yield Note(
            'In humble, max_acceleration also limits braking in reverse, and min_acceleration '
            'speeding up in reverse.',
            is_warning=any(limits(axis).rate for axis in axes.values()),
        )
    if 'y' in axes:
        yield warning('A differential drive has no y, so nothing of that axis is exported.')
    if any(axis.odometry_window for axis in axes.values()):
        yield Note(
            'The odometry is a rolling mean. A smaller velocity_rolling_window_size lags less.'
        )
    if calibration.odometry and calibration.odometry.accepted:
        return
    if misscaled := wheels.misscaled(axes):
        yield warning(
            f'No wheel multiplier is written. The odometry of {" and ".join(misscaled)} is far off '
            'while the robot follows its commands, which no wheel size explains. Correct the '
            "odometry's publisher, and calibrate again."
        )
    elif wheels.measured_factors(calibration):
        yield warning(
            'A wheel multiplier is the measured factor times its value during the run, which is '
            'taken from the --merge file, or else to be 1. Calibrate again with the new ones.'
        )
    else:
        yield Note(
            'The wheel multipliers were not measured. Calibrate with reference_topic for them.'
        )
