"""A response seen through backlash: it moves only while the drive pushes an end of the play."""

from functools import cached_property

import numpy as np

from sysid_ros.data.arrays import count_edges
from sysid_ros.data.log import Array
from sysid_ros.motion.dynamics.piecewise_response import PiecewiseResponse


class BacklashResponse:
    """Follows `drive` to within half of `play`. It is exact if that is monotone between knots."""

    def __init__(self, drive: PiecewiseResponse, play: float) -> None:
        self._drive, self._half = drive, play / 2

    def at(self, times: Array) -> Array:
        """Return the value at each time."""
        drive, index = self._drive.at(times), count_edges(self._drive.knots[1:], times)
        return np.asarray(np.clip(self._at_knots[index], drive - self._half, drive + self._half))

    def mean(self, begins: Array, ends: Array) -> Array:
        """Return the mean over short spans, with the play as it stands in their middle."""
        middles = (begins + ends) / 2
        return self._drive.mean(begins, ends) + self.at(middles) - self._drive.at(middles)

    @cached_property
    def _at_knots(self) -> Array:
        """Each knot clamps the value before it. Two clamps make one, so a prefix scan joins all."""
        drive = self._drive.at(self._drive.knots)
        low, high, reach = drive - self._half, drive + self._half, 1
        low[0] = high[0] = drive[0]
        while reach < len(drive) and (low < high).any():
            later = low[reach:], high[reach:]
            low[reach:], high[reach:] = (np.clip(end[:-reach], *later) for end in (low, high))
            reach *= 2
        return low
