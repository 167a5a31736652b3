"""Recursive least squares over many samples at once.

The information matrix at the start of each block of samples is a weighted sum, which needs no
recursion over samples. From those starts, all blocks take their steps side by side.
"""

import math
from typing import NamedTuple

import numpy as np

from sysid_ros.identify.arguments import Array
from sysid_ros.identify.linear.system import propagate

_LENGTH = 48  # samples in a block
_ENTRIES = 1 << 15  # of all blocks' covariances, which should stay in the cache
_WORST = 1e5  # loss of precision from which the square-root form must take over


class Stretch(NamedTuple):
    """The estimate after each sample that was taken, and the root of the last covariance."""

    history: Array
    root: Array


def run_blocks(
    phi: Array, y: Array, theta: Array, root: Array, forgetting: float, ceiling: float
) -> Stretch | None:
    """Take the first samples, as far as that is accurate and no covariance nears the ceiling."""
    size = len(theta)
    length = max(1, min(_LENGTH, int(-2 / min(math.log(forgetting), -1e-9))))
    blocks = min(len(y) // length, max(16, min(_ENTRIES // size**2, 2048)))
    spreads = np.linalg.norm(root, axis=1)
    if not (blocks and spreads.min() > 0) or np.linalg.cond(root / spreads[:, None]) ** 2 > _WORST:
        return None
    rows = phi[: blocks * length].reshape(blocks, length, size)
    misses = y[: blocks * length].reshape(blocks, length) - rows @ theta
    weighted = rows.transpose(0, 2, 1) * forgetting ** np.arange(length)[::-1]
    sums = np.zeros((blocks + 1, size, size + 1))
    sums[:-1, :, :-1], sums[:-1, :, -1:] = weighted @ rows, weighted @ misses[:, :, None]
    back = np.linalg.inv(root)
    first = np.column_stack([back.T @ back, np.zeros(size)]).reshape(1, -1)
    kept = np.array([[forgetting**length]])
    sums = propagate(kept, sums.reshape(blocks + 1, 1, -1), first).reshape(sums.shape)
    squares = np.einsum('bii->bi', sums[:, :, :-1])
    units = 1 / np.sqrt(squares[:, :, None] * squares[:, None])
    try:
        scaled = np.linalg.inv(sums[:, :, :-1] * units)
    except np.linalg.LinAlgError:
        return None
    starts = (scaled + scaled.transpose(0, 2, 1)) * units / 2
    moves = (starts @ sums[:, :, -1:])[:, :, 0]
    sound = np.abs(scaled).sum(axis=(1, 2)) < size * _WORST
    sound &= np.einsum('bii->b', starts) < ceiling * kept[0, 0]
    history, surprise = _side_by_side(rows, misses, moves[:-1], starts[:-1], forgetting)
    sound = sound[:-1] & sound[1:] & (surprise < _WORST)
    taken = blocks if sound.all() else int(np.argmin(sound))
    if not taken:
        return None
    return Stretch(history[:taken].reshape(-1, size) + theta, np.linalg.cholesky(starts[taken]))


def _side_by_side(
    rows: Array, y: Array, theta: Array, covariance: Array, forgetting: float
) -> tuple[Array, Array]:
    """Return each block's estimates, and the most by which one sample shrank its covariance."""
    rows, y = rows.transpose(1, 2, 0).copy(), y.T.copy()
    theta, covariance = theta.T, covariance.transpose(1, 2, 0).copy()
    history, surprise, outer = (
        np.empty(rows.shape),
        np.zeros(y.shape[1]),
        np.empty(covariance.shape),
    )
    noise = 1.0  # to forget is the same as to trust each later sample more
    for phi, target, estimate in zip(rows, y, history, strict=True):
        noise *= forgetting
        direction = np.einsum('ijb,jb->ib', covariance, phi)
        variance = np.einsum('ib,ib->b', direction, phi) + noise
        gain = direction / variance
        theta = np.add(theta, gain * (target - np.einsum('ib,ib->b', theta, phi)), out=estimate)
        covariance -= np.multiply(gain[:, None], direction, out=outer)
        np.maximum(surprise, variance / noise, out=surprise)
    return history.transpose(2, 0, 1), surprise
