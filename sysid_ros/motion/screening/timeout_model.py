"""Rough models of one axis that take the base's timeout as a parameter."""

import math
from dataclasses import dataclass

import numpy as np

from sysid_ros.data.log import Array
from sysid_ros.motion.screening.binned_log import Rows
from sysid_ros.motion.screening.coarse_model import (
    DELAYS,
    LAGS,
    best_design,
    curve_basis,
    decimate,
    lagged_columns,
    to_hold,
)
from sysid_ros.motion.screening.gaps import Gaps

LOW, HIGH = (0.01, 0.0, 0.05), (20.0, 3.0, 20.0)  # lag, delay, timeout


@dataclass(frozen=True, eq=False)
class TimeoutModel:
    """A lag with a delay and a timeout. `weights` are those of `curve_basis`, and an offset."""

    lag: float
    delay: float
    timeout: float
    weights: Array
    cost: float


@dataclass(frozen=True, eq=False)
class TimeoutAxis:
    """The velocity of one axis in each cell, and the `rows` of it that are fitted."""

    gaps: Gaps
    name: str
    values: Array
    rows: Rows
    top: float
    bend: float

    @classmethod
    def of(cls, gaps: Gaps, name: str) -> 'TimeoutAxis | None':
        """Return the axis, or None if it does not move or has no sample in a gap."""
        binned = gaps.binned
        values, asked = binned.velocities[name], binned.window_max(binned.commands[name], 0.0)
        usable = np.isfinite(values + asked)
        inside = gaps.index(0.0) < len(gaps.rows)
        if np.count_nonzero(usable) < 20 or not asked[usable & inside].any():
            return None
        rows = np.append(decimate(usable & inside), decimate(usable & ~inside))
        top = float(np.percentile(np.abs(values[rows]), 99))
        if top <= 4 * binned.noise[name]:
            return None
        bend = float(np.percentile(np.abs(asked[usable & (asked != 0)]), 75)) / 2
        values = np.where(usable, values.clip(-2 * top, 2 * top), np.nan)
        return cls(gaps, name, values, rows, top, bend)

    def predict(self, model: TimeoutModel, timeout: float) -> Array:
        """The velocity in each cell, had the model this timeout."""
        times = self.gaps.binned.times - model.delay
        return model.weights @ self._columns(model.lag, timeout, times)

    def on_grid(self, timeout: float) -> TimeoutModel:
        """The best model with a straight curve, on a grid of lags and delays."""
        rows = self.rows[:: 1 + len(self.rows) // 1000]
        times, values = self.gaps.binned.times[rows] - DELAYS[:, None], self.values[rows]
        signal = [to_hold(*self.gaps.effective_commands(self.name, timeout))]
        best, _ = best_design(
            np.concatenate([lagged_columns(signal, g, times) for g in LAGS]), values
        )
        return self._solved(LAGS[best // len(DELAYS)], DELAYS[best % len(DELAYS)], timeout)[0]

    def refined(self, start: TimeoutModel, tolerance: float = 1e-3) -> TimeoutModel:
        """The best model near `start`. One that has no timeout gets none."""
        from scipy.optimize import least_squares

        first = [start.lag, start.delay + 0.01, start.timeout]
        free = 3 if start.timeout < math.inf else 2
        found = least_squares(
            lambda x: self._solved(*x)[1] / self.top,
            np.clip(first, LOW, HIGH)[:free],
            bounds=(LOW[:free], HIGH[:free]),
            diff_step=1e-3,
            ftol=tolerance,
            max_nfev=15,
        )
        return self._solved(*found.x)[0]

    def _columns(self, lag: float, timeout: float, times: Array) -> Array:
        sent_at, levels = self.gaps.effective_commands(self.name, timeout)
        return lagged_columns(
            [to_hold(sent_at, shape) for shape in curve_basis(levels, self.bend)], lag, times
        )

    def _solved(
        self, lag: float, delay: float, timeout: float = math.inf
    ) -> tuple[TimeoutModel, Array]:
        columns = self._columns(lag, timeout, self.gaps.binned.times[self.rows] - delay)
        weights = best_design(columns[None], self.values[self.rows])[1]
        errors = self.values[self.rows] - weights @ columns
        return TimeoutModel(lag, delay, timeout, weights, float(errors @ errors)), errors
