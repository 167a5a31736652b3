"""Textbook recursive least squares."""

import numpy as np
from numpy.typing import ArrayLike

from sysid_ros.data.arguments import Array, count, number, numbers, positive, vector, weight
from sysid_ros.errors import InputError
from sysid_ros.identify.recursive_blocks import run_blocks

_CEILING = 1e4  # times the initial covariance
_MANY = 500  # samples from which blocks are faster than single steps
_PATIENCE = 4096  # most single steps before blocks are tried again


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
        self._forgetting = weight('forgetting', forgetting)
        self._theta = np.zeros(self._size) if theta is None else self._row('theta', theta).copy()
        self._ceiling = _CEILING * positive('covariance', covariance)
        self._room = self._ceiling * self._forgetting
        # The covariance is kept in factors, so it stays positive: root @ root.T (Potter's form),
        # or for two parameters U D Uᵀ (Bierman's), in plain floats, which beat numpy at that size.
        self._pair: tuple[float, float, float, float, float] | None = None
        self._keep(self._theta, np.eye(self._size) * covariance**0.5)

    @property
    def theta(self) -> Array:
        """The estimate, shape (size,)."""
        return self._theta.copy() if self._pair is None else np.array(self._pair[:2])

    @property
    def covariance(self) -> Array:
        """The inverse of the weighted Σφφᵀ, shape (size, size), in units of the noise variance."""
        root = self._factor()
        return root @ root.T

    def update(self, phi: ArrayLike, y: float) -> None:
        """Take one sample, with `phi` of shape (size,). The new estimate is in `theta`."""
        pair = self._pair
        if pair is None:
            return self._step(self._row('phi', phi), number('y', y))
        if type(y) is not float:
            y = float(y) if isinstance(y, float) else number('y', y)
        a, b, first, second, link = pair
        kept = self._forgetting
        try:
            p, q = phi.tolist()  # type: ignore[union-attr]
            if type(p) is not float:  # dates and durations can come as integers
                return self.update(self._row('phi', phi), y)
            turned = link * p + q
            one, two = first * p, second * turned
            part = kept + one * p
            variance = part + two * turned
            gain = (y - a * p - b * q) / variance
            # NaN or infinity in the sample ends up in the gain, and fails the first test.
            if gain < 1e300 and gain > -1e300 and first + second * (1.0 + link * link) < self._room:
                a += (one + link * two) * gain
                b += two * gain
                second *= part / (variance * kept)
                self._pair = a, b, first / part, second, link - one * turned / part
                return None
        except AttributeError:
            return self.update(self._row('phi', phi), y)
        except (TypeError, ValueError):
            pass  # the checks below name what is wrong with phi
        return self._step(self._row('phi', phi), number('y', y))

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
        done, patience = 0, 2 * self._size
        while done < len(rows):
            if len(rows) - done >= _MANY:
                state = self.theta, self._factor(), self._forgetting, self._ceiling
                with np.errstate(all='ignore'):
                    taken, root = run_blocks(rows[done:], targets[done:], *state, history[done:])
                done += taken
                if taken:
                    self._keep(history[done - 1].copy(), root)
                if taken >= _MANY:
                    patience = 2 * self._size
                    continue
            for index in range(done, min(done + patience, len(rows))):
                self.update(rows[index], targets[index])
                history[index] = self._theta if self._pair is None else self._pair[:2]
            done, patience = done + patience, min(2 * patience, _PATIENCE)
        return history

    def _row(self, name: str, values: ArrayLike) -> Array:
        row = vector(name, values)
        if len(row) != self._size:
            raise InputError(f'{name} has {len(row)} values. Give {self._size}.')
        return row

    def _factor(self) -> Array:
        if self._pair is None:
            return self._root
        _, _, first, second, link = self._pair
        return np.array([[first**0.5, link * second**0.5], [0.0, second**0.5]])

    def _keep(self, theta: Array, root: Array) -> None:
        self._theta, self._root, self._pair = theta, root, None
        if self._size == 2:
            (a, b), ((p, q), (r, s)) = theta.tolist(), root.tolist()
            if (second := r * r + s * s) > 0:
                area = p * s - q * r
                self._pair = a, b, area * area / second, second, (p * r + q * s) / second

    def _step(self, phi: Array, y: float) -> None:
        root, largest = self._factor() * self._forgetting**-0.5, self._ceiling**0.5
        if np.abs(root).max() > largest:
            directions, sizes, _ = np.linalg.svd(root)
            root = directions * np.minimum(sizes, largest)
        projected = phi @ root
        variance = 1 + projected @ projected
        direction = root @ projected
        theta = self.theta
        theta += direction * ((y - phi @ theta) / variance)
        self._keep(theta, root - direction[:, None] * (projected / (variance + variance**0.5)))
