"""Validation of a stored calibration on a new log: whether the robot has changed."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from sysid_ros.bases.car import STEER
from sysid_ros.data.fields import to_plain
from sysid_ros.data.log import Log
from sysid_ros.effects import EFFECTS
from sysid_ros.effects.rolling_mean import ROLLING_MEAN
from sysid_ros.errors import InputError
from sysid_ros.motion.calibration import AxisCalibration, Calibration
from sysid_ros.motion.checks import check_samples, prediction
from sysid_ros.motion.checks.identifiability import RESPONSE
from sysid_ros.motion.checks.spec import Outcome, pass_or_warn
from sysid_ros.motion.combinations import Combinations
from sysid_ros.motion.compare import Change
from sysid_ros.motion.estimation.excerpt import excerpt
from sysid_ros.motion.estimation.intervals import Intervals, intervals
from sysid_ros.motion.estimation.objective import AxisFit
from sysid_ros.motion.estimation.refinement import refit
from sysid_ros.motion.estimation.series import Series
from sysid_ros.motion.estimation.spikes import gross_spikes, spikes
from sysid_ros.motion.fitting import check_log
from sysid_ros.motion.misfit import LEAST_COVERAGE, MUCH_EXTRAPOLATED, SIGNIFICANT_DISTANCE, Misfit
from sysid_ros.motion.options import Options
from sysid_ros.motion.result.estimates import Noise, Range
from sysid_ros.motion.result.validation import ValidationResults
from sysid_ros.motion.structure.selection import select_structure
from sysid_ros.motion.validation.holdout import HoldoutData, TrainingFit, true_noise
from sysid_ros.motion.validation.horizon import rms
from sysid_ros.motion.validation.tests import run_validation_tests
from sysid_ros.progress import reached
from sysid_ros.verdict import Check, ValidationResult, Verdict, worst

__all__ = ['validate']

FORMAT = 1
ERROR_CHECK, UNCHANGED_CHECK = 'error', 'unchanged'  # beside those that a fit has too
_MATTERS = {'steady_gain': 0.1, 'response_time': 0.1, 'time_constant': 0.15}
_EFFECT_MATTERS = 0.15
_WORSE = 1.25  # times the calibration's own error
_AGAIN = 'The robot has changed: calibrate it again.'


@dataclass(frozen=True)
class AxisRevalidation:
    """The validation of one axis on a new log. Its verdict is None if it was not tested."""

    verdict: Verdict | None
    checks: tuple[Check, ...]
    fit_percent: float | None = None
    validation: ValidationResults | None = None


@dataclass(frozen=True)
class RevalidationResult:
    """The result of `validate`. `reasons` has a sentence for each warning or failure."""

    verdict: Verdict
    reasons: tuple[str, ...]
    axes: Mapping[str, AxisRevalidation]

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain values, valid as strict JSON."""
        return {'format': FORMAT, **to_plain(self)}


class _NewLog(NamedTuple):
    """A new log as the held-out data of a stored model, for the checks of prediction."""

    validation: HoldoutData
    unit: str


def validate(
    calibration: Calibration,
    log: Log,
    *,
    nominal_gain: float | None = None,
    nominal_drag: float | None = None,
) -> RevalidationResult:
    """Test whether a calibration still describes the robot that made a new log.

    The verdict is `fail` if the robot has changed, or if the log can test no axis. The nominal
    values, at the calibration's `dt`, are scored beside it.
    """
    check_log(log)
    if not isinstance(calibration, Calibration):
        raise InputError('calibration is no Calibration. Give what fit or load returns.')
    options = Options.of(
        {}, dt=calibration.dt, nominal_gain=nominal_gain, nominal_drag=nominal_drag
    )
    models = {name: axis.model for name, axis in calibration.axes.items() if axis.accepted}
    if not calibration.axes and calibration.odometry:
        raise InputError(
            'The calibration has only the odometry, and no model to test. Fit the new log, and '
            'see what changed with `sysid compare`.'
        )
    if not models:
        raise InputError('The calibration failed on every axis, so it has no model to test.')
    if STEER in calibration.axes:
        geometry = calibration.axes[STEER].geometry
        log = geometry.applied(log) if geometry else log
    axes = {}
    for done, name in enumerate(models):
        reached(done / len(models))
        with np.errstate(all='ignore'):
            series = Series.of(log, [name], {k: v for k, v in models.items() if k != name})
            axes[name] = _revalidate_axis(name, calibration.axes[name], series, log, options)
    verdicts = [axis.verdict for axis in axes.values() if axis.verdict]
    reasons = tuple(
        f'{name}: {one.detail}'
        for name, axis in axes.items()
        for one in axis.checks
        if one.verdict != Verdict.PASS and (axis.verdict or not verdicts)
    )
    verdict = worst(verdicts) if verdicts else Verdict.FAIL
    return RevalidationResult(verdict, tuple(dict.fromkeys(reasons)), axes)


