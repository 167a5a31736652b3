"""A velocity as a piecewise function of time, in closed form."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sysid_ros.data.arrays import count_edges
from sysid_ros.data.log import Array

Mode = tuple[complex, NDArray[Any]]  # a time constant, and its gap at each knot


@dataclass(frozen=True, eq=False)
class PiecewiseResponse:
    """A signal that is a line plus decaying exponentials between each two knots.

    At s seconds after the latest knot it is level + slope * s + Σ gap * exp(-s / time constant).
    The first knot has a level alone, which also holds ahead of it. Of a complex mode, the real part
    counts.
    """

    knots: Array
    levels: Array
    slopes: Array
    modes: tuple[Mode, ...] = ()

    def at(self, times: Array) -> Array:
        """Return the value at each time."""
        index, since = self._place(times)
        values: Array = self.levels.take(index)
        if self.slopes.any():
            values += self.slopes.take(index) * since
        since = np.maximum(since, 0.0, out=since)
        for lag, gaps in self.modes:
            fading = since / -lag
            np.exp(fading, out=fading)
            fading *= gaps.take(index)
            values += fading.real
        return values

    def mean(self, begins: Array, ends: Array) -> Array:
        """Return the mean from each of `begins` to the matching one of `ends`."""
        index, since = self._place(np.stack((begins, ends)))
        first, last = self._areas[index] + self._area(index, since)
        mean: Array = (last - first) / (ends - begins)
        return mean

    def _place(self, times: Array) -> tuple[NDArray[np.intp], Array]:
        index = count_edges(self.knots[1:], times)
        return index, times - self.knots.take(index)

    def _area(self, index: NDArray[np.intp], since: Array) -> Array:
        area: Array = (self.levels[index] + self.slopes[index] * since / 2) * since
        for lag, gaps in self.modes:
            area -= (lag * gaps[index] * np.expm1(np.maximum(since, 0.0) / -lag)).real
        return area

    @cached_property
    def _areas(self) -> Array:
        between = self._area(np.arange(len(self.knots) - 1), np.diff(self.knots))
        return np.concatenate(([0.0], np.cumsum(between)))
