"""Resampling a log into regular experiments to fit, and held-out free runs to score.

Only the training data are resampled: outputs by interpolation, and inputs by their mean over each
step. A free run is interpolated to the measurements' own times, so every model is scored on the
same real samples, whatever its step.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from sysid_ros.data.log import Array
from sysid_ros.errors import InputError
from sysid_ros.identify import Model
from sysid_ros.motion.dynamics.lag import ZeroOrderHold
from sysid_ros.report.ranking.records import Split

Rows = NDArray[np.intp]

MOST_SAMPLES = 100_000
_GAP = 5.5  # usual steps without a measurement that end an experiment
_LEAD = 100  # most steps from which a start is estimated
_SHORTEST = 20  # steps of an experiment
_SLOWER = 1.25  # ratio of two steps that are different rates
_FEWEST = 60, 20  # samples to fit, and to score


@dataclass(frozen=True, eq=False)
class SignalRecord:
    """An unbroken record: held inputs, and outputs of shape (n, outputs) at rising `times`."""

    inputs: Sequence[ZeroOrderHold]
    times: Array
    y: Array


@dataclass(frozen=True, eq=False)
class ScoredRun:
    """One free run to score.

    Attributes:
        u: At each time of `grid`. `lead` has the outputs at the first of those, to start from.
        before: The rows of record number `record` that `lead` comes from. Those in `scored` follow.
    """

    record: int
    grid: Array
    u: Array
    lead: Array
    before: Rows
    scored: Rows


@dataclass(frozen=True, eq=False)
class TrainTestSplit:
    """Training data, and the runs on which a model is scored."""

    split: Split
    records: Sequence[SignalRecord]
    runs: Sequence[ScoredRun]
    notes: tuple[str, ...] = ()

    def free_run(self, model: Model) -> Array:
        """Return the model's outputs at the scored samples."""
        (u_offset, y_offset), parts = self.split.offsets, []
        for run in self.runs:
            y = model.simulate(run.u - u_offset, y=run.lead - y_offset) + y_offset
            parts.append(_interpolated(self.records[run.record].times[run.scored], run.grid, y))
        return np.concatenate(parts)

    def fits(self, run: Array) -> Array:
        """Return each output's fit in percent."""
        measured = self.split.measured
        variation = np.linalg.norm(measured - measured.mean(axis=0), axis=0)
        return np.asarray(100 * (1 - np.linalg.norm(measured - run, axis=0) / variation))

    def about(self, offsets: tuple[Array, Array]) -> 'TrainTestSplit':
        """Return the same split for models of the deviations from these inputs and outputs."""
        u, y = (
            [part - offsets[i] for part in p] for i, p in enumerate((self.split.u, self.split.y))
        )
        return replace(self, split=replace(self.split, u=u, y=y, offsets=offsets))


def usual_step(records: Sequence[SignalRecord]) -> float:
    """Return the time between samples: that of the slowest record, if the rates differ."""
    whole, step = sum(np.ptp(record.times) for record in records), _pooled_step(records)
    large = (
        one for one in records if len(one.times) >= _SHORTEST and np.ptp(one.times) > whole / 20
    )
    slowest = max((_pooled_step([record]) for record in large), default=step)
    return slowest if slowest > _SLOWER * step else step


def _pooled_step(records: Sequence[SignalRecord]) -> float:
    """Return the mean time between samples, gaps aside. Bursts would spoil a median."""
    steps = np.concatenate([np.diff(record.times) for record in records])
    if not len(steps):
        raise InputError('Too little data: no two samples follow each other. Record for longer.')
    steps = steps[steps <= _GAP * np.quantile(steps, 0.9)]
    middle = float(np.median(steps))
    # Samples on a grid, of which some are missing, keep that grid.
    return middle if np.mean(np.abs(steps - middle) < 1e-3 * middle) > 0.8 else float(steps.mean())


