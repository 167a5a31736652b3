"""The base class of all identified models: simulation, prediction, bands and saving."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sysid_ros.data.arguments import Array, count, numbers
from sysid_ros.errors import InputError
from sysid_ros.identify.data import Data, Signals, check_pairs, is_experiment_list, signals
from sysid_ros.identify.fit_info import FitInfo, Parameter
from sysid_ros.identify.model_file import ModelFileReader, write

Poles = NDArray[np.complex128]

_WINDOW = 50  # samples from which the general method estimates a state


class Model(ABC):
    """A discrete-time model from inputs u to outputs y.

    A subclass passes a `FitInfo` to `__init__`. Its hooks get one checked experiment, with `u` of
    shape (n, inputs) and `y` of shape (n, outputs), and return outputs of shape (n, outputs).
    Row t of an output belongs to row t of `u`, and `x0` is the state at row 0. It must supply:

    - `kind`: its name in files, listed with its class in `loading.KINDS`.
    - `states`: the length of a state.
    - `poles`: for a nonlinear model, those of a linearisation that its docstring names.
    - `_simulate(u, x0)`: the free run. One that diverges returns inf or NaN.
    - `_stored()`: a dict of arrays, numbers, text, None, and lists and dicts of those.
    - `_restore(stored, fit)`: a class method that rebuilds the model from that dict.

    It may replace:

    - `_rest()`: the state when none is given. Zeros.
    - `_initial_state(u, y)`: least squares on the free run of the first 50 samples.
    - `_predict(u, y, steps, x0)`: row t from y up to row t - steps. The free run, which is the
      best prediction of a model with no noise model. `x0` is None unless the user gave it.
    - `_warmup`: the first rows, which an estimated state fits by itself, and no score counts.
    - `_variance(u)`: of the free run's error, for the bands. `FitInfo.free_run_std` squared.
    - `_varied(values)`: the model with other parameter values, which `information` needs.
    """

    kind: ClassVar[str]

    def __init__(self, fit: FitInfo) -> None:
        self._fit = fit

    @property
    def method(self) -> str:
        """The name of the function that made the model."""
        return self._fit.method

    @property
    def inputs(self) -> int:
        return self._fit.inputs

    @property
    def outputs(self) -> int:
        return self._fit.outputs

    @property
    def dt(self) -> float | None:
        """Seconds between samples, if the fit was given them."""
        return self._fit.dt

    @property
    def parameters(self) -> dict[str, Parameter]:
        """Each parameter by name, with `.value` and the 95 % interval `.low`, `.high`."""
        return self._fit.parameters()

    @property
    def covariance(self) -> Array | None:
        """The parameters' covariance matrix, in their order. None if the method gives none."""
        return self._fit.covariance

    @property
    def noise(self) -> Array | None:
        """Covariance of the one-step errors on the fitted data, shape (outputs, outputs)."""
        return self._fit.noise

    @property
    def notes(self) -> tuple[str, ...]:
        """Warnings about the fit, as sentences. A sound fit has none."""
        return self._fit.notes

    @property
    @abstractmethod
    def states(self) -> int:
        """The length of a state `x0`."""

    @property
    @abstractmethod
    def poles(self) -> Poles:
        """The discrete-time poles. The model is stable if all lie inside the unit circle."""

    def simulate(self, u: Signals, x0: ArrayLike | None = None, *, y: Signals | None = None) -> Any:
        """Return the free run: the outputs for the inputs `u`, shaped like the fitted y.

        Args:
            u: One experiment, or a list of them, which gives a list.
            x0: The state at the first sample, shape (states,), or one row for each experiment.
                By default the model starts at rest.
            y: Measured outputs from which to estimate `x0`, and which serve nothing else. The
                first few samples are enough, if they hold at least `states` values.
        """
        inputs = self._check_signals('u', u, self.inputs)
        if y is None:
            starts = [self._rest() if x is None else x for x in self._check_states(x0, len(inputs))]
        elif x0 is None:
            starts = self._estimate_states(inputs, y)
        else:
            raise InputError('Both x0 and y are given. Give the state, or y to estimate it from.')
        with np.errstate(over='ignore', invalid='ignore'):
            runs = [self._simulate(*pair) for pair in zip(inputs, starts, strict=True)]
        return self._shape_like(runs, u)

    def predict(
        self, u: Signals, y: Signals, steps: int = 1, *, x0: ArrayLike | None = None
    ) -> Any:
        """Return each output as predicted from the measurements up to `steps` samples before it.

        The inputs are known throughout. Unless `x0` is given, the state at the first sample is
        estimated from `y`, so the first few rows are fitted rather than predicted.
        """
        data, steps = self._check_data(u, y), count('steps', steps)
        starts = self._check_states(x0, len(data.u))
        with np.errstate(over='ignore', invalid='ignore'):
            runs = [self._predict(*pair, steps, x) for pair, x in zip(data, starts, strict=True)]
        return self._shape_like(runs, u)

    def initial_state(self, u: Signals, y: Signals) -> Any:
        """Return the `x0` from which a free run fits `y` best, or a list for a list."""
        starts = self._estimate_states(self._check_signals('u', u, self.inputs), y)
        return starts if is_experiment_list(u) else starts[0]

    def band(self, u: Signals) -> Any:
        """Return the half-width of the 95 % band for measurements around `simulate(u)`."""
        with np.errstate(over='ignore', invalid='ignore'):
            variances = [self._variance(part) for part in self._check_signals('u', u, self.inputs)]
        widths = [1.96 * np.sqrt(variance) for variance in variances if variance is not None]
        if not widths:
            raise InputError('This model knows no noise level, so it has no band. Fit it to data.')
        return self._shape_like(widths, u)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, for `identify.load`."""
        write(path, self.kind, self._fit, self._stored())

    def __repr__(self) -> str:
        sizes = f'inputs={self.inputs}, outputs={self.outputs}, states={self.states}, dt={self.dt}'
        return f'<{type(self).__name__} from {self.method}: {sizes}>'

    def __str__(self) -> str:
        rows = [
            f'  {name:<10} {one.value:>12.5g}   [{one.low:.5g}, {one.high:.5g}]'
            for name, one in self.parameters.items()
        ]
        return '\n'.join([repr(self), *rows, *self.notes])

    @abstractmethod
    def _simulate(self, u: Array, x0: Array) -> Array: ...

    @abstractmethod
    def _stored(self) -> dict[str, Any]: ...

    @classmethod
    @abstractmethod
    def _restore(cls, stored: ModelFileReader, fit: FitInfo) -> 'Model': ...

    @property
    def _warmup(self) -> int:
        return -(-self.states // self.outputs)

    def _rest(self) -> Array:
        return np.zeros(self.states)

    def _initial_state(self, u: Array, y: Array) -> Array:
        from scipy.optimize import least_squares

        window, scale = max(_WINDOW, 2 * self._warmup), self._scale(y)

        def errors(x0: Array) -> Array:
            residuals = (self._simulate(u[:window], x0) - y[:window]) / scale
            return np.clip(np.nan_to_num(residuals, nan=1e30), -1e30, 1e30).ravel()

        return np.asarray(least_squares(errors, self._rest()).x) if self.states else self._rest()

    def _predict(self, u: Array, y: Array, steps: int, x0: Array | None) -> Array:
        return self._simulate(u, self._initial_state(u, y) if x0 is None else x0)

    def _variance(self, u: Array) -> Array | None:
        std = self._fit.free_run_std
        return None if std is None else np.tile(std**2, (len(u), 1))

    def _varied(self, values: Array) -> 'Model':
        raise InputError(
            f'The parameters of a model from {self.method} cannot be varied. '
            'See its own `parameters` and `notes`.'
        )

    def _scale(self, y: Array) -> Array:
        """Return a size for each output, by which errors in different units can be added."""
        sizes: Array = np.abs(y).max(axis=0)
        if self.noise is not None:
            sizes = np.maximum(np.sqrt(np.abs(np.diag(self.noise))), 1e-6 * sizes)
        return np.where(sizes > 0, sizes, 1.0)

    def _estimate_states(self, inputs: Sequence[Array], y: Signals) -> list[Array]:
        outputs = self._check_signals('y', y, self.outputs)
        pairs = list(zip(inputs, outputs, strict=False))
        if len(inputs) != len(outputs) or any(len(two) > len(one) for one, two in pairs):
            raise InputError(
                'y does not match u. Give one y for each experiment, no longer than its u.'
            )
        with np.errstate(over='ignore', invalid='ignore'):
            return [self._initial_state(one[: len(two)], two) for one, two in pairs]

    def _check_states(self, x0: ArrayLike | None, experiments: int) -> list[Array | None]:
        if x0 is None:
            return [None] * experiments
        starts = np.atleast_1d(numbers('x0', x0))
        if starts.shape not in ((self.states,), (experiments, self.states)):
            raise InputError(
                f'x0 has shape {starts.shape}. Give {self.states} values, or y to estimate them.'
            )
        return list(np.broadcast_to(starts, (experiments, self.states)).copy())

    def _check_data(self, u: Signals, y: Signals) -> Data:
        data = check_pairs(u, y)
        self._check_width('u', data.inputs, self.inputs)
        self._check_width('y', data.outputs, self.outputs)
        return data

    def _check_signals(self, name: str, values: Signals, width: int) -> tuple[Array, ...]:
        parts = signals(name, values)
        self._check_width(name, parts[0].shape[1], width)
        return parts

    @staticmethod
    def _check_width(name: str, found: int, wanted: int) -> None:
        if found != wanted:
            raise InputError(
                f'{name} has {found} columns and the model has {wanted}. '
                'Give the signals that it was fitted to, with time down the rows.'
            )

    def _shape_like(self, runs: list[Array], like: Signals) -> Any:
        """Return runs in the caller's form: flat if the fitted y was, a list if `like` is."""
        runs = [run[:, 0] if self._fit.flat else run for run in runs]
        return runs if is_experiment_list(like) else runs[0]
