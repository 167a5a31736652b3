"""Initial guesses for the prediction-error fit of a polynomial model.

A long ARX model describes any linear plant and noise, also under feedback, and has no local
minima. Reducing it gives a start near the best fit, and its errors tell how good that can be.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from sysid_ros.data.arguments import Array
from sysid_ros.identify.filters import ONE, apply_filter, monic, stabilise
from sysid_ros.identify.parametric.equation import Equation
from sysid_ros.identify.regression import Column, regress

_LONG = 20  # lags of the long model
_STRETCH = 2000  # samples that the first reduction needs, since its path has no noise
_POLES = (0.0, 0.6, 0.9, 0.99)  # of the last resorts


class InitialGuesses:
    """The initial parameter vectors for one output's equation, best first."""

    def __init__(self, equation: Equation) -> None:
        self._equation, self._orders, self._records = equation, equation.orders, equation.records
        orders = self._orders
        self._fed_back = list(range(orders.outputs)) if orders.na else [equation.row]
        shortest = max(1, orders.na, *orders.nb, *orders.nf)
        affordable = equation.samples // (8 * (orders.inputs + len(self._fed_back)))
        affordable = min(affordable, equation.longest // 4)
        self._lags = max(shortest, min(max(_LONG, 2 * shortest), affordable))

    def __iter__(self) -> Iterator[Array]:
        if self._orders.na:
            yield self._with_innovations()
            for pole in _POLES:
                yield self._with_zeros(pole)
        else:
            for weighted in (True, False):
                yield self._with_noise(self._reduced(weighted))
            for pole in _POLES:
                yield self._with_noise(self._with_poles(pole))

    def is_best(self, errors: Sequence[Array]) -> bool:
        """Return whether the long ARX model beats these errors by no more than chance allows."""
        orders, own = self._orders, self._long_errors
        if not (orders.na or orders.nc or orders.nd):
            own = [apply_filter(ONE, self._long_poles, part) for part in own]
        skip, reach = self._long_reach, self._equation.reach
        pairs = [(a[skip - reach :], b[skip:]) for a, b in zip(errors, own, strict=True)]
        ours, theirs = (sum(float(pair[k] @ pair[k]) for pair in pairs) for k in (0, 1))
        size, samples = len(self._long_columns), sum(len(pair[0]) for pair in pairs)
        return samples > 4 * size and ours < theirs * (1 + (size + 2 * math.sqrt(size)) / samples)

    @cached_property
    def _long_columns(self) -> list[Column]:
        lags, inputs = range(self._lags), self._orders.inputs
        past = [(j, delay + k) for j, delay in enumerate(self._orders.delay) for k in lags]
        return past + [(inputs + row, 1 + k) for row in self._fed_back for k in lags]

    @cached_property
    def _long_reach(self) -> int:
        return max(self._equation.reach, *(lag for _, lag in self._long_columns))

    @cached_property
    def _long(self) -> dict[int, Array]:
        """The long ARX model: a polynomial on each signal, whose outputs add up to the errors."""
        target = self._equation.target
        theta = regress(self._records, [*self._long_columns, (target, 0)], self._long_reach)
        parts = {signal: np.zeros(self._long_reach + 1) for signal, _ in self._long_columns}
        parts[target][0] = 1.0
        for (signal, lag), value in zip(self._long_columns, theta, strict=True):
            parts[signal][lag] = -value
        return parts

    @cached_property
    def _long_poles(self) -> Array:
        return stabilise(self._long[self._equation.target][: self._lags + 1])

    @cached_property
    def _long_outputs(self) -> list[dict[int, Array]]:
        return [
            {signal: apply_filter(part, ONE, record[signal]) for signal, part in self._long.items()}
            for record in self._records
        ]

    @cached_property
    def _long_errors(self) -> list[Array]:
        errors = [sum(outputs.values(), np.zeros(1)) for outputs in self._long_outputs]
        for part in errors:
            part[: self._long_reach] = 0.0
        return errors

    def _signed(self, theta: Array) -> Array:
        past = self._orders.na * self._orders.outputs
        return np.concatenate([-theta[:past], theta[past:]])

    def _with_innovations(self) -> Array:
        """Return an ARMAX guess by Hannan and Rissanen: regress on the long model's errors too."""
        regressors, nc = self._orders.regressors(), self._orders.nc
        data = [[*a, e] for a, e in zip(self._records, self._long_errors, strict=True)]
        past = [(len(data[0]) - 1, 1 + k) for k in range(nc)]
        reach = max(self._equation.reach, nc)
        theta = regress(data, [*regressors, *past, (self._equation.target, 0)], reach)
        c = stabilise(monic(theta[len(regressors) :]))
        return np.concatenate([self._signed(theta[: len(regressors)]), c[1:]])

    def _with_zeros(self, zero: float) -> Array:
        """Return an ARMAX guess whose C has this fixed zero."""
        c = _repeated(zero, self._orders.nc)
        data = [[apply_filter(ONE, c, signal) for signal in record] for record in self._records]
        columns = [*self._orders.regressors(), (self._equation.target, 0)]
        return np.concatenate([self._signed(regress(data, columns, self._equation.reach)), c[1:]])

    def _reduced(self, weighted: bool) -> list[tuple[Array, Array]]:
        """Fit each B and F to the long model's path, by Steiglitz and McBride's iteration."""
        paths, orders = [], self._orders
        for j, (nb, nf, delay) in enumerate(zip(orders.nb, orders.nf, orders.delay, strict=True)):
            den = self._long[self._equation.target]
            pairs = [
                np.array([apply_filter(den, ONE, record[j]), -outputs[j]])
                if weighted
                else np.array([record[j], apply_filter(-ONE, self._long_poles, outputs[j])])
                for record, outputs in zip(self._records, self._long_outputs, strict=True)
            ]
            if weighted:
                pairs = [_most_excited(pair, _STRETCH + self._long_reach) for pair in pairs]
            columns = [(0, delay + k) for k in range(nb)] + [(1, 1 + k) for k in range(nf)]
            f = theta = ONE
            for again in range(2 if weighted else 6):
                data = [
                    list(apply_filter(ONE, f, pair) if again and nf else pair) for pair in pairs
                ]
                theta = regress(data, [*columns, (1, 0)], self._equation.reach)
                f = stabilise(monic(-theta[nb:]))
            paths.append((theta[:nb], f))
        return paths

    def _with_poles(self, pole: float) -> list[tuple[Array, Array]]:
        """Return each input's B and F, where F has this fixed pole."""
        orders, target = self._orders, self._equation.target
        den = [_repeated(pole, order) for order in orders.nf]
        data = [
            [*(apply_filter(ONE, f, record[j]) for j, f in enumerate(den)), record[target]]
            for record in self._records
        ]
        theta = regress(
            data, [*self._orders.regressors(), (orders.inputs, 0)], self._equation.reach
        )
        return list(zip(np.split(theta, np.cumsum(orders.nb)[:-1]), den, strict=True))

    def _with_noise(self, paths: list[tuple[Array, Array]]) -> Array:
        """Return a guess from each input's B and F, with the C and D that fit their residual."""
        nc, nd = self._orders.nc, self._orders.nd
        c = d = ONE
        if nc or nd:
            data = []
            for record, errors in zip(self._records, self._long_errors, strict=True):
                residual = record[self._equation.target].copy()
                for j, (b, f) in enumerate(paths):
                    residual -= apply_filter(np.pad(b, (self._orders.delay[j], 0)), f, record[j])
                data.append([errors, residual])
            columns = [(0, 1 + k) for k in range(nc)] + [(1, 1 + k) for k in range(nd)]
            theta = regress(data, [*columns, (1, 0)], max(nc, nd, self._long_reach))
            c, d = stabilise(monic(theta[:nc])), stabilise(monic(-theta[nc:]))
        return np.concatenate([*(b for b, _ in paths), c[1:], d[1:], *(f[1:] for _, f in paths)])


def _most_excited(pair: Array, length: int) -> Array:
    """Return the stretch of that length in which the first of the two signals varies most."""
    stretches = pair.shape[1] // length
    if stretches < 2:
        return pair
    first = length * int(pair[0, : stretches * length].reshape(stretches, -1).var(axis=1).argmax())
    return pair[:, first : first + length]


def _repeated(root: float, order: int) -> Array:
    """Return a polynomial with that root twice at most: more would be lost to rounding."""
    return np.atleast_1d(np.poly([root if k < 2 else 0.0 for k in range(order)]))
