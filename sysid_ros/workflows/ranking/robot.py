"""Ranking the methods on each axis of a robot's log, beside the physical model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sysid_ros.axes import UNITS
from sysid_ros.effects import COUPLINGS
from sysid_ros.errors import InputError
from sysid_ros.motion.axis import rough_model
from sysid_ros.motion.checks import unusable
from sysid_ros.motion.fitting import examine
from sysid_ros.motion.log import Log
from sysid_ros.motion.progress import stage
from sysid_ros.motion.series import SMALLEST, Series
from sysid_ros.motion.spikes import spikes
from sysid_ros.motion.validation import held_out
from sysid_ros.report.ranking.records import PHYSICAL, Entry, Ranking
from sysid_ros.verdict import Verdict
from sysid_ros.workflows.ranking.doubts import repeats
from sysid_ros.workflows.ranking.methods import Choices, alone, compete, scored
from sysid_ros.workflows.ranking.resampling import Contest, Track, divide, model_step


def rank_robot(log: Log, axes: Sequence[str] | None, choices: Choices) -> list[Ranking]:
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
            rankings.append(_rank(log, axis, choices))
    return rankings


def _rank(log: Log, axis: str, choices: Choices) -> Ranking:
    blank, series = Ranking(axis, (f'cmd_{axis}',), (f'vel_{axis}',)), Series.of(log, [axis])
    if cause := unusable(series, UNITS[axis]):
        return replace(blank, failure=cause.detail)
    notes = []
    if (rough := rough_model(series)) and (lone := spikes(series, rough)).any():
        series = series.select(~lone)
        notes.append(f'Spikes that are left out: {lone.sum()}.')
    series = series.smooth
    share = choices.held_out
    asked = float(np.quantile(series.times, 1 - share)) if share else log.held_out_from
    if (later := held_out(series, asked)) is None:
        failure = 'The commands do not vary enough to fit one part and score another. Drive longer.'
        return replace(blank, failure=failure)
    if asked is not None and (later != (series.times >= asked)).any():
        notes.append(f'The last {later.mean():.0%} are held out, so that both parts have changes.')
    tracks = [Track([p.commands], p.centres, p.values[:, None]) for p in series.pieces]
    step, said = model_step(tracks, choices.step)
    try:
        contest = divide(tracks, float(series.join(lambda p: p.centres)[later].min()), step)
    except InputError as error:
        return replace(blank, failure=str(error))
    start = float(series.times[~later].max()) + SMALLEST
    with stage(0.0, 0.2):
        physical = alone(PHYSICAL, lambda _: _physical(contest, series, log, start))
    with stage(0.2, 1.0):
        # A command cannot act at once, and under feedback it would seem to.
        entries = [physical, *compete(contest, choices, min_delay=1)]
    return replace(
        blank,
        split=contest.split,
        entries=tuple(sorted(entries, key=lambda entry: -entry.fit)),
        notes=(*notes, *said, *contest.notes),
        doubts=tuple(repeats(contest)),
    )


def _physical(contest: Contest, series: Series, log: Log, start: float) -> Entry:
    """Score the model that `sysid fit` finds on the part before `start`.

    Like every other model, it starts from the measurements of each run's lead-in.
    """
    axis = series.pieces[0].axis
    found = examine(replace(log, held_out_from=start), axes=[axis], shared=False)
    result, evidence = found.calibration.axes[axis], found.evidence.get(axis)
    causes = [check.detail for check in result.checks if check.verdict == Verdict.FAIL]
    tested = evidence.validation if evidence else None
    # It falls back on a later split if this one does not suit it, and has then seen too much.
    if tested is None or tested.unseen.times.min() > contest.split.times[:3].max() + series.step:
        return Entry(PHYSICAL, failure=' '.join(causes) or 'It cannot use this --held-out part.')
    model, parts = tested.basis.model, []
    coupled = [other for name, other in COUPLINGS.items() if name in model.effects]
    others = {name: one for name in coupled if (one := rough_model(Series.of(log, [name])))}
    for run in contest.runs:
        piece = series.pieces[run.track]
        segment = [
            part for part in log.segments if len(part.times) and part.times[0] <= piece.times[0]
        ][-1]
        driven = {
            name: one.simulate(segment.command_times, segment.commands[name], piece.centres)
            for name, one in others.items()
            if name in segment.commands
        }
        free = replace(piece, others=driven).predict(model, series.step)
        rows = np.concatenate([run.before, run.scored])
        decay = np.exp((piece.times[rows[0]] - piece.times[rows]) / model.time_constant)
        lead, later = np.split(decay, [len(run.before)])
        offset = lead @ (piece.values - free)[run.before] / (lead @ lead)
        parts.append(free[run.scored] + offset * later)
    notes = tuple(
        f'It also uses the commands of {name}, which no other model gets.' for name in others
    )
    if result.verdict == Verdict.WARN:
        names = dict.fromkeys(one.name for one in result.checks if one.verdict == Verdict.WARN)
        notes += (f'`sysid fit` has warnings for it: {", ".join(names)}. Run that to read them.',)
    settings = {'structure': model.structure, 'verdict': str(result.verdict)}
    entry = Entry(PHYSICAL, model, settings, notes=(*causes, *notes))
    return scored(contest, entry, np.concatenate(parts)[:, None])