def model_step(records: Sequence[SignalRecord], asked: float | None) -> tuple[float, list[str]]:
    """Return the models' step, and a sentence if that is not the one expected."""
    usual, samples = usual_step(records), sum(len(record.times) for record in records)
    if asked is None and usual != (pooled := _pooled_step(records)):
        if samples * pooled / usual <= MOST_SAMPLES:
            return usual, ['The experiments differ in rate, so the models step at the slowest.']
        samples = round(samples * pooled / usual)
    if asked is None and samples > MOST_SAMPLES:
        factor = -(-samples // MOST_SAMPLES)
        note = f'The log is long, so the models step {factor} samples at a time. See --step.'
        return usual * factor, [note]
    if asked is not None and asked < 0.9 * usual:
        raise InputError(
            f'--step is {asked:g} s, and the samples are {usual:.3g} s apart. Give at least that.'
        )
    return asked or usual, []


def split_records(
    records: Sequence[SignalRecord], start: float, step: float, timed: bool = True
) -> TrainTestSplit:
    """Split the records: train on the samples before the time `start`, and score on the others."""
    gap, u, y, runs = max(_GAP * usual_step(records), 1.5 * step), [], [], []
    unused = sum(len(record.times) for record in records)
    for index, record in enumerate(records):
        rows = np.arange(len(record.times))
        for part in np.split(rows, np.flatnonzero(np.diff(record.times) > gap) + 1):
            early = part[record.times[part] < start]
            if len(early) and len(grid := _grid(record.times[early], step)) >= _SHORTEST:
                u.append(_step_means(record, grid, step))
                y.append(_interpolated(grid, record.times[early], record.y[early]))
                unused -= len(early)
            if len(early) < len(part) and (run := _scored_run(record, index, part, start, step)):
                runs.append(run)
                unused -= len(part) - len(early)
    counts = sum(map(len, y)), sum(len(run.scored) for run in runs)
    if counts[0] < _FEWEST[0] or counts[1] < _FEWEST[1]:
        raise InputError(
            f'Too little data: {counts[0]} samples to fit and {counts[1]} to score, in unbroken '
            f'stretches of {_SHORTEST} or more. It takes {_FEWEST[0]} and {_FEWEST[1]}. Record '
            'more, or change --held-out or --step.'
        )
    measured = np.concatenate([records[run.record].y[run.scored] for run in runs])
    split = Split(
        step if timed else None,
        u,
        y,
        (np.zeros(u[0].shape[1]), np.zeros(y[0].shape[1])),
        np.concatenate([records[run.record].times[run.scored] for run in runs]),
        measured,
        tuple(np.cumsum([len(run.scored) for run in runs[:-1]], dtype=int).tolist()),
    )
    note = f'Samples that are left out, in stretches of under {_SHORTEST} steps: {unused}.'
    return TrainTestSplit(split, records, runs, (note,) if unused else ())


def lagged_rows(split: Split, lags: int, stride: int = 1) -> tuple[Array, Array, Array]:
    """Return the standardised training signals [u, y] at lags 0 to `lags`, their mean and std."""
    parts = [np.hstack(pair) for pair in zip(split.u, split.y, strict=True)]
    whole = np.concatenate(parts)
    mean, std = whole.mean(axis=0), whole.std(axis=0)
    rows = [
        np.hstack([scaled[lags - lag : len(scaled) - lag : stride] for lag in range(lags + 1)])
        for scaled in ((part - mean) / std for part in parts)
    ]
    return np.concatenate(rows), mean, std


def _scored_run(
    record: SignalRecord, index: int, rows: Rows, start: float, step: float
) -> ScoredRun | None:
    """Return the free run that scores one unbroken stretch, or None if that is too short.

    Its initial state comes from the training samples if there are enough, and else from the first
    held-out ones, of which it takes at most a quarter.
    """
    times = record.times[rows]
    length = round((times[-1] - times[0]) / step) + 1
    if length < _SHORTEST:
        return None
    lead = min(_LEAD, length // 4)
    first = int(np.searchsorted(times, max(start, times[0] + (lead - 0.5) * step)))
    begin = max(times[0], times[first - 1] - (lead - 1) * step)
    before = rows[:first][times[:first] > begin - step / 2]
    grid = begin + step * np.arange(round((times[-1] - begin) / step) + 2)
    known = _interpolated(grid[:lead], times[:first], record.y[rows[:first]])
    return ScoredRun(index, grid, _step_means(record, grid, step), known, before, rows[first:])


def _grid(times: Array, step: float) -> Array:
    return np.asarray(times[0] + step * np.arange(int((times[-1] - times[0]) / step + 1e-6) + 1))


def _step_means(record: SignalRecord, grid: Array, step: float) -> Array:
    """Return each input's mean over the step that follows each time, exactly where it is level."""
    columns = []
    for held in record.inputs:
        mean = (held.integral(grid + step) - held.integral(grid)) / step
        ends = (np.searchsorted(held.times, grid + share * step) for share in (1e-6, 1 - 1e-6))
        columns.append(np.where(next(ends) == next(ends), held.at(grid + step / 2), mean))
    return np.column_stack(columns)


def _interpolated(wanted: Array, times: Array, values: Array) -> Array:
    return np.column_stack([np.interp(wanted, times, column) for column in values.T])
