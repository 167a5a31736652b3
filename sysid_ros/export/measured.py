"""The values of a calibration that may be exported: those measured, not those merely reached."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from sysid_ros.bases import ALL_AXES, UNITS
from sysid_ros.bases.drives import ACKERMANN
from sysid_ros.bases.wording import rate_unit
from sysid_ros.effects import EFFECTS, in_stage
from sysid_ros.effects.definition import Stage
from sysid_ros.errors import InputError
from sysid_ros.export.text import Note, rounded, warning
from sysid_ros.motion.calibration import AxisCalibration, Calibration, Estimate
from sysid_ros.motion.wheels import is_reversed
from sysid_ros.sensors.result import OdometryCalibration
from sysid_ros.text import join_words
from sysid_ros.verdict import Verdict

# Each kind of parameter that the exporters set or advise on, with the key that they read for it.
_PARAMETER_KINDS = {
    ('speed limit', 'speed_limit'),
    ('acceleration limit', 'accel_limit'),
    ('braking limit', 'brake_limit'),
    ('dead-band', 'deadband'),
    ('velocity window', 'odometry_window'),
}


@dataclass(frozen=True)
class Limits:
    """An axis's measured values, as sizes in the command's unit. None was not measured.

    A controller limits commands, so a robot of steady gain 0.5 that brakes at 1 m/s² has `brake` 2.
    The rates are the high ends of their intervals and the dead-band the low end, where each holds
    the robot back least. The speeds are the low ends: a ramp down from any higher command would
    begin before the robot slows.
    """

    forward: float | None = None
    reverse: float | None = None
    accel: float | None = None
    brake: float | None = None
    deadband: float | None = None
    delay: float | None = None

    @property
    def speed(self) -> float | None:
        """The speed for a parameter that holds in both directions."""
        return _least(self.forward, self.reverse)

    @property
    def rate(self) -> float | None:
        """The rate for a parameter that limits both speeding up and braking."""
        return _least(self.accel, self.brake)

    @property
    def rising(self) -> float | None:
        """The rate for an acceleration limit that also limits braking in the other direction."""
        return self.accel and self.rate

    @property
    def falling(self) -> float | None:
        """The rate for a braking limit that also limits speeding up in the other direction."""
        return self.brake and self.rate


def _least(*values: float | None) -> float | None:
    return min((value for value in values if value is not None), default=None)


def passed(calibration: Calibration) -> dict[str, AxisCalibration]:
    """Return the axes that may be exported, of which there may be none."""
    found = calibration.axes
    return {name: found[name] for name in ALL_AXES if name in found and found[name].accepted}


def accepted(calibration: Calibration) -> dict[str, AxisCalibration]:
    """Return the axes that may be exported. Raise InputError if there is none."""
    if axes := passed(calibration):
        return axes
    if calibration.axes:
        raise InputError(
            'No axis of this calibration passed, so there is nothing to export. Its `reasons` '
            'say what to change before you calibrate again.'
        )
    if any(section.accepted for section in calibration.sections.values()):
        raise InputError(
            'This calibration has no axes, as its log has no commands, so there is nothing to '
            'export to this target. Calibrate with commands, or export it with --to params.'
        )
    raise InputError(
        'This calibration failed, so there is nothing to export. Its `reasons` say what to change '
        'before you calibrate again.'
    )


def section_caveats(calibration: Calibration, *names: str) -> Iterator[Note]:
    """Yield warnings on those of the named sections, such as `odometry`, that need one."""
    for name, section in calibration.sections.items():
        if name not in names:
            continue
        if not section.accepted:
            yield warning(f'{name} failed its calibration, so nothing of it is exported.')
        elif section.verdict == Verdict.WARN:
            yield Note(f"{name} has a warning. The calibration's checks say why.")
    odometry = calibration.odometry
    if 'odometry' in names and odometry and odometry.accepted:
        if is_reversed(odometry):
            yield warning(
                'The odometry runs or turns the wrong way, so no size or variance is exported. '
                'Check the signs and the order of the wheels in the driver, and calibrate again.'
            )
        yield from (warning(check.detail) for check in odometry.checks if check.name == 'distance')
        if odometry.leans_on_wheels:
            yield warning(
                'The reference itself depends on the odometry, so the true errors may be larger '
                'than those measured, and no variance is lowered. Calibrate with a lidar.'
            )


def usable_odometry(calibration: Calibration) -> OdometryCalibration | None:
    """Return the odometry's section, if an outside measure gave one with the right signs."""
    odometry = calibration.odometry
    if not odometry or (odometry.base == ACKERMANN and not odometry.speed_ratio):
        return None  # a car's may hold only its steering
    return odometry if odometry.accepted and not is_reversed(odometry) else None


