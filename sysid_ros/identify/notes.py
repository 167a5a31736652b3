"""Sentences that a model carries when its fit is doubtful."""

from collections.abc import Sequence

import numpy as np

from sysid_ros.identify.arguments import Array

UNFINISHED = (
    'The search stopped before it converged, so the intervals may be wrong. Try lower orders.'
)
EDGE = 'The search ended at the edge of stability. Fit an unstable plant with armax or state_space.'
UNSTABLE = 'The model is unstable. Unless the plant is too, try a lower order, or more data.'


def undetermined(names: Sequence[str], covariance: Array) -> tuple[str, ...]:
    """Return a sentence that names the parameters with an infinite variance, if there are any."""
    lost = [name for name, size in zip(names, np.diag(covariance), strict=True) if np.isinf(size)]
    if not lost:
        return ()
    listed = ', '.join(lost[:8]) + (f' and {len(lost) - 8} more' if len(lost) > 8 else '')
    return (f'The data do not determine {listed}. Use a richer input, or lower orders.',)
