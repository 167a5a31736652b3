"""The Kalman predictor's errors in a state-space model, and their derivatives."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sysid_ros.data.arguments import Array
from sysid_ros.identify.data import Data
from sysid_ros.identify.linear.system import (
    System,
    predictor,
    propagate,
    settling_samples,
    spectral_radius,
)
from sysid_ros.identify.regression import orthonormal_basis, r_factor, stacked_r

_BLOCK = 1 << 20  # entries of the states' derivatives that exist at a time


def pack(system: System, K: Array) -> Array:
    """Return [[A, B, K], [C, D, 0]], which maps [x, u, e] to the next state and the prediction."""
    A, B, C, D = system
    return np.block([[A, B, K], [C, D, np.zeros((len(C), len(C)))]])


def unpack(matrix: Array, outputs: int) -> tuple[System, Array]:
    """Return the system and the Kalman gain K from [[A, B, K], [C, D, 0]]."""
    n = len(matrix) - outputs
    (A, B, K), (C, D, _) = (np.split(rows, [n, -outputs], axis=1) for rows in np.split(matrix, [n]))
    return System(A, B, C, D), K


@dataclass(frozen=True, eq=False)
class Innovations:
    """A state-space model's prediction errors, each experiment starting from its best state.

    Attributes:
        matrix: The model, as `packed` gives it.
        weight: The cost is the sum of |weight @ e|².
        runs: For each experiment, [x, u, e] at each sample.
    """

    data: Data
    matrix: Array
    weight: Array
    feedthrough: bool
    runs: list[Array]
    cost: float

    @classmethod
    def of(
        cls, data: Data, matrix: Array, weight: Array, feedthrough: bool
    ) -> 'Innovations | None':
        """Return the prediction errors of a packed model, or None if its predictor is unstable."""
        if not np.isfinite(matrix).all():
            return None
        kalman = predictor(*unpack(matrix, data.outputs))
        radius, states = spectral_radius(kalman.A), len(kalman.A)
        if radius >= 1:
            return None
        runs, cost = [], 0.0
        for u, y in data:
            signals = np.hstack([u, y])
            x = propagate(kalman.A, signals @ kalman.B.T)
            errors = y - x @ kalman.C.T - signals @ kalman.D.T
            window = settling_samples(radius, states, len(y))
            basis, to_state = orthonormal_basis(
                (weight @ kalman.free_response(window)).reshape(-1, states)
            )
            start = to_state @ ((errors[:window] @ weight.T).ravel() @ basis)
            added = propagate(kalman.A, np.zeros((window, states)), start)
            x[:window] += added
            errors[:window] -= added @ kalman.C.T
            runs.append(np.hstack([x, u, errors]))
            cost += float(np.sum((errors @ weight.T) ** 2))
        return cls(data, matrix, weight, feedthrough, runs, cost) if math.isfinite(cost) else None

    @property
    def samples(self) -> int:
        return self.data.rows() * self.data.outputs

    @property
    def squares(self) -> Array:
        """The errors' sums of products."""
        errors = np.vstack([run[:, -self.data.outputs :] for run in self.runs])
        return errors.T @ errors

    @cached_property
    def root(self) -> Array:
        """The R of the QR factorisation of [Jacobian, errors]."""
        return self.r_along(self._directions)

    def after_step(self, step: Array) -> 'Innovations | None':
        matrix = self.matrix + np.tensordot(step, self._directions, 1)
        return self.of(self.data, matrix, self.weight, self.feedthrough)

    def r_along(self, directions: Array) -> Array:
        """Return the R of [Jacobian along the `directions` of `matrix`, errors]."""
        states = len(self.matrix) - self.data.outputs
        width = len(directions) + 1
        each = (stacked_r(self._rows(run, directions), states + width) for run in self.runs)
        return stacked_r((root[states:, states:] for root in each), width)

    @cached_property
    def _directions(self) -> Array:
        """The changes of `matrix` that are no mere change of the state's basis."""
        outputs = self.data.outputs
        states = len(self.matrix) - outputs
        free = np.ones(self.matrix.shape, dtype=np.bool_)
        free[states:, -outputs if self.feedthrough else states :] = False
        similarity = np.zeros((states, states, *self.matrix.shape))
        for i, j in np.ndindex(states, states):
            similarity[i, j, i] += self.matrix[j]
            similarity[i, j, :, j] -= self.matrix[:, i]
        others = np.linalg.svd(similarity[:, :, free].reshape(states**2, -1))[2][states**2 :]
        directions = np.zeros((len(others), *self.matrix.shape))
        directions[:, free] = others
        return directions

    def _rows(self, run: Array, directions: Array) -> Iterator[Array]:
        """Yield R factors of [Jacobian by the initial state and by `directions`, errors]."""
        outputs = self.data.outputs
        (A, _, C, _), K = unpack(self.matrix, outputs)
        states, count = len(A), len(A) + len(directions)
        moves = np.pad(directions, ((states, 0), (0, 0), (0, 0))).transpose(0, 2, 1)
        direct = moves[:, :, states:]
        forcing = moves[:, :, :states] - direct @ K.T
        carried, step = np.eye(states, count), max(_BLOCK // (states * count), 4 * count)
        for first in range(0, len(run), step):
            part = run[first : first + step]
            drive = np.pad(part, ((0, 1), (0, 0))) @ forcing
            x = propagate(A - K @ C, drive.transpose(1, 2, 0), carried)
            carried = x[-1]
            jacobian = -(x[:-1].transpose(2, 0, 1) @ C.T + part @ direct)
            rows = np.concatenate([jacobian, part[None, :, -outputs:]]) @ self.weight.T
            yield r_factor(rows.reshape(count + 1, -1).T)
