"""ros2_control's diff_drive_controller: its names, signs and defaults."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from sysid_ros.export.choices import since
from sysid_ros.export.measured import Limits, accepted, limits, wheel_factors
from sysid_ros.export.rules import Changes, Kind, is_number, negative
from sysid_ros.export.text import rounded, written
from sysid_ros.motion.calibration import Calibration

NODES = ('diff_drive_controller',)
SOUGHT = 'a diff_drive_controller, known by its left_wheel_names or wheel_separation'
MARK = 'left_wheel_names'
_PREFIXES = {'x': 'linear.x.', 'yaw': 'angular.z.'}


def propose(calibration: Calibration, distro: str, node: str, changes: Changes) -> bool:
    """Offer a node the values that it has parameters for. Return whether it is such a drive."""
    marks = {'left_wheel_names', 'wheel_separation'} & set(changes.current or ())
    if not marks and 'diff_drive' not in node.rpartition('/')[2]:
        return False
    for name, axis in accepted(calibration).items():
        if name in _PREFIXES:
            _speeds(limits(axis), _PREFIXES[name], distro, changes)
            _rates(limits(axis), _PREFIXES[name], distro, changes)
    for key, estimate in wheel_factors(calibration).items():
        factor, before = estimate.value, changes.now(key, 1.0)
        changes.offer(
            key, rounded(factor * before if is_number(before) else factor), Kind.FACT, 1.0
        )
    return True


def _switched_off(switch: str, distro: str, changes: Changes) -> bool:
    """Limits are off by default in Humble and on in Jazzy. Later releases have no switch."""
    return not since('kilted', distro) and changes.now(switch, distro == 'jazzy') is False


def _unset(key: str, changes: Changes) -> bool:
    value = changes.now(key, math.nan)
    return is_number(value) and math.isnan(value)


def _speeds(found: Limits, prefix: str, distro: str, changes: Changes) -> None:
    switch, top, bottom = (
        prefix + k for k in ('has_velocity_limits', 'max_velocity', 'min_velocity')
    )
    off = _switched_off(switch, distro, changes)
    if not off and not _unset(top, changes):
        before = changes.now(top, math.nan)
        changes.offer(top, found.forward, Kind.CAP, math.nan)
        if _unset(bottom, changes) and is_number(before):  # then it is minus the maximum
            if found.reverse is not None:
                changes.values[bottom] = -min(found.reverse, float(before))
        else:
            changes.offer(bottom, negative(found.reverse), Kind.CAP, math.nan)
    elif found.forward is not None and _would_bind(top, bottom, found.reverse, changes):
        changes.notes.append(
            f'{top} is not set, as that would bring your {bottom} into force. The measured value '
            f'is {written(found.forward)}.'
        )
    elif found.forward is not None:
        changes.values |= {switch: True} if off else {}
        changes.values[top] = found.forward
        changes.values |= {bottom: -found.reverse} if found.reverse else {}
    elif found.reverse is not None:
        changes.notes.append(
            f'{bottom} is not set, as it acts only beside {top}. The measured value is '
            f'{written(-found.reverse)}.'
        )


def _would_bind(top: str, bottom: str, reverse: float | None, changes: Changes) -> bool:
    """Whether an idle minimum is the user's own, rather than one that a measured value replaces."""
    if _unset(bottom, changes):
        return False
    value = changes.now(bottom, math.nan)
    if reverse is None or not is_number(value):
        return True
    return bool(abs(value) < reverse and not value == changes.now(top, math.nan) == 0)


class _Rate(NamedTuple):
    """A limit of acceleration or braking. If it is not set, it follows one of its `leaders`.

    The controller's manual and its code name different ones, so the strongest is assumed.
    """

    key: str
    value: float | None
    kind: Kind
    leaders: tuple[str, ...] = ()
    sign: float = -1.0


