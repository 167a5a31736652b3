"""From a log to a calibration."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sysid_ros.axes import UNITS
from sysid_ros.errors import InputError
from sysid_ros.motion.calibration import (
    AxisCalibration,
    Calibration,
    Envelope,
    Range,
    Recursive,
    now,
)
from sysid_ros.motion.checks import Evidence, judge, unusable
from sysid_ros.motion.fields import plain
from sysid_ros.motion.intervals import intervals
from sysid_ros.motion.log import Array, Log
from sysid_ros.motion.options import Options
from sysid_ros.motion.refinement import by_output_error, search
from sysid_ros.motion.refinement import refine as refined
from sysid_ros.motion.series import SMALLEST, Series
from sysid_ros.motion.slip import wheel_factors, with_slip
from sysid_ros.motion.spikes import gross_spikes, spikes
from sysid_ros.motion.tracking import Tracked, Tracker, pooled
from sysid_ros.motion.validation import Validation, held_out, noise_of
from sysid_ros.verdict import Check, Verdict, worst

__all__ = ['fit']


def fit(
    log: Log,
    *,
    dt: float | None = None,
    axes: Sequence[str] | None = None,
    shared: bool | None = None,
    forgetting: float | None = None,
    refine: bool | None = None,
    structure: str | None = None,
    nominal_gain: float | None = None,
    nominal_drag: float | None = None,
) -> Calibration:
    """Identify each axis of the robot that made the log, and check the result.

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
        structure: 'auto' or 'first-order'. Both give a lag with a delay.
        nominal_gain: With `nominal_drag`, values at `dt` to compare the fit with; none.
        nominal_drag: See `nominal_gain`.
    """
    if not isinstance(log, Log):
        raise InputError(
            f'log is a {type(log).__name__}. Give what read_log or Log.from_arrays returns.'
        )
    options = Options.of(
        log.settings,
        dt=dt,
        axes=axes,
        shared=shared,
        forgetting=forgetting,
        refine=refine,
        structure=structure,
        nominal_gain=nominal_gain,
        nominal_drag=nominal_drag,
    )
    created, results, dropped = now(), {}, dict(log.dropped)
    for group in _groups(log, options):
        blank = AxisCalibration(
            verdict=Verdict.FAIL, dt=options.dt, created=created, unit=UNITS[group[0]]
        )
        with np.errstate(all='ignore'):
            result, left_out = _calibrate(Series.of(log, group), log.held_out_from, options, blank)
        if left_out:
            dropped['spike'] = dropped.get('spike', 0) + left_out
        # What spoils the data of one shared axis spoils the fit of all.
        findings = tuple(check for key in ('', *group) for check in log.findings.get(key, ()))
        checks = (*dict.fromkeys(findings), *result.checks)
        verdict = worst(check.verdict for check in checks)
        if verdict == Verdict.FAIL:
            result = replace(blank, fit_percent=result.fit_percent, envelope=result.envelope)
        for axis in group:
            results[axis] = replace(result, verdict=verdict, checks=checks, unit=UNITS[axis])
    with np.errstate(all='ignore'):
        results = with_slip(log, results)

    reasons = [
        f'{axis}: {check.detail}'
        for axis, result in results.items()
        for check in result.checks
        if check.verdict != Verdict.PASS
    ]
    if not results:
        reasons = [check.detail for check in log.findings.get('', ()) if check.verdict != 'pass']
        reasons.append(_nothing_commanded(log, options))
    return Calibration(
        name=options.name,
        source=options.source,
        created=created,
        verdict=worst(result.verdict for result in results.values()) if results else Verdict.FAIL,
        reasons=tuple(reasons),
        dt=options.dt,
        axes=results,
        wheel_factors={} if 'y' in _commanded(log) else wheel_factors(results),
        log=plain({'origin': log.origin, 'dropped': dropped}),
    )


def _commanded(log: Log) -> list[str]:
    return [
        axis
        for axis in UNITS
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
        alone = [axis for axis in axes if unusable(Series.of(log, [axis]), '')]
    together = tuple(axis for axis in axes if axis not in alone)
    return sorted([(axis,) for axis in alone] + ([together] if together else []))


def _nothing_commanded(log: Log, options: Options) -> str:
    names, others = ', '.join(options.axes or log.axes or UNITS), _commanded(log)
    if others and options.axes:
        return f'{names}: Never commanded in this log. Set axes to {",".join(others)}.'
    if others:
        return f'{", ".join(others)}: No velocity was recorded. Record the odometry too.'
    return (
        f'{names}: No command is other than zero, and a robot at rest shows nothing of its '
        'response. Record it starting, stopping and changing speed.'
    )


def _calibrate(
    series: Series, held_out_from: float | None, options: Options, blank: AxisCalibration
) -> tuple[AxisCalibration, int]:
    """Return `blank` filled in but for its verdict, and the number of spikes."""
    if cause := unusable(series, blank.unit):
        return replace(blank, checks=(cause,)), 0
    clean = series.select(~gross_spikes(series))
    if not (cause := unusable(clean, blank.unit)):
        recursive = _track(clean, options.forgetting)
        free_run = search(clean, recursive.model if recursive else None)
        rough, clean = clean, series.select(~spikes(series, free_run.model))
        cause = unusable(clean, blank.unit)
    left_out = len(series) - len(clean)
    if cause:
        return replace(blank, checks=(cause,)), left_out
    if not np.array_equal(rough.times, clean.times):
        recursive = _track(clean, options.forgetting)
        free_run = by_output_error(clean, free_run.model)

    chosen, predictive = refined(clean, free_run)
    evidence = Evidence(
        fit=chosen,
        predictive=predictive,
        intervals=intervals(chosen),
        recursive=recursive,
        validation=_validate(clean, held_out_from, options),
        spikes=left_out,
        dt=options.dt,
        unit=blank.unit,
    )
    return _result(evidence, options, blank), left_out


def _track(series: Series, forgetting: float) -> Tracked | None:
    """Run the live estimator over the series."""
    trackers = {piece.axis: Tracker(forgetting) for piece in series.pieces}
    for piece in series.pieces:
        tracker = trackers[piece.axis]
        tracker.restart()
        tracker.update(piece.commands.times, piece.commands.levels, piece.centres, piece.values)
    return pooled(trackers.values())


def _validate(series: Series, start: float | None, options: Options) -> Validation | None:
    """Fit the training part from scratch, and score that fit once on the rest."""
    later = held_out(series, start)
    if later is None:
        return None
    training = series.select(~later)
    if options.refine or not (tracked := _track(training, options.forgetting)):
        chosen, predictive = refined(training, search(training))
        model = chosen.model
    else:
        chosen, predictive = refined(training, by_output_error(training, tracked.model))
        model = tracked.model
    unseen = series.select(later)
    return Validation.of(model, chosen, predictive, unseen, options.nominal, options.dt)


def _result(evidence: Evidence, options: Options, blank: AxisCalibration) -> AxisCalibration:
    checks, found, tracked = judge(evidence), evidence.intervals, evidence.recursive
    method = 'prediction-error' if evidence.fit.predictive else 'output-error'
    if not options.refine and worst(check.verdict for check in checks) != Verdict.FAIL:
        if tracked and tracked.model.steady_gain > 0:
            found, method = found.about(tracked.model), 'recursive'
            checks = judge(evidence, published=found)
        else:
            remedy = 'The log gives no recursive estimate to publish. Set refine to true.'
            checks = (Check('recursive', Verdict.FAIL, remedy),)
    score = evidence.validation.held_out.fit_percent if evidence.validation else np.nan
    result = replace(
        blank,
        checks=checks,
        fit_percent=float(score) if np.isfinite(score) else None,
        envelope=_envelope(evidence.series, evidence.series.values),
    )
    if worst(check.verdict for check in checks) == Verdict.FAIL:
        return result
    dt = options.dt
    return replace(
        result,
        verdict=Verdict.PASS,
        steady_gain=found.estimate('steady_gain'),
        time_constant=found.estimate('time_constant'),
        delay=found.estimate('delay'),
        response_time=found.estimate('response_time'),
        recursive=Recursive(tracked.model.gain(dt), tracked.model.drag(dt)) if tracked else None,
        method=method,
        condition=evidence.condition,
        residual_std=evidence.residual_std,
        noise=noise_of(evidence.predictive),
        covariance=found.covariance,
        envelope=_envelope(evidence.series, evidence.series.predict(found.model)),
    ).at(dt)


def _envelope(series: Series, simulated: Array) -> Envelope:
    """Count a speed as tested if both measured and simulated: noise alone reaches further."""
    commands = series.commands()
    ends = np.clip((simulated.min(), simulated.max()), series.values.min(), series.values.max())
    return Envelope(Range(float(commands.min()), float(commands.max())), Range(*ends.tolist()))
