"""Scaled training data for a neural model, and the linear fits that initialise its networks."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sysid_ros.data.arguments import Array
from sysid_ros.errors import InputError
from sysid_ros.identify.data import Data
from sysid_ros.identify.neural.physics import Physics
from sysid_ros.identify.nonlinear.lagged import LagLayout, Scaling

Rows = NDArray[np.intp]

_PERTURBATION = 1e-5
_BLOCKS = 18  # of which every sixth is held back


@dataclass(frozen=True, eq=False)
class TrainingData:
    """The training data: one row for each state transition, scaled by `scaling`.

    Attributes:
        x: The state. `u` is its inputs, and `following` the next state.
        remaining: How many rows of the same experiment there are from this one on.
        known: The next outputs by the physics, whose derivatives by the outputs are `jacobian`.
    """

    lags: LagLayout
    scaling: Scaling
    x: Array
    u: Array
    following: Array
    remaining: Rows
    known: Array | None = None
    jacobian: Array | None = None

    @classmethod
    def of(cls, data: Data, lags: LagLayout, physics: Physics | None = None) -> 'TrainingData':
        x, u, following = lags.transitions(data)
        scaling, width, outputs = Scaling.of(x, u), lags.width, lags.outputs
        mean, sizes, known, jacobian = scaling.mean, scaling.sizes, None, None
        if physics:
            y, size = x[:, :outputs], sizes[:outputs]
            with np.errstate(all='ignore'):
                centre = physics.advance(y, u)
                moved = [
                    physics.advance(y + move, u) - centre for move in np.diag(_PERTURBATION * size)
                ]
                known = (centre - mean[:outputs]) / size
                jacobian = np.nan_to_num(np.stack(moved, axis=1) / size / _PERTURBATION)
            if not (np.abs(known) < 1e6).all():
                raise InputError('physics gives NaN or huge values on these data. Check it.')
        remaining = np.concatenate([np.arange(len(y) - lags.reach, 0, -1) for y in data.y])
        x, following = ((part - mean[:width]) / sizes[:width] for part in (x, following))
        return cls(
            lags,
            scaling,
            x,
            (u - mean[width:]) / sizes[width:],
            following,
            remaining,
            known,
            jacobian,
        )

    @property
    def y(self) -> Array:
        return self.following[:, : self.lags.outputs]

    def starts(self, steps: int) -> Rows:
        """Return the rows from which a run of `steps` stays within its experiment."""
        return np.flatnonzero(self.remaining >= steps)

    def held_back(self) -> NDArray[np.bool_]:
        """Return a mask of the rows at which validation runs start, and no training run does."""
        return np.asarray(np.arange(len(self.x)) * _BLOCKS // len(self.x) % 6 == 3)


@dataclass(frozen=True, eq=False)
class Initialisation:
    """A network's initialisation: a linear map, and the scales in which training changes it.

    Attributes:
        linear: Shape (in, out), with `bias` of shape (out,).
        whitening: Makes the network's inputs uncorrelated, shape (in, in).
        sizes: Of what the linear map leaves unexplained, shape (out,).
        dynamic: Whether it leads from one sample to the next, as no encoder or decoder does.
    """

    linear: Array
    bias: Array
    whitening: Array
    sizes: Array
    dynamic: bool = True


def regression(x: Array, y: Array, least: float = 1e-6, dynamic: bool = True) -> Initialisation:
    """Return the least-squares map from `x` to `y`, to be changed in steps of at least `least`."""
    rows = np.hstack([x, np.ones((len(x), 1))])
    weights = np.linalg.lstsq(rows, y, rcond=1e-6)[0]
    values, directions = np.linalg.eigh(x.T @ x / len(x))
    whitening = directions / np.sqrt(np.maximum(values, 0.0) + 1e-2)
    sizes = np.maximum((y - rows @ weights).std(axis=0), least)
    return Initialisation(weights[:-1], weights[-1], whitening, sizes, dynamic)


def lagged_start(samples: TrainingData) -> list[Initialisation]:
    """Return the initialisation of a neural ARX model: a linear fit to what physics leaves."""
    wanted = samples.y if samples.known is None else samples.y - samples.known
    return [regression(np.hstack([samples.x, samples.u]), wanted)]


def latent_start(samples: TrainingData, order: int, steps: int) -> list[Initialisation]:
    """Return the initialisation of encoder, transition and decoder, from a subspace fit.

    The latent state z is what the past says most about the coming outputs.
    """
    rows = samples.starts(steps)
    ahead, x = rows[:, None] + np.arange(steps), samples.x
    future = np.hstack([x[rows, : samples.lags.outputs], samples.y[ahead].reshape(len(rows), -1)])
    driven = np.hstack([x[rows], samples.u[ahead].reshape(len(rows), -1)])
    effect = regression(driven, future).linear[: x.shape[1]]
    # A trace of the past itself fills the states for which the future leaves no direction.
    effect = np.hstack([effect, 1e-3 * np.eye(len(effect))])
    encoder = effect @ np.linalg.svd(x[rows] @ effect, full_matrices=False)[2][:order].T
    encoder /= np.maximum((x @ encoder).std(axis=0), 1e-6)
    z, following = x @ encoder, samples.following @ encoder
    change = 0.3 * (following - z).std(axis=0).mean()
    return [
        regression(x, z, 0.3, dynamic=False),
        regression(np.hstack([z, samples.u]), following, change),
        regression(following, samples.y, 0.1, dynamic=False),
    ]
