"""Warnings that a model carries in `notes` when its fit is doubtful."""

import math
from collections.abc import Sequence

import numpy as np

from sysid_ros.data.arguments import Array
from sysid_ros.identify.linear.orders import Orders
from sysid_ros.text import listing

NOT_CONVERGED = (
    'The search stopped before it converged, so the intervals may be wrong. Try lower orders.'
)
STABILITY_EDGE = (
    'The search ended at the edge of stability. Fit an unstable plant with armax or state_space.'
)
OFFSET = (
    'The data seem to have an offset, which a linear model lacks, so the fit may be far off. '
    'Subtract the operating point from u and y.'
)
UNSTABLE = 'The model is unstable. Unless the plant is too, try a lower order, or more data.'


def undetermined_note(names: Sequence[str], covariance: Array) -> tuple[str, ...]:
    """Return a warning that names the parameters with an infinite variance, if there are any."""
    lost = [name for name, size in zip(names, np.diag(covariance), strict=True) if np.isinf(size)]
    if not lost:
        return ()
    return (f'The data do not determine {listing(lost, 8)}. Use a richer input, or lower orders.',)


def no_effect_note(orders: Orders, values: Array, covariance: Array) -> tuple[str, ...]:
    """Return a warning if a chi-squared test cannot tell the input polynomial B from zero."""
    indices = np.flatnonzero([term.letter == 'b' for term in orders.terms] * orders.outputs)
    b, variances = values[indices], covariance[indices, indices]
    limit = len(b) + 3 * math.sqrt(2 * len(b)) + 5
    if (b**2 >= limit * variances).any() or not 0 < variances.min() <= variances.max() < math.inf:
        return ()
    std = np.sqrt(variances)
    correlation = covariance[np.ix_(indices, indices)] / np.outer(std, std) + 1e-12 * np.eye(len(b))
    if b / std @ np.linalg.solve(correlation, b / std) >= limit:
        return ()
    return ('u shows no effect on y beyond chance. Check the delay, or use larger inputs.',)
