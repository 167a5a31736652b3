"""Least squares on lagged signals, without ever building the matrix of regressors.

Every method here needs only a triangular R with RᵀR = ΦᵀΦ, where each column of Φ is one signal
at one lag. The fast way sums lagged products and factors them, which squares the condition
number. Where that would cost accuracy, as on noise-free data, a blocked QR of Φ gives R instead.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sysid_ros.data.arguments import Array

Column = tuple[int, int]  # a signal's index, and its lag
Record = Sequence[Array]  # one experiment's signals, each of shape (n,)

WELL_POSED = 1e-8  # least reciprocal condition of a scaled Gram matrix that is factored
_RANK = 1e-11  # singular values of scaled regressors below this share of the largest are zero
_UNDETERMINED = 1e-6  # a parameter with more than this share in the null space is not determined
_BLOCK = 1 << 17  # entries of Φ that exist at a time


class Solution(NamedTuple):
    """The least-squares solution of min |targets - Φ θ|.

    Attributes:
        theta: Shape (regressors, targets). The smallest such θ, if there are many.
        inverse: The pseudo-inverse of ΦᵀΦ.
        undetermined: Which parameters the data do not determine.
        squares: The residuals' sums of products, shape (targets, targets).
    """

    theta: Array
    inverse: Array
    undetermined: NDArray[np.bool_]
    squares: Array


def records(u: Sequence[Array], y: Sequence[Array]) -> list[list[Array]]:
    """Return each experiment's signals: the inputs, and then the outputs."""
    return [
        [np.ascontiguousarray(column) for part in pair for column in part.T]
        for pair in zip(u, y, strict=True)
    ]


def lagged_r(data: Sequence[Record], columns: Sequence[Column], reach: int) -> Array:
    """Return the R of Φ's QR factorisation, for the rows from `reach` on, the largest lag."""
    fast = cholesky(gram(data, columns, reach))
    return stacked_r(regressor_blocks(data, columns, reach), len(columns)) if fast is None else fast


def gram(data: Sequence[Record], columns: Sequence[Column], reach: int) -> Array:
    """Return the Gram matrix ΦᵀΦ. Entries with the same signals and lag difference share a sum."""
    total = np.zeros((len(columns), len(columns)))
    signal, lag = np.array(columns).T
    for record in data:
        length = len(record[0])
        if length < 4 * reach or length * len(columns) < _BLOCK:
            total += sum(block.T @ block for block in regressor_blocks([record], columns, reach))
            continue
        # With zeros before and after the record, the sums are plain correlations.
        size = len(record)
        later = lag[:, None] <= lag
        keys = np.where(later, signal[:, None] * size + signal, signal * size + signal[:, None])
        keys = keys * (reach + 1) + np.abs(lag[:, None] - lag)
        wanted, places = np.unique(keys, return_inverse=True)
        sums = []
        for key in wanted.tolist():
            pair, gap = divmod(key, reach + 1)
            sums.append(record[pair // size][gap:] @ record[pair % size][: length - gap])
        total += np.array(sums)[places.reshape(keys.shape)]
        ends = np.zeros((size, 4 * reach))
        for index, values in enumerate(record):
            ends[index, reach : 2 * reach] = values[:reach]
            ends[index, 2 * reach : 3 * reach] = values[length - reach :]
        times = np.concatenate([np.arange(reach, 2 * reach), np.arange(3 * reach, 4 * reach)])
        surplus = ends[signal, times[:, None] - lag]
        total -= surplus.T @ surplus
    return total


def regressor_blocks(
    data: Sequence[Record], columns: Sequence[Column], reach: int
) -> Iterator[Array]:
    """Yield the regressor matrix Φ, some rows at a time."""
    rows = max(_BLOCK // len(columns), 4 * len(columns))
    for record in data:
        for first in range(reach, len(record[0]), rows):
            last = min(first + rows, len(record[0]))
            yield np.array([record[index][first - lag : last - lag] for index, lag in columns]).T


def cholesky(products: Array) -> Array | None:
    """Return the Cholesky factor R of a Gram matrix, or None if rounding would spoil it."""
    from scipy.linalg.lapack import dpocon, dpotrf

    squares = np.diag(products)
    if not (np.isfinite(products).all() and (squares > 0).all()):
        return None
    sizes = np.sqrt(squares)
    scaled = products / sizes / sizes[:, None]
    root, failed = dpotrf(scaled)
    if failed or dpocon(root, np.abs(scaled).sum(axis=0).max())[0] < WELL_POSED:
        return None
    return np.asarray(root * sizes)


def stacked_r(parts: Iterator[Array], width: int) -> Array:
    """Return the R of the QR factorisation of all `parts`, stacked by rows."""
    root = np.zeros((width, width))
    for part in parts:
        root = np.asarray(np.linalg.qr(np.vstack([root, part]), mode='r'))
    return root


def r_factor(matrix: Array) -> Array:
    """Return the R of a matrix's QR factorisation, by Cholesky where that is accurate."""
    fast = cholesky(matrix.T @ matrix)
    return stacked_r(iter([matrix]), matrix.shape[1]) if fast is None else fast


def column_norms(matrix: Array) -> Array:
    """Return each column's norm as a scale to divide by, which is 1 for a column of zeros."""
    norms: Array = np.linalg.norm(matrix, axis=0)
    norms[norms == 0] = 1.0
    return norms


def solve(root: Array, regressors: int) -> Solution:
    """Fit the last columns of `root`, which is R or Φ itself, by its first `regressors`."""
    left, right = root[:, :regressors], root[:, regressors:]
    sizes = column_norms(left)
    basis, values, directions = np.linalg.svd(left / sizes, full_matrices=False)
    kept = values > _RANK * values.max(initial=0.0)
    inverse_root = directions[kept].T / values[kept] / sizes[:, None]
    theta = inverse_root @ (basis[:, kept].T @ right)
    residuals = right - left @ theta
    unknown = 1 - (directions[kept] ** 2).sum(axis=0) > _UNDETERMINED
    return Solution(theta, inverse_root @ inverse_root.T, unknown, residuals.T @ residuals)


def regress(data: Sequence[Record], columns: Sequence[Column], reach: int) -> Array:
    """Return the coefficients that fit the last of the columns by the others."""
    from scipy.linalg.lapack import dtrtrs

    root = cholesky(gram(data, columns, reach))
    if root is None:
        root = stacked_r(regressor_blocks(data, columns, reach), len(columns))
        return solve(root, len(columns) - 1).theta[:, 0]
    return np.asarray(dtrtrs(root[:-1, :-1], root[:-1, -1])[0])


def orthonormal_basis(basis: Array) -> tuple[Array, Array]:
    """Return orthonormal columns Q that span `basis`, and M with basis @ M = Q."""
    sizes = np.sqrt(np.einsum('ij,ij->j', basis, basis))
    sizes[sizes == 0] = 1.0
    left, values, right = np.linalg.svd(basis / sizes, full_matrices=False)
    kept = values > _RANK * values[0]
    return left[:, kept], right[kept].T / values[kept] / sizes[:, None]


def mark_undetermined(covariance: NDArray[Any], unknown: NDArray[np.bool_]) -> Array:
    """Return the covariance with an infinite variance for each parameter that is not determined."""
    result: Array = (covariance + covariance.T) / 2
    result[unknown, unknown] = np.inf
    return result
