"""Ranking the methods on each axis of a robot's log, beside the physical model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sysid_ros.bases import UNITS
from sysid_ros.data.log import Log
from sysid_ros.effects import EFFECTS
from sysid_ros.errors import InputError
from sysid_ros.motion.axis_fit import fit_and_validate, rough_model
from sysid_ros.motion.checks import check_samples
from sysid_ros.motion.estimation.excerpt import decimate
from sysid_ros.motion.estimation.series import SMALLEST, Mask, Series
from sysid_ros.motion.estimation.spikes import spikes
from sysid_ros.motion.fitting import fit_with_evidence
from sysid_ros.motion.model import AxisModel
from sysid_ros.motion.validation.holdout import held_out
from sysid_ros.progress import stage
from sysid_ros.report.ranking.records import PHYSICAL, MethodResult, Ranking
from sysid_ros.verdict import Verdict
from sysid_ros.workflows.ranking.data_warnings import find_leakage
from sysid_ros.workflows.ranking.methods import (
    RankingOptions,
    fit_methods,
    score_method,
    try_method,
)
from sysid_ros.workflows.ranking.resampling import (
    SignalRecord,
    TrainTestSplit,
    model_step,
    split_records,
)


def rank_robot(log: Log, axes: Sequence[str] | None, options: RankingOptions) -> list[Ranking]:
    """Return a ranking for each of the axes, or for each that was commanded."""
    driven = [
        axis
        for axis in log.axes
        if any((np.abs(part.commands.get(axis, 0.0)) >= SMALLEST).any() for part in log.segments)
    ]
    if not driven:
        raise InputError('No command in the log is other than zero. Record the robot as it drives.')
    if missing := [axis for axis in axes or () if axis not in driven]:
        raise InputError(f'{missing[0]} was never driven. Set --axes to {",".join(driven)}.')
    wanted, rankings = axes or driven, []
    for done, axis in enumerate(wanted):
        with stage(done / len(wanted), (done + 1) / len(wanted)), np.errstate(all='ignore'):
            rankings.append(_rank(log, axis, options))
    return rankings


def _rank(log: Log, axis: str, options: RankingOptions) -> Ranking:
    blank, series = Ranking(axis, (f'cmd_{axis}',), (f'vel_{axis}',)), Series.of(log, [axis])
    if cause := check_samples(series, UNITS[axis]):
        return replace(blank, failure=cause.detail)
    share, smooth, notes = options.held_out, series.smooth, []
    asked = float(np.quantile(smooth.times, 1 - share)) if share else log.held_out_from
    if (later := held_out(smooth, asked)) is None:
        failure = 'The commands do not vary enough to fit one part and score another. Drive longer.'
        return replace(blank, failure=failure)
    if asked is not None and (later != (smooth.times >= asked)).any():
        notes.append(f'The last {later.mean():.0%} are held out, so that both parts have changes.')
    start = float(smooth.times[later].min())
    if (lone := _find_spikes(series, start)).any():
        notes.append(f'Spikes that are left out: {lone.sum()}.')
    samples = Series.of(log, [axis], _coupled_models(log, axis, start)).select(~lone)
    series = samples.smooth
    scored_from = series.join(lambda p: p.centres)[series.times >= start].min(initial=np.inf)
    records = [SignalRecord([p.commands], p.centres, p.values[:, None]) for p in series.segments]
    step, step_notes = model_step(records, options.step)
    try:
        holdout = split_records(records, float(scored_from), step)
    except InputError as error:
        return replace(blank, failure=str(error))
    # A velocity from the pose is a mean over several samples, and none of those may be fitted.
    unseen = float(series.times[series.times < start].max()) + SMALLEST
    with stage(0.0, 0.2):
        physical = try_method(PHYSICAL, lambda _: _score_physical(holdout, samples, log, unseen))
    with stage(0.2, 1.0):
        # A command cannot act at once, and under feedback it would seem to.
        entries = [physical, *fit_methods(holdout, options, min_delay=1)]
    return replace(
        blank,
        split=holdout.split,
        entries=tuple(sorted(entries, key=lambda entry: -entry.fit)),
        notes=(*notes, *step_notes, *holdout.notes),
        warnings=tuple(find_leakage(holdout)),
    )


def _find_spikes(series: Series, start: float) -> Mask:
    """Mark the spikes before and after the time `start`, each part by its own noise."""
    early, lone = series.times < start, np.zeros(len(series), dtype=bool)
    if rough := rough_model(series.select(early)):
        for part in (early, ~early):
            lone[part] = spikes(series.select(part), rough)
    return lone


def _coupled_models(log: Log, axis: str, start: float) -> dict[str, AxisModel]:
    """Return models of the axes that `axis` may be coupled to, fitted before the time `start`."""
    whole = {name: Series.of(log, [name]) for name in log.axes if name != axis}
    models = {name: rough_model(one.select(one.times < start)) for name, one in whole.items()}
    return {name: model for name, model in models.items() if model}


def _score_physical(
    holdout: TrainTestSplit, samples: Series, log: Log, start: float
) -> MethodResult:
    """Score the model that `sysid fit` chooses for the samples before the time `start`.

    Like every other model, it starts from the measurements of each run's lead-in. Only its verdict
    comes from the whole log.
    """
    axis, series = samples.segments[0].axis, samples.smooth
    with stage(0.0, 0.6):
        found = fit_with_evidence(log, axes=[axis], shared=False)
    result, fit_options = found.calibration.axes[axis], found.options
    causes = [check.detail for check in result.checks if check.verdict == Verdict.FAIL]
    if cause := check_samples(samples.select(samples.times < start), UNITS[axis]):
        return MethodResult(PHYSICAL, failure=cause.detail)
    fitted = decimate(samples) if fit_options.loss == 'one-step' else samples
    with stage(0.6, 1.0):
        _, tested = fit_and_validate(fitted, fitted.times >= start, False, fit_options)
    model, parts = tested.training_fit.model, []
    others = [
        one.other_axis for one in EFFECTS.values() if one.other_axis and one.name in model.effects
    ]
    predicted = series.split(series.predict(model))
    for run in holdout.runs:
        segment, free = series.segments[run.record], predicted[run.record]
        rows = np.concatenate([run.before, run.scored])
        decay = np.exp((segment.times[rows[0]] - segment.times[rows]) / model.time_constant)
        lead, later = np.split(decay, [len(run.before)])
        offset = lead @ (segment.values - free)[run.before] / (lead @ lead)
        parts.append(free[run.scored] + offset * later)
    notes = tuple(
        f'It also uses the commands of {name}, which no other model gets.' for name in others
    )
    if result.verdict == Verdict.WARN:
        names = dict.fromkeys(one.name for one in result.checks if one.verdict == Verdict.WARN)
        notes += (f'`sysid fit` has warnings for it: {", ".join(names)}. Run that to read them.',)
    settings = {'structure': model.structure, 'verdict': str(result.verdict)}
    entry = MethodResult(PHYSICAL, model, settings, notes=(*causes, *notes))
    return score_method(holdout, entry, np.concatenate(parts)[:, None])
