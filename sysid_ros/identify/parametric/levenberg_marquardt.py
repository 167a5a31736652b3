"""The Levenberg-Marquardt minimiser: damped Gauss-Newton steps on a sum of squares."""

from collections.abc import Callable
from typing import Protocol, TypeVar

import numpy as np

from sysid_ros.data.arguments import Array
from sysid_ros.identify.regression import column_norms

_STEPS = 100
_CONVERGED = 1e-3  # a step's squared length in standard deviations, below which it is not taken
_STALLED = 0.5  # the same, for what a search that runs out of steps gained in its last ten


class SearchPoint(Protocol):
    """A parameter vector with its errors and their Jacobian, as the minimiser needs it."""

    @property
    def cost(self) -> float:
        """The sum of the squared errors."""

    @property
    def samples(self) -> int:
        """The number of errors."""

    @property
    def root(self) -> Array:
        """The R of [Jacobian, errors]."""


P = TypeVar('P', bound=SearchPoint)


def levenberg_marquardt(
    point: P, moved: Callable[[P, Array], P | None], exact: float, steps: int = _STEPS
) -> tuple[P, bool]:
    """Return the nearest minimum, and whether the search converged.

    Args:
        point: The start.
        after_step: Gives the point after a step, or None if that is not allowed.
        rounding_cost: A cost that only rounding explains.
        steps: The most that are taken, 10 or more.
    """
    damping, costs = 0.0, []
    for _ in range(steps):
        if point.cost <= exact:
            return point, True
        costs.append(point.cost)
        jacobian, errors = point.root[:, :-1], point.root[:, -1]
        norms = column_norms(jacobian)
        left, values, right = np.linalg.svd(jacobian / norms, full_matrices=False)
        kept = values > 1e-11 * values[0]
        values, right, projected = values[kept], right[kept], errors @ left[:, kept]
        tolerance = _CONVERGED * point.cost / point.samples
        while True:
            shares = values**2 / (values**2 + damping)
            predicted = float(projected**2 @ (shares * (2 - shares)))
            if predicted <= tolerance and (
                damping > 1 or projected @ projected <= tolerance or not damping
            ):
                return point, True
            with np.errstate(all='ignore'):
                trial = moved(point, -(projected * shares / values) @ right / norms)
            if trial is not None and trial.cost < point.cost:
                break
            damping = max(5 * damping, values[-1] ** 2)
        gain = (point.cost - trial.cost) / predicted
        if gain > 0.6:
            damping /= 8
        elif gain < 0.25:
            damping = max(3 * damping, values[-1] ** 2 / 2)
        point = trial
    return point, costs[-10] - point.cost < _STALLED * point.cost / point.samples
