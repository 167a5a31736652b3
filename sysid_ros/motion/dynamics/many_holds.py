"""The response of a limited lag to many holds, computed for all of them at once.

Given the velocity at the start of each hold, the holds do not depend on each other. Those starts
are right when each hold ends where the next begins. Newton's method finds them from the starts of
a similar model, by one linear recurrence a step (multiple shooting). Without such starts, or if it
converges slowly, they are found from one hold to the next.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sysid_ros.data.log import Array
from sysid_ros.motion.dynamics.lag import ZeroOrderHold, recurrence
from sysid_ros.motion.dynamics.limits import LimitedLag
from sysid_ros.motion.dynamics.piecewise_response import PiecewiseResponse

_MANY_HOLDS = 200
_FOREVER = 1e30  # s; the span of a last hold
_SOLVED = 1e-11  # of the largest velocity, between the end of a hold and the next start
_STEPS = 8  # of Newton's method, which take as long as one hold after the other does


def solve_limited(
    solver: LimitedLag, targets: Sequence[ZeroOrderHold], guess: Array | None = None
) -> tuple[list[PiecewiseResponse], Array | None]:
    """Return the response to each target, and a `guess` for solving a similar model."""
    if sum(len(target.times) for target in targets) < _MANY_HOLDS:
        return [solver.response(solver.knots(target)) for target in targets], None
    holds = _Holds(solver, targets)
    solved = None if guess is None or len(guess) != len(holds.times) else holds.by_newton(guess)
    starts, regimes = solved or holds.one_by_one()
    return [solver.response(knots) for knots in holds.knots(regimes)], starts


class _Regime(NamedTuple):
    """The first regime of some holds, or the next one of those that have left the one before.

    The speed is level + rate * s - gap * exp(-s / lag), at s seconds after `begins`.

    Attributes:
        rows: Which holds.
        begins: Seconds into the hold.
        decays: That exponential at the end of the hold.
        ends: The velocity there, had the regime lasted.
        held: Whether friction or the cap keeps the speed as it is.
    """

    rows: NDArray[np.intp] | slice
    begins: Array | float
    signs: Array
    levels: Array
    rates: Array
    gaps: Array
    lags: Array | float
    decays: Array
    ends: Array
    held: NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class _Holds:
    """The holds of several targets, end to end."""

    solver: LimitedLag
    targets: Sequence[ZeroOrderHold]

    @cached_property
    def times(self) -> Array:
        return np.concatenate([target.times for target in self.targets])

    @cached_property
    def drives(self) -> Array:
        return np.concatenate([target.levels for target in self.targets])

    @cached_property
    def befores(self) -> Array:
        return np.array([target.before for target in self.targets])

    @cached_property
    def firsts(self) -> NDArray[np.intp]:
        """The index of each target's first hold."""
        return np.cumsum([0, *(len(target.times) for target in self.targets[:-1])])

    @cached_property
    def spans(self) -> Array:
        spans = np.empty(len(self.times))
        np.subtract(self.times[1:], self.times[:-1], out=spans[:-1])
        spans[self.firsts - 1] = _FOREVER
        return spans

    @cached_property
    def decays(self) -> dict[float, Array]:
        """What each of the solver's time constants leaves of a gap, over each hold."""
        lags = {self.solver.lag, self.solver.slowing_lag}
        return {lag: np.exp(self.spans / -lag) for lag in lags}

    def one_by_one(self) -> tuple[Array, list[_Regime]]:
        """Return the starts and the regimes, with no guess."""
        found: list[float] = []
        for target, spans in zip(self.targets, np.split(self.spans, self.firsts[1:]), strict=True):
            found += self.solver.starts(target.before, target.levels, spans)
        starts = np.fromiter(found, float, len(found))
        return starts, self._regimes(starts)

    def by_newton(self, starts: Array) -> tuple[Array, list[_Regime]] | None:
        """Return the starts and the regimes, unless they take too many steps to find."""
        first = np.abs(self.befores).max()
        size, top = max(np.abs(self.drives).max(), first), max(self.solver.cap, first)
        for _ in range(_STEPS):
            starts = np.clip(starts, -top, top)
            regimes = self._regimes(starts)
            arrivals, slopes = self._arrivals(regimes)
            misses = arrivals - starts
            if np.abs(misses).max() <= _SOLVED * size:
                return starts, regimes
            arrivals[1:] += slopes[1:] * recurrence(slopes, misses)[:-1]
            starts = arrivals
        return None

    def _regimes(self, v: Array) -> list[_Regime]:
        """Take every hold through its regimes, as `LimitedLag.solve` does with one."""
        lag, slowing_lag, friction, accel, brake, cap = self.solver
        drives, spans, found = self.drives, self.spans, list[_Regime]()
        rows: NDArray[np.intp] | slice = slice(None)
        begins: Array | float = 0.0
        settling = None
        while True:
            # Mirrored, so that the speed is never negative.
            resting = v == 0
            signs, speeds = np.copysign(1.0, np.where(resting, drives, v)), np.abs(v)
            gaps = signs * drives - friction - speeds
            rising = gaps > 0
            held = (resting & (gaps < 0)) | (rising & (speeds >= cap))
            gaps[held] = 0.0
            lags = lag if lag == slowing_lag else np.where(rising, lag, slowing_lag)
            rates = np.zeros(len(v))
            rates[gaps > accel * lag] = accel
            rates[gaps < -brake * slowing_lag] = -brake
            if settling is not None:
                rates[settling] = 0.0
            fading = gaps * (rates == 0)
            if found:
                decays = np.exp(spans / -lags)
            elif lag == slowing_lag:
                decays = self.decays[lag]
            else:
                decays = np.where(rising, self.decays[lag], self.decays[slowing_lag])
            levels = speeds + fading
            ends = levels + rates * spans - fading * decays
            found.append(
                _Regime(
                    rows, begins, signs, levels, rates, fading, lags, decays, signs * ends, held
                )
            )
            bends = speeds + gaps - rates * lags  # from there on, the lag is slower than the limit
            stops = np.maximum(bends, 0.0)
            stops[rising & (stops > cap)] = cap
            left = np.flatnonzero((ends - stops) * gaps > 0)
            if not len(left):
                return found
            stops, rates = stops[left], rates[left]
            with np.errstate(all='ignore'):
                lagging = np.log(fading[left] / (levels[left] - stops))
                lagging *= lags if isinstance(lags, float) else lags[left]
                took = np.where(rates == 0, lagging, (stops - speeds[left]) / rates)
            took = np.clip(took, 0.0, spans[left])
            begins = took if isinstance(begins, float) else begins[left] + took
            rows = left if isinstance(rows, slice) else rows[left]
            v, drives, spans = signs[left] * stops, drives[left], spans[left] - took
            settling = (stops == bends[left]) & (stops > 0)

    def _arrivals(self, regimes: list[_Regime]) -> tuple[Array, Array]:
        """Return the velocity that each hold is left with, and its derivative by the last start."""
        first, *later = regimes
        arrivals, slopes = np.empty((2, len(self.times) + 1))
        arrivals[1:], slopes[1:] = first.ends, np.where(first.rates == 0, first.decays, 1.0)
        slopes[1:][first.held] = 0.0
        # In one dimension, that derivative is the last acceleration over the first.
        pulls = first.signs * (first.rates + first.gaps / first.lags)
        for one in later:
            arrivals[1:][one.rows] = one.ends
            last = one.signs * (one.rates + one.gaps * one.decays / one.lags)
            slopes[1:][one.rows] = last / pulls[one.rows]
        arrivals[self.firsts], slopes[self.firsts] = self.befores, 0.0
        return arrivals[:-1], slopes[:-1]

    def knots(self, regimes: list[_Regime]) -> list[Array]:
        """Return the knots of each target's response, as columns."""
        counts = np.ones(len(self.times), np.intp)
        for one in regimes[1:]:
            counts[one.rows] += 1
        places = np.cumsum(counts) - counts
        # Each response begins with a knot of its own.
        for first in self.firsts.tolist():
            places[first:] += 1
        table, leads = np.zeros((5, places[-1] + counts[-1])), places[self.firsts] - 1
        times, levels, slopes, up, down = table
        times[leads], levels[leads] = self.times[self.firsts], self.befores
        for number, one in enumerate(regimes):
            at, gaps = places[one.rows] + number, -one.signs * one.gaps
            times[at] = self.times[one.rows] + one.begins
            levels[at], slopes[at] = one.signs * one.levels, one.signs * one.rates
            if self.solver.lag == self.solver.slowing_lag:  # then only their sum counts
                up[at] = gaps
            else:
                up[at], down[at] = gaps * (one.gaps > 0), gaps * (one.gaps < 0)
        return np.split(table, leads[1:], axis=1)