def measured_value(estimate: Estimate | None) -> float | None:
    """Return a value, unless it is absent or its interval is open above."""
    return estimate.value if estimate and math.isfinite(estimate.high) else None


def effects(axis: AxisCalibration) -> dict[str, float]:
    """Return the numbers of an axis's effects, without those that were not measured."""
    return {
        name: one.value for name, one in axis.effects.items() if measured_value(one) is not None
    }


def effects_without_parameter(axis: AxisCalibration) -> list[str]:
    """Return the names of an axis's effects that no export to a controller carries over."""
    found = (EFFECTS[name] for name in axis.effects)
    return [one.name for one in found if (one.exported_as, one.key) not in _PARAMETER_KINDS]


def limits(axis: AxisCalibration) -> Limits:
    """Return an axis's measured limits, dead-band and delay, in the command's unit."""
    gain = axis.steady_gain.low
    values = (
        _saturating(axis, 1),
        _saturating(axis, -1),
        *(
            rate.high / gain if rate and measured_value(rate) and gain > 0 else None
            for rate in (axis.accel_limit, axis.brake_limit)
        ),
        axis.deadband.low if axis.deadband and axis.deadband.low > 0 else None,
        measured_value(axis.delay),
    )
    return Limits(*(value and rounded(value) for value in values))


def _saturating(axis: AxisCalibration, sign: int) -> float | None:
    """Return the size of the command that reaches the speed limit, if the run sent as much."""
    speed, found = axis.speed_limit, axis.model.effects
    if not (speed and measured_value(speed) and speed.low > 0):
        return None
    size = speed.low / axis.steady_gain.high
    if 'speed-cap' in found:
        size += found.get('friction', 0.0)
    for effect in reversed(in_stage(Stage.COMMAND, tuple(found))):
        if effect.inverse and not effect.is_threshold:
            size = abs(effect.inverse(sign * size, found[effect.name], axis.model.full_command))
    if not axis.envelope:
        return size
    sent = axis.envelope.command.high if sign > 0 else -axis.envelope.command.low
    return size if sent >= size else None


def describe_axes(axes: Mapping[str, AxisCalibration]) -> str:
    """Return each axis with its steady gain and response time, for a summary."""
    return join_words(
        f'{name} (steady gain {axis.steady_gain.value:.3g}, response time '
        f'{axis.response_time.value:.3g} s)'
        for name, axis in axes.items()
    )


def caveats(calibration: Calibration) -> Iterator[Note]:
    """Yield notes on the axes that failed or warned, and on the limits that were not measured."""
    for name, axis in calibration.axes.items():
        if not axis.accepted:
            yield warning(f'{name} failed its calibration, so nothing of it is exported.')
            continue
        if axis.verdict == Verdict.WARN:
            yield warning(
                f"{name} has a warning. Read the calibration's reasons before you rely on it."
            )
        measured = {EFFECTS[effect].limit for effect in effects(axis)}
        if missing := [one for one in ('speed', 'acceleration', 'braking') if one not in measured]:
            yield Note(
                f'{name}: no limit of {" or ".join(missing)} was measured.{_reached(name, axis)}'
            )


def _reached(name: str, axis: AxisCalibration) -> str:
    if not axis.envelope:
        return ''
    unit = UNITS[name]
    spans = (
        (axis.envelope.speed, unit),
        (axis.envelope.acceleration, rate_unit(unit).replace('²', '^2')),
    )
    seen = ' and '.join(f'{s.low:.2g} to {s.high:.2g} {label}' for s, label in spans if s)
    return f' The run reached {seen}, which says only that the robot can do at least that.'
