"""Ranking the methods on the columns of any tables."""

from collections.abc import Iterator, Sequence

import numpy as np

from sysid_ros.data.log import Array
from sysid_ros.errors import InputError
from sysid_ros.logs.records import ReadReport
from sysid_ros.logs.tables.signals import Signals
from sysid_ros.motion.dynamics.lag import ZeroOrderHold
from sysid_ros.report.ranking.records import Ranking, Split
from sysid_ros.report.ranking.text import column_label
from sysid_ros.workflows.ranking import data_warnings
from sysid_ros.workflows.ranking.methods import RankingOptions, fit_methods
from sysid_ros.workflows.ranking.resampling import (
    SignalRecord,
    lagged_rows,
    model_step,
    split_records,
)

_SHARE = 0.3
_JITTER = 0.3  # of a step: rows this close to a grid are on it, and only their times are rounded


def rank_tables(
    tables: Sequence[Signals], inputs: int, options: RankingOptions, notes: ReadReport
) -> Ranking:
    """Return the ranking for tables whose first `inputs` columns drive the others."""
    timed, names = tables[0].times is not None, tables[0].names
    if odd := [table.path for table in tables if (table.times is not None) != timed]:
        raise InputError(f'Only one of {tables[0].path} and {odd[0]} has a time. Give both one.')
    records, end = [], 0.0
    for table in tables:
        for times, values in _stretches(table, 1.0 if timed else options.step or 1.0, notes):
            # Each is laid after the one before, so that the last ones are held out.
            if record := _record(times - times[0] + end, values, inputs, notes):
                records.append(record)
                end += np.ptp(times) * (1 + 1 / len(times))
    if not records:
        raise InputError('No two rows have all the outputs. Fill the columns, or choose others.')
    step, remarks = model_step(records, options.step) if timed else (options.step or 1.0, [])
    times = np.concatenate([record.times for record in records])
    start = times[min(len(times) - 1, round(len(times) * (1 - (options.held_out or _SHARE))))]
    holdout = split_records(records, start, step, timed or options.step is not None)
    _check_varied(holdout.split, names)
    holdout = holdout.about(_equilibrium(holdout.split))
    levels = zip(names, np.concatenate(holdout.split.offsets), strict=True)
    point = ', '.join(f'{column_label(name)} = {level:.6g}' for name, level in levels)
    remarks.append(f'The models are of the deviations from {point}.')
    if holdout.split.step is None:
        remarks.append('The table has no time, so each row is one step. --step gives its length.')
    warnings = [
        *data_warnings.find_name_mismatches(tables),
        *data_warnings.find_extreme_values(tables),
        *data_warnings.find_leakage(holdout),
    ]
    warnings += data_warnings.find_collinear(names, holdout.split)
    if options.feedback is None:
        warnings += data_warnings.find_feedthrough(holdout.split)
    elif options.feedback:
        remarks.append('Under feedback, large disturbances lower even the score of the true model.')
    entries = fit_methods(holdout, options, min_delay=int(bool(options.feedback)))
    return Ranking(
        None,
        names[:inputs],
        names[inputs:],
        holdout.split,
        tuple(sorted(entries, key=lambda entry: -entry.fit)),
        (*remarks, *holdout.notes),
        tuple(warnings),
    )


def _stretches(table: Signals, step: float, notes: ReadReport) -> Iterator[tuple[Array, Array]]:
    """Yield the times and rows of each part in which the time rises."""
    if table.times is None:
        yield np.asarray(step * np.arange(len(table.values)), dtype=np.float64), table.values
        return
    timed = notes.keep(np.isfinite(table.times), 'no time')
    times, values = table.times[timed], table.values[timed]
    steps = np.diff(times)
    if np.sum(steps < 0) > 9 * np.sum(steps > 0):  # sorted with the newest first
        times, values = times[::-1], values[::-1]
    fresh = np.diff(times, prepend=np.inf) != 0
    if len(times) < 2 or fresh.mean() < 0.95:
        raise InputError(
            f'The time in {table.path} does not tell the rows apart. Export it with all its '
            'digits, choose another with --time, or remove that column.'
        )
    times, values = times[notes.keep(fresh, 'repeated time')], values[fresh]
    restarts = np.flatnonzero(np.diff(times) < 0) + 1
    if len(restarts) > len(times) / 20:
        raise InputError(
            f'The time in {table.path} often goes backwards. Sort the rows by it. If a column only '
            'has a name like a time, rename it, or choose another with --time.'
        )
    if len(restarts):
        detail = (
            f'The time in {table.path.name} goes back, so it is {len(restarts) + 1} experiments.'
        )
        notes.inform('table', detail)
    for own, rows in zip(np.split(times, restarts), np.split(values, restarts), strict=True):
        grid = np.linspace(own[0], own[-1], len(own))
        yield grid if np.abs(own - grid).max() * len(own) < _JITTER * np.ptp(own) else own, rows


def _record(times: Array, values: Array, inputs: int, notes: ReadReport) -> SignalRecord | None:
    """Return a table's rows as a record, or None if fewer than two are complete.

    An empty input holds the value before it. A row that lacks an output is no measurement.
    """
    known = np.isfinite(values)
    begun = np.logical_or.accumulate(known[:, :inputs]).all(axis=1)
    if held := np.count_nonzero(~known[begun, :inputs]):
        notes.inform('table', f'Empty input cells that hold the value before them: {held}.')
    kept = notes.keep(np.asarray(begun & known[:, inputs:].all(axis=1)), 'incomplete row')
    if kept.sum() < 2:
        return None
    columns = zip(values.T[:inputs], known.T, strict=False)
    signals = [ZeroOrderHold(times[filled], column[filled]) for column, filled in columns]
    return SignalRecord(signals, times[kept], values[kept, inputs:])


def _check_varied(split: Split, names: Sequence[str]) -> None:
    fitted = np.hstack([np.concatenate(split.u), np.concatenate(split.y)])
    for part, rows in (('fitted', fitted), ('held-out', split.measured)):
        for name, column in zip(names[-rows.shape[1] :], rows.T, strict=True):
            if np.ptp(column) <= 1e-12 * np.abs(column).max():
                raise InputError(
                    f'The column {name} never changes in the {part} part of the data. Leave it '
                    'out, or change --held-out.'
                )


def _equilibrium(split: Split) -> tuple[Array, Array]:
    """Return the operating point: inputs and outputs near the means at which the plant rests.

    The means themselves are no such pair if the record is mostly a transient. The constant of a
    long ARX model tells how far off they are.
    """
    inputs = split.u[0].shape[1]
    width = inputs + split.y[0].shape[1]
    lags = max(1, min(10, sum(map(len, split.y)) // (10 * width)))
    windows, mean, std = lagged_rows(split, lags)
    now = windows[:, inputs:width].copy()
    windows[:, inputs:width] = 0.0
    weights = np.linalg.lstsq(np.c_[windows, np.ones(len(now))], now, rcond=1e-9)[0]
    balance = np.eye(width)[inputs:] - weights[:-1].reshape(lags + 1, width, -1).sum(axis=0).T
    shift = np.linalg.lstsq(balance, weights[-1], rcond=1e-9)[0]
    level = mean + std * (shift if np.abs(shift).max() < 3 else 0.0)
    return level[:inputs], level[inputs:]
