"""Linear models on lifted features."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sysid_ros.data.arguments import Array, frozen, switch
from sysid_ros.errors import InputError
from sysid_ros.identify.data import Signals, experiments, several
from sysid_ros.identify.fit_info import FitInfo
from sysid_ros.identify.model import Poles
from sysid_ros.identify.model_file import ModelFileReader
from sysid_ros.identify.nonlinear.features import Features
from sysid_ros.identify.nonlinear.functions import Function
from sysid_ros.identify.nonlinear.lagged import Lagged, LagLayout, Scaling, restore_layout
from sysid_ros.identify.notes import undetermined
from sysid_ros.identify.regression import factor, mark_undetermined, solve


class Koopman(Lagged):
    """z(t + 1) = A z + B u, where z holds the state and its features, and begins with y."""

    kind = 'koopman'

    def __init__(
        self, features: Features, span: Scaling, weights: Array, relift: bool, fit: FitInfo
    ) -> None:
        super().__init__(fit)
        self._lags, self._span, self._features = features.lags, span, features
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
        """Of the linearisation about the data's mean. Without `relift`, those of A."""
        if self._relift:
            return super().poles
        moving = np.arange(len(self.features)) != self.states  # the constant is no mode
        return np.linalg.eigvals(self.A[moving][:, moving]).astype(np.complex128)

    def encode(self, u: Signals, y: Signals) -> Any:
        """Return z at each sample, shape (n, features), or a list for a list."""
        lifted = [self._features.lift(x) for x in self._measured(u, y)]
        return lifted if several(u) else lifted[0]

    def bind(self, features: Function) -> 'Koopman':
        """Return a loaded model with the function that it was fitted with. Another is refused."""
        bound = self._features.bound(features)
        return Koopman(bound, self._span, self._weights, self._relift, self._fit)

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
        lags, span = restore_layout(stored, fit.inputs, fit.outputs)
        features = Features.restore(stored.section('features'), lags)
        size = len(features.names)
        weights = np.hstack(
            [stored.array('A', (size, size)), stored.array('B', (size, fit.inputs))]
        )
        return cls(features, span, np.ascontiguousarray(weights.T), stored.flag('relift'), fit)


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
    data, relift = experiments(u, y, dt), switch('relift', relift)
    lags = LagLayout.checked(data, na, nb)
    x, inputs, following = lags.transitions(data)
    span = Scaling.of(x, inputs)
    lifting = Features.of(features, lags, x, span)
    terms = [*lifting.names, *(f'u{index}' for index in range(data.inputs))]
    data.require(len(terms), lags.reach)
    with np.errstate(all='ignore'):
        rows = np.hstack([lifting.lift(x), inputs, lifting.lift(following)])
        if not (finite := (np.abs(rows) < 1e100).all(axis=0)).all():
            raise InputError(
                f'The feature {(terms + lifting.names)[int(finite.argmin())]} is NaN or too large '
                'on these data. Change it, or rescale the data.'
            )
    found = solve(factor(rows), len(terms))
    outputs, freedom = data.outputs, len(rows) - len(terms)
    noise = found.squares[:outputs, :outputs] / freedom
    names = tuple(f'y{row}: {term}' for row in range(outputs) for term in terms)
    covariance = mark_undetermined(np.kron(noise, found.inverse), np.tile(found.open, outputs))
    fit = FitInfo.of(
        'koopman',
        data,
        noise=noise,
        names=names,
        values=found.theta[:, :outputs].T.ravel(),
        covariance=covariance,
        freedom=freedom,
        notes=undetermined(names, covariance),
    )
    model = Koopman(lifting, span, found.theta, relift, fit)
    model._assess(data)
    return model
