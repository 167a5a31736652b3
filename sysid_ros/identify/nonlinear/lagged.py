"""The base of nonlinear ARX models, whose state is the latest outputs and inputs."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sysid_ros.data.arguments import Array, count
from sysid_ros.identify.data import Data, Signals
from sysid_ros.identify.model import Model, Poles
from sysid_ros.identify.model_file import ModelFileReader
from sysid_ros.identify.nonlinear.initial_state import WINDOW, column_scales, estimate_state

_DIVERGES = (
    'The free run diverges on the fitted data. Use predict(), or try other lags or another method.'
)

_ROWS = 2000  # that are predicted at a time


@dataclass(frozen=True)
class LagLayout:
    """The layout of a state: y(t), ..., y(t - na + 1), then u(t - 1), ..., u(t - nb + 1)."""

    na: int
    nb: int
    inputs: int
    outputs: int

    @classmethod
    def checked(cls, data: Data, na: int, nb: int) -> 'LagLayout':
        lags = cls(count('na', na), count('nb', nb), data.inputs, data.outputs)
        data.require(lags.width + lags.inputs + 1, lags.reach)
        return lags

    @property
    def reach(self) -> int:
        """The number of samples that a state spans."""
        return max(self.na, self.nb)

    @property
    def width(self) -> int:
        return self.na * self.outputs + (self.nb - 1) * self.inputs

    def names(self) -> list[str]:
        """Return each entry's name: `y0` is the first output, `u1[-2]` the second input two ago."""
        return [
            f'{letter}{index}' + (f'[-{lag}]' if lag else '')
            for letter, lags, size in (
                ('y', range(self.na), self.outputs),
                ('u', range(1, self.nb), self.inputs),
            )
            for lag in lags
            for index in range(size)
        ]

    def states(self, u: Array, y: Array) -> Array:
        """Return the state at each row. Before the first row, its values stand in."""
        rows = np.arange(len(y))
        parts = [y[np.maximum(rows - lag, 0)] for lag in range(self.na)]
        return np.hstack(parts + [u[np.maximum(rows - lag, 0)] for lag in range(1, self.nb)])

    def transitions(self, data: Data) -> tuple[Array, Array, Array]:
        """Return each fully measured state, its inputs, and the state that follows."""
        parts = [(self.states(u, y)[self.reach - 1 :], u[self.reach - 1 :]) for u, y in data]
        return (
            np.concatenate([x[:-1] for x, _ in parts]),
            np.concatenate([u[:-1] for _, u in parts]),
            np.concatenate([x[1:] for x, _ in parts]),
        )

    def shifted(self, x: Any, u: Any, y: Any, library: Any = np) -> Any:
        """Return the state that follows `x` when the inputs `u` have led to the outputs `y`."""
        if self.reach == 1:
            return y
        split = self.na * self.outputs
        parts = [y, x[..., : split - self.outputs]]
        if self.nb > 1:
            parts += [u, x[..., split : self.width - self.inputs]]
        return library.concatenate(parts, -1)


@dataclass(frozen=True, eq=False)
class Scaling:
    """The mean and standard deviation, in the fitted data, of a state followed by its inputs."""

    mean: Array
    sizes: Array

    @classmethod
    def of(cls, x: Array, u: Array) -> 'Scaling':
        rows = np.hstack([x, u])
        return cls(rows.mean(axis=0), column_scales(rows))


