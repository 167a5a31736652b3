"""The user's equations, as a map from one sample to the next."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

import numpy as np

from sysid_ros.data.arguments import Array
from sysid_ros.errors import InputError
from sysid_ros.identify.model_file import ModelFileReader
from sysid_ros.identify.nonlinear.user_functions import Function, call_checked, unbound_error

MOST_SUBSTEPS = 16


@dataclass(frozen=True, eq=False)
class StateEquations:
    """State equations: x(t + 1), or dx/dt with a `step`, is dynamics(x, u, p); y is `output`.

    Attributes:
        direct: There is no output function: the outputs are the first states.
        values: The parameters p. None for a function of x and u alone.
        step: Seconds over which the derivative is integrated, in `substeps` Runge-Kutta steps.
        dynamics: None in a model that was loaded and not yet bound.
    """

    name: str
    outputs: int
    direct: bool
    values: Mapping[str, float] | None
    step: float | None = None
    substeps: int = 1
    dynamics: Function | None = None
    output: Function | None = None

    def check(self, x: Array, u: Array) -> None:
        """Call the functions once, and refuse results of the wrong size."""
        p = self._arguments()
        for role, function, size, what in (
            ('dynamics', self.dynamics, len(x), 'state'),
            ('output', self.output, self.outputs, 'column of y'),
        ):
            call = f'{role}(x, u, p)' if p else 'physics(x, u)'
            if function and (found := call_checked(call, function, x.copy(), u, *p).size) != size:
                raise InputError(
                    f'{call} returned {found} values. Return {size}, one for each {what}'
                    + (', or give x0 with all the states.' if p and what == 'state' else '.')
                )

    def run(self, u: Array, x0: Array) -> Array:
        """Return the states, shape (n, states), with NaN from where the equations break down."""
        p, x, states = self._arguments(), x0, np.full((len(u), len(x0)), np.nan)
        states[0] = x0
        try:
            for row in range(1, len(u)):
                states[row] = x = self._next(x, u[row - 1], p)
        except (ArithmeticError, ValueError):  # the math module's way to say inf or NaN
            pass
        return states

    def advance(self, x: Array, u: Array) -> Array:
        """Return the next state for each row of `x` and `u`."""
        p, following = self._arguments(), np.full(x.shape, np.nan)
        for row, pair in enumerate(zip(x, u, strict=True)):
            try:
                following[row] = self._next(*pair, p)
            except (ArithmeticError, ValueError):
                continue
        return following

    def observe(self, x: Array, u: Array) -> Array:
        """Return the outputs for each row of `x` and `u`."""
        if self.output is None:
            return x[:, : self.outputs]
        p, y = self._arguments(), np.full((len(x), self.outputs), np.nan)
        for row, (state, inputs) in enumerate(zip(x, u, strict=True)):
            try:
                y[row] = np.ravel(self.output(state.copy(), inputs, *p))
            except (ArithmeticError, ValueError):
                continue
        return y

    def results(self, points: Array, states: int) -> Array:
        """Return the change of state and the outputs, at rows of a state and its inputs."""
        x, u = points[:, :states], points[:, states:]
        self.check(x[0], u[0])
        with np.errstate(all='ignore'):
            return np.hstack([self.advance(x, u) - x, self.observe(x, u)])

    def stored(self) -> dict[str, Any]:
        keys = ('name', 'direct', 'values', 'step', 'substeps')
        return {key: getattr(self, key) for key in keys}

    @classmethod
    def restore(cls, stored: ModelFileReader, outputs: int) -> 'StateEquations':
        values = None
        if stored.has('values'):
            part = stored.section('values')
            values = {name: float(part.array(name, ())) for name in part.entries}
        if (substeps := stored.whole('substeps', 1)) > MOST_SUBSTEPS:
            raise stored.damaged('substeps', f'is above {MOST_SUBSTEPS}')
        step = stored.positive('step') if stored.has('step') else None
        return cls(stored.text('name'), outputs, stored.flag('direct'), values, step, substeps)

    def _arguments(self) -> tuple[Mapping[str, float], ...]:
        if self.dynamics is None:
            raise unbound_error(self.name)
        return () if self.values is None else (MappingProxyType(self.values),)

    def _next(self, x: Array, u: Array, p: tuple[Mapping[str, float], ...]) -> Array:
        """Return the next state, by Runge-Kutta steps of fourth order if time is continuous."""
        function = self.dynamics
        assert function is not None

        def f(state: Array) -> Array:
            return np.array(function(state, u, *p), dtype=np.float64).reshape(len(state))

        if self.step is None:
            return f(x.copy())
        h = self.step / self.substeps
        for _ in range(self.substeps):
            a = f(x.copy())
            b = f(x + h / 2 * a)
            c = f(x + h / 2 * b)
            x = x + h / 6 * (a + 2 * (b + c) + f(x + h * c))
        return x
