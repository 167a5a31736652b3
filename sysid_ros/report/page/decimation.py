"""Decimation of long series, so that a chart looks the same with fewer points.

Commands and response keep the extremes of each column, except spikes of over twice the largest
fitted speed. Residuals show 1,000 random samples, with the local mean of all. The path keeps 3,000
points.
"""

import math

import numpy as np
from numpy.typing import NDArray

from sysid_ros.data.log import Array

_GAP = 8  # usual steps


def with_gaps(times: Array, *values: Array) -> list[Array]:
    """Return all the arrays, with NaN among the values wherever samples are missing."""
    steps = np.diff(times)
    usual = float(np.median(steps[:: stride(len(steps), 10_000)])) if len(steps) else 0.0
    gaps = np.flatnonzero(steps > max(_GAP * usual, 0.3)) + 1
    return [np.insert(times, gaps, times[gaps]), *(np.insert(one, gaps, np.nan) for one in values)]


def stride(count: int, most: int) -> int:
    """Return the step that leaves no more than `most` of `count` values."""
    return max(1, math.ceil(count / most))


def random_sample(x: Array, y: Array, most: int = 1000) -> tuple[Array, Array]:
    """Return a sample of the points. It is random, so that no rhythm in them can bias it."""
    if len(x) <= most:
        return x, y
    chosen = np.random.default_rng(0).choice(len(x), most, replace=False)
    return x[chosen], y[chosen]


def grid_sample(x: Array, y: Array, cells: int = 40) -> tuple[Array, Array]:
    """Return one point from each cell of a grid that has any, so that rare ones show too."""
    known = np.isfinite(x) & np.isfinite(y)
    x, y = x[known], y[known]
    if not len(x):
        return x, y
    chosen = np.full(cells * cells, -1)
    chosen[bin_indices(x, cells) * cells + bin_indices(y, cells)] = np.arange(len(x))
    return x[chosen[chosen >= 0]], y[chosen[chosen >= 0]]


def bin_indices(values: Array, count: int) -> NDArray[np.intp]:
    """Return which of `count` even bins each finite value is in."""
    place = (values - values.min()) / (np.ptp(values) or 1.0) * count
    return np.asarray(np.minimum(place, count - 1), dtype=np.intp)


def min_max_decimate(x: Array, y: Array, columns: int) -> tuple[Array, Array]:
    """Keep the first, least, greatest and last value in each column, and the breaks between."""
    known = np.flatnonzero(np.isfinite(y))
    if len(y) <= 4 * columns:
        return x, y
    if not len(known):
        return x[:0], y[:0]
    x, y = x[known], y[known]
    first = np.unique(np.searchsorted(x, np.linspace(x[0], x[-1], columns, endpoint=False)))
    last = np.append(first[1:], len(x)) - 1
    low, high = np.minimum.reduceat(y, first), np.maximum.reduceat(y, first)
    rising = y[last] >= y[first]
    heights = (y[first], np.where(rising, low, high), np.where(rising, high, low), y[last])
    breaks = 4 * (np.flatnonzero(known[first[1:]] - known[last[:-1]] > 1) + 1)
    across = np.column_stack((x[first], x[first], x[last], x[last])).ravel()
    return np.insert(across, breaks, np.nan), np.insert(np.column_stack(heights), breaks, np.nan)
