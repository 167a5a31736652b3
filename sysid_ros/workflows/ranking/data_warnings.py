"""Warnings about data that can make a ranking wrong, though every method runs."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from sysid_ros.data.log import Array
from sysid_ros.logs.tables.signals import Signals
from sysid_ros.report.ranking.records import Split
from sysid_ros.workflows.ranking.resampling import TrainTestSplit, lagged_rows

_WINDOW = 30  # samples in a row, mostly distinct, which two experiments do not share
_PROBES = 50
_REPEATED = 0.1  # share of the scored samples that matters
_FAR = 10.0  # times the span of a column's usual values
_COLLINEAR = 1e-4  # share of the variance of an input that is its own
_PAST = 8  # samples from which the next is predicted
_ROWS = 20_000
_FEEDTHROUGH = 0.3  # share of what is new in an output that the inputs of its own row may explain


def find_leakage(holdout: TrainTestSplit) -> Iterator[str]:
    """Yield a warning if scored samples are copies of fitted ones, as when two exports overlap."""
    measured, start = holdout.split.measured, holdout.split.times[0]
    seen = np.concatenate([record.y[record.times < start] for record in holdout.records]).tobytes()
    firsts = np.unique(np.linspace(0, max(0, len(measured) - _WINDOW), _PROBES).astype(int))
    windows = (measured[first : first + _WINDOW] for first in firsts)
    found = [one.tobytes() in seen for one in windows if len(np.unique(one, axis=0)) > _WINDOW / 2]
    if found and np.mean(found) > _REPEATED:
        yield (
            f'About {np.mean(found):.0%} of the scored samples repeat fitted ones, so the scores '
            'may be too high. Give each stretch of data once.'
        )


def find_name_mismatches(tables: Sequence[Signals]) -> Iterator[str]:
    """Yield a warning for each signal whose column has another name or unit in a later table."""
    for place, name in enumerate(tables[0].names):
        for table in tables[1:]:
            if _normalise_name(table.names[place]) != _normalise_name(name):
                yield (
                    f'{table.names[place]} in {table.path} is taken to be the signal {name} of '
                    f'{tables[0].path}. If it is, and has the same unit, give it the same name.'
                )
                break


def _normalise_name(name: str) -> str:
    return re.sub(r'[\W_]', '', name.lower())


def find_collinear(names: Sequence[str], split: Split) -> Iterator[str]:
    """Yield warnings for inputs that hold an output, and for inputs that are collinear."""
    u = np.concatenate(split.u)
    inputs, outputs = names[: u.shape[1]], names[u.shape[1] :]
    for name in inputs:
        if held := [factor for factor in name.split('*') if factor.strip() in outputs]:
            yield (
                f'The input {name} holds the output {held[0]}, so the run is not free, and the '
                'scores are too high. Leave it out: `koopman` finds such products.'
            )
    u = (u - u.mean(axis=0)) / u.std(axis=0)
    collinear = [
        name
        for place, name in enumerate(inputs)
        if _residual_variance(u[:, place], np.delete(u, place, axis=1)) < _COLLINEAR
    ]
    if collinear:
        yield (
            f'The inputs {", ".join(collinear)} move together, so the response to each alone is '
            'arbitrary. Leave one out, or vary them apart.'
        )


def find_extreme_values(tables: Sequence[Signals]) -> Iterator[str]:
    """Yield a warning for each column with outliers, such as -999 for "missing"."""
    for place, name in enumerate(tables[0].names):
        each = ((table, _outliers(table.values[:, place])) for table in tables)
        if found := [(table, outliers) for table, outliers in each if len(outliers)]:
            (table, outliers), count = found[0], sum(len(outliers) for _, outliers in found)
            yield (
                f'{name} has values far from all its others: {count}, the first being '
                f'{outliers[0]:g} in {table.path}. If they are no measurements, empty those cells.'
            )


def _outliers(column: Array) -> Array:
    """Return the far values that stand alone or are all the same, as no transient's are."""
    values = column[np.isfinite(column)]
    low, middle, high = np.quantile(values, [0.05, 0.5, 0.95])
    outliers = (np.abs(values - middle) > _FAR * (high - low)) & (high > low)
    lone = outliers & ~np.roll(outliers, 1) & ~np.roll(outliers, -1)
    return np.asarray(values[outliers if len(np.unique(values[outliers])) == 1 else lone])


def find_feedthrough(split: Split) -> Iterator[str]:
    """Yield a warning if an output moves with the inputs of its own row.

    A fast plant does that, and so does a controller. The data cannot tell the two apart, and a
    model of the controller gets the better score, since the inputs then give the outputs away.
    """
    samples, width = sum(map(len, split.y)), split.u[0].shape[1] + split.y[0].shape[1]
    past = max(1, min(_PAST, samples // (20 * width)))
    rows = lagged_rows(split, past, stride=1 + samples // _ROWS)[0]
    u, y, known = np.split(rows, [split.u[0].shape[1], width], axis=1)
    before, after = (_residual_variance(y, terms) for terms in (known, np.hstack([known, u])))
    if (before - after > _FEEDTHROUGH * before + 1e-6).any():
        yield (
            'An output moves with the inputs of its own row. If a controller computed the inputs '
            'from the outputs, these models describe that controller: add `--feedback true`. If '
            'the plant is that fast, add `--feedback false`.'
        )


def _residual_variance(values: Array, terms: Array) -> Array:
    """Return the variance that least squares leaves of each column."""
    terms = np.column_stack([terms, np.ones(len(terms))])
    residuals = values - terms @ np.linalg.lstsq(terms, values, rcond=1e-9)[0]
    return np.asarray((residuals**2).sum(axis=0) / max(1, len(terms) - terms.shape[1]))
