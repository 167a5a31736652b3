"""Zero-order-hold signals, and the exact response of a first-order lag to them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sysid_ros.data.arrays import count_edges
from sysid_ros.data.log import Array


def recurrence(poles: NDArray[Any], drive: NDArray[Any]) -> NDArray[Any]:
    """Solve x[k] = poles[k] * x[k - 1] + drive[k] from x[0] = drive[0], real or complex."""
    # Imported here, so that loading a calibration does not load scipy.
    from scipy.linalg.lapack import dtbtrs, ztbtrs

    # LAPACK solves the transpose of an upper band faster than a lower one.
    band = np.zeros((len(poles), 2), dtype=poles.dtype).T
    np.negative(poles[1:], out=band[0, 1:])
    solve = ztbtrs if poles.dtype.kind == 'c' else dtbtrs
    solution: NDArray[Any] = solve(band, drive, uplo='U', trans='T', diag='U')[0]
    return solution


class LagBank:
    """First-order lags of several zero-order-hold signals that share their times and start at 0.

    Args:
        sent_at: Shape (m,).
        levels: Shape (k, m).
        times: Where the responses are wanted, of any shape.
    """

    def __init__(self, sent_at: Array, levels: Array, times: Array) -> None:
        starts = np.concatenate((sent_at[:1], sent_at))
        padded = np.column_stack((np.zeros(len(levels)), levels))
        self._index = count_edges(sent_at, times)
        self._ago = np.minimum(starts.take(self._index) - times, 0.0)
        self._spans = -np.diff(starts, prepend=starts[0])
        self._jumps = -np.diff(padded, prepend=0.0)
        self._levels = [row.take(self._index) for row in padded]

    def lagged(self, time_constant: float) -> Iterator[Array]:
        """Yield what `ZeroOrderHold.lagged` gives, for each signal."""
        poles, decay = np.exp(self._spans / time_constant), np.exp(self._ago / time_constant)
        for jumps, levels in zip(self._jumps, self._levels, strict=True):
            yield recurrence(poles, jumps).take(self._index) * decay + levels


@dataclass(frozen=True, eq=False)
class ZeroOrderHold:
    """A signal that is `levels[j]` from `times[j]` on, and `before` ahead of the first."""

    times: Array
    levels: Array
    before: float = 0.0

    @classmethod
    def compressed(cls, times: Array, levels: Array, before: float = 0.0) -> 'ZeroOrderHold':
        """Build the signal without its repeats. There must be at least one level."""
        keep = np.ones(len(levels), dtype=bool)
        keep[1:] = levels[1:] != levels[:-1]
        return cls(times[keep], levels[keep], before)

    def at(self, times: Array) -> Array:
        """Return the level at each time."""
        return self._padded[count_edges(self.times, times)]

    def integral(self, times: Array) -> Array:
        """Return the area under the signal from its first time to each of `times`."""
        index = count_edges(self.times, times)
        return self._areas[index] + self._padded[index] * (times - self._starts[index])

    def lagged(self, time_constant: float, times: Array, start: float | None = None) -> Array:
        """Solve time_constant * dy/dt = signal - y, and return y at `times`, of any shape.

        Up to the signal's first time, y is `start`, which by default is `before`.
        """
        start = self.before if start is None else start
        # The gap y - level decays between changes, and jumps by each change.
        poles = np.exp((self._starts[:-1] - self._starts[1:]) / time_constant)
        jumps = self._padded[:-1] - self.levels
        jumps[0] = start - self.levels[0]
        gaps = np.concatenate(([start - self.before], recurrence(poles, jumps)))
        index = count_edges(self.times, times)
        response: Array = self._starts.take(index)
        response -= times
        np.minimum(response, 0.0, out=response)
        response /= time_constant
        np.exp(response, out=response)
        response *= gaps.take(index)
        response += self._padded.take(index)
        return response

    @cached_property
    def _padded(self) -> Array:
        return np.concatenate(([self.before], self.levels))

    @cached_property
    def _starts(self) -> Array:
        return np.concatenate((self.times[:1], self.times))

    @cached_property
    def _areas(self) -> Array:
        return np.concatenate(([0.0, 0.0], np.cumsum(self.levels[:-1] * np.diff(self.times))))
