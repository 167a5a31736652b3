"""A car's log with the axes x and steer, and the geometry at which its angle is measured."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sysid_ros.bases.car import STEER, USUAL_WHEELBASE
from sysid_ros.data.arrays import inverse_gram
from sysid_ros.data.estimate import Estimate
from sysid_ros.data.log import Array, Log
from sysid_ros.motion.dynamics.lag import ZeroOrderHold
from sysid_ros.motion.estimation.objective import GAIN, AxisFit
from sysid_ros.motion.estimation.series import Series
from sysid_ros.motion.steering.geometry import (
    SteeringGeometry,
    asks_by_twist,
    curvatures,
    has_turn_rate,
    neighbours_mean,
    speed_and_turn_rate,
    speed_limits,
)
from sysid_ros.motion.steering.joint import JointGeometry, fit_joint, shows_understeer
from sysid_ros.motion.validation.residuals import normal_equations
from sysid_ros.verdict import Check, Verdict

USUAL_ANGLE = 0.35  # rad; the sharpest twist is taken to need this, if nothing gives the scale
_SETTLED = 0.02  # a change of the angle's scale that is worth no other fit
_RAMP = 0.6  # s that a limiter may take for a change of speed
_REVERSED = Check('table', Verdict.PASS, 'A positive command steers right, so its sign is turned.')


@dataclass(frozen=True, eq=False)
class CarLog:
    """A log as it was read, and how its steering is measured.

    Attributes:
        given: The setting `wheelbase`.
        joint: What a steering joint shows, if there is one that explains the turns.
    """

    raw: Log
    geometry: SteeringGeometry
    given: float | None
    joint: JointGeometry | None

    @classmethod
    def of(cls, log: Log, wheelbase: float | None) -> 'CarLog':
        """Choose the geometry: by a steering joint, else the given wheelbase, else the commands."""
        parts = [part for part in log.segments if 'x' in part.commands and len(part.command_times)]
        by_twist = [curvatures(part.commands) for part in parts if asks_by_twist(part.commands)]
        speeds = np.concatenate([[], *(part.velocities.get('x', ()) for part in parts)])
        geometry = SteeringGeometry(1.0, 0.0, None, *speed_limits(speeds))
        if not by_twist and (slope := _curvature_per_command(log, geometry)) < 0:
            log = _with_sign_turned(log) if _is_unit_unknown(log) else log
        if joint := fit_joint(log):
            length, understeer = joint.wheelbase.value, joint.understeer
            geometry = replace(geometry, understeer=understeer.value if understeer else 0.0)
        elif by_twist:
            sizes = np.abs(np.concatenate(by_twist))
            sharpest = np.percentile(sizes[sizes > 0], 90) if sizes.any() else 1.0
            length = wheelbase or math.tan(USUAL_ANGLE) / float(sharpest)
        else:
            length = wheelbase or (1 / abs(slope) if slope else USUAL_WHEELBASE)
        driver = (wheelbase or length) if by_twist else None
        return cls(
            log, replace(geometry, wheelbase=length, twist_wheelbase=driver), wheelbase, joint
        )

    @cached_property
    def log(self) -> Log:
        """The log to fit."""
        return self.geometry.applied(self.raw, self.joint.offset.value if self.joint else None)

    @property
    def has_turn_rate(self) -> bool:
        """Whether the car's turning was measured, and not only a steering angle."""
        return any(map(has_turn_rate, self.raw.segments))

    @property
    def commands_angles(self) -> bool:
        """Whether the commands are steering angles in rad, unlike twists or a servo's values."""
        return not (self.geometry.twist_wheelbase or _is_unit_unknown(self.raw))

    @property
    def assumes_gain(self) -> bool:
        """Whether only the steering commands give the angle its scale."""
        return not (self.given or self.joint or self.geometry.twist_wheelbase)

    def speeds(self, series: Series, smooth: Callable[[Array], Array] = np.asarray) -> Array:
        """Return the measured speed at each sample of a series, after `smooth`."""
        parts = [part for part in self.raw.segments if has_turn_rate(part)]
        times = np.concatenate([part.times for part in parts])
        speeds = np.concatenate([smooth(speed_and_turn_rate(part)[0]) for part in parts])
        known = np.isfinite(speeds)
        return np.asarray(np.interp(series.times, times[known], speeds[known]))

    def understeer(self, fit: AxisFit) -> tuple[Estimate | None, float]:
        """Return the understeer if it shows, and the steady gain with it taken out."""
        if self.joint or not self.has_turn_rate:
            return self.joint.understeer if self.joint else None, fit.model.steady_gain
        speeds, old = self.speeds(fit.series, neighbours_mean), self.geometry.understeer
        slope = speeds**2 * np.sin(2 * fit.predicted) / 2 / self.geometry.length(speeds)
        more, gain = extra_term(fit, -slope)
        found = Estimate(old + more.value, old + more.low, old + more.high)
        if old or shows_understeer(found, self.geometry.wheelbase, float(np.abs(speeds).max())):
            return found, gain
        return None, fit.model.steady_gain

    def refined(self, fit: AxisFit) -> 'CarLog | None':
        """Return the log with the geometry that a fit shows, or None if that is nearly this one."""
        may_stray = self.geometry.twist_wheelbase and not self.geometry.settling
        if may_stray and self.has_turn_rate and (settling := self._settling(fit)):
            log = replace(self.raw, findings=_with_finding(self.raw, _unsettled(settling)))
            return replace(self, raw=log, geometry=replace(self.geometry, settling=settling))
        if self.joint or not self.has_turn_rate:
            return None
        old, (understeer, gain) = self.geometry, self.understeer(fit)
        scale = 1 / gain if self.assumes_gain and gain > 0 else 1.0
        understeer_now = scale * understeer.value if understeer else 0.0
        new = replace(old, wheelbase=scale * old.wheelbase, understeer=understeer_now)
        speeds = np.array([0.0, np.abs(self.speeds(fit.series)).max()])
        is_settled = np.abs(new.length(speeds) / old.length(speeds) - 1).max() < _SETTLED
        return None if is_settled else replace(self, geometry=new)

    def _settling(self, fit: AxisFit) -> float:
        """Return the time after a jump of speed in which the model is far worse, or 0."""
        geometry = replace(self.geometry, settling=round(_RAMP + 2 * fit.model.response_time, 1))
        parts = (part for part in self.raw.segments if 'x' in part.commands)
        sent = np.hstack([(part.command_times, part.commands['x']) for part in parts])
        early = geometry.is_settling(sent, fit.series.times)
        errors = (self.speeds(fit.series) * (fit.series.values - fit.predicted)) ** 2
        is_worse = 0.02 < early.mean() < 0.7 and errors[early].mean() > 3 * errors[~early].mean()
        return geometry.settling if is_worse else 0.0


