"""Recursive least squares with exponential forgetting."""

import numpy as np
from numpy.typing import ArrayLike

from sysid_ros.data.arguments import Array, count, number, numbers, positive, vector, weight
from sysid_ros.errors import InputError
from sysid_ros.identify.recursive_blocks import run_blocks

_CEILING = 1e4  # times the initial covariance
_MIN_BLOCK_RUN = 500  # samples from which blocks are faster than single steps
_MAX_SINGLE_STEPS = 4096  # most single steps before blocks are tried again


class RecursiveLeastSquares:
    """Recursive least squares: estimates θ in y = φᵀθ + noise, one sample at a time.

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
        self._forgetting = weight('forgetting', forgetting)
        self._theta = (
            np.zeros(self._size) if theta is None else self._check_row('theta', theta).copy()
        )
        self._ceiling = _CEILING * positive('covariance', covariance)
        self._trace_limit = self._ceiling * self._forgetting
        # The covariance is kept in factors, so it stays positive: root @ root.T (Potter's form),
        # or for two parameters U D Uᵀ (Bierman's), in plain floats, which beat numpy at that size.
        self._scalars: tuple[float, float, float, float, float] | None = None
        self._store(self._theta, np.eye(self._size) * covariance**0.5)

    @property
    def theta(self) -> Array:
        """The estimate, shape (size,)."""
        return self._theta.copy() if self._scalars is None else np.array(self._scalars[:2])

    @property
    def covariance(self) -> Array:
        """The inverse of the weighted Σφφᵀ, shape (size, size), in units of the noise variance."""
        root = self._covariance_root()
        return root @ root.T

    def update(self, phi: ArrayLike, y: float) -> None:
        """Update `theta` with one sample, whose regressor `phi` has shape (size,)."""
        scalars = self._scalars
        if scalars is None:
            return self._step(self._check_row('phi', phi), number('y', y))
        if type(y) is not float:
            y = float(y) if isinstance(y, float) else number('y', y)
        a, b, first, second, upper = scalars
        forgetting = self._forgetting
        try:
            p, q = phi.tolist()  # type: ignore[union-attr]
            if type(p) is not float:  # dates and durations can come as integers
                return self.update(self._check_row('phi', phi), y)
            rotated = upper * p + q
            one, two = first * p, second * rotated
            part = forgetting + one * p
            variance = part + two * rotated
            gain = (y - a * p - b * q) / variance
            # NaN or infinity in the sample ends up in the gain, and fails the first test.
            if (
                gain < 1e300
                and gain > -1e300
                and first + second * (1.0 + upper * upper) < self._trace_limit
            ):
                a += (one + upper * two) * gain
                b += two * gain
                second *= part / (variance * forgetting)
                self._scalars = a, b, first / part, second, upper - one * rotated / part
                return None
        except AttributeError:
            return self.update(self._check_row('phi', phi), y)
        except (TypeError, ValueError):
            pass  # the checks below name what is wrong with phi
        return self._step(self._check_row('phi', phi), number('y', y))

    def run(self, phi: ArrayLike, y: ArrayLike) -> Array:
        """Update with each row of `phi`, shape (n, size), and value of `y`, shape (n,).

        Returns the estimate after each sample, shape (n, size).
        """
        rows, targets = numbers('phi', phi), vector('y', y)
        if rows.shape != (len(targets), self._size):
            raise InputError(
                f'phi has shape {rows.shape}. Give one row of {self._size} values for each of the '
                f'{len(targets)} values of y.'
            )
        history = np.empty(rows.shape)
        done, singles = 0, 2 * self._size
        while done < len(rows):
            if len(rows) - done >= _MIN_BLOCK_RUN:
                state = self.theta, self._covariance_root(), self._forgetting, self._ceiling
                with np.errstate(all='ignore'):
                    taken, root = run_blocks(rows[done:], targets[done:], *state, history[done:])
                done += taken
                if taken:
                    self._store(history[done - 1].copy(), root)
                if taken >= _MIN_BLOCK_RUN:
                    singles = 2 * self._size
                    continue
            for index in range(done, min(done + singles, len(rows))):
                self.update(rows[index], targets[index])
                history[index] = self._theta if self._scalars is None else self._scalars[:2]
            done, singles = done + singles, min(2 * singles, _MAX_SINGLE_STEPS)
        return history

    def _check_row(self, name: str, values: ArrayLike) -> Array:
        row = vector(name, values)
        if len(row) != self._size:
            raise InputError(f'{name} has {len(row)} values. Give {self._size}.')
        return row

    def _covariance_root(self) -> Array:
        """Return a square root of the covariance."""
        if self._scalars is None:
            return self._root
        _, _, first, second, upper = self._scalars
        return np.array([[first**0.5, upper * second**0.5], [0.0, second**0.5]])

    def _store(self, theta: Array, root: Array) -> None:
        """Store the estimate and the covariance's root, for two parameters also as U D Uᵀ."""
        self._theta, self._root, self._scalars = theta, root, None
        if self._size == 2:
            (a, b), ((p, q), (r, s)) = theta.tolist(), root.tolist()
            if (second := r * r + s * s) > 0:
                area = p * s - q * r
                self._scalars = a, b, area * area / second, second, (p * r + q * s) / second

    def _step(self, phi: Array, y: float) -> None:
        """Update with one sample in Potter's square-root form."""
        root, largest = self._covariance_root() * self._forgetting**-0.5, self._ceiling**0.5
        if np.abs(root).max() > largest:
            directions, sizes, _ = np.linalg.svd(root)
            root = directions * np.minimum(sizes, largest)
        projected = phi @ root
        variance = 1 + projected @ projected
        direction = root @ projected
        theta = self.theta
        theta += direction * ((y - phi @ theta) / variance)
        self._store(theta, root - direction[:, None] * (projected / (variance + variance**0.5)))
