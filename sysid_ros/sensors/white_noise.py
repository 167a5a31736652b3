"""The variance of the white noise on a smooth signal."""

import numpy as np

from sysid_ros.data.estimate import Estimate
from sysid_ros.data.sensor_log import Array

_ORDER, _GAIN = 3, 20  # differences of this order multiply the variance of white noise by this
_BLOCKS = 16


def white_variance(samples: Array) -> Estimate:
    """Return it from third differences, without those at spikes and at the signal's corners."""
    squares = np.diff(samples, _ORDER) ** 2 / _GAIN
    squares = squares[squares <= 6 * np.percentile(squares, 90)]  # 4 standard deviations
    blocks = [part.mean() for part in np.array_split(squares, min(_BLOCKS, len(squares)))]
    value, half = float(np.mean(blocks)), 2.2 * float(np.std(blocks) / np.sqrt(len(blocks)))
    return Estimate(value, max(0.0, value - half), value + half)
