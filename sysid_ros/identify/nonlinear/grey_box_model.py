"""The model that a grey-box fit returns."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sysid_ros.data.arguments import Array
from sysid_ros.errors import InputError
from sysid_ros.identify.fit_info import FitInfo, Parameter
from sysid_ros.identify.model import Model, Poles
from sysid_ros.identify.model_file import ModelFileReader
from sysid_ros.identify.nonlinear.initial_state import WINDOW, estimate_state
from sysid_ros.identify.nonlinear.state_equations import StateEquations
from sysid_ros.identify.nonlinear.user_functions import Function, name_of, verify


@dataclass(frozen=True, eq=False)
class GreyBoxContext:
    """What a grey-box model keeps beside its equations. The field names are keys in files.

    Attributes:
        rest: The state when none is given.
        sizes: The standard deviation of each state in the fitted runs.
        bounds: Shape (2, parameters).
        slope: The Jacobian of the next state by the state, at the mean state and input.
        points: Rows of a state and its inputs, at which the equations gave `results`.
    """

    rest: Array
    sizes: Array
    bounds: Array
    slope: Array
    points: Array
    results: Array


class GreyBox(Model):
    """A grey-box model: the user's equations with fitted parameters, and no noise model."""

    kind = 'grey_box'

    def __init__(self, equations: StateEquations, context: GreyBoxContext, fit: FitInfo) -> None:
        super().__init__(fit)
        self._equations, self._context = equations, context

    @property
    def states(self) -> int:
        return len(self._context.rest)

    @property
    def poles(self) -> Poles:
        """The poles of the linearisation about the mean state and input of the fitted runs."""
        return np.linalg.eigvals(self._context.slope).astype(np.complex128)

    @property
    def parameters(self) -> dict[str, Parameter]:
        """Each parameter by name. Its interval ends at its bounds."""
        pairs = zip(super().parameters.items(), self._context.bounds.T.tolist(), strict=True)
        return {
            name: Parameter(one.value, max(one.low, low), min(one.high, high))
            for (name, one), (low, high) in pairs
        }

    def bind(self, dynamics: Function, output: Function | None = None) -> 'GreyBox':
        """Return a loaded model with the functions that it was fitted with. Others are refused."""
        name_of('dynamics', dynamics)
        if (output is None) != self._equations.direct:
            raise InputError(
                f'The model was fitted with {"no" if self._equations.direct else "an"} output '
                'function. Bind the functions that grey_box was given.'
            )
        equations = replace(self._equations, dynamics=dynamics, output=output)
        found = equations.results(self._context.points, self.states)
        verify(equations.name, found, self._context.results)
        return GreyBox(equations, self._context, self._fit)

    def _rest(self) -> Array:
        return self._context.rest.copy()

    def _simulate(self, u: Array, x0: Array) -> Array:
        return self._equations.observe(self._equations.run(u, x0), u)

    def _initial_state(self, u: Array, y: Array) -> Array:
        rows, scale = max(WINDOW, 2 * self._warmup), self._scale(y)

        def residuals(starts: Array) -> Array:
            runs = np.array([self._simulate(u[:rows], start) for start in starts])
            return np.asarray((runs - y[:rows]) / scale).reshape(len(starts), -1)

        return estimate_state(
            residuals, guess_state(self._equations, self._rest(), y), self._context.sizes
        )

    def _stored(self) -> dict[str, Any]:
        return {'mechanism': self._equations.stored(), **vars(self._context)}

    @classmethod
    def _restore(cls, stored: ModelFileReader, fit: FitInfo) -> 'GreyBox':
        equations = StateEquations.restore(stored.section('mechanism'), fit.outputs)
        rest = stored.array('rest', (None,))
        states = len(rest)
        if states < (fit.outputs if equations.direct else 1):
            raise stored.damaged('rest', 'is too short')
        points = stored.array('points', (None, states + fit.inputs))
        if not len(points):
            raise stored.damaged('points', 'is empty')
        context = GreyBoxContext(
            rest,
            stored.array('sizes', (states,)),
            stored.array('bounds', (2, len(fit.names)), finite=False),
            stored.array('slope', (states, states)),
            points,
            stored.array('results', (len(points), states + fit.outputs)),
        )
        return cls(equations, context, fit)


def guess_state(equations: StateEquations, rest: Array, y: Array) -> Array:
    """Return a guess of the initial state: what `y` measures of it, and otherwise `rest`."""
    return np.concatenate([y[0], rest[y.shape[1] :]]) if equations.direct else rest
