"""Recursive least squares over many samples at once.

The information matrix at the start of each block of samples is a weighted sum, which needs no
recursion over samples. From those starts, all blocks take their steps side by side.
"""

import math

import numpy as np

from sysid_ros.data.arguments import Array
from sysid_ros.identify.linear.system import propagate

_LENGTH = 96  # samples in a block
_ENTRIES = 1 << 15  # of all blocks' covariances, which should stay in the cache
_MAX_CONDITION = 1e5  # loss of precision from which the square-root form must take over


def run_blocks(
    phi: Array, y: Array, theta: Array, root: Array, forgetting: float, ceiling: float, out: Array
) -> tuple[int, Array]:
    """Run RLS over the first samples, while that is accurate and no covariance nears `ceiling`.

    Writes their estimates into `out`. Returns their number, and the root of the last covariance.
    """
    size = len(theta)
    length = max(1, min(_LENGTH, int(-2 / min(math.log(forgetting), -1e-9))))
    blocks = min(len(y) // length, max(16, min(_ENTRIES // size**2, 2048)))
    std = np.linalg.norm(root, axis=1)
    if not (blocks and std.min() > 0) or np.linalg.cond(root / std[:, None]) ** 2 > _MAX_CONDITION:
        return 0, root
    phi, y = phi[: blocks * length], y[: blocks * length]
    # The blocks run along the last axis, where numpy is fastest. Each row is φ and θ's residual.
    rows = np.empty((length, size + 1, blocks))
    rows[:, :-1] = phi.reshape(blocks, length, size).transpose(1, 2, 0)
    rows[:, -1] = (y - phi @ theta).reshape(blocks, length).T
    weighted = rows[:, :-1] * (forgetting ** np.arange(length))[::-1, None, None]
    sums = np.zeros((blocks + 1, size, size + 1))
    sums[:-1] = np.einsum('kib,kjb->ijb', weighted, rows).transpose(2, 0, 1)
    inverse = np.linalg.inv(root)
    first = np.column_stack([inverse.T @ inverse, np.zeros(size)]).reshape(1, -1)
    decay = np.array([[forgetting**length]])
    sums = propagate(decay, sums.reshape(blocks + 1, 1, -1), first).reshape(sums.shape)
    squares = np.einsum('bii->bi', sums[:, :, :-1])
    units = 1 / np.sqrt(squares[:, :, None] * squares[:, None])
    try:
        scaled = np.linalg.inv(sums[:, :, :-1] * units)
    except np.linalg.LinAlgError:
        return 0, root
    starts = (scaled + scaled.transpose(0, 2, 1)) * units / 2
    offsets = (starts @ sums[:, :, -1:])[:, :, 0]
    accurate = np.abs(scaled).sum(axis=(1, 2)) < size * _MAX_CONDITION
    accurate &= np.einsum('bii->b', starts) < ceiling * decay[0, 0]
    history, shrinkage = _step_blocks(
        rows[:, :-1], rows[:, -1], offsets[:-1], starts[:-1], forgetting
    )
    accurate = accurate[:-1] & accurate[1:] & (shrinkage < _MAX_CONDITION)
    taken = blocks if accurate.all() else int(np.argmin(accurate))
    if not taken:
        return 0, root
    history += theta[:, None]
    by_block = out[: taken * length].reshape(taken, length, size)
    for index in range(size):
        by_block[:, :, index] = history[:, index, :taken].T
    return taken * length, np.linalg.cholesky(starts[taken])


def _step_blocks(
    rows: Array, y: Array, theta: Array, covariance: Array, forgetting: float
) -> tuple[Array, Array]:
    """Return each block's estimates, and a bound on how much one sample shrank its covariance."""
    # θ is one more row of the covariance, since both take the same step.
    state = np.concatenate([covariance, theta[:, None]], axis=1).transpose(1, 2, 0).copy()
    history, variances, outer = np.empty(rows.shape), np.empty(y.shape), np.empty(state.shape)
    # To forget is the same as to trust each later sample more.
    noises = forgetting ** np.arange(1, len(y) + 1)
    for phi, target, noise, variance, estimate in zip(
        rows, y, noises, variances, history, strict=True
    ):
        direction = np.einsum('ijb,jb->ib', state, phi)
        direction[-1] -= target
        np.add(np.einsum('ib,ib->b', direction[:-1], phi), noise, out=variance)
        state -= np.multiply(direction[:, None], direction[:-1] / variance, out=outer)
        estimate[:] = state[-1]
    return history, variances.max(axis=0) / noises[-1]
