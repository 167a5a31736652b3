"""What a calibration measured, told apart from what its run merely reached."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from sysid_ros.bases.planar import AXES, UNITS
from sysid_ros.effects import KEYS
from sysid_ros.errors import InputError
from sysid_ros.export.text import rounded
from sysid_ros.motion.calibration import AxisCalibration, Calibration, Estimate
from sysid_ros.verdict import Verdict

LIMITS = {'speed_limit': 'speed', 'accel_limit': 'acceleration', 'brake_limit': 'braking'}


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
        """For a parameter that holds in both directions."""
        return _least(self.forward, self.reverse)

    @property
    def rate(self) -> float | None:
        """For a parameter that limits both speeding up and braking."""
        return _least(self.accel, self.brake)

    @property
    def rising(self) -> float | None:
        """For an acceleration limit that also limits braking in the other direction."""
        return self.accel and self.rate

    @property
    def falling(self) -> float | None:
        """For a braking limit that also limits speeding up in the other direction."""
        return self.brake and self.rate


def _least(*values: float | None) -> float | None:
    return min((value for value in values if value is not None), default=None)


def accepted(calibration: Calibration) -> dict[str, AxisCalibration]:
    """Return the axes that may be exported. Raise InputError if there is none."""
    found = calibration.axes
    axes = {name: found[name] for name in AXES if name in found and found[name].accepted}
    if not axes:
        raise InputError(
            'No axis of this calibration passed, so there is nothing to export. Its `reasons` '
            'say what to change before you calibrate again.'
        )
    return axes


def measured_value(estimate: Estimate | None) -> float | None:
    """Return a value, unless it is absent or its interval is open above."""
    return estimate.value if estimate and math.isfinite(estimate.high) else None


def effects(axis: AxisCalibration) -> dict[str, float]:
    """Return the numbers of an axis's effects, without those that were not measured."""
    found = axis.model.effects.items()
    return {
        name: value
        for name, value in found
        if measured_value(getattr(axis, KEYS[name])) is not None
    }


def limits(axis: AxisCalibration) -> Limits:
    """Return what an axis offers a controller."""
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
    if sign < 0:
        size /= found.get('reverse', 1.0)
    full = axis.model.full_command
    size = full * (size / full) ** (1 / found.get('curve', 1.0)) + found.get('deadzone', 0.0)
    sent = axis.envelope and (
        axis.envelope.command.high if sign > 0 else -axis.envelope.command.low
    )
    return size if sent is None or sent >= size else None


def caveats(calibration: Calibration) -> Iterator[str]:
    """Say which axes failed or warned, and which limits were not measured."""
    for name, axis in calibration.axes.items():
        if not axis.accepted:
            yield f'{name} failed its calibration, so nothing of it is exported.'
            continue
        if axis.verdict == Verdict.WARN:
            yield f"{name} has a warning. Read the calibration's reasons before you rely on it."
        missing = [
            word for key, word in LIMITS.items() if measured_value(getattr(axis, key)) is None
        ]
        if missing:
            yield f'{name}: no limit of {" or ".join(missing)} was measured.{_reached(name, axis)}'


def _reached(name: str, axis: AxisCalibration) -> str:
    if not axis.envelope:
        return ''
    unit = UNITS[name]
    spans = ((axis.envelope.speed, unit), (axis.envelope.acceleration, f'{unit}^2'))
    seen = ' and '.join(f'{s.low:.2g} to {s.high:.2g} {label}' for s, label in spans if s)
    return f' The run reached {seen}, which says only that the robot can do at least that.'
