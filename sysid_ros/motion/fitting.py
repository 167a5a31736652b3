"""The entry point of identification: from a log to a checked calibration."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sysid_ros.bases import ALL_AXES, COUPLED_AXES, UNITS, base_of
from sysid_ros.bases.car import STEER
from sysid_ros.bases.drives import ACKERMANN
from sysid_ros.bases.wording import for_axis
from sysid_ros.data.fields import to_plain
from sysid_ros.data.log import Log
from sysid_ros.effects import EFFECTS
from sysid_ros.errors import InputError
from sysid_ros.motion.axis_fit import fit_axis, rough_model
from sysid_ros.motion.calibration import (
    AxisCalibration,
    Calibration,
    now,
)
from sysid_ros.motion.checks import CHECKS, Evidence, check_samples
from sysid_ros.motion.checks.identifiability import SAMPLES_CHECK
from sysid_ros.motion.checks.precision_target import TARGET_CHECK, check_target
from sysid_ros.motion.combinations import COMBINATIONS_CHECK, Combinations, with_gains
from sysid_ros.motion.cross_axis import ENCODER_CHECK, VEER_CHECK, with_cross_axis_checks
from sysid_ros.motion.drive_kind import BASE_CHECK, car_hint, shown_drive, stated_drive
from sysid_ros.motion.estimation.series import SMALLEST, Series
from sysid_ros.motion.model import AxisModel
from sysid_ros.motion.options import Options
from sysid_ros.motion.slip import SLIP_CHECK, wheel_factors, with_slip
from sysid_ros.motion.steering.car_log import CarLog
from sysid_ros.motion.steering.section import with_steering
from sysid_ros.motion.steering.turn_rate import TURN_RATE_CHECK, turn_rate_checks
from sysid_ros.motion.trial_errors import score_trial
from sysid_ros.motion.validation.holdout import held_out
from sysid_ros.motion.validation.tests import ADDED_CHECKS, run_validation_tests
from sysid_ros.progress import stage
from sysid_ros.sensors.fitting import fit_sensors
from sysid_ros.sensors.holdout import SensorHoldout
from sysid_ros.sensors.result import OdometryCalibration
from sysid_ros.verdict import Verdict, worst

__all__ = ['fit']

_SENSORS_SHARE = 0.4  # of the progress
_CAR_PASSES = 4


def fit(
    log: Log,
    *,
    dt: float | None = None,
    axes: Sequence[str] | None = None,
    shared: bool | None = None,
    forgetting: float | None = None,
    refine: bool | None = None,
    structure: str | None = None,
    loss: str | None = None,
    nominal_gain: float | None = None,
    nominal_drag: float | None = None,
    base: str | None = None,
    wheel_radius: float | None = None,
    wheel_separation: float | None = None,
    wheelbase: float | None = None,
) -> Calibration:
    """Identify each axis of the robot that made the log, and its odometry and sensors.

    An argument left at None is taken from the run that recorded the log, if one did, and is
    otherwise the default named here. A log that cannot support a model gives the verdict `fail`,
    with the cause; only a bad argument raises InputError.

    Args:
        log: From `read_log` or `Log.from_arrays`.
        dt: The step at which gain and drag are stated; 0.25 s.
        axes: The axes to fit; all. One that was never commanded is left out.
        shared: Fit the axes as one; False.
        forgetting: Weight that the recursive estimate keeps per second; 0.98.
        refine: Publish the fit to the whole log, rather than the recursive estimate; True.
        structure: 'auto', 'first-order', or the effects to fit, such as 'friction+offset'; 'auto'.
        loss: 'free-run', 'one-step', or 'auto' for one-step where its errors are white; 'auto'.
        nominal_gain: With `nominal_drag`, values at `dt` to compare the fit with; none.
        nominal_drag: See `nominal_gain`.
        base: 'differential', 'skid', 'ackermann', 'tricycle' or 'mecanum'; 'auto'.
        wheel_radius: The one that the base's driver uses now, in m; none.
        wheel_separation: Likewise, for a differential or skid drive.
        wheelbase: Likewise, for a car or a tricycle.
    """
    return fit_with_evidence(
        log,
        dt=dt,
        axes=axes,
        shared=shared,
        forgetting=forgetting,
        refine=refine,
        structure=structure,
        loss=loss,
        nominal_gain=nominal_gain,
        nominal_drag=nominal_drag,
        base=base,
        wheel_radius=wheel_radius,
        wheel_separation=wheel_separation,
        wheelbase=wheelbase,
    ).calibration


@dataclass(frozen=True, eq=False)
class FitWithEvidence:
    """A calibration with the log, options and intermediate fits that it came from.

    Attributes:
        evidence: By axis, failed ones too, unless no model could be fitted at all.
        holdout: The odometry's fit to the first part of the log, if there is one.
    """

    calibration: Calibration
    log: Log
    options: Options
    evidence: Mapping[str, Evidence]
    holdout: SensorHoldout | None = None


def check_names() -> tuple[str, ...]:
    """Return the name of every check that a fit can give, beside the findings of a log's reader."""
    later = (
        TARGET_CHECK,
        *ADDED_CHECKS,
        COMBINATIONS_CHECK,
        BASE_CHECK,
        ENCODER_CHECK,
        VEER_CHECK,
        SLIP_CHECK,
        TURN_RATE_CHECK,
    )
    return (SAMPLES_CHECK, *(spec.name for spec in CHECKS), *later)


