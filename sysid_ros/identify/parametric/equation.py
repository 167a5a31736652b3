"""One output's prediction errors in a polynomial model, and their derivatives.

    e = D / C (A y - Σ B / F u)

The filters' initial conditions are unknown in each experiment. They enter e linearly, so they are
solved for at every point, and projected out of the derivatives.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sysid_ros.data.arguments import Array
from sysid_ros.identify.filters import ONE, apply_filter, largest_root
from sysid_ros.identify.linear.orders import Orders
from sysid_ros.identify.linear.system import settling_samples
from sysid_ros.identify.regression import Record, orthonormal_basis, r_factor

_GROWTH = 5.0  # e-foldings over an experiment that F may have, so that integrators can be fitted


@dataclass(frozen=True, eq=False)
class Equation:
    """The prediction-error problem for output `row`, on the samples from `reach` on."""

    records: Sequence[Record]
    orders: Orders
    row: int
    reach: int

    @property
    def target(self) -> int:
        """The output's index among a record's signals."""
        return self.orders.inputs + self.row

    @cached_property
    def rounding_cost(self) -> float:
        """The cost that rounding alone explains."""
        return 1e-27 * sum(float(one[self.target] @ one[self.target]) for one in self.records)

    @cached_property
    def samples(self) -> int:
        return sum(len(record[0]) - self.reach for record in self.records)

    @cached_property
    def longest(self) -> int:
        return max(len(record[0]) for record in self.records)

    def split(self, theta: Array) -> dict[tuple[str, int], Array]:
        """Return each polynomial by its letter and signal."""
        orders = self.orders
        parts = {('c', 0): [1.0], ('d', 0): [1.0]}
        parts.update({('a', k): [float(k == self.row)] for k in range(orders.outputs)})
        for source, delay in enumerate(orders.delay):
            parts['b', source], parts['f', source] = [0.0] * delay, [1.0]
        for (letter, source, _), value in zip(orders.terms, theta.tolist(), strict=True):
            parts[letter, source].append(value)
        return {key: np.array(part) for key, part in parts.items()}

    def at(self, theta: Array) -> 'Iterate | None':
        """Return the prediction errors for the parameters `theta`, or None if that is unstable."""
        if not np.isfinite(theta).all():
            return None
        parts = self.split(theta)
        noise = largest_root(parts['c', 0])
        plant = self._plant_radius(parts)
        if noise >= 1 or plant > 1 + _GROWTH / self.longest:
            return None
        runs = [_Residuals(self, parts, record, max(noise, plant)) for record in self.records]
        cost = sum(float(run.errors @ run.errors) for run in runs)
        return Iterate(self, theta, runs, cost, self.samples) if math.isfinite(cost) else None

    def is_at_edge(self, theta: Array) -> bool:
        """Return whether F is more unstable than an integrator's estimate would be."""
        return self._plant_radius(self.split(theta)) > 1 + _GROWTH / 2 / self.longest

    def after_step(self, iterate: 'Iterate', step: Array) -> 'Iterate | None':
        """Return the iterate one step on from `iterate`, or None if its predictor is unstable."""
        return self.at(iterate.theta + step)

    def _plant_radius(self, parts: dict[tuple[str, int], Array]) -> float:
        return max(largest_root(parts['f', source]) for source in range(self.orders.inputs))


@dataclass(frozen=True, eq=False)
class Iterate:
    """A parameter vector with its prediction errors: one point of the search."""

    equation: Equation
    theta: Array
    runs: Sequence['_Residuals']
    cost: float
    samples: int

    @property
    def errors(self) -> list[Array]:
        return [run.errors for run in self.runs]

    @cached_property
    def jacobian(self) -> list[Array]:
        """For each experiment, the Jacobian with a row for each parameter, and then the errors."""
        return [run.jacobian() for run in self.runs]

    @cached_property
    def root(self) -> Array:
        """The R of the QR factorisation of [Jacobian, errors]."""
        return r_factor((self.jacobian[0] if len(self.runs) == 1 else np.hstack(self.jacobian)).T)


class _Residuals:
    """One experiment's prediction errors for one parameter vector."""

    def __init__(
        self, equation: Equation, parts: dict[tuple[str, int], Array], record: Record, radius: float
    ) -> None:
        self._equation, self._parts, self._record = equation, parts, record
        orders, reach = equation.orders, equation.reach
        self._paths = [
            apply_filter(parts['b', j], parts['f', j], record[j])[reach:]
            for j in range(orders.inputs)
        ]
        self._noise = -sum(self._paths, np.zeros(1))
        for k in range(orders.outputs) if orders.na else [equation.row]:
            self._noise += apply_filter(parts['a', k], ONE, record[orders.inputs + k])[reach:]
        self.errors = self._whitened(self._noise)
        self._basis = np.zeros((0, 0))
        if orders.transient:
            self._fit_initial_conditions(
                settling_samples(radius, orders.transient, len(self.errors))
            )

    def jacobian(self) -> Array:
        orders, reach = self._equation.orders, self._equation.reach
        length = len(self.errors)
        rows = np.zeros((orders.size + 1, length))
        key, signal = None, self.errors
        for row, (letter, source, lag) in zip(rows, orders.terms, strict=False):
            if key != (letter, source):
                key, signal = (letter, source), self._sensitivity(letter, source)
            if letter in 'ab':
                row[:] = signal[reach - lag : reach - lag + length]
            else:
                row[lag:] = signal[: length - lag]
        early = rows[:-1, : len(self._basis)]
        early -= early @ self._basis @ self._basis.T
        rows[-1] = self.errors
        return rows

    def _sensitivity(self, letter: str, source: int) -> Array:
        c, d = self._parts['c', 0], self._parts['d', 0]
        if letter == 'a':
            return apply_filter(d, c, self._record[self._equation.orders.inputs + source])
        if letter == 'c':
            return apply_filter(-ONE, c, self.errors)
        if letter == 'd':
            return apply_filter(ONE, c, self._noise)
        den = self._parts['f', source]
        if letter == 'b':
            return self._whitened(apply_filter(-ONE, den, self._record[source]))
        return self._whitened(apply_filter(ONE, den, self._paths[source]))

    def _whitened(self, values: Array) -> Array:
        c, d = self._parts['c', 0], self._parts['d', 0]
        return values.copy() if len(c) == len(d) == 1 else apply_filter(d, c, values)

    def _fit_initial_conditions(self, window: int) -> None:
        """Add the initial conditions that fit best, as pulses into each filter's first samples."""
        orders = self._equation.orders
        modes = [
            apply_filter(ONE, self._parts['f', source], np.eye(order, window))
            for source, order in enumerate(orders.nf)
            if order
        ]
        basis = [self._whitened(mode) for mode in modes]
        if order := max(orders.nc, orders.nd):
            basis.append(apply_filter(ONE, self._parts['c', 0], np.eye(order, window)))
        self._basis, weights = orthonormal_basis(np.vstack(basis).T)
        shares = self.errors[:window] @ self._basis
        self.errors[:window] -= self._basis @ shares
        pulses = weights @ shares
        paths = [path for path, order in zip(self._paths, orders.nf, strict=True) if order]
        for path, mode in zip(paths, modes, strict=True):
            added, pulses = pulses[: len(mode)] @ mode, pulses[len(mode) :]
            path[:window] += added
            self._noise[:window] -= added
