"""The model that every neural method returns."""

import copy
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sysid_ros.data.arguments import Array
from sysid_ros.errors import ExtrapolationWarning, InputError
from sysid_ros.identify.data import Data, Signals, is_experiment_list, signals
from sysid_ros.identify.fit_info import FitInfo
from sysid_ros.identify.model import Poles
from sysid_ros.identify.model_file import ModelFileReader
from sysid_ros.identify.neural import structures
from sysid_ros.identify.neural.network import Network
from sysid_ros.identify.neural.physics import Physics, UserPhysics, restore_physics
from sysid_ros.identify.nonlinear.lagged import Lagged, LagLayout, Scaling, restore_layout
from sysid_ros.identify.nonlinear.user_functions import Function

_AHEAD = 5  # steps; after one, members differ as much by noise as by ignorance
_MARGIN = 1.5  # times the largest disagreement on the fitted data


class Neural(Lagged):
    """A neural model: an ensemble of one or more members, whose output is their mean."""

    kind = 'neural'

    def __init__(
        self,
        networks: Sequence[Network],
        physics: Physics | None,
        lags: LagLayout,
        scaling: Scaling,
        fit: FitInfo,
    ) -> None:
        super().__init__(fit)
        self._networks, self._physics, self._lags, self._scaling = networks, physics, lags, scaling
        self._limit: Array | None = None

    @property
    def members(self) -> int:
        """The size of the ensemble."""
        return len(self._networks[0].linear)

    @property
    def poles(self) -> Poles:
        """The poles of the linearisation about the data's mean; if latent, the first member's."""
        if len(self._networks) == 1:
            return super().poles
        encoder, transition, _ = self._networks
        z = encoder(np.zeros((1, self.states)), np)[0, 0]
        centre = np.concatenate([z, np.zeros(self.inputs)])
        moves = 1e-5 * np.eye(len(centre))[: len(z)]
        jacobian = (transition(centre + moves, np) - transition(centre - moves, np))[0].T / 2e-5
        return np.linalg.eigvals(jacobian).astype(np.complex128)

    def simulate(self, u: Signals, x0: ArrayLike | None = None, *, y: Signals | None = None) -> Any:
        """Return the free run. An ensemble warns if that leaves the data that it was fitted to."""
        run = super().simulate(u, x0, y=y)
        self._warn_if_extrapolating(u, run)
        return run

    def predict(
        self, u: Signals, y: Signals, steps: int = 1, *, x0: ArrayLike | None = None
    ) -> Any:
        """Return the predictions. An ensemble warns if the data are unlike the fitted ones."""
        predicted = super().predict(u, y, steps, x0=x0)
        self._warn_if_extrapolating(u, y)
        return predicted

    def disagreement(self, u: Signals, y: Signals) -> Any:
        """Return how far the members differ five steps on from each sample, shape (n,).

        Above 1, the model extrapolates. `y` may be measured or simulated. The first samples, whose
        past is not known, get 0.
        """
        if self._limit is None:
            raise InputError('One network cannot disagree. Fit an ensemble, with members=5.')
        ratios = []
        for x, inputs in zip(self._measured(u, y), signals('u', u), strict=True):
            ratios.append((self._member_std(x, inputs) / self._limit).max(axis=1))
            ratios[-1][: self._lags.reach - 1] = 0.0
        return ratios if is_experiment_list(u) else ratios[0]

    def encode(self, u: Signals, y: Signals) -> Any:
        """Return the first member's latent state at each sample, shape (n, order)."""
        if len(self._networks) == 1:
            raise InputError('This model has no latent state. Fit one with neural_state_space.')
        mean, sizes = self._scaling.mean[: self.states], self._scaling.sizes[: self.states]
        states = [self._networks[0]((x - mean) / sizes, np)[0] for x in self._measured(u, y)]
        return states if is_experiment_list(u) else states[0]

    def bind(self, physics: Function) -> 'Neural':
        """Return a loaded model with the function that it was fitted with. Another is refused."""
        if not isinstance(self._physics, UserPhysics):
            raise InputError('This model has no function of yours. Use it as it is.')
        model = copy.copy(self)
        model._physics = self._physics.bound(physics)
        return model

    def _run(self, x: Array, u: Array) -> Array:
        return np.asarray(self._run_members(x, u).mean(axis=1))

    def _run_members(self, x: Array, u: Array) -> Array:
        """Return every member's run, shape (n, members, k, outputs)."""
        (x_mean, u_mean), (x_size, u_size) = (
            np.split(part, [self.states]) for part in (self._scaling.mean, self._scaling.sizes)
        )
        mean, size, prior = x_mean[: self.outputs], x_size[: self.outputs], self._physics

        def physics(_: int, state: Array, inputs: Array) -> Array:
            assert prior is not None
            y = (state[..., : self.outputs] * size + mean).reshape(-1, self.outputs)
            following = prior.advance(y, (inputs * u_size + u_mean).reshape(len(y), -1))
            return np.asarray((following - mean) / size).reshape(*state.shape[:2], -1)

        x = np.broadcast_to((x - x_mean) / x_size, (self.members, *x.shape))
        u = np.broadcast_to(((u - u_mean) / u_size)[:, None], (len(u), self.members, *u.shape[1:]))
        runs = structures.run(self._networks, self._lags, x, u, np, physics if prior else None)
        return np.asarray(runs * size + mean)

    def _member_std(self, x: Array, u: Array) -> Array:
        """Return the members' standard deviation, some steps on from each state with `u` held."""
        return np.asarray(self._run_members(x, u[None].repeat(_AHEAD, axis=0))[-1].std(axis=0))

    def _assess(self, data: Data) -> None:
        super()._assess(data)
        if self.members > 1:
            largest = self._member_std(*self._lags.transitions(data)[:2]).max(axis=0)
            self._limit = _MARGIN * np.maximum(largest, 1e-9 * self._scaling.sizes[: self.outputs])

    def _warn_if_extrapolating(self, u: Signals, y: Any) -> None:
        """Warn if the members disagree more on these data than on the fitted ones."""
        if self._limit is None:
            return
        runs = y if is_experiment_list(u) else [y]
        for index, (inputs, run) in enumerate(zip(signals('u', u), runs, strict=True)):
            outputs = np.asarray(run, dtype=np.float64).reshape(len(inputs), -1)
            with np.errstate(all='ignore'):
                std = self._member_std(self._lags.states(inputs, outputs), inputs)
            beyond = np.asarray(~(std <= self._limit).all(axis=1))
            beyond[: self._lags.reach - 1] = False
            if beyond.any():
                where = f' of experiment {index}' if is_experiment_list(u) else ''
                warnings.warn(
                    f'The members disagree on {beyond.sum()} of {len(beyond)} samples{where}, '
                    f'first in row {beyond.argmax()}: the model extrapolates. Fit it to such data.',
                    ExtrapolationWarning,
                    stacklevel=3,
                )
                return

    def _stored(self) -> dict[str, Any]:
        return super()._stored() | {
            'members': self.members,
            'order': self._networks[0].linear.shape[2] if len(self._networks) > 1 else None,
            'networks': [network.stored() for network in self._networks],
            'physics': self._physics.stored() if self._physics else None,
            'limit': self._limit,
        }

    @classmethod
    def _restore(cls, stored: ModelFileReader, fit: FitInfo) -> 'Neural':
        lags, scaling = restore_layout(stored, fit.inputs, fit.outputs)
        sizes = [(lags.width + fit.inputs, fit.outputs)]
        if stored.has('order'):
            order = stored.whole('order', 1)
            sizes = [(lags.width, order), (order + fit.inputs, order), (order, fit.outputs)]
        parts, members, physics = stored.sections('networks'), stored.whole('members', 1), None
        if len(parts) != len(sizes):
            raise stored.damaged('networks', f'does not hold {len(sizes)}')
        networks = [Network.restore(p, members, size) for p, size in zip(parts, sizes, strict=True)]
        if stored.has('physics'):
            physics = restore_physics(stored.section('physics'), fit.inputs, fit.outputs)
        model = cls(networks, physics, lags, scaling, fit)
        if members > 1:
            model._limit = stored.array('limit', (fit.outputs,))
        return model
