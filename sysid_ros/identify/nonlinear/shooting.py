"""Least squares on the free runs of a mechanism, over its parameters and initial states."""

from dataclasses import dataclass, replace

import numpy as np

from sysid_ros.data.arguments import Array
from sysid_ros.identify.nonlinear.state_equations import StateEquations

_NUDGE = 1e-7
_EVALUATIONS = 100


@dataclass(frozen=True, eq=False)
class Shooting:
    """The problem. Its unknowns are the parameters, and then each experiment's first state.

    Attributes:
        bounds: Of the parameters, shape (2, parameters).
        typical: The size of each parameter, for finite differences.
        scale: By which each output's errors are divided.
        known: The first states, if they are not among the unknowns.
    """

    mechanism: StateEquations
    parts: tuple[tuple[Array, Array], ...]
    bounds: Array
    typical: Array
    scale: Array
    known: Array | None = None

    def at(self, unknowns: Array) -> StateEquations:
        names = list(self.mechanism.values or ())
        return replace(self.mechanism, values=dict(zip(names, unknowns.tolist(), strict=False)))

    def starts(self, unknowns: Array) -> Array:
        if self.known is not None:
            return self.known
        return unknowns[len(self.typical) :].reshape(len(self.parts), -1)

    def errors(self, unknowns: Array) -> list[Array]:
        """Return each experiment's scaled errors, shape (n, outputs)."""
        mechanism, starts = self.at(unknowns), self.starts(unknowns)
        return [self._errors(mechanism, index, start) for index, start in enumerate(starts)]

    def cost(self, unknowns: Array) -> float:
        total = float(sum((part**2).sum() for part in self.errors(unknowns)))
        return total if total < 1e200 else np.inf

    def slopes(self, unknowns: Array) -> list[Array]:
        """Return the errors' slopes, shape (n, outputs, parameters and own unknown states)."""
        moved = []
        for index, size in enumerate(self.typical):
            step = _NUDGE * max(abs(unknowns[index]), size)
            step *= -1 if unknowns[index] + step > self.bounds[1, index] else 1
            moved.append((self.at(unknowns + step * (np.arange(len(unknowns)) == index)), step))
        mechanism, slopes = self.at(unknowns), []
        for index, start in enumerate(self.starts(unknowns)):
            u, y = self.parts[index]
            states = mechanism.run(u, start)
            centre = (mechanism.observe(states, u) - y) / self.scale
            columns = [(self._errors(one, index, start) - centre) / step for one, step in moved]
            if self.known is None:
                sizes = np.abs(states).max(axis=0)
                for move in np.diag(_NUDGE * np.where(sizes > 0, sizes, 1.0)):
                    errors = self._errors(mechanism, index, start + move)
                    columns.append((errors - centre) / move.sum())
            slopes.append(np.nan_to_num(np.stack(columns, axis=2), posinf=0.0, neginf=0.0))
        return slopes

    def solve(self, unknowns: Array) -> tuple[Array, bool]:
        """Return the best unknowns near these, and whether the search converged."""
        from scipy.optimize import least_squares

        count = len(self.typical)

        def residuals(values: Array) -> Array:
            found = np.concatenate(self.errors(values)).ravel()
            return np.where(np.abs(found) < 1e100, found, np.inf)

        def jacobian(values: Array) -> Array:
            parts = [part.reshape(-1, part.shape[2]) for part in self.slopes(values)]
            whole, row = np.zeros((sum(map(len, parts)), len(values))), 0
            for index, part in enumerate(parts):
                own, rows = part.shape[1] - count, slice(row, row + len(part))
                whole[rows, :count] = part[:, :count]
                whole[rows, count + index * own : count + (index + 1) * own] = part[:, count:]
                row += len(part)
            return whole

        free = np.full(len(unknowns) - count, np.inf)
        bounds = np.hstack([self.bounds, [-free, free]])
        found = least_squares(
            residuals, unknowns, jacobian, bounds, x_scale='jac', ftol=1e-6, max_nfev=_EVALUATIONS
        )
        return found.x, bool(found.status > 0)

    def _errors(self, mechanism: StateEquations, index: int, start: Array) -> Array:
        u, y = self.parts[index]
        return np.asarray((mechanism.observe(mechanism.run(u, start), u) - y) / self.scale)
