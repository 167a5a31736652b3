"""What in the data can make a ranking wrong, though every method runs."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from sysid_ros.data.log import Array
from sysid_ros.logs.tables.signals import Signals
from sysid_ros.report.ranking.records import Split
from sysid_ros.workflows.ranking.resampling import TrainTestSplit

_WINDOW = 30  # samples in a row, mostly distinct, which two experiments do not share
_PROBES = 50
_REPEATED = 0.1  # share of the scored samples that matters
_FAR = 10.0  # times the span of a column's usual values
_TIED = 1e-4  # share of the variance of an input that is its own
_PAST = 8  # samples from which the next is predicted
_ROWS = 20_000
_AT_ONCE = 0.3  # share of what is new in an output that the inputs of its own row may explain


def find_leakage(contest: TrainTestSplit) -> Iterator[str]:
    """Speak of scored samples that are copies of fitted ones, as when two exports overlap."""
    measured, start = contest.split.measured, contest.split.times[0]
    seen = np.concatenate([track.y[track.times < start] for track in contest.tracks]).tobytes()
    firsts = np.unique(np.linspace(0, max(0, len(measured) - _WINDOW), _PROBES).astype(int))
    windows = (measured[first : first + _WINDOW] for first in firsts)
    found = [one.tobytes() in seen for one in windows if len(np.unique(one, axis=0)) > _WINDOW / 2]
    if found and np.mean(found) > _REPEATED:
        yield (
            f'About {np.mean(found):.0%} of the scored samples repeat fitted ones, so the scores '
            'may be too high. Give each stretch of data once.'
        )


def mismatches(tables: Sequence[Signals]) -> Iterator[str]:
    """Speak of columns that stand for one signal, and have other names or units."""
    for place, name in enumerate(tables[0].names):
        for table in tables[1:]:
            if _plain(table.names[place]) != _plain(name):
                yield (
                    f'{table.names[place]} in {table.path} is taken to be the signal {name} of '
                    f'{tables[0].path}. If it is, and has the same unit, give it the same name.'
                )
                break


def _plain(name: str) -> str:
    return re.sub(r'[\W_]', '', name.lower())


def find_collinear(names: Sequence[str], split: Split) -> Iterator[str]:
    """Speak of inputs that hold an output, and of those that the other inputs give."""
    u = np.concatenate(split.u)
    inputs, outputs = names[: u.shape[1]], names[u.shape[1] :]
    for name in inputs:
        if held := [factor for factor in name.split('*') if factor.strip() in outputs]:
            yield (
                f'The input {name} holds the output {held[0]}, so the run is not free, and the '
                'scores are too high. Leave it out: `koopman` finds such products.'
            )
    u = (u - u.mean(axis=0)) / u.std(axis=0)
    tied = [
        name
        for place, name in enumerate(inputs)
        if _unexplained(u[:, place], np.delete(u, place, axis=1)) < _TIED
    ]
    if tied:
        yield (
            f'The inputs {", ".join(tied)} move together, so the response to each alone is '
            'arbitrary. Leave one out, or vary them apart.'
        )


def find_extreme_values(tables: Sequence[Signals]) -> Iterator[str]:
    """Speak of values such as -999, by which a logger marks a missing one."""
    for place, name in enumerate(tables[0].names):
        found = [(table, far) for table in tables if len(far := _far(table.values[:, place]))]
        if found:
            (table, far), count = found[0], sum(len(far) for _, far in found)
            yield (
                f'{name} has values far from all its others: {count}, the first being {far[0]:g} '
                f'in {table.path}. If they are no measurements, empty those cells.'
            )


def _far(column: Array) -> Array:
    """Return the far values that stand alone or are all the same, as no transient's are."""
    values = column[np.isfinite(column)]
    low, middle, high = np.quantile(values, [0.05, 0.5, 0.95])
    far = (np.abs(values - middle) > _FAR * (high - low)) & (high > low)
    lone = far & ~np.roll(far, 1) & ~np.roll(far, -1)
    return np.asarray(values[far if len(np.unique(values[far])) == 1 else lone])


def find_feedthrough(split: Split) -> Iterator[str]:
    """Speak of outputs that move with the inputs of their own row.

    A fast plant does that, and so does a controller. The data cannot tell the two apart, and a
    model of the controller gets the better score, since the inputs then give the outputs away.
    """
    parts = [np.hstack(pair) for pair in zip(split.u, split.y, strict=True)]
    whole, width = np.concatenate(parts), parts[0].shape[1]
    past, stride = max(1, min(_PAST, len(whole) // (20 * width))), 1 + len(whole) // _ROWS
    rows = np.concatenate(
        [
            np.hstack([scaled[past - lag : len(scaled) - lag : stride] for lag in range(past + 1)])
            for scaled in ((part - whole.mean(axis=0)) / whole.std(axis=0) for part in parts)
        ]
    )
    u, y, known = np.split(rows, [split.u[0].shape[1], width], axis=1)
    before, after = (_unexplained(y, terms) for terms in (known, np.hstack([known, u])))
    if (before - after > _AT_ONCE * before + 1e-6).any():
        yield (
            'An output moves with the inputs of its own row. If a controller computed the inputs '
            'from the outputs, these models describe that controller: add `--feedback true`. If '
            'the plant is that fast, add `--feedback false`.'
        )


def _unexplained(values: Array, terms: Array) -> Array:
    """Return the variance that least squares leaves of each column."""
    terms = np.column_stack([terms, np.ones(len(terms))])
    misses = values - terms @ np.linalg.lstsq(terms, values, rcond=1e-9)[0]
    return np.asarray((misses**2).sum(axis=0) / max(1, len(terms) - terms.shape[1]))