def check_log(log: object) -> None:
    """Raise InputError unless the argument is a Log."""
    if not isinstance(log, Log):
        raise InputError(
            f'log is a {type(log).__name__}. Give what read_log or Log.from_arrays returns.'
        )


def fit_with_evidence(log: Log, **arguments: Any) -> FitWithEvidence:
    """Fit a log as `fit` does, and also return the intermediate fits."""
    check_log(log)
    options, created = Options.of(log.settings, **arguments), now()
    base_of(commanded := _commanded(log))
    base = stated_drive(log, options.sizes, commanded)
    options = replace(options, sizes=replace(options.sizes, base=base))
    share = _SENSORS_SHARE if log.segments else 1.0
    share *= bool(log.sensors)
    with stage(0.0, share, 'Fitting the odometry' * bool(share)):
        found = fit_sensors(log.sensors, options.sizes, created)
    with stage(share, 1.0):
        is_car = base == ACKERMANN and 'x' in commanded
        fitted = (_fit_car if is_car else _fit_axes)(log, options, created, found.odometry)
    result = replace(fitted.calibration, sensors=found.sensors)
    base = base or shown_drive(result)
    result = replace(result, base=base, trial=score_trial(log, found.odometry))
    if not log.segments:
        result = judged_by_odometry(result)
    return replace(fitted, calibration=result, holdout=found.holdout)


def judged_by_odometry(result: Calibration) -> Calibration:
    """Return the result of a log with no commands, with its odometry's verdict and reasons."""
    if not result.odometry:
        return result
    checks = [check for check in result.odometry.checks if check.verdict != Verdict.PASS]
    reasons = tuple(f'odometry: {check.detail}' for check in checks)
    return replace(result, verdict=result.odometry.verdict, reasons=reasons)


