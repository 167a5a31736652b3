"""Block Hankel matrices, and the projection of future outputs on the past that gives the state."""

import math
from functools import cached_property

import numpy as np

from sysid_ros.data.arguments import Array, count
from sysid_ros.errors import InputError
from sysid_ros.identify.data import Data
from sysid_ros.identify.excitation import excited_lags
from sysid_ros.identify.linear.system import spectral_radius
from sysid_ros.identify.regression import lagged_r, records, solve

_HORIZON = 20
_COLUMNS = 320  # of the matrices for a slow plant; the time grows with their cube
_SHORT = 6  # a horizon that is worth more than spare samples
_ROUNDING = 1e-9  # of an output's size: the least noise that is assumed
_ABOVE_NOISE = 1.3  # times the edge for independent rows, which overlapping ones pass a little


class Hankel:
    """The block Hankel matrices of the data, with each signal scaled to a size of one.

    They are held as columns of one triangular factor, which has the same inner products.

    Attributes:
        horizon: Block rows of the past, and of the future.
        u_size: What each input was divided by.
        y_size: What each output was divided by.
    """

    def __init__(self, data: Data, order: int | None, horizon: int | None) -> None:
        self._inputs, self.outputs = inputs, outputs = data.inputs, data.outputs
        self.horizon = horizon = _horizon(data, order, horizon, _HORIZON)
        self.rows = data.rows(2 * horizon - 1)
        past, future = range(2 * horizon - 1, horizon - 1, -1), range(horizon - 1, -1, -1)
        u, y = range(inputs), range(inputs, inputs + outputs)
        spans = (u, future), (u, past), (y, past), (y, future)
        columns = [(signal, lag) for signals, lags in spans for lag in lags for signal in signals]
        signals = records(data.u, data.y)
        squares = sum(np.array([one @ one for one in record]) for record in signals)
        sizes = np.sqrt(np.maximum(squares / data.rows(), 1e-300))
        self.u_size, self.y_size = sizes[:inputs], sizes[inputs:]
        root = lagged_r(signals, columns, 2 * horizon - 1) / math.sqrt(self.rows)
        self._root = root / sizes[[signal for signal, _ in columns]]
        self._ahead, self._known = horizon * inputs, horizon * (2 * inputs + outputs)
        self._weights = solve(self._root, self._known).theta

    @cached_property
    def weighted(self) -> Array:
        """The projection of the future outputs on the past, in units of the noise.

        What the future inputs could explain as well is left out. The plain oblique projection keeps
        it, and is then mostly noise if the inputs are smooth, since their past gives their future.
        """
        past = slice(self._ahead, self._known)
        projection = self._root[past, past] @ self._weights[past]
        return np.asarray(np.linalg.solve(self.noise.T, projection.T).T)

    @cached_property
    def noise(self) -> Array:
        """The R factor of the future outputs' residual, which neither past nor inputs explain."""
        residual = self._root[:, self._known :] - self._root[:, : self._known] @ self._weights
        floor = _ROUNDING * np.eye(residual.shape[1])
        return np.asarray(np.linalg.qr(np.vstack([residual, floor]), mode='r'))

    @cached_property
    def singular_values(self) -> Array:
        """The projection's singular values, in units of the most that noise alone gives."""
        values = np.linalg.svd(self.weighted, compute_uv=False)
        chance = sum(map(math.sqrt, self.weighted.shape)) / math.sqrt(self.rows - self._known)
        return np.asarray(values / (_ABOVE_NOISE * chance))

    def arx_radius(self) -> float:
        """Return the largest modulus of a pole of the ARX model whose order is the horizon."""
        outputs, lags = self.outputs, self.horizon * self.outputs
        root = self._root[:, self._ahead : self._known + outputs]
        newest = solve(root, self._known - self._ahead).theta[-lags:].T
        return spectral_radius(np.vstack([np.eye(lags)[outputs:], newest]))

    def order(self) -> int:
        """Return the number of singular values above the noise, within what the horizon allows."""
        return min(max(1, int((self.singular_values > 1).sum())), (self.horizon - 1) * self.outputs)

    def transitions(self, observability: Array) -> tuple[Array, Array]:
        """Return [x(t), future inputs] and [x(t + 1), y(t)], as in Van Overschee and De Moor."""
        root, known, outputs = self._root, self._known, self.outputs
        now = root[:, :known] @ self._weights
        later = root[:, : known + outputs] @ solve(root, known + outputs).theta
        before, after = self._states(now, observability), self._states(later, observability)
        present = root[:, known : known + outputs]
        return np.hstack([before, root[:, : self._ahead]]), np.hstack([after, present])

    def _states(self, future: Array, observability: Array) -> Array:
        """Return the states that explain predicted outputs best, in units of the noise."""
        size = future.shape[1]
        white = np.linalg.inv(self.noise[:size, :size]).T
        return np.asarray(future @ (np.linalg.pinv(white @ observability[:size]) @ white).T)


def long_horizon(data: Data, order: int | None) -> int:
    """Return the horizon for a slow plant, which is shorter if there are more signals."""
    return _horizon(data, order, None, _COLUMNS // (2 * (data.inputs + data.outputs)))


def _horizon(data: Data, order: int | None, wanted: int | None, longest: int) -> int:
    """Return the horizon asked for, or the longest up to `longest` that the data afford."""
    width = 2 * (data.inputs + data.outputs)
    least = -(-(order or 1) // data.outputs) + 1
    data.require(width * least, 2 * least - 1)
    if wanted is not None:
        if count('horizon', wanted) < least:
            raise InputError(
                f'horizon is {wanted}, too short for that order. Give {least} or more.'
            )
        least = horizon = int(wanted)
    else:
        horizon = max(longest, 2 * least)
        while horizon > least and data.rows(2 * horizon - 1) < max(
            (4 if horizon > _SHORT else 2) * width * horizon, data.rows() / 2
        ):
            horizon -= 1
    data.require(width * horizon, 2 * horizon - 1)
    # A signal's first samples tell cheaply that it is exciting enough, and nearly always do.
    needed, fewest = (2 * rows + (order or rows) for rows in (horizon, least))
    if excited_lags([data.u[0][:2000]], needed) < needed:
        # Short experiments cannot show an order beyond their own length.
        needed = min(needed, max(2 * horizon, max(map(len, data.u)) // 2))
        excited = excited_lags(data.u, needed)
        if excited == needed:
            return horizon
        if excited < fewest:
            raise InputError(
                f'u is persistently exciting of order {excited}, and this needs {fewest}. Use '
                'inputs with more frequencies that differ from each other, or a lower order.'
            )
        horizon = (excited - order) // 2 if order else excited // 3
    return horizon
