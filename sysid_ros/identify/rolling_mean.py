"""Detecting a moving-average filter in odometry, from the autocorrelation of its noise.

A mean over N readings changes by the newest less the one N back. So its changes correlate at -1/2
over exactly N steps, which nothing in the robot's own motion does.
"""

import math

import numpy as np

from sysid_ros.data.log import Array
from sysid_ros.identify import autocorrelation

_FEWEST, _MOST = 3, 60  # readings in a mean


def moving_average_length(differences: Array) -> int | None:
    """Return the length of the moving average that the second differences show, or None.

    Second differences keep that correlation, and lose the robot's slower motion.
    """
    most = min(_MOST, len(differences) // 20)
    if most <= _FEWEST:
        return None
    # Clipped, since what the model misses at evenly spaced steps would look the same.
    clip = 2 * np.median(np.abs(differences[differences != 0])) if differences.any() else 0.0
    by_lag = np.concatenate(
        ([1.0], autocorrelation(np.clip(differences, -clip, clip), 2 * most + 1))
    )
    count = _FEWEST + int(np.argmin(by_lag[_FEWEST : most + 1]))
    # Differencing shows at lags 1 and 2, and so on either side of N. A ripple from the wheels
    # shows everywhere.
    beside = by_lag[count + 1]
    elsewhere = np.abs(np.delete(by_lag, (0, 1, 2, count - 1, count, count + 1))).max()
    if -by_lag[count] > max(0.2, 6 / math.sqrt(len(differences)), -2 * beside, 2 * elsewhere):
        return count
    return None
