"""Textbook recursive least squares."""

import numpy as np
from numpy.typing import ArrayLike

from sysid_ros.errors import InputError
from sysid_ros.identify.arguments import Array, count, number, numbers, positive, vector, weight

_CEILING = 1e4  # times the initial covariance


class RecursiveLeastSquares:
    """Estimates θ in y = φᵀθ + noise, one sample at a time.

    After n samples, with λ the forgetting and p the initial covariance, θ minimises

        Σ λ^(n - k) (y_k - φ_kᵀθ)² + λ^n |θ - θ_0|² / p

    It is unbiased only if the noise is independent of φ. In a direction that φ does not excite,
    forgetting would grow the covariance without end, so it stops at 10,000 times p.

    Args:
        size: Number of parameters.
        forgetting: λ, the weight kept per sample, in (0, 1].
        theta: θ_0, shape (size,). Zeros by default.
        covariance: p. The larger, the less θ_0 counts.
    """

    def __init__(
        self,
        size: int,
        forgetting: float = 1.0,
        *,
        theta: ArrayLike | None = None,
        covariance: float = 1e8,
    ) -> None:
        self._size = count('size', size)
        self._growth = weight('forgetting', forgetting) ** -0.5
        self._theta = np.zeros(self._size) if theta is None else self._row('theta', theta).copy()
        # The covariance is kept as root @ root.T (Potter's form), so it stays positive.
        self._root = np.eye(self._size) * positive('covariance', covariance) ** 0.5
        self._largest = (_CEILING * covariance) ** 0.5

    @property
    def theta(self) -> Array:
        """The estimate, shape (size,)."""
        return self._theta.copy()

    @property
    def covariance(self) -> Array:
        """The inverse of the weighted Σφφᵀ, shape (size, size), in units of the noise variance."""
        covariance: Array = self._root @ self._root.T
        return covariance

    def update(self, phi: ArrayLike, y: float) -> Array:
        """Take one sample, with `phi` of shape (size,), and return the new estimate."""
        self._step(self._row('phi', phi), number('y', y))
        return self.theta

    def run(self, phi: ArrayLike, y: ArrayLike) -> Array:
        """Take the rows of `phi`, shape (n, size), and `y`, shape (n,).

        Returns the estimate after each sample, shape (n, size).
        """
        rows, targets = numbers('phi', phi), vector('y', y)
        if rows.shape != (len(targets), self._size):
            raise InputError(
                f'phi has shape {rows.shape}. Give one row of {self._size} values for each of the '
                f'{len(targets)} values of y.'
            )
        history = np.empty(rows.shape)
        for index, (row, target) in enumerate(zip(rows, targets, strict=True)):
            self._step(row, target)
            history[index] = self._theta
        return history

    def _row(self, name: str, values: ArrayLike) -> Array:
        row = vector(name, values)
        if len(row) != self._size:
            raise InputError(f'{name} has {len(row)} values. Give {self._size}.')
        return row

    def _step(self, phi: Array, y: float) -> None:
        root = self._root * self._growth
        if np.abs(root).max() > self._largest:
            directions, sizes, _ = np.linalg.svd(root)
            root = directions * np.minimum(sizes, self._largest)
        projected = phi @ root
        variance = 1 + projected @ projected
        direction = root @ projected
        self._theta = self._theta + direction * ((y - phi @ self._theta) / variance)
        self._root = root - np.outer(direction, projected / (variance + variance**0.5))
