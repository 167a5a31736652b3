"""The known part of a model with a learned residual: from y(t) and u(t) to y(t + 1)."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sysid_ros.data.arguments import Array
from sysid_ros.errors import InputError
from sysid_ros.identify.linear.model import LinearModel
from sysid_ros.identify.model import Model
from sysid_ros.identify.model_file import ModelFileReader
from sysid_ros.identify.nonlinear.grey_box_model import GreyBox
from sysid_ros.identify.nonlinear.state_equations import StateEquations
from sysid_ros.identify.nonlinear.user_functions import Function, name_of, probe_points, verify


@dataclass(frozen=True, eq=False)
class LinearPhysics:
    """A linear model as the known part: y(t + 1) = [y, u] @ weights."""

    weights: Array

    def advance(self, y: Array, u: Array) -> Array:
        return np.asarray(np.hstack([y, u]) @ self.weights)

    def stored(self) -> dict[str, Any]:
        return {'weights': self.weights}


@dataclass(frozen=True, eq=False)
class UserPhysics:
    """The user's equations as the known part. They gave `results` at `points`."""

    equations: StateEquations
    points: Array
    results: Array

    def advance(self, y: Array, u: Array) -> Array:
        return self.equations.advance(y, u)

    def bound(self, function: Function) -> 'UserPhysics':
        name_of('physics', function)
        equations = replace(self.equations, dynamics=function)
        verify(equations.name, equations.results(self.points, equations.outputs), self.results)
        return replace(self, equations=equations)

    def stored(self) -> dict[str, Any]:
        equations = self.equations.stored()
        return {'mechanism': equations, 'points': self.points, 'results': self.results}


Physics = LinearPhysics | UserPhysics


def physics_of(given: Model | Function, y: Array, u: Array, dt: float | None) -> Physics:
    """Return a model or a function as the known part, checked on the samples `y` and `u`."""
    outputs = y.shape[1]
    if not isinstance(given, Model):
        equations = StateEquations(name_of('physics', given), outputs, True, None, dynamics=given)
    elif (given.inputs, given.outputs) != (u.shape[1], outputs):
        raise InputError(
            f'physics has {given.inputs} inputs and {given.outputs} outputs, and the data have '
            f'{u.shape[1]} and {outputs}. Fit it to the same signals.'
        )
    elif dt and given.dt and abs(given.dt - dt) > 1e-6 * dt:
        raise InputError(f'physics has dt={given.dt:g} and the data {dt:g}. Give the same step.')
    elif isinstance(given, GreyBox) and given.states == outputs and given._equations.direct:
        equations = given._equations
    elif (
        isinstance(given, LinearModel)
        and given.states == outputs == np.linalg.matrix_rank(given.C)
        and not given.D.any()
    ):
        C = given.C
        return LinearPhysics(np.hstack([C @ given.A @ np.linalg.inv(C), C @ given.B]).T)
    else:
        raise InputError(
            'physics must be a grey-box or linear model whose states are all measured, or a '
            'function. Measure the other states, or use neural_state_space.'
        )
    points = probe_points(np.hstack([y, u]))
    return UserPhysics(equations, points, equations.results(points, outputs))


def restore_physics(stored: ModelFileReader, inputs: int, outputs: int) -> Physics:
    if stored.has('weights'):
        return LinearPhysics(stored.array('weights', (outputs + inputs, outputs)))
    points = stored.array('points', (None, outputs + inputs))
    if not len(points):
        raise stored.damaged('points', 'is empty')
    results = stored.array('results', (len(points), 2 * outputs))
    return UserPhysics(
        StateEquations.restore(stored.section('mechanism'), outputs), points, results
    )