def _revalidate_axis(
    name: str, old: AxisCalibration, series: Series, log: Log, options: Options
) -> AxisRevalidation:
    if not (cause := check_samples(series, old.unit)):
        series = series.select(~(gross_spikes(series) | spikes(series, old.model)))
        cause = check_samples(series, old.unit)
    if cause:
        # A robot that does not move has failed. A log that does not drive it has tested nothing.
        return AxisRevalidation(cause.verdict if cause.name == RESPONSE.name else None, (cause,))
    holdout = HoldoutData(_training_fit(old, series), series.smooth, True, options.nominal, old.dt)
    score = holdout.held_out
    findings = tuple(one for key in ('', name) for one in log.findings.get(key, ()))
    predictions = [one for spec in prediction.CHECKS if (one := spec(_NewLog(holdout, old.unit)))]
    extrapolation = [one for one in predictions if one.name == prediction.EXTRAPOLATION.name]
    error = _error(holdout, old.unit).named(ERROR_CHECK)
    scores = (error, *(one for one in predictions if one not in extrapolation))
    results = None
    if score.fit_percent > 0:
        results, more = run_validation_tests(
            holdout, (*findings, *extrapolation, *scores), (), old.unit
        )
        scores += more
    poor = any(one.verdict != Verdict.PASS for one in scores if one.name in (ERROR_CHECK, 'bands'))
    unchanged = _unchanged(old, series, holdout, Combinations.of(log), poor).named(UNCHANGED_CHECK)
    share = results.band_coverage if results else None
    if results and share is not None and share < LEAST_COVERAGE and unchanged.verdict != 'pass':
        # One sentence says that the band holds too little, and why.
        bands = Check('bands', Verdict.WARN, unchanged.detail)
        restated = ValidationResult(bands.name, bands.verdict, bands.detail)
        results = replace(results, rungs=(*results.rungs[:-1], restated))
        scores = (*(one for one in scores if one.name != 'bands'), bands)
    causes = (
        (unchanged, *extrapolation)
        if holdout.extrapolated_share < MUCH_EXTRAPOLATED
        else (*extrapolation, unchanged)
    )
    checks = (*findings, *causes, *scores)
    percent = score.fit_percent if math.isfinite(score.fit_percent) else None
    return AxisRevalidation(worst(one.verdict for one in checks), checks, percent, results)


def _training_fit(old: AxisCalibration, series: Series) -> TrainingFit:
    """Return what a stored calibration says of its own training data."""
    error = old.residual_std or 0.0
    curves = old.validation.horizon if old.validation else None
    explained = old.method == 'prediction-error' or ROLLING_MEAN.name in old.effects
    return TrainingFit(
        old.model,
        old.envelope.command if old.envelope else Range(-series.full_command, series.full_command),
        error,
        curves.velocity.model[0] if curves else math.sqrt(2) * error,
        true_noise(old.noise or Noise(0.0, error), explained),
        old.covariance,
    )


def _error(holdout: HoldoutData, unit: str) -> Outcome:
    now, then = holdout.held_out.free_run, holdout.training_fit.free_run
    finding = f"The free run's error is {now:.2g} {unit}, and was {then:.2g} at the calibration"
    if now > max(2 * then, 0.25 * holdout.held_out.std):
        remedy = 'Calibrate again, on driving like this.'
        return Outcome(Verdict.FAIL, f'{finding}. {remedy}')
    return pass_or_warn(finding)


