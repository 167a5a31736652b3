"""The mark that a rolling mean leaves on the odometry's noise.

A mean over N readings changes by the newest less the one N back. So its changes correlate at -1/2
over exactly N steps, which nothing in the robot's own motion does.
"""

import math

import numpy as np
from scipy.ndimage import median_filter

from sysid_ros.identify import autocorrelation
from sysid_ros.motion.objective import Fit

_FEWEST, _MOST = 3, 60  # readings in a mean


def window_in_noise(fit: Fit) -> float | None:
    """Return the seconds over which the noise was averaged, if it shows that."""
    series = fit.series
    changes = np.diff(series.values - fit.predicted)[~series.fresh[1:]]
    most = min(_MOST, len(changes) // 20)
    if most <= _FEWEST:
        return None
    # Clipped, since what the model misses at evenly spaced steps would look the same.
    usual = 2 * np.median(np.abs(changes[changes != 0])) if changes.any() else 0.0
    by_lag = np.concatenate(([1.0], autocorrelation(np.clip(changes, -usual, usual), 2 * most + 1)))
    by_lag -= median_filter(by_lag, 7, mode='mirror').clip(min=0)  # what the model misses is smooth
    count = _FEWEST + int(np.argmin(by_lag[_FEWEST : most + 1]))
    depth = -by_lag[count]
    # An encoder's counting errors also show at lag 1, and so on either side of N. A ripple from
    # the wheels shows everywhere.
    beside = min(by_lag[count - 1], by_lag[count + 1])
    elsewhere = np.abs(np.delete(by_lag, (0, 1, count - 1, count, count + 1))).max()
    if depth > max(0.2, 6 / math.sqrt(len(changes)), -2 * beside, 2 * elsewhere):
        return count * series.step
    return None