def _unsettled(seconds: float) -> Check:
    detail = (
        f'For {seconds:g} s after each jump of the speed, the steering strays from its command, as '
        'when a limiter ramps the speed and the turn rate apart. Those samples are left out.'
    )
    return Check('settling', Verdict.PASS, detail)


def _with_finding(log: Log, check: Check) -> dict[str, tuple[Check, ...]]:
    return {**log.findings, STEER: (*log.findings.get(STEER, ()), check)}


def extra_term(fit: AxisFit, column: Array) -> tuple[Estimate, float]:
    """Return how much of a signal the measurements hold beside the model, and the gain with it.

    It is one Gauss-Newton step, in which the model's other parameters move too.
    """
    columns = [*-fit.differentiate(fit.free).T, fit.innovation_filter(column)]
    gram, cross = normal_equations(columns, fit.residuals)
    inverse = inverse_gram(gram)
    terms = inverse @ cross
    value, half = float(terms[-1]), 1.96 * math.sqrt(abs(fit.long_run_variance * inverse[-1, -1]))
    return Estimate(value, value - half, value + half), fit.model.steady_gain + float(terms[GAIN])


def _is_unit_unknown(log: Log) -> bool:
    return any(origin.get('steering_unit') == 'unknown' for origin in log.origins)


def _curvature_per_command(log: Log, geometry: SteeringGeometry) -> float:
    """Return a rough slope of the measured curvature over the tangent of the steering command."""
    pairs = [np.zeros((2, 0))]
    for part in log.segments:
        if has_turn_rate(part) and len(part.commands.get(STEER, ())):
            held = ZeroOrderHold.compressed(part.command_times, part.commands[STEER])
            seen = np.tan(geometry.measured(*speed_and_turn_rate(part)))
            pairs.append(np.array([held.lagged(0.15, part.times), seen]))
    sent, seen = (both := np.hstack(pairs))[:, np.isfinite(both).all(axis=0)]
    if not (len(sent) > 2 and np.ptp(sent) > 0):
        return 0.0
    sent = np.tan(sent) if np.abs(sent).max() < 1.2 else sent
    limit = 3 * np.percentile(np.abs(seen), 95)  # against spikes
    return float(np.polyfit(sent, np.clip(seen, -limit, limit), 1)[0])


def _with_sign_turned(log: Log) -> Log:
    segments = tuple(
        replace(part, commands={**part.commands, STEER: -part.commands[STEER]})
        if STEER in part.commands
        else part
        for part in log.segments
    )
    return replace(log, segments=segments, findings=_with_finding(log, _REVERSED))
