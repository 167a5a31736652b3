"""Helpers for long arrays: sampled medians, searches and small least-squares problems."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from sysid_ros.data.log import Array

MOST = 1 << 15  # values; the median of so many is off by under 1 % of their spread


@lru_cache(maxsize=8)
def sample_rows(count: int) -> NDArray[np.intp]:
    """Return every row, or of many a sample in order, which falls in step with no period."""
    if count <= 2 * MOST:
        return np.arange(count)
    places = (np.arange(MOST) + np.random.default_rng(0).random(MOST)) * (count / MOST)
    return np.minimum(places.astype(np.intp), count - 1)


def sample(values: Array) -> Array:
    """Return the values, or of a long array those at `sample_rows`."""
    return values if len(values) <= 2 * MOST else values[sample_rows(len(values))]


def sampled_median(values: Array) -> float:
    """Return the median, estimated from a fixed random sample if the array is long."""
    return float(np.median(sample(values)))


def inverse_gram(gram: Array) -> Array:
    """Invert XᵀX. Columns that cannot be told apart get a huge variance."""
    sizes = np.sqrt(np.abs(np.diag(gram)))
    sizes = np.where(sizes > 0, sizes, 1.0)
    scales = np.outer(sizes, sizes)
    return np.asarray(np.linalg.inv(gram / scales + 1e-9 * np.eye(len(sizes))) / scales)


def regress(columns: Array, target: Array) -> tuple[Array, float]:
    """Return the least-squares coefficients, and the sum of squares that is left."""
    terms = inverse_gram(columns.T @ columns) @ (columns.T @ target)
    left = target - columns @ terms
    return terms, float(left @ left)


def residual(columns: Array, target: Array) -> Array:
    """Return the least-squares residual of the target on the columns."""
    return target - columns @ regress(columns, target)[0]


def count_edges(edges: Array, times: Array) -> NDArray[np.intp]:
    """Return how many of the sorted `edges` are at or before each time, of any shape."""
    is_many = times.size >= max(len(edges) // 2, 500) and len(edges) and times.shape[-1] > 1
    if not (is_many and (times[..., 1:] >= times[..., :-1]).all()):
        return np.searchsorted(edges, times, side='right')
    if times.ndim > 1 or len(times) < 5 * len(edges):
        # Unlike `searchsorted`, `interp` looks first where it found the time before.
        places = np.interp(times, edges, np.arange(1.0, len(edges) + 1), 0.5)
        counts: NDArray[np.intp] = places.astype(np.intp)
        unsure = np.nonzero(places == counts)  # these may have been rounded up
        counts[unsure] = np.searchsorted(edges, times[unsure], side='right')
        return counts
    # It is quicker to look for the few among the many.
    firsts = np.concatenate(([0], np.searchsorted(times, edges), [len(times)]))
    return np.repeat(np.arange(len(edges) + 1), firsts[1:] - firsts[:-1])
