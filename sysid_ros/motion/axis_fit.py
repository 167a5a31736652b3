"""The fit of one axis: remove spikes, select and score a structure, then refit on all data."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from sysid_ros.data.log import Array, Log
from sysid_ros.effects import EFFECTS, needs_full_command
from sysid_ros.motion.calibration import (
    AxisCalibration,
    Envelope,
    Range,
    Recursive,
)
from sysid_ros.motion.checks import Evidence, check_samples, run_checks
from sysid_ros.motion.checks.recursive import RECURSIVE
from sysid_ros.motion.estimation.excerpt import decimate, excerpt, is_long
from sysid_ros.motion.estimation.feedback import detect_feedback
from sysid_ros.motion.estimation.intervals import Intervals, intervals
from sysid_ros.motion.estimation.objective import AxisFit
from sysid_ros.motion.estimation.refinement import by_output_error, refine, refit, search
from sysid_ros.motion.estimation.series import Mask, Series
from sysid_ros.motion.estimation.spikes import gross_spikes, running_medians, spikes
from sysid_ros.motion.model import AxisModel
from sysid_ros.motion.options import Options
from sysid_ros.motion.result.estimates import ACCELERATION_SPAN
from sysid_ros.motion.structure.selection import SelectedStructure, fit_structure, select_structure
from sysid_ros.motion.tracking import Tracked, Tracker, pooled
from sysid_ros.motion.validation.holdout import (
    HoldoutData,
    TrainingFit,
    held_out,
    is_explained,
    noise_of,
)
from sysid_ros.motion.validation.horizon import reading_noise
from sysid_ros.progress import reached, stage
from sysid_ros.verdict import Check, Verdict, worst

_FORGOTTEN = 1e-4  # weight at which data no longer bear on the live estimate


def fit_axis(
    series: Series, log: Log, options: Options, blank: AxisCalibration
) -> tuple[AxisCalibration, int, Evidence | None]:
    """Fit a series. Return `blank` filled in, the number of spikes, and any evidence."""
    if cause := check_samples(series, blank.unit):
        return replace(blank, checks=(cause,)), 0, None
    clean = series.select(~gross_spikes(series))
    if not (cause := check_samples(clean, blank.unit)):
        recursive = _track(clean, options.forgetting)
        reached(0.1)
        free_run = _first_order(clean, recursive.model if recursive else None)
        rough, clean = clean, series.select(~spikes(series, free_run.model))
        cause = check_samples(clean, blank.unit)
    left_out = len(series) - len(clean)
    if cause:
        return replace(blank, checks=(cause,)), left_out, None
    if options.loss == 'one-step':
        # Over a millisecond, the velocity changes by less than a sensor resolves.
        clean = decimate(clean)
    if not np.array_equal(rough.times, clean.times):
        recursive = _track(clean, options.forgetting)
        if not is_long(clean):
            free_run = by_output_error(clean, free_run.model)
    del rough

    held_out_from = log.held_out_from
    later = held_out(clean, held_out_from)
    choice, validation = None, None
    if later is not None:
        scripted = held_out_from is not None and (later == (clean.times >= held_out_from)).all()
        with stage(0.2, 0.7):
            choice, validation = fit_and_validate(clean, later, bool(scripted), options)
    if choice is None or options.effects is not None:
        with stage(0.7, 0.9):
            choice, predictive = _fit_effects(clean, free_run, options)
    else:
        reached(0.7)
        start = choice.fit
        start.release()
        chosen, predictive = (
            refit(clean, start, options.loss)
            if start.effects or is_long(clean)
            else refine(clean, free_run, options.loss)
        )
        choice = replace(choice, fit=chosen)
        del start
    reached(0.9)
    loop = detect_feedback(predictive)
    evidence = Evidence(
        predictive=predictive,
        choice=choice,
        feedback=loop,
        intervals=_intervals(choice, predictive, loop is not None),
        recursive=recursive,
        validation=validation,
        spikes=left_out,
        dt=options.dt,
        unit=blank.unit,
        log=log,
    )
    for fit in (choice.fit, predictive):
        fit.release('jacobian', 'full_jacobian')
    result = _result(evidence, options, blank)
    evidence.release()
    for fit in (choice.fit, predictive) if is_long(clean) else ():
        fit.release()
    return result, left_out, evidence


def rough_model(series: Series) -> AxisModel | None:
    """Return a quick first-order model, if the series can have one."""
    if check_samples(series, ''):
        return None
    part = excerpt(series.select(~gross_spikes(series)))
    return None if check_samples(part, '') else search(part).model


def _first_order(series: Series, hint: AxisModel | None = None) -> AxisFit:
    """Return the free-run fit; of a long series only that of its excerpt, as a start."""
    if is_long(series):
        found = search(excerpt(series), hint)
        whole = AxisFit.of(series.smooth, found.model)
        # The robot may have stood still in just those minutes.
        if whole.cost < 0.5 * len(whole.series) * whole.series.std**2:
            return found
    return search(series, hint)


def _track(series: Series, forgetting: float) -> Tracked | None:
    """Run the live estimator over the series, but for a beginning that it would forget."""
    seconds = 2 * math.log(_FORGOTTEN) / math.log(forgetting) if forgetting < 1 else math.inf
    # It also takes time to settle, however quickly it forgets.
    seconds = max(seconds, 600.0)
    while is_long(series) and 1.5 * seconds < np.ptp(series.times):
        trackers = _trackers(series.select(series.times > series.times.max() - seconds), forgetting)
        if trackers.keys() == {segment.axis for segment in series.segments} and all(
            tracker.first_weight < _FORGOTTEN for tracker in trackers.values()
        ):
            return pooled(trackers.values())
        seconds *= 3
    return pooled(_trackers(series, forgetting).values())


def _trackers(series: Series, forgetting: float) -> dict[str, Tracker]:
    trackers = {segment.axis: Tracker(forgetting) for segment in series.segments}
    for segment in series.segments:
        tracker, sent = trackers[segment.axis], segment.commands
        tracker.restart()
        tracker.update(sent.times, sent.levels, segment.centres, segment.values)
    return trackers


def _fit_effects(
    series: Series, plain: AxisFit, options: Options
) -> tuple[SelectedStructure, AxisFit]:
    """Return the chosen structure and its prediction-error fit, from a first-order free run."""
    if options.effects == () or not plain.model.steady_gain > 0:
        chosen, predictive = (refit if is_long(series) else refine)(series, plain, options.loss)
        return SelectedStructure(chosen), predictive
    part = excerpt(series)
    free_run = plain if part is series else by_output_error(part, plain.model)
    chosen, predictive = refine(part, free_run, options.loss)
    with stage(0.1, 0.8):
        if options.effects is not None:
            choice = fit_structure(part, chosen, options.effects, options.loss)
        elif options.loss == 'auto' and detect_feedback(AxisFit.of(series, predictive.model)):
            # A free run would take a controller's work for the robot's.
            choice = select_structure(part, predictive, 'one-step')
        else:
            choice = select_structure(part, chosen, options.loss)
    if choice.fit is not chosen or part is not series:
        chosen, predictive = refit(series, choice.fit, options.loss)
    return replace(choice, fit=chosen), predictive


def fit_and_validate(
    series: Series, later: Mask, is_separate_run: bool, options: Options
) -> tuple[SelectedStructure, HoldoutData]:
    """Choose and fit a model on the training part alone, and score it once on the rest."""
    training = series.select(~later)
    tracked = None if options.refine else _track(training, options.forgetting)
    plain = by_output_error(training, tracked.model) if tracked else _first_order(training)
    choice, predictive = _fit_effects(training, plain, options)
    training_fit = TrainingFit.of((tracked or choice.fit).model, predictive, options.dt)
    return choice, HoldoutData(
        training_fit, series.select(later).smooth, is_separate_run, options.nominal, options.dt
    )


def _intervals(choice: SelectedStructure, predictive: AxisFit, closed_loop: bool) -> Intervals:
    found = own = intervals(choice.fit)
    for shift in choice.shifts:
        found = found.union(own.shifted(shift))
    if closed_loop and not choice.fit.is_predictive:
        found = found.union(intervals(predictive))
    # A limit that the log does not show is only known to lie above what was reached.
    keys = [EFFECTS[name].key for name in choice.unseen if EFFECTS[name].limit]
    extra = {k: replace(v, high=math.inf) if k in keys else v for k, v in found.extra.items()}
    return replace(found, extra=extra)


def _result(evidence: Evidence, options: Options, blank: AxisCalibration) -> AxisCalibration:
    checks, found, tracked = run_checks(evidence), evidence.intervals, evidence.recursive
    method = 'prediction-error' if evidence.fit.is_predictive else 'output-error'
    if not options.refine and worst(check.verdict for check in checks) != Verdict.FAIL:
        if tracked and tracked.model.steady_gain > 0:
            found, method = found.recentred(tracked.model), 'recursive'
            checks = run_checks(evidence, published=found)
        else:
            remedy = 'The log gives no recursive estimate to publish. Set refine to true.'
            checks = (Check(RECURSIVE.name, Verdict.FAIL, remedy),)
    score = evidence.validation.held_out.fit_percent if evidence.validation else np.nan
    result = replace(
        blank,
        checks=checks,
        fit_percent=float(score) if np.isfinite(score) else None,
        envelope=_envelope(evidence.series, evidence.series.values),
    )
    if worst(check.verdict for check in checks) == Verdict.FAIL:
        return result
    found, dt, extra = evidence.widened(found), options.dt, dict[str, Any](found.extra)
    simulated = evidence.series.predict(found.model)
    return replace(
        result,
        verdict=Verdict.PASS,
        steady_gain=found.estimate('steady_gain'),
        time_constant=found.estimate('time_constant'),
        delay=found.estimate('delay'),
        response_time=found.estimate('response_time'),
        recursive=Recursive(tracked.model.gain(dt), tracked.model.drag(dt)) if tracked else None,
        structure=found.model.structure,
        full_command=found.model.full_command if needs_full_command(found.model.effects) else None,
        method=method,
        condition=evidence.condition,
        residual_std=evidence.residual_std,
        noise=noise_of(evidence.predictive),
        covariance=found.covariance,
        envelope=_envelope(evidence.series, simulated, _unmodelled(evidence, simulated)),
        **extra,
    ).at(dt)


def _unmodelled(evidence: Evidence, simulated: Array) -> Array | float:
    """Return the motion that the model misses, without what noise could give."""
    if is_explained(evidence.predictive):
        return 0.0
    series = evidence.series
    errors = running_medians(series, series.values - simulated)
    noise = reading_noise(noise_of(evidence.predictive), series.step)
    return np.asarray(errors - errors.clip(-noise, noise))


def _envelope(series: Series, simulated: Array, unmodelled: Array | float = 0.0) -> Envelope:
    """Return the ranges that were both measured and simulated: noise alone reaches further."""
    commands = series.commands()
    length = max(1, round(ACCELERATION_SPAN / series.step))
    first = series.windows(length)
    spans = series.times[first + length] - series.times[first]
    rates = ((one[first + length] - one[first]) / spans for one in (simulated, series.values))
    return Envelope(
        _within(commands, commands),
        _within(np.append(simulated, simulated + unmodelled), series.values),
        _within(*rates) if len(first) else None,
    )


def _within(simulated: Array, measured: Array) -> Range:
    return Range(
        *np.clip((simulated.min(), simulated.max()), measured.min(), measured.max()).tolist()
    )
