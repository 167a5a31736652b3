"""Sentences that a model carries when its fit is doubtful."""

import math
from collections.abc import Sequence

import numpy as np

from sysid_ros.data.arguments import Array
from sysid_ros.identify.linear.orders import Orders

UNFINISHED = (
    'The search stopped before it converged, so the intervals may be wrong. Try lower orders.'
)
EDGE = 'The search ended at the edge of stability. Fit an unstable plant with armax or state_space.'
OFFSET = (
    'The data seem to have an offset, which a linear model lacks, so the fit may be far off. '
    'Subtract the operating point from u and y.'
)
UNSTABLE = 'The model is unstable. Unless the plant is too, try a lower order, or more data.'


def undetermined(names: Sequence[str], covariance: Array) -> tuple[str, ...]:
    """Return a sentence that names the parameters with an infinite variance, if there are any."""
    lost = [name for name, size in zip(names, np.diag(covariance), strict=True) if np.isinf(size)]
    if not lost:
        return ()
    listed = ', '.join(lost[:8]) + (f' and {len(lost) - 8} more' if len(lost) > 8 else '')
    return (f'The data do not determine {listed}. Use a richer input, or lower orders.',)


def unmoved(orders: Orders, values: Array, covariance: Array) -> tuple[str, ...]:
    """Return a sentence if chance explains all the coefficients of B together."""
    places = np.flatnonzero([term.letter == 'b' for term in orders.terms] * orders.outputs)
    b, variances = values[places], covariance[places, places]
    limit = len(b) + 3 * math.sqrt(2 * len(b)) + 5
    if (b**2 >= limit * variances).any() or not 0 < variances.min() <= variances.max() < math.inf:
        return ()
    sizes = np.sqrt(variances)
    related = covariance[np.ix_(places, places)] / np.outer(sizes, sizes) + 1e-12 * np.eye(len(b))
    if b / sizes @ np.linalg.solve(related, b / sizes) >= limit:
        return ()
    return ('u shows no effect on y beyond chance. Check the delay, or use larger inputs.',)
