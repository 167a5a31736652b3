"""The linear state-space model."""

import re
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sysid_ros.data.arguments import Array, frozen, numbers, positive
from sysid_ros.errors import InputError
from sysid_ros.identify.fit_info import FitInfo
from sysid_ros.identify.linear.model import LinearModel
from sysid_ros.identify.linear.system import System
from sysid_ros.identify.model import Poles
from sysid_ros.identify.model_file import ModelFileReader

_ENTRY = re.compile(r'([ABCDK])\[(\d{1,9}),(\d{1,9})\]')


class StateSpace(LinearModel):
    """The model x(t + 1) = A x + B u + K e and y = C x + D u + e, with white innovations e.

    Args:
        A: Shape (states, states).
        B: Shape (states, inputs).
        C: Shape (outputs, states).
        D: Shape (outputs, inputs). Zeros by default.
        K: The Kalman gain, shape (states, outputs). Zeros by default.
        dt: Seconds between samples.
    """

    kind = 'state_space'

    def __init__(
        self,
        A: ArrayLike,
        B: ArrayLike,
        C: ArrayLike,
        D: ArrayLike | None = None,
        K: ArrayLike | None = None,
        *,
        dt: float | None = None,
    ) -> None:
        a, b, c = _matrix('A', A), _matrix('B', B), _matrix('C', C)
        states, inputs, outputs = len(a), b.shape[1], len(c)
        d = np.zeros((outputs, inputs)) if D is None else _matrix('D', D)
        k = np.zeros((states, outputs)) if K is None else _matrix('K', K)
        shapes = _shapes(states, inputs, outputs)
        for (name, shape), matrix in zip(shapes.items(), (a, b, c, d, k), strict=True):
            if matrix.shape != shape:
                raise InputError(f'{name} has shape {matrix.shape}. Give shape {shape}.')
        step = None if dt is None else positive('dt', dt)
        super().__init__(FitInfo('StateSpace', inputs, outputs, step, outputs == 1))
        self._system, self._gain = System(a, b, c, d), k
        self._singular_values: Array | None = None

    @property
    def K(self) -> Array:
        return frozen(self._gain)

    @property
    def singular_values(self) -> Array | None:
        """The singular values from which a subspace method chose the order, largest first."""
        return self._singular_values

    @property
    def poles(self) -> Poles:
        return np.linalg.eigvals(self._system.A).astype(np.complex128)

    @property
    def _plant(self) -> System:
        return self._system

    @property
    def _innovation_form(self) -> tuple[System, Array]:
        return self._system, self._gain

    def _matrices(self) -> dict[str, Array]:
        return dict(zip('ABCDK', (*self._system, self._gain), strict=True))

    def _varied(self, values: Array) -> 'StateSpace':
        matrices = {name: matrix.copy() for name, matrix in self._matrices().items()}
        for name, value in zip(self._fit.names, values, strict=True):
            if entry := _ENTRY.fullmatch(name):
                matrices[entry[1]][int(entry[2]), int(entry[3])] = value
        if self.method == 'full_state':
            matrices['K'] = matrices['A']
        return fitted_model(System(*(matrices[key] for key in 'ABCD')), matrices['K'], self._fit)

    def _stored(self) -> dict[str, Any]:
        return {**self._matrices(), 'singular_values': self._singular_values}

    @classmethod
    def _restore(cls, stored: ModelFileReader, fit: FitInfo) -> 'StateSpace':
        shapes = _shapes(len(stored.array('A', (None, None))), fit.inputs, fit.outputs)
        A, B, C, D, K = (stored.array(name, shape) for name, shape in shapes.items())
        for entry in filter(None, map(_ENTRY.fullmatch, fit.names)):
            rows, columns = shapes[entry[1]]
            if int(entry[2]) >= rows or int(entry[3]) >= columns:
                raise stored.damaged('names', f'holds {entry[0]}, which the model lacks')
        key = 'singular_values'
        values = stored.array(key, (None,)) if stored.has(key) else None
        return fitted_model(System(A, B, C, D), K, fit, values)


def fitted_model(
    system: System, K: Array, fit: FitInfo, singular_values: Array | None = None
) -> StateSpace:
    """Return a `StateSpace` with a fit's statistics. A parameter `A[0,1]` is that entry."""
    model = StateSpace(*system, K)
    model._fit = fit
    model._singular_values = None if singular_values is None else frozen(singular_values)
    return model


def _shapes(states: int, inputs: int, outputs: int) -> dict[str, tuple[int, int]]:
    return {
        'A': (states, states),
        'B': (states, inputs),
        'C': (outputs, states),
        'D': (outputs, inputs),
        'K': (states, outputs),
    }


def _matrix(name: str, values: ArrayLike) -> Array:
    matrix = numbers(name, values)
    if matrix.ndim > 2 or not matrix.size:
        raise InputError(f'{name} has shape {matrix.shape}. Give a matrix.')
    return (
        matrix.reshape(-1, 1).copy()
        if name in 'BK' and matrix.ndim < 2
        else np.array(matrix, ndmin=2)
    )
