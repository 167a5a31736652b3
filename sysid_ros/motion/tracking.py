"""The live estimator: recursive least squares with an instrument, over a bank of delays.

Between two measurements, the model integrates to

    ∫v dt = steady_gain * ∫a(t - delay) dt - time_constant * Δv

Each term passes through one low-pass filter, which leaves the equation true and tames the noise
in Δv. The velocity simulated from the commands is the instrument: it follows v but not v's noise,
so neither sensor nor process noise biases the result. The recursion is in information form: it
updates the moments of these terms for every candidate delay, and solves them on request.
"""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from sysid_ros.data.arguments import same_length, vector, weight
from sysid_ros.data.log import Array
from sysid_ros.errors import InputError
from sysid_ros.motion.dynamics.lag import ZeroOrderHold, recurrence
from sysid_ros.motion.estimation.series import LARGEST, SMALLEST
from sysid_ros.motion.estimation.weighted_sums import DELAYS, WIDTH, Tracked, WeightedSums, solve
from sysid_ros.motion.model import AxisModel

__all__ = ['Tracked', 'Tracker', 'pooled']

_REACH = float(DELAYS[-1])
_FIRST_GUESS = AxisModel(1.0, 0.3)
_INFORMATIVE = 0.05  # recent change of the command, as a share of its usual size
_GAP = 3.5  # usual steps; the trapezoid rule is poor over a longer one
_CONTEXT = 2  # samples on each side that tell a spike
_HISTORY = 60.0  # seconds of commands kept while no measurement arrives


