"""Estimating a nonlinear model's initial state from the first measurements."""

from collections.abc import Callable

import numpy as np

from sysid_ros.data.arguments import Array

WINDOW = 50  # samples

_PERTURBATION = 1e-6
_PRIOR_WEIGHT = 1e-2  # towards the guess, which settles what the measurements leave open


def estimate_state(
    residuals: Callable[[Array], Array], guess: Array, sizes: Array, prior: float = 1.0
) -> Array:
    """Return the initial state whose run has the least squared residuals.

    Args:
        residuals: From states, shape (k, states), to the scaled errors of their runs, shape (k, n).
        guess: Where the search starts.
        sizes: The usual size of each state.
        prior: The weight of the guess, as a prior.
    """
    from scipy.optimize import least_squares

    count, weight = len(guess), _PRIOR_WEIGHT * prior

    def bounded(moves: Array) -> Array:
        found = np.nan_to_num(residuals(guess + moves * sizes), nan=1e12)
        return np.hstack([np.clip(found, -1e12, 1e12), weight * moves])

    def jacobian(move: Array) -> Array:
        rows = bounded(move + np.vstack([np.zeros(count), _PERTURBATION * np.eye(count)]))
        return np.asarray((rows[1:] - rows[0]).T / _PERTURBATION)

    with np.errstate(all='ignore'):
        found = least_squares(
            lambda move: bounded(move[None])[0], np.zeros(count), jacobian, ftol=1e-4, max_nfev=30
        )
    return np.asarray(guess + found.x * sizes)


def column_scales(rows: Array) -> Array:
    """Return each column's standard deviation, or for a constant one its magnitude, or 1."""
    level = np.abs(rows).max(axis=0)
    varies = np.ptp(rows, axis=0) > 1e-12 * level
    return np.asarray(np.where(varies, rows.std(axis=0), level + (level == 0)))
