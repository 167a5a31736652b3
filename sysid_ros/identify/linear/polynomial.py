"""The polynomial model, of which FIR, ARX, ARMAX, output error and Box-Jenkins are cases."""

from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

import numpy as np

from sysid_ros.data.arguments import Array
from sysid_ros.identify.fit_info import FitInfo
from sysid_ros.identify.linear.model import LinearModel
from sysid_ros.identify.linear.orders import Orders
from sysid_ros.identify.linear.system import System
from sysid_ros.identify.model import Poles
from sysid_ros.identify.model_file import ModelFileReader

_LONGEST_DELAY = 100_000


class Polynomial(LinearModel):
    """The model A(q) y = Σ B(q) / F(q) u + C(q) / D(q) e, summed over the inputs, with white e.

    The attributes `A`, `B`, `C` and `D` are the matrices of its observer form, as in every linear
    model. The coefficients are in `polynomials` and `parameters`.
    """

    kind = 'polynomial'

    def __init__(self, orders: Orders, fit: FitInfo) -> None:
        super().__init__(fit)
        assert fit.values is not None
        self._orders, self._parts = orders, orders.polynomials(fit.values)

    @property
    def polynomials(self) -> dict[str, Array]:
        """The coefficients `a`, `b`, `c`, `d` and `f` in rising powers of 1/q, as for `lfilter`.

        With several inputs or outputs, `a[i, j]`, `b[i, j]` and `f[i, j]` lead from signal j to
        output i, and `c[i]` and `d[i]` shape its noise.
        """
        if self.inputs == self.outputs == 1:
            return {key: part[0, 0].copy() for key, part in self._parts.items()}
        return {k: (part[:, 0] if k in 'cd' else part).copy() for k, part in self._parts.items()}

    @property
    def poles(self) -> Poles:
        """The roots of A and F, without those at zero that a delay adds."""
        a, f = self._parts['a'], self._parts['f']
        roots = [np.linalg.eigvals(_observer_form(a, a[:, :, :1]).A)] if self._orders.na else []
        for source, order in enumerate(self._orders.nf):
            roots += [np.roots(row[source, : order + 1]) for row in f]
        return np.concatenate(roots).astype(np.complex128)

    @cached_property
    def _plant(self) -> System:
        a, b, f = (self._parts[key] for key in 'abf')
        orders = self._orders
        if not any(orders.nf):
            return _observer_form(a, b, orders.nc if orders.na else 0)
        paths = {
            (row, source): _observer_form(
                f[row, source, : orders.nf[source] + 1][None, None],
                b[row, source, : orders.nb[source] + orders.delay[source]][None, None],
            )
            for row in range(self.outputs)
            for source in range(self.inputs)
        }
        return _join_paths(paths, self.outputs, self.inputs)

    @cached_property
    def _innovation_form(self) -> tuple[System, Array]:
        from scipy.linalg import block_diag

        a, c, d = (self._parts[key] for key in 'acd')
        plant, outputs = self._plant, self.outputs
        if self._orders.sensor_noise:
            return plant, np.zeros((self.states, outputs))
        if self._orders.na:
            shaped = c * np.eye(outputs)[:, :, None]
            return plant, _observer_form(a, shaped, self.states // outputs).B
        paths = {(row, row): _observer_form(d[row][None], c[row][None]) for row in range(outputs)}
        noise = _join_paths(paths, outputs, outputs)
        if not len(noise.A):
            return plant, np.zeros((self.states, outputs))
        joined = System(
            block_diag(plant.A, noise.A),
            np.vstack([plant.B, np.zeros((len(noise.A), self.inputs))]),
            np.hstack([plant.C, noise.C]),
            plant.D,
        )
        return joined, np.vstack([np.zeros((self.states, outputs)), noise.B])

    def _simulate(self, u: Array, x0: Array) -> Array:
        from scipy.signal import lfilter

        a, b, f = (self._parts[key] for key in 'abf')
        if self._orders.na and self.outputs > 1:
            return self._plant.run(u, x0)
        y = np.zeros((len(u), self.outputs))
        for row in range(self.outputs):
            for source in range(self.inputs):
                den = a[0, 0] if self._orders.na else f[row, source]
                y[:, row] += lfilter(b[row, source], den, u[:, source])
        if x0.any():
            reach = len(u) if len(self.poles) else min(len(u), self.states)
            y[:reach] += self._plant.run(np.zeros((reach, self.inputs)), x0)
        return y

    def _noise_response(self, samples: int) -> Array:
        orders = self._orders
        if (orders.na or orders.nc or orders.nd) and not orders.sensor_noise:
            return super()._noise_response(samples)
        return np.asarray(np.eye(self.outputs) * (np.arange(samples) == 0)[:, None, None])

    def _varied(self, values: Array) -> 'Polynomial':
        return Polynomial(self._orders, replace(self._fit, values=values, covariance=None))

    def _stored(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self._orders).items() if key != 'outputs'}

    @classmethod
    def _restore(cls, stored: ModelFileReader, fit: FitInfo) -> 'Polynomial':
        def each(key: str, least: int) -> tuple[int, ...]:
            values = stored.array(key, (fit.inputs,))
            if (values % 1).any() or values.min() < least or values.max() > _LONGEST_DELAY:
                raise stored.damaged(key, 'does not hold orders')
            return tuple(int(value) for value in values)

        na, nc, nd = (stored.whole(key) for key in ('na', 'nc', 'nd'))
        nb, nf, delay = each('nb', 1), each('nf', 0), each('delay', 0)
        orders = Orders(fit.outputs, na, nb, nc, nd, nf, delay, stored.flag('sensor_noise'))
        known = not (na and (nd or any(orders.nf)))
        if not known or fit.values is None or len(fit.values) != orders.size * fit.outputs:
            raise stored.damaged('values', 'does not match the orders')
        return cls(orders, fit)


def _observer_form(den: Array, num: Array, least: int = 0) -> System:
    """Realise den(q) y = num(q) u in observer form, with `least` states or more for each output."""
    outputs, inputs = num.shape[:2]
    order = max(den.shape[2] - 1, num.shape[2] - 1, least)
    a, b = (
        np.pad(part, ((0, 0), (0, 0), (0, order + 1 - part.shape[2]))).transpose(2, 0, 1)
        for part in (den, num)
    )
    size = order * outputs
    A = np.eye(size, k=outputs)
    if order:
        A[:, :outputs] = -a[1:].reshape(size, outputs)
    return System(A, (b[1:] - a[1:] @ b[0]).reshape(size, inputs), np.eye(outputs, size), b[0])


def _join_paths(paths: dict[tuple[int, int], System], outputs: int, inputs: int) -> System:
    """Join systems of one input and one output, each keyed by its output and input."""
    size = sum(len(path.A) for path in paths.values())
    shapes = (size, size), (size, inputs), (outputs, size), (outputs, inputs)
    joined, first = System(*(np.zeros(shape) for shape in shapes)), 0
    for (row, source), path in paths.items():
        own = slice(first, first + len(path.A))
        joined.A[own, own], joined.D[row, source] = path.A, path.D[0, 0]
        joined.B[own, source], joined.C[row, own] = path.B[:, 0], path.C[0]
        first = own.stop
    return joined
