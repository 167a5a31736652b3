"""Single shooting: least squares on free runs, over parameters and initial states."""

from dataclasses import dataclass, replace

import numpy as np

from sysid_ros.data.arguments import Array
from sysid_ros.identify.nonlinear.state_equations import StateEquations

_PERTURBATION = 1e-7
_EVALUATIONS = 100


@dataclass(frozen=True, eq=False)
class Shooting:
    """A shooting problem. Its unknowns are the parameters, then each experiment's first state.

    Attributes:
        bounds: Of the parameters, shape (2, parameters).
        typical: The size of each parameter, for finite differences.
        scale: By which each output's errors are divided.
        known: The first states, if they are not among the unknowns.
    """

    equations: StateEquations
    parts: tuple[tuple[Array, Array], ...]
    bounds: Array
    typical: Array
    scale: Array
    known: Array | None = None

    def at(self, unknowns: Array) -> StateEquations:
        """Return the equations with the parameters among `unknowns`."""
        names = list(self.equations.values or ())
        return replace(self.equations, values=dict(zip(names, unknowns.tolist(), strict=False)))

    def starts(self, unknowns: Array) -> Array:
        if self.known is not None:
            return self.known
        return unknowns[len(self.typical) :].reshape(len(self.parts), -1)

    def errors(self, unknowns: Array) -> list[Array]:
        """Return each experiment's scaled errors, shape (n, outputs)."""
        equations, starts = self.at(unknowns), self.starts(unknowns)
        return [self._errors(equations, index, start) for index, start in enumerate(starts)]

    def cost(self, unknowns: Array) -> float:
        total = float(sum((part**2).sum() for part in self.errors(unknowns)))
        return total if total < 1e200 else np.inf

    def jacobian(self, unknowns: Array) -> list[Array]:
        """Return each experiment's Jacobian, shape (n, outputs, parameters and unknown states)."""
        moved = []
        for index, size in enumerate(self.typical):
            step = _PERTURBATION * max(abs(unknowns[index]), size)
            step *= -1 if unknowns[index] + step > self.bounds[1, index] else 1
            moved.append((self.at(unknowns + step * (np.arange(len(unknowns)) == index)), step))
        equations, jacobians = self.at(unknowns), []
        for index, start in enumerate(self.starts(unknowns)):
            u, y = self.parts[index]
            states = equations.run(u, start)
            centre = (equations.observe(states, u) - y) / self.scale
            columns = [(self._errors(one, index, start) - centre) / step for one, step in moved]
            if self.known is None:
                sizes = np.abs(states).max(axis=0)
                for move in np.diag(_PERTURBATION * np.where(sizes > 0, sizes, 1.0)):
                    errors = self._errors(equations, index, start + move)
                    columns.append((errors - centre) / move.sum())
            jacobians.append(np.nan_to_num(np.stack(columns, axis=2), posinf=0.0, neginf=0.0))
        return jacobians

    def solve(self, unknowns: Array) -> tuple[Array, bool]:
        """Return the best unknowns near these, and whether the search converged."""
        from scipy.optimize import least_squares

        count = len(self.typical)

        def residuals(values: Array) -> Array:
            found = np.concatenate(self.errors(values)).ravel()
            return np.where(np.abs(found) < 1e100, found, np.inf)

        def full_jacobian(values: Array) -> Array:
            parts = [part.reshape(-1, part.shape[2]) for part in self.jacobian(values)]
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
            residuals,
            unknowns,
            full_jacobian,
            bounds,
            x_scale='jac',
            ftol=1e-6,
            max_nfev=_EVALUATIONS,
        )
        return found.x, bool(found.status > 0)

    def _errors(self, equations: StateEquations, index: int, start: Array) -> Array:
        u, y = self.parts[index]
        return np.asarray((equations.observe(equations.run(u, start), u) - y) / self.scale)
