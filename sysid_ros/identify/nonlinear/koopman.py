"""Koopman models (extended DMD): linear dynamics on a state lifted by nonlinear features."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sysid_ros.data.arguments import Array, frozen, switch
from sysid_ros.errors import InputError
from sysid_ros.identify.data import Signals, check_experiments, is_experiment_list
from sysid_ros.identify.fit_info import FitInfo
from sysid_ros.identify.model import Poles
from sysid_ros.identify.model_file import ModelFileReader
from sysid_ros.identify.nonlinear.features import Features
from sysid_ros.identify.nonlinear.lagged import Lagged, LagLayout, Scaling, restore_layout
from sysid_ros.identify.nonlinear.user_functions import Function
from sysid_ros.identify.notes import undetermined_note
from sysid_ros.identify.regression import mark_undetermined, r_factor, solve


class Koopman(Lagged):
    """The model z(t + 1) = A z + B u, where z holds the state and its features, y first."""

    kind = 'koopman'

    def __init__(
        self, features: Features, scaling: Scaling, weights: Array, relift: bool, fit: FitInfo
    ) -> None:
        super().__init__(fit)
        self._lags, self._scaling, self._features = features.lags, scaling, features
        self._weights, self._relift = weights, relift

    @property
    def A(self) -> Array:
        return frozen(self._weights[: -self.inputs].T)

    @property
    def B(self) -> Array:
        return frozen(self._weights[-self.inputs :].T)

    @property
    def features(self) -> tuple[str, ...]:
        """The name of each entry of z."""
        return tuple(self._features.names)

    @property
    def poles(self) -> Poles:
        """The poles of the linearisation about the data's mean. Without `relift`, those of A."""
        if self._relift:
            return super().poles
        moving = np.arange(len(self.features)) != self.states  # the constant is no mode
        return np.linalg.eigvals(self.A[moving][:, moving]).astype(np.complex128)

    def encode(self, u: Signals, y: Signals) -> Any:
        """Return the lifted state z at each sample, shape (n, features), or a list for a list."""
        lifted = [self._features.lift(x) for x in self._measured(u, y)]
        return lifted if is_experiment_list(u) else lifted[0]

    def bind(self, features: Function) -> 'Koopman':
        """Return a loaded model with the function that it was fitted with. Another is refused."""
        bound = self._features.bound(features)
        return Koopman(bound, self._scaling, self._weights, self._relift, self._fit)

    def _run(self, x: Array, u: Array) -> Array:
        y = np.empty((*u.shape[:2], self.outputs))
        weights = self._weights[:, : self.outputs] if self._relift else self._weights
        A, driven = weights[: -self.inputs], weights[-self.inputs :]
        z = self._features.lift(x)
        for row, inputs in enumerate(u):
            z = z @ A + inputs @ driven
            y[row] = z[:, : self.outputs]
            if self._relift and row + 1 < len(u):
                x = self._lags.shifted(x, inputs, z)
                z = self._features.lift(x)
        return y

    def _stored(self) -> dict[str, Any]:
        own = {'features': self._features.stored(), 'relift': self._relift}
        return super()._stored() | own | {'A': self.A, 'B': self.B}

    @classmethod
    def _restore(cls, stored: ModelFileReader, fit: FitInfo) -> 'Koopman':
        lags, scaling = restore_layout(stored, fit.inputs, fit.outputs)
        features = Features.restore(stored.section('features'), lags)
        size = len(features.names)
        weights = np.hstack(
            [stored.array('A', (size, size)), stored.array('B', (size, fit.inputs))]
        )
        return cls(features, scaling, np.ascontiguousarray(weights.T), stored.flag('relift'), fit)


def koopman(
    u: Signals,
    y: Signals,
    features: str | Function | Sequence[str | Function] = 'quadratic',
    na: int = 1,
    nb: int = 1,
    *,
    relift: bool = True,
    dt: float | None = None,
) -> Koopman:
    """Fit z(t + 1) = A z(t) + B u(t) by least squares, where z = [x, 1, features(x)].

    The state x is y(t), ..., y(t - na + 1), then u(t - 1), ..., u(t - nb + 1). As with `arx`,
    noise on the sensor biases the fit.

    Args:
        u: Inputs, shape (n,) or (n, inputs), or a list of such arrays for several experiments.
        y: Outputs, likewise.
        features: 'quadratic', 'cubic', 'trig', 'friction', 'rbf', a function, or a list of those.
            A function gets x with shape (states, samples), and returns a list of rows.
        na: Number of past outputs.
        nb: Number of past inputs.
        relift: Whether a run computes the features afresh at each step. Otherwise it is linear
            in z throughout, as a linear controller needs, and less accurate.
        dt: Seconds between samples.
    """
    data, relift = check_experiments(u, y, dt), switch('relift', relift)
    lags = LagLayout.checked(data, na, nb)
    x, inputs, following = lags.transitions(data)
    scaling = Scaling.of(x, inputs)
    lifting = Features.of(features, lags, x, scaling)
    terms = [*lifting.names, *(f'u{index}' for index in range(data.inputs))]
    data.require(len(terms), lags.reach)
    with np.errstate(all='ignore'):
        rows = np.hstack([lifting.lift(x), inputs, lifting.lift(following)])
        if not (finite := (np.abs(rows) < 1e100).all(axis=0)).all():
            raise InputError(
                f'The feature {(terms + lifting.names)[int(finite.argmin())]} is NaN or too large '
                'on these data. Change it, or rescale the data.'
            )
    found = solve(r_factor(rows), len(terms))
    outputs, freedom = data.outputs, len(rows) - len(terms)
    noise = found.squares[:outputs, :outputs] / freedom
    names = tuple(f'y{row}: {term}' for row in range(outputs) for term in terms)
    covariance = mark_undetermined(
        np.kron(noise, found.inverse), np.tile(found.undetermined, outputs)
    )
    fit = FitInfo.of(
        'koopman',
        data,
        noise=noise,
        names=names,
        values=found.theta[:, :outputs].T.ravel(),
        covariance=covariance,
        freedom=freedom,
        notes=undetermined_note(names, covariance),
    )
    model = Koopman(lifting, scaling, found.theta, relift, fit)
    model._assess(data)
    return model
