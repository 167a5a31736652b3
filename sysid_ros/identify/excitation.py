"""The order of persistent excitation of an input signal."""

from collections.abc import Sequence

import numpy as np

from sysid_ros.data.arguments import Array, count
from sysid_ros.identify.data import Signals, signals
from sysid_ros.identify.regression import lagged_r

_RANK_TOLERANCE = 1e-7  # of the largest singular value: about what single precision rounds away


def excitation_order(u: Signals, limit: int = 50) -> int:
    """Return the order of persistent excitation: how many lags of the inputs are independent.

    A constant has order 1, each sine adds 2, and noise has any order. A model with n coefficients
    for each input, those of its poles included, needs order n. Inputs that move together have 0.

    Args:
        u: Inputs, shape (n,) or (n, inputs), or a list of such arrays for several experiments.
        limit: The highest order that is looked for.
    """
    return excited_lags(signals('u', u), count('limit', limit))


def excited_lags(u: Sequence[Array], limit: int) -> int:
    """Return the order of persistent excitation, up to `limit`, of inputs of shape (n, inputs)."""
    inputs, data = u[0].shape[1], [list(np.ascontiguousarray(part.T)) for part in u]
    norms = np.sqrt(sum((part**2).sum(axis=0) for part in u))
    if not np.all(norms):
        return 0

    def is_exciting(lags: int) -> bool:
        if sum(max(0, len(part) - lags + 1) for part in u) < lags * inputs:
            return False
        columns = [(signal, lag) for lag in range(lags) for signal in range(inputs)]
        root = lagged_r(data, columns, lags - 1) / np.tile(norms, lags)
        values = np.linalg.svd(root, compute_uv=False)
        return bool(values[-1] > _RANK_TOLERANCE * values[0])

    low, high = 0, min(limit, max(map(len, u)))
    if is_exciting(high):
        return high
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if is_exciting(middle) else (low, middle)
    return low
