"""Typical sizes in a long array, from a fixed sample of it."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from sysid_ros.motion.log import Array

MOST = 1 << 15  # values; the median of so many is off by under 1 % of their spread


@lru_cache(maxsize=8)
def sample_rows(count: int) -> NDArray[np.intp]:
    """Return every row, or of many a sample in order, which falls in step with no period."""
    if count <= 2 * MOST:
        return np.arange(count)
    places = (np.arange(MOST) + np.random.default_rng(0).random(MOST)) * (count / MOST)
    return np.minimum(places.astype(np.intp), count - 1)


def sample(values: Array) -> Array:
    """Return the values at `sample_rows`."""
    return values if len(values) <= 2 * MOST else values[sample_rows(len(values))]


def typical(values: Array) -> float:
    """Return the median of the sample."""
    return float(np.median(sample(values)))