def _fit_car(
    log: Log, options: Options, created: str, odometry: OdometryCalibration | None
) -> FitWithEvidence:
    """Fit x and steer, and again if that shows another geometry to measure the angle by."""
    if options.axes and 'yaw' in options.axes:
        options = replace(options, axes=(*options.axes, STEER))
    options, car = replace(options, shared=False), CarLog.of(log, options.sizes.wheelbase)
    for left in reversed(range(_CAR_PASSES)):
        fitted = _fit_axes(car.log, options, created, odometry)
        result, found = fitted.calibration, fitted.evidence.get(STEER)
        with np.errstate(all='ignore'):
            if not (left and found and (better := car.refined(found.fit))):
                break
        car = better
    is_guessed = any('steering_column' in origin for origin in log.origins) and not options.axes
    if is_guessed and STEER in result.axes and not result.axes[STEER].accepted:
        return _fit_axes(car.log, replace(options, axes=('x',)), created, odometry)
    if not (found and (axis := result.axes[STEER]).accepted and car.has_turn_rate):
        return fitted
    with np.errstate(all='ignore'):
        checks = (*axis.checks, *turn_rate_checks(car, found))
        odometry = with_steering(odometry, car, axis, found.fit)
    axes = {**result.axes, STEER: replace(axis, checks=checks, geometry=car.geometry)}
    return replace(fitted, calibration=replace(result, axes=axes, odometry=odometry))


def _fit_axes(
    log: Log, options: Options, created: str, odometry: OdometryCalibration | None
) -> FitWithEvidence:
    evidence: dict[str, Evidence] = {}
    results, dropped = {}, dict(log.dropped)
    others, combinations = _CoupledModels(log, options), Combinations.of(log)
    groups = _groups(log, options)
    for number, group in enumerate(groups):
        blank = AxisCalibration(
            verdict=Verdict.FAIL, dt=options.dt, created=created, unit=UNITS[group[0]]
        )
        # What spoils the data of one shared axis spoils the fit of all.
        findings = tuple(check for key in ('', *group) for check in log.findings.get(key, ()))
        part = stage(
            number / len(groups), (number + 1) / len(groups), f'Fitting {", ".join(group)}'
        )
        with part, np.errstate(all='ignore'):
            series = Series.of(log, group, others.of(group))
            result, left_out, found = fit_axis(series, log, options, blank)
            if found and result.accepted:
                trials = [trial for trial in log.trials if trial.axis in group]
                validation, more = run_validation_tests(
                    found.validation, (*findings, *result.checks), trials, blank.unit
                )
                if target := check_target(log, result):
                    more = (target.named(TARGET_CHECK), *more)
                checks = (*result.checks, *more)
                tested = combinations.tested(found.fit.series)
                result = replace(result, validation=validation, checks=checks, combinations=tested)
                result = with_gains(result, combinations.gains(found.fit))
        evidence |= dict.fromkeys(group, found) if found else {}
        if left_out:
            dropped['spike'] = dropped.get('spike', 0) + left_out
        result = _reworded(result, group[0])
        if group == ('yaw',) and not options.sizes.base:
            result = replace(result, checks=(*result.checks, *car_hint(log)))
        checks = (*dict.fromkeys(findings), *result.checks)
        verdict = worst(check.verdict for check in checks)
        if verdict == Verdict.FAIL:
            result = replace(blank, fit_percent=result.fit_percent, envelope=result.envelope)
        for axis in group:
            results[axis] = replace(result, verdict=verdict, checks=checks, unit=UNITS[axis])
            others.note(axis, results[axis], found)
    with np.errstate(all='ignore'):
        results = with_cross_axis_checks(log, results)
        results = with_slip(log, results, bool(odometry and odometry.accepted))

    reasons = [
        f'{axis}: {check.detail}'
        for axis, result in results.items()
        for check in result.checks
        if check.verdict != Verdict.PASS
    ]
    if not results:
        reasons = [check.detail for check in log.findings.get('', ()) if check.verdict != 'pass']
        reasons.append(_nothing_commanded(log, options))
    # `source` alone does not tell a robot in the user's own simulation from a real one.
    is_hidden = options.source == 'floor' and log.settings.get('use_sim_time') is True
    simulated = {'simulated': True} if is_hidden else {}
    calibration = Calibration(
        name=options.name,
        source=options.source,
        created=created,
        verdict=worst(result.verdict for result in results.values()) if results else Verdict.FAIL,
        reasons=tuple(reasons),
        dt=options.dt,
        axes=results,
        wheel_factors={} if 'y' in _commanded(log) else wheel_factors(results),
        odometry=odometry,
        log=to_plain({'origin': log.origin, 'dropped': dropped, **simulated}),
    )
    return FitWithEvidence(calibration, log, options, evidence)