def _unchanged(
    old: AxisCalibration,
    series: Series,
    holdout: HoldoutData,
    combinations: Combinations,
    poor: bool,
) -> Outcome:
    """Refit the log and compare with the stored model. `poor`: that model's errors are large."""
    part, stored = excerpt(series), old.model
    start = refit(part, AxisFit.of(part.smooth, stored, [ROLLING_MEAN.name]), 'auto')[0]
    wider = select_structure(part, start, 'auto').fit
    fit = refit(series, start, 'auto')[0]
    same = new = intervals(fit)
    misfit = Misfit(old, holdout, fit, same, combinations)
    coverage = misfit.coverage
    if wider is not start:
        new = intervals(refit(series, wider, 'auto')[0])
    # Another structure shifts the values of an unchanged robot, and so does the lack of one.
    anyway = dict(_changes(old, same, series.step))
    moved = [phrase for key, phrase in _changes(old, new, series.step) if key in anyway]
    worse = holdout.held_out.free_run > _WORSE * holdout.training_fit.free_run
    known, predicted = {EFFECTS[name].key for name in stored.effects}, series.predict(new.model)
    new_effects = [
        name
        for name in new.model.effects
        if worse
        and EFFECTS[name].key not in known
        and rms(predicted - series.predict(new.model.without(name))) > 0.1 * series.smooth.std
    ]
    shows = f'log shows {" and ".join(new_effects)}, which the calibration lacks'
    band = (
        f'The 95 % prediction band holds only {coverage:.0%} of the log. '
        if coverage < LEAST_COVERAGE
        else ''
    )
    if moved or (new_effects and holdout.extrapolated_share < MUCH_EXTRAPOLATED):
        findings = ', and the '.join([*moved, shows] if new_effects else moved)
        cause = misfit.of_combinations or _AGAIN
        if moved and misfit.untested and not misfit.of_combinations:
            rest = misfit.tested_part()
            if check_samples(rest, '') or not any(
                _changes(old, intervals(refit(rest, start, 'auto')[0]), rest.step)
            ):
                cause = misfit.blame_untested()
        return Outcome(Verdict.FAIL, f'The {findings}. {band}{cause}')
    if new_effects:
        remedy = 'Calibrate over the range that you drive.'
        return pass_or_warn(f'{band}The {shows}', True, remedy)
    gain = same.half_width('steady_gain') / old.steady_gain.value
    half, time = same.half_width('response_time'), old.response_time.value
    values = 'the log does not determine the steady gain and the response time'
    if math.isfinite(gain + half):
        values = (
            f'the steady gain is {same.model.steady_gain:.3g} (±{gain:.1%}) and was '
            f'{old.steady_gain.value:.3g}; the response time is {same.model.response_time:.3g} s '
            f'(±{half:.2g}) and was {time:.3g}'
        )
    is_wide = not (gain <= 0.15 and half <= max(0.3 * time, 0.05))
    if poor or band or misfit.of_combinations:
        verdict = Verdict.WARN if poor or is_wide or misfit.of_combinations else Verdict.PASS
        return Outcome(verdict, f'{band}{misfit.cause()} Over the whole log, {values}.')
    if is_wide:
        remedy = 'Test on a log with more and larger steps.'
        return pass_or_warn(f'A change could go unseen: {values}', True, remedy)
    return pass_or_warn(f'Nothing has changed by enough to matter: {values}')


def _changes(old: AxisCalibration, new: Intervals, step: float) -> Iterator[tuple[str, str]]:
    """Yield the key and a phrase for each value that differs surely, and by enough to matter."""
    found = {key: new.estimate(key) for key in _MATTERS} | dict(new.extra)
    # Two recordings may time the same response this far apart. A shorter lag hides between samples.
    least = {'response_time': min(step / 2, 0.02), 'time_constant': step / 10}
    for key, after in found.items():
        change = Change('', key, getattr(old, key), after)
        if (
            change.before
            and change.distance > SIGNIFICANT_DISTANCE
            and abs(change.relative or 0.0) > _MATTERS.get(key, _EFFECT_MATTERS)
            and abs(after.value - change.before.value) > least.get(key, 0.0)
        ):
            values = f'{after.value:.3g} and was {change.before.value:.3g}'
            yield key, f'{key.replace("_", " ")} is {values} ({change.relative:+.0%})'
