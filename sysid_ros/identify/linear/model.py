"""The base class of linear models: responses, prediction, bands and conversion."""

from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sysid_ros.data.arguments import Array, count, frozen, vector
from sysid_ros.errors import InputError
from sysid_ros.identify.linear.system import System, predictor
from sysid_ros.identify.model import Model

_PERTURBATION = 1e-3  # standard deviations by which a parameter moves, to find its effect


class LinearModel(Model):
    """A linear model x(t + 1) = A x + B u and y = C x + D u, with a model of the noise on y.

    Responses have shape (n, outputs, inputs), or (n,) for one input and a flat y.
    """

    @property
    def A(self) -> Array:
        return frozen(self._plant.A)

    @property
    def B(self) -> Array:
        return frozen(self._plant.B)

    @property
    def C(self) -> Array:
        return frozen(self._plant.C)

    @property
    def D(self) -> Array:
        return frozen(self._plant.D)

    @property
    def states(self) -> int:
        return len(self._plant.A)

    def impulse_response(self, samples: int) -> Array:
        """Return the outputs after an input of 1 at sample 0 alone."""
        with np.errstate(over='ignore', invalid='ignore'):
            return np.asarray(self._squeeze(self._plant.impulse(count('samples', samples))))

    def step_response(self, samples: int) -> Array:
        """Return the outputs for an input of 1 from sample 0 on."""
        with np.errstate(over='ignore', invalid='ignore'):
            return np.cumsum(self.impulse_response(samples), axis=0)

    def frequency_response(self, frequencies: ArrayLike) -> NDArray[np.complex128]:
        """Return the complex gain at `frequencies`: in Hz, or cycles per sample without `dt`."""
        cycles = vector('frequencies', frequencies) * (self.dt or 1.0)
        if (np.abs(cycles) > 0.5 * (1 + 1e-9)).any():
            unit = 'Hz' if self.dt else 'cycles per sample, as the model has no dt'
            raise InputError(
                f'Give frequencies up to half the sample rate: {0.5 / (self.dt or 1.0):g} {unit}.'
            )
        A, B, C, D = self._plant
        gains = np.full((len(cycles), *D.shape), np.inf, dtype=np.complex128)
        for index, z in enumerate(np.exp(2j * np.pi * cycles)):
            try:
                gains[index] = C @ np.linalg.solve(z * np.eye(len(A)) - A, B) + D
            except np.linalg.LinAlgError:
                continue  # exactly on a pole, where the gain is infinite
        return np.asarray(self._squeeze(gains))

    def to_scipy(self) -> Any:
        """Return the path from u to y as a discrete `scipy.signal.StateSpace`."""
        from scipy.signal import StateSpace

        return StateSpace(*(matrix.copy() for matrix in self._plant), dt=self.dt or True)

    def to_control(self) -> Any:
        """Return the path from u to y as a discrete `control.StateSpace`."""
        try:
            import control
        except ImportError:
            raise InputError(
                'python-control is not installed. Run `pip install control`, or use to_scipy().'
            ) from None
        return control.ss(*(matrix.copy() for matrix in self._plant), self.dt or True)

    @property
    @abstractmethod
    def _plant(self) -> System: ...

    @property
    @abstractmethod
    def _innovation_form(self) -> tuple[System, Array]:
        """The plant, with any states of the noise after its own, and the Kalman gain."""

    def _simulate(self, u: Array, x0: Array) -> Array:
        return self._plant.run(u, x0)

    def _initial_state(self, u: Array, y: Array) -> Array:
        return self._plant.initial_state(u, y, self._scale(y))

    def _predict(self, u: Array, y: Array, steps: int, x0: Array | None) -> Array:
        system, K = self._innovation_form
        if not K.any():
            return super()._predict(u, y, steps, x0)
        kalman, signals = predictor(system, K), np.hstack([u, y])
        if x0 is None:
            start = kalman.initial_state(signals, y, self._scale(y))
        else:
            start = np.pad(x0, (0, len(K) - len(x0)))
        predicted = kalman.run(signals, start)
        innovations = y - predicted
        # What the latest steps - 1 innovations added was not yet known.
        response = self._noise_response(min(steps, len(y)))
        for lag in range(1, len(response)):
            predicted[lag:] -= innovations[:-lag] @ response[lag].T
        return predicted

    def _noise_response(self, samples: int) -> Array:
        """Return the impulse response from the innovations to y, shape (n, outputs, outputs)."""
        system, K = self._innovation_form
        return System(system.A, K, system.C, np.eye(self.outputs)).impulse(samples)

    def _variance(self, u: Array) -> Array | None:
        """Return the free run's error variance, from the noise and the parameters' covariance."""
        values, local = self._fit.values, self._fit.local_covariance
        covariance = self.covariance if local is None else local
        if self.noise is None:
            return None
        response = self._noise_response(len(u))
        variance: Array = np.cumsum(((response @ self.noise) * response).sum(axis=2), axis=0)
        if values is None or covariance is None:
            return variance
        if not np.isfinite(covariance).all():
            return np.full(variance.shape, np.inf)
        std = np.sqrt(np.diag(covariance))
        std = np.where(std > 0, std, 1.0)
        weights, directions = np.linalg.eigh(covariance / np.outer(std, std))
        centre = self._simulate(u, self._rest())
        for change in (std[:, None] * directions * np.sqrt(np.maximum(weights, 0.0))).T:
            perturbed = self._varied(values + _PERTURBATION * change)._simulate(u, self._rest())
            variance += ((perturbed - centre) / _PERTURBATION) ** 2
        return variance

    def _squeeze(self, values: NDArray[Any]) -> NDArray[Any]:
        return values[:, 0, 0] if self._fit.flat and self.inputs == 1 else values
