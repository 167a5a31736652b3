"""The model that a grey-box fit returns."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sysid_ros.data.arguments import Array
from sysid_ros.errors import InputError
from sysid_ros.identify.fit_info import FitInfo, Parameter
from sysid_ros.identify.model import Model, Poles
from sysid_ros.identify.model_file import ModelFileReader
from sysid_ros.identify.nonlinear.functions import Function, name_of, verify
from sysid_ros.identify.nonlinear.start import WINDOW, search
from sysid_ros.identify.nonlinear.state_equations import StateEquations


@dataclass(frozen=True, eq=False)
class GreyBoxContext:
    """What the model keeps beside its equations.

    Attributes:
        rest: The state when none is given.
        sizes: The spread of each state in the fitted runs.
        bounds: Shape (2, parameters).
        slope: Of the next state by the state, at the mean state and input.
        points: Rows of a state and its inputs, at which the equations gave `results`.
    """

    rest: Array
    sizes: Array
    bounds: Array
    slope: Array
    points: Array
    results: Array


class GreyBox(Model):
    """The user's equations with fitted parameters. It has no noise model."""

    kind = 'grey_box'

    def __init__(self, mechanism: StateEquations, setting: GreyBoxContext, fit: FitInfo) -> None:
        super().__init__(fit)
        self._mechanism, self._setting = mechanism, setting

    @property
    def states(self) -> int:
        return len(self._setting.rest)

    @property
    def poles(self) -> Poles:
        """Of the linearisation about the mean state and input of the fitted runs."""
        return np.linalg.eigvals(self._setting.slope).astype(np.complex128)

    @property
    def parameters(self) -> dict[str, Parameter]:
        """Each parameter by name. Its interval ends at its bounds."""
        pairs = zip(super().parameters.items(), self._setting.bounds.T.tolist(), strict=True)
        return {
            name: Parameter(one.value, max(one.low, low), min(one.high, high))
            for (name, one), (low, high) in pairs
        }

    def bind(self, dynamics: Function, output: Function | None = None) -> 'GreyBox':
        """Return a loaded model with the functions that it was fitted with. Others are refused."""
        name_of('dynamics', dynamics)
        if (output is None) != self._mechanism.direct:
            raise InputError(
                f'The model was fitted with {"no" if self._mechanism.direct else "an"} output '
                'function. Bind the functions that grey_box was given.'
            )
        mechanism = replace(self._mechanism, dynamics=dynamics, output=output)
        found = mechanism.results(self._setting.points, self.states)
        verify(mechanism.name, found, self._setting.results)
        return GreyBox(mechanism, self._setting, self._fit)

    def _rest(self) -> Array:
        return self._setting.rest.copy()

    def _simulate(self, u: Array, x0: Array) -> Array:
        return self._mechanism.observe(self._mechanism.run(u, x0), u)

    def _initial_state(self, u: Array, y: Array) -> Array:
        rows, scale = max(WINDOW, 2 * self._warmup), self._scale(y)

        def misses(starts: Array) -> Array:
            runs = np.array([self._simulate(u[:rows], start) for start in starts])
            return np.asarray((runs - y[:rows]) / scale).reshape(len(starts), -1)

        return search(misses, guess(self._mechanism, self._rest(), y), self._setting.sizes)

    def _stored(self) -> dict[str, Any]:
        return {'mechanism': self._mechanism.stored(), **vars(self._setting)}

    @classmethod
    def _restore(cls, stored: ModelFileReader, fit: FitInfo) -> 'GreyBox':
        mechanism = StateEquations.restore(stored.section('mechanism'), fit.outputs)
        rest = stored.array('rest', (None,))
        states = len(rest)
        if states < (fit.outputs if mechanism.direct else 1):
            raise stored.damaged('rest', 'is too short')
        points = stored.array('points', (None, states + fit.inputs))
        if not len(points):
            raise stored.damaged('points', 'is empty')
        setting = GreyBoxContext(
            rest,
            stored.array('sizes', (states,)),
            stored.array('bounds', (2, len(fit.names)), finite=False),
            stored.array('slope', (states, states)),
            points,
            stored.array('results', (len(points), states + fit.outputs)),
        )
        return cls(mechanism, setting, fit)


def guess(mechanism: StateEquations, rest: Array, y: Array) -> Array:
    """Return a first state: what `y` measures of it, and otherwise `rest`."""
    return np.concatenate([y[0], rest[y.shape[1] :]]) if mechanism.direct else rest