def _rates(found: Limits, prefix: str, distro: str, changes: Changes) -> None:
    if found.rate is None:
        return
    rates, switch = _rate_keys(found, prefix, distro), prefix + 'has_acceleration_limits'
    top, off = rates[0].key, _switched_off(switch, distro, changes)
    if off or _unset(top, changes):
        _start_limiting(found, prefix, {rate.key: rate.value for rate in rates}, changes)
        if off and top in changes.values:
            changes.values[switch] = True
        return
    before = {rate.key: changes.now(rate.key, math.nan) for rate in rates}
    implied = {}
    for key, _, _, leaders, sign in rates:
        if leaders and _unset(key, changes):
            followed = [before[leader] for leader in leaders]
            if not all(map(is_number, followed)):
                changes.notes.append(f'{prefix}* rates are kept, as one is not a plain number.')
                return
            before[key] = implied[key] = sign * max(abs(float(one)) for one in followed)
    trial = Changes(before, changes.lower_braking, notes=changes.notes)
    for key, value, kind, *_ in rates:
        trial.offer(key, value, kind, math.nan)
    if any(value != before[key] for key, value in trial.values.items()):
        # A key that follows another is written out, or it would move with that one.
        changes.values |= implied | trial.values


def _rate_keys(found: Limits, prefix: str, distro: str) -> list[_Rate]:
    top, brake = prefix + 'max_acceleration', prefix + 'max_deceleration'
    if since('jazzy', distro):
        return [
            _Rate(top, found.accel, Kind.CAP),
            _Rate(f'{top}_reverse', negative(found.accel), Kind.CAP, (top,)),
            _Rate(brake, negative(found.brake), Kind.BRAKE, (top, f'{top}_reverse')),
            _Rate(f'{brake}_reverse', found.brake, Kind.BRAKE, (top, brake), 1.0),
        ]
    # Humble picks a rate by the sign of the change, so max_acceleration also brakes in reverse.
    linear = prefix == _PREFIXES['x']
    size, kind = (found.brake, Kind.BRAKE) if linear else (found.falling, Kind.BOTH)
    return [
        _Rate(top, found.rising, Kind.BOTH),
        _Rate(prefix + 'min_acceleration', negative(size), kind, (top,)),
    ]


def _start_limiting(
    found: Limits, prefix: str, values: dict[str, float | None], changes: Changes
) -> None:
    """Switch the limiter on. It limits speeding up and braking together, or neither."""
    measured = {key: value for key, value in values.items() if value is not None}
    both = found.accel is not None and found.brake is not None
    if both and changes.lower_braking:
        changes.values |= measured
        return
    listed = ', '.join(f'{key} {written(value)}' for key, value in measured.items())
    remedy = (
        'Add --lower-braking to write them.'
        if both
        else 'Only one of the two was measured: set both yourself, and then use --merge.'
    )
    changes.notes.append(
        f'The rate limits of {prefix[:-1]} are not set, as they limit braking along with speeding '
        f'up. Measured: {listed}. {remedy}'
    )


def advise(calibration: Calibration, distro: str) -> Iterator[str]:
    """Say what the controller has no parameter for, and what to do instead."""
    axes = accepted(calibration)
    yield (
        'diff_drive_controller has no parameter for the time constant, the delay or a dead-band. '
        "They belong to the motors' own controller. To plan round them, export --to nav2."
    )
    if not since('jazzy', distro):
        yield (
            'In humble, max_acceleration also limits braking in reverse, and min_acceleration '
            'speeding up in reverse.'
        )
    if 'y' in axes:
        yield 'A differential drive has no y, so nothing of that axis is exported.'
    if any(axis.odometry_window for axis in axes.values()):
        yield 'The odometry is a rolling mean. A smaller velocity_rolling_window_size lags less.'
    if wheel_factors(calibration):
        yield (
            'A wheel multiplier is the measured factor times its value during the run, which is '
            'taken from the --merge file, or else to be 1. Calibrate again with the new ones.'
        )
    else:
        yield 'The wheel multipliers were not measured. Calibrate with reference_topic for them.'
