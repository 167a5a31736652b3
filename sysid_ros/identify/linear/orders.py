"""The orders of a polynomial model, and the layout of its parameter vector."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sysid_ros.data.arguments import Array, count, whole
from sysid_ros.errors import InputError
from sysid_ros.identify.data import Data
from sysid_ros.identify.regression import Column, Solution, lagged_r, records, solve

PerInput = int | Sequence[int]


class Coefficient(NamedTuple):
    """One coefficient of an output's equation: its polynomial, signal and power of 1/q."""

    letter: str
    source: int
    lag: int


@dataclass(frozen=True)
class Orders:
    """A polynomial model's orders. `nb`, `nf` and `delay` have one entry for each input.

    With `sensor_noise`, each output has an A of its own, and C equals it: the noise adds to y.
    """

    outputs: int
    na: int
    nb: tuple[int, ...]
    nc: int
    nd: int
    nf: tuple[int, ...]
    delay: tuple[int, ...]
    sensor_noise: bool = False

    @classmethod
    def checked(
        cls,
        data: Data,
        *,
        nb: PerInput,
        delay: PerInput,
        na: int = 0,
        nc: int = 0,
        nd: int = 0,
        nf: PerInput = 0,
        sensor_noise: bool = False,
        unknowns: int | None = None,
    ) -> 'Orders':
        """Return the orders, if they are whole numbers and the data are enough for them."""
        orders = cls(
            data.outputs,
            whole('na', na),
            tuple(count('nb', one) for one in _per_input('nb', nb, data.inputs)),
            whole('nc', nc),
            whole('nd', nd),
            tuple(whole('nf', one) for one in _per_input('nf', nf, data.inputs)),
            tuple(whole('delay', one) for one in _per_input('delay', delay, data.inputs)),
            sensor_noise,
        )
        data.require(unknowns or orders.size, orders.reach + orders.transient)
        return orders

    @property
    def inputs(self) -> int:
        return len(self.nb)

    @property
    def size(self) -> int:
        """The number of parameters of one output."""
        return self.na * self.coupled + sum(self.nb) + self.nc + self.nd + sum(self.nf)

    @property
    def coupled(self) -> int:
        """The number of outputs whose past enters each output's equation."""
        return 1 if self.sensor_noise else self.outputs

    @property
    def transient(self) -> int:
        """The number of initial conditions that each experiment adds to an output's unknowns."""
        return sum(self.nf) + max(self.nc, self.nd) + self.na * self.sensor_noise

    @property
    def reach(self) -> int:
        """The largest lag of u or y in an output's equation."""
        return max(
            self.na, *self.nf, *(n + d - 1 for n, d in zip(self.nb, self.delay, strict=True))
        )

    @cached_property
    def terms(self) -> tuple[Coefficient, ...]:
        """The parameters of one output, in their order."""
        spans = [
            *(('a', source, 1, self.na) for source in range(self.coupled)),
            *(('b', source, self.delay[source], n) for source, n in enumerate(self.nb)),
            ('c', 0, 1, self.nc),
            ('d', 0, 1, self.nd),
            *(('f', source, 1, n) for source, n in enumerate(self.nf)),
        ]
        return tuple(
            Coefficient(letter, source, first + step)
            for letter, source, first, number in spans
            for step in range(number)
        )

    def regressors(self) -> list[Column]:
        """Return the signal, among [u, y], and the lag of each coefficient of A and B."""
        first = {'a': self.inputs, 'b': 0}
        return [(first[k] + source, lag) for k, source, lag in self.terms if k in first]

    def columns(self) -> list[Column]:
        """Return the columns of an ARX regression: the regressors, and then the outputs."""
        return self.regressors() + [(self.inputs + row, 0) for row in range(self.outputs)]

    def names(self) -> tuple[str, ...]:
        """Return parameter names: `b3` for u(t - 3), or `b3[i,j]` from input j to output i."""
        if self.inputs == self.outputs == 1:
            return tuple(f'{letter}{lag}' for letter, _, lag in self.terms)
        own = 'acd' if self.sensor_noise else 'cd'
        return tuple(
            f'{letter}{lag}[{row}]' if letter in own else f'{letter}{lag}[{row},{source}]'
            for row in range(self.outputs)
            for letter, source, lag in self.terms
        )

    def polynomials(self, values: Array) -> dict[str, Array]:
        """Return A, B, C, D and F in rising powers of 1/q, shape (outputs, sources, length)."""
        longest = max(n + d for n, d in zip(self.nb, self.delay, strict=True))
        found = {
            'a': np.zeros((self.outputs, self.outputs, self.na + 1)),
            'b': np.zeros((self.outputs, self.inputs, longest)),
            'c': np.zeros((self.outputs, 1, self.nc + 1)),
            'd': np.zeros((self.outputs, 1, self.nd + 1)),
            'f': np.zeros((self.outputs, self.inputs, max(self.nf) + 1)),
        }
        found['a'][:, :, 0] = np.eye(self.outputs)
        for letter in 'cdf':
            found[letter][:, :, 0] = 1.0
        columns, rows = values.reshape(self.outputs, -1).T, np.arange(self.outputs)
        for (letter, source, lag), column in zip(self.terms, columns, strict=True):
            own = self.sensor_noise and letter == 'a'
            found[letter][rows, rows if own else source, lag] = column
        if self.sensor_noise:
            found['c'] = found['a'][rows, rows][:, None]
        return found


def solve_arx(data: Data, orders: Orders) -> Solution:
    """Return the least-squares coefficients of A(q) y = B(q) u + e."""
    root = lagged_r(records(data.u, data.y), orders.columns(), orders.reach)
    root[:, : orders.na * orders.outputs] *= -1
    return solve(root, orders.size)


def _per_input(name: str, value: object, inputs: int) -> list[object]:
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if not isinstance(value, list | tuple):
        return [value] * inputs
    if len(value) != inputs:
        raise InputError(
            f'{name} has {len(value)} entries and u has {inputs} columns. '
            'Give one number, or one for each input.'
        )
    return list(value)