class Tracker:
    """Online estimator of one axis's model, fed with commands and measurements as they come.

    Args:
        forgetting: Weight kept per second of informative driving, in (0, 1]. At rest or at one
            speed, nothing is learned and nothing is forgotten.
    """

    def __init__(self, forgetting: float = 0.98) -> None:
        self._forgetting = weight('forgetting', forgetting)
        self._sums = WeightedSums.empty()
        self._estimate: Tracked | None = None
        self._first_weight = 1.0
        self._model = _FIRST_GUESS  # shapes the instrument and the filter
        self._step = 0.0  # the usual time between measurements
        self._roughness = 0.0  # the usual size of a measurement's change
        self.restart()

    def restart(self) -> None:
        """Begin anew after a break in time, which may go backwards. The estimate is kept."""
        self._sent_at = self._sent = self._times = self._velocities = np.empty(0)
        self._before = 0.0  # the command ahead of those kept
        self._simulated = 0.0  # the instrument at the oldest command kept
        self._known_from: float | None = None
        self._last: tuple[float, float] | None = None
        self._filtered = np.zeros(WIDTH)

    def update(
        self, command_times: ArrayLike, commands: ArrayLike, times: ArrayLike, velocities: ArrayLike
    ) -> None:
        """Take the commands and measurements that are new since the last call.

        Times are seconds on one clock, and either pair may be empty. A command holds until the
        next, and must be given no later than the measurements that follow it. A measurement is
        skipped if it is NaN, a lone spike, or no later than the one before.
        """
        sent_at, sent = vector('command_times', command_times), vector('commands', commands)
        measured_at = vector('times', times)
        measured = vector('velocities', velocities, finite=False)
        same_length('commands', sent, 'command_times', sent_at)
        same_length('velocities', measured, 'times', measured_at)
        if len(sent):
            self._add_commands(sent_at, sent)
        if not len(self._sent):
            return
        usable = (np.abs(measured) < LARGEST) & (measured_at >= self._sent_at[0])
        all_times = np.concatenate((self._times, measured_at[usable]))
        values = np.concatenate((self._velocities, measured[usable]))
        rising = np.ones(len(all_times), dtype=bool)
        rising[1:] = all_times[1:] > np.maximum.accumulate(all_times)[:-1] + SMALLEST
        all_times, values = all_times[rising], values[rising]

        start = 0
        while len(all_times) - start > 2 * _CONTEXT:
            # The instrument and the filter follow the estimate, which at first moves quickly.
            span = min(max(1.0, 0.5 * self._sums.seconds), 20.0)
            stop = int(np.searchsorted(all_times, all_times[start + 2 * _CONTEXT] + span, 'right'))
            stop = min(max(stop, start + 2 * _CONTEXT + 1), start + 4096)
            self._learn(all_times[start:stop], values[start:stop])
            start = stop - 2 * _CONTEXT
        self._times, self._velocities = all_times[start:], values[start:]
        self._drop_commands(self._sent_at[-1] - _HISTORY)

    def estimate(self) -> Tracked | None:
        """Return the latest estimate, or None while the data do not yet give one."""
        return self._estimate

    @property
    def first_weight(self) -> float:
        """The weight that forgetting has left to the first measurement."""
        return self._first_weight

    @property
    def _lag(self) -> float:
        """The time constant of the instrument and of the filter."""
        # A short filter favours a short lag, which would then keep the filter short.
        return min(max(self._model.time_constant, self._model.response_time / 2, 0.15), 2.0)

    def _add_commands(self, sent_at: Array, sent: Array) -> None:
        if np.abs(sent).max() >= LARGEST:
            raise InputError(f'commands reaches {np.abs(sent).max():g}. Check its unit.')
        merged = ZeroOrderHold.compressed(
            np.maximum.accumulate(np.concatenate((self._sent_at, sent_at))),
            np.concatenate((self._sent, sent)),
        )
        self._sent_at, self._sent = merged.times, merged.levels

    def _commands(self, until: float) -> ZeroOrderHold:
        stop = max(1, int(np.searchsorted(self._sent_at, until, 'right')))
        return ZeroOrderHold(self._sent_at[:stop], self._sent[:stop], self._before)

    def _drop_commands(self, before: float) -> None:
        first = int(np.searchsorted(self._sent_at, before, 'right')) - 1
        if first > 0:
            at = self._sent_at[first : first + 1]
            self._simulated = self._commands(at[0]).lagged(self._lag, at, self._simulated)[0]
            self._before = self._sent[first - 1]
            self._sent_at, self._sent = self._sent_at[first:], self._sent[first:]

    def _learn(self, times: Array, velocities: Array) -> None:
        """Update from one block, whose first and last samples only serve to detect spikes."""
        if self._known_from is None:
            # Earlier commands are unknown, unless the robot starts from rest.
            first = self._sent[0]
            at_rest = first == 0 or np.abs(velocities[:_CONTEXT]).min() < 0.2 * abs(first)
            self._known_from = -math.inf if at_rest else self._sent_at[0] + _REACH
            self._before = self._simulated = 0.0 if at_rest else first
        commands = self._commands(times[-1])
        step = _lower_median(times[1:] - times[:-1])
        self._step = 0.7 * self._step + 0.3 * step if self._step else step
        times, velocities = self._without_spikes(times, velocities, commands)
        if self._last:
            times = np.concatenate((self._last[:1], times))
            velocities = np.concatenate((self._last[1:], velocities))
        if len(times):
            self._last = (times[-1], velocities[-1])
        if len(times) > 1:
            self._accumulate(times, velocities, commands, self._known_from)
            self._drop_commands(times[-1] - _REACH)

    def _without_spikes(
        self, times: Array, values: Array, commands: ZeroOrderHold
    ) -> tuple[Array, Array]:
        """Keep the inner samples that neither noise nor the commands put far from their median."""
        count = len(values) - 2 * _CONTEXT
        windows = values[np.arange(count)[:, None] + np.arange(2 * _CONTEXT + 1)]
        medians = np.sort(windows, axis=1)[:, _CONTEXT]
        rough = _lower_median(np.abs(values[1:] - values[:-1]))
        self._roughness = 0.7 * self._roughness + 0.3 * rough if self._roughness else rough
        levels = np.concatenate((commands.levels, (commands.before, self._simulated)))
        reach = max(1.0, abs(self._model.steady_gain)) * (levels.max() - levels.min())
        inner = slice(_CONTEXT, -_CONTEXT)
        keep = np.abs(values[inner] - medians) <= 6 * self._roughness + reach
        return times[inner][keep], values[inner][keep]

    def _accumulate(
        self, times: Array, values: Array, commands: ZeroOrderHold, known_from: float
    ) -> None:
        steps = times[1:] - times[:-1]
        shifted = times - DELAYS[:, None]  # rising along each row, which is quicker to look up
        area = commands.integral(shifted).T
        commanded = area[1:] - area[:-1]
        simulated = commands.lagged(self._lag, shifted, self._simulated).T
        simulated = 0.5 * (simulated[1:] + simulated[:-1])
        moved, change = 0.5 * (values[1:] + values[:-1]) * steps, values[1:] - values[:-1]
        rows = np.column_stack(
            (moved, change, commanded, simulated * steps[:, None], moved + self._lag * change)
        )
        valid = (steps <= _GAP * self._step) & (times[:-1] >= known_from)
        rows[~valid] = 0.0
        pole = math.exp(-self._step / self._lag)
        rows[0] += pole * self._filtered
        filtered = recurrence(np.full(len(rows), pole), rows)
        earlier = np.vstack((self._filtered, filtered[:-1]))
        self._filtered = filtered[-1]

        recent = np.hstack((commanded / steps[:, None], simulated))
        highest, lowest = recent.max(axis=1), recent.min(axis=1)
        size = np.maximum(highest, -lowest)
        usual = np.maximum(size, max(self._sums.command_size, SMALLEST))
        used = valid & (highest - lowest > _INFORMATIVE * usual)
        if not used.any():
            return
        elapsed = np.cumsum(steps[used])
        weights = self._forgetting ** (elapsed[-1] - elapsed)
        new = WeightedSums.of(filtered[used], earlier[used], weights, steps[used], size[used], pole)
        self._sums = self._sums.plus(new, keep=self._forgetting ** elapsed[-1])
        self._first_weight *= self._forgetting ** elapsed[-1]
        self._estimate = solve(self._sums)
        self._model = self._estimate.model if self._estimate else self._model


def pooled(trackers: Iterable[Tracker]) -> Tracked | None:
    """Return one estimate from the data of several axes that share their parameters."""
    total, known = WeightedSums.empty(), []
    for tracker in trackers:
        total = total.plus(tracker._sums)
        known += [tracker._estimate] if tracker._estimate else []
    return solve(total) or min(known, key=lambda one: one.steady_gain_sd, default=None)


def _lower_median(values: Array) -> float:
    """Return the lower median, ten times faster than np.median does for a short array."""
    return float(np.sort(values)[(len(values) - 1) // 2])