class Lagged(Model):
    """A nonlinear model whose state is its past outputs and inputs, as `LagLayout` orders them.

    A subclass supplies `_run`, and sets `_lags` and `_scaling`. It may turn the state into one of
    its own, as an encoder does.
    """

    _lags: LagLayout
    _scaling: Scaling

    @property
    def states(self) -> int:
        return self._lags.width

    @property
    def poles(self) -> Poles:
        """The poles of the linearisation about the mean state and input of the fitted data."""
        x, u = np.split(self._scaling.mean, [self.states])
        moves, inputs = np.diag(1e-5 * self._scaling.sizes[: len(x)]), np.tile(u, (len(x), 1))
        up, down = (
            self._lags.shifted(start, inputs, self._run(start, inputs[None])[0])
            for start in (x + moves, x - moves)
        )
        jacobian = np.nan_to_num((up - down).T / (2 * np.diag(moves)))
        return np.linalg.eigvals(jacobian).astype(np.complex128)

    @property
    def is_divergent(self) -> bool:
        """Whether the free run diverged on the fitted data."""
        return self._fit.free_run_std is None

    @abstractmethod
    def _run(self, x: Array, u: Array) -> Array:
        """From k states and inputs of shape (n, k, inputs), return the n outputs that follow."""

    @property
    def _warmup(self) -> int:
        return self._lags.reach

    def _simulate(self, u: Array, x0: Array) -> Array:
        return self._runs(u, x0[None])[:, 0]

    def _runs(self, u: Array, starts: Array) -> Array:
        first = starts[None, :, : self.outputs]
        if len(u) == 1:
            return first.copy()
        return np.concatenate([first, self._run(starts, u[:-1, None].repeat(len(starts), axis=1))])

    def _initial_state(self, u: Array, y: Array) -> Array:
        rows, scale = max(WINDOW, 2 * self._warmup), self._scale(y)

        def residuals(starts: Array) -> Array:
            errors = (self._runs(u[:rows], starts) - y[:rows, None]) / scale
            return np.asarray(errors.swapaxes(0, 1).reshape(len(starts), -1))

        # A past far from the data would be one of which the model knows nothing.
        guess = self._lags.states(u[:1], y[:1])[0]
        return estimate_state(residuals, guess, self._scaling.sizes[: self.states], prior=100.0)

    def _predict(self, u: Array, y: Array, steps: int, x0: Array | None) -> Array:
        x, reach = self._lags.states(u, y), self._lags.reach
        if x0 is not None or reach > 1:
            x[0] = self._initial_state(u[: 2 * reach], y[: 2 * reach]) if x0 is None else x0
        for row in range(1, min(reach, len(y))):
            x[row] = self._lags.shifted(x[row - 1], u[row - 1], y[row])
        parts = [self._simulate(u[:steps], x[0])]
        for first in range(0, len(y) - steps, _ROWS):
            rows = np.arange(first, min(first + _ROWS, len(y) - steps))
            parts.append(self._run(x[rows], u[rows + np.arange(steps)[:, None]])[-1])
        return np.concatenate(parts)

    def _measured(self, u: Signals, y: Signals) -> list[Array]:
        """Return the state at each row of each experiment."""
        return [self._lags.states(*pair) for pair in self._check_data(u, y)]

    def _assess(self, data: Data) -> None:
        """Add the one-step and free-run errors on the fitted data to the fit's statistics."""
        x, u, following = self._lags.transitions(data)
        reach = self._lags.reach
        with np.errstate(all='ignore'):
            residuals = following[:, : self.outputs] - self._run(x, u[None])[0]
            noise = residuals.T @ residuals / len(residuals) if self.noise is None else self.noise
            free = [
                y[reach - 1 :] - self._simulate(u[reach - 1 :], self._lags.states(u, y)[reach - 1])
                for u, y in data
                if len(y) > reach
            ]
            rms = np.sqrt(np.mean(np.concatenate(free) ** 2, axis=0))
        bounded = bool((rms < 100 * self._scaling.sizes[: self.outputs]).all())
        self._fit = replace(
            self._fit,
            noise=noise,
            free_run_std=rms if bounded else None,
            notes=self.notes + (() if bounded else (_DIVERGES,)),
        )

    def _stored(self) -> dict[str, Any]:
        return {'na': self._lags.na, 'nb': self._lags.nb, **vars(self._scaling)}


def restore_layout(stored: ModelFileReader, inputs: int, outputs: int) -> tuple[LagLayout, Scaling]:
    """Return the layout of the state, and its scaling, from a model file."""
    lags = LagLayout(stored.whole('na', 1), stored.whole('nb', 1), inputs, outputs)
    mean, sizes = (stored.array(key, (lags.width + inputs,)) for key in ('mean', 'sizes'))
    if sizes.min() <= 0:
        raise stored.damaged('sizes', 'is not above zero')
    return lags, Scaling(mean, sizes)