def _reworded(result: AxisCalibration, axis: str) -> AxisCalibration:
    """Return a result whose sentences name what its axis measures."""
    checks = tuple(replace(one, detail=for_axis(one.detail, axis)) for one in result.checks)
    if validation := result.validation:
        tests = tuple(replace(one, detail=for_axis(one.detail, axis)) for one in validation.rungs)
        validation = replace(validation, rungs=tests)
    return replace(result, checks=checks, validation=validation)


def _commanded(log: Log) -> list[str]:
    """Return the axes that have a command other than zero."""
    return [
        axis
        for axis in ALL_AXES
        if any((np.abs(part.commands.get(axis, 0.0)) >= SMALLEST).any() for part in log.segments)
    ]


def _groups(log: Log, options: Options) -> list[tuple[str, ...]]:
    """Return the sets of axes that are each fitted as one."""
    wanted = log.axes if options.axes is None else options.axes
    axes = tuple(axis for axis in _commanded(log) if axis in wanted)
    if not options.shared:
        return [(axis,) for axis in axes]
    # An axis with no data of its own must fail, not borrow the values of the others.
    with np.errstate(all='ignore'):
        alone = [axis for axis in axes if check_samples(Series.of(log, [axis]), '')]
    together = tuple(axis for axis in axes if axis not in alone)
    return sorted([(axis,) for axis in alone] + ([together] if together else []))


class _CoupledModels:
    """Models of the axes that one may be coupled to, fitted without that one's held-out part."""

    def __init__(self, log: Log, options: Options) -> None:
        self._log, self._effects = log, options.effects
        self._splits: dict[str, float] = {}  # by axis, when its held-out part begins
        # By axis, a model and the time before which all its data lie.
        self._known: dict[str, tuple[AxisModel | None, float]] = {}

    def of(self, group: tuple[str, ...]) -> dict[str, AxisModel]:
        """Return the models for a group's fit."""
        names = [a for a in _commanded(self._log) if a not in group and a in COUPLED_AXES]
        if len(group) > 1 or group[0] not in COUPLED_AXES or self._effects == () or not names:
            return {}
        series = Series.of(self._log, group)
        later = None if check_samples(series, '') else held_out(series, self._log.held_out_from)
        split = math.inf if later is None else float(series.times[later].min())
        self._splits[group[0]] = split
        return {axis: model for axis in names if (model := self._before(axis, split))}

    def note(self, axis: str, result: AxisCalibration, found: Evidence | None) -> None:
        """Keep the model that an axis's own fit found on its training part."""
        if not (found and result.accepted):
            self._known[axis] = (None, -math.inf)
        elif found.validation and axis in self._splits:
            self._known[axis] = (found.validation.training_fit.model, self._splits[axis])
        else:
            self._known[axis] = (result.model, math.inf)

    def _before(self, axis: str, split: float) -> AxisModel | None:
        if axis in self._known and self._known[axis][1] <= split:
            return self._known[axis][0]
        series = Series.of(self._log, [axis])
        model = rough_model(series.select(series.times < split))
        # An axis that is driven only later gives the training part no coupling to fit.
        imposed = axis in (EFFECTS[name].other_axis for name in self._effects or ())
        return rough_model(series) if imposed and not model else model


def _nothing_commanded(log: Log, options: Options) -> str:
    names, others = ', '.join(options.axes or log.axes or ALL_AXES), _commanded(log)
    if others and options.axes:
        return f'{names}: Never commanded in this log. Set axes to {",".join(others)}.'
    if others:
        return f'{", ".join(others)}: No velocity was recorded. Record the odometry too.'
    return (
        f'{names}: No command is other than zero, and a robot at rest shows nothing of its '
        'response. Record it starting, stopping and changing speed.'
    )
