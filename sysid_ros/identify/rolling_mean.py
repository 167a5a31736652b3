"""The mark that a rolling mean leaves on the odometry's noise.

A mean over N readings changes by the newest less the one N back. So its changes correlate at -1/2
over exactly N steps, which nothing in the robot's own motion does.
"""

import math

import numpy as np

from sysid_ros.data.log import Array
from sysid_ros.identify import autocorrelation

_FEWEST, _MOST = 3, 60  # readings in a mean


def readings_averaged(bends: Array) -> int | None:
    """Return over how many readings the noise was averaged, if its second differences show that.

    Second differences keep the mark, and lose the robot's slower motion.
    """
    most = min(_MOST, len(bends) // 20)
    if most <= _FEWEST:
        return None
    # Clipped, since what the model misses at evenly spaced steps would look the same.
    usual = 2 * np.median(np.abs(bends[bends != 0])) if bends.any() else 0.0
    by_lag = np.concatenate(([1.0], autocorrelation(np.clip(bends, -usual, usual), 2 * most + 1)))
    count = _FEWEST + int(np.argmin(by_lag[_FEWEST : most + 1]))
    # Differencing shows at lags 1 and 2, and so on either side of N. A ripple from the wheels
    # shows everywhere.
    beside = by_lag[count + 1]
    elsewhere = np.abs(np.delete(by_lag, (0, 1, 2, count - 1, count, count + 1))).max()
    if -by_lag[count] > max(0.2, 6 / math.sqrt(len(bends)), -2 * beside, 2 * elsewhere):
        return count
    return None
