"""The state from which a nonlinear model's free run best fits the first measurements."""

from collections.abc import Callable

import numpy as np

from sysid_ros.data.arguments import Array

WINDOW = 50  # samples

_NUDGE = 1e-6
_PULL = 1e-2  # towards the guess, which settles what the measurements leave open


def search(
    misses: Callable[[Array], Array], guess: Array, sizes: Array, pull: float = 1.0
) -> Array:
    """Return the state with the least squared misses.

    Args:
        misses: From states, shape (k, states), to the scaled errors of their runs, shape (k, n).
        guess: Where the search starts.
        sizes: The usual size of each state.
        pull: How firmly the guess holds.
    """
    from scipy.optimize import least_squares

    count, weight = len(guess), _PULL * pull

    def bounded(moves: Array) -> Array:
        found = np.nan_to_num(misses(guess + moves * sizes), nan=1e12)
        return np.hstack([np.clip(found, -1e12, 1e12), weight * moves])

    def slopes(move: Array) -> Array:
        rows = bounded(move + np.vstack([np.zeros(count), _NUDGE * np.eye(count)]))
        return np.asarray((rows[1:] - rows[0]).T / _NUDGE)

    with np.errstate(all='ignore'):
        found = least_squares(
            lambda move: bounded(move[None])[0], np.zeros(count), slopes, ftol=1e-4, max_nfev=30
        )
    return np.asarray(guess + found.x * sizes)


def sizes_of(rows: Array) -> Array:
    """Return the spread of each column, or for a constant one its size, or 1."""
    level = np.abs(rows).max(axis=0)
    moves = np.ptp(rows, axis=0) > 1e-12 * level
    return np.asarray(np.where(moves, rows.std(axis=0), level + (level == 0)))
