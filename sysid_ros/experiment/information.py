"""The Fisher information that commands give on an axis's steady gain, lag and delay.

A reading is the model's velocity plus process noise, which fades with the time constant, plus
white sensor noise. The settled Kalman filter `(1 - pole/z) / (1 - zero/z)` makes that noise white,
so the information is the sum of the outer products of the filtered sensitivities.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.signal import lfilter

from sysid_ros.data.log import Array
from sysid_ros.motion.dynamics.lag import ZeroOrderHold
from sysid_ros.motion.model import AxisModel

_Z = 1.96
_HARMONICS = np.arange(1, 160, 2)
_QUIETEST = 1e-7  # of the noise's standard deviation, which must not be zero


@dataclass(frozen=True)
class DesignModel:
    """A linear axis model with its noise and sample period, for input design.

    Attributes:
        process: Standard deviation of the true velocity about the model's.
        sensor: That of one reading.
        period: Seconds between two readings.
    """

    model: AxisModel
    process: float
    sensor: float
    period: float

    @property
    def lag(self) -> float:
        """The time constant, or the shortest one that readings at this rate can show."""
        return max(self.model.time_constant, self.period / 4)

    @cached_property
    def _filter(self) -> tuple[float, float, float]:
        """The Kalman filter's pole and zero, and the standard deviation of an innovation."""
        pole, sensor = math.exp(-self.period / self.lag), max(self.sensor, _QUIETEST) ** 2
        variance = self.process**2 * (1 - pole**2) + sensor * (1 + pole**2)
        link = pole * sensor / variance
        zero = 2 * link / (1 + math.sqrt(max(1 - 4 * link**2, 0.0)))
        return pole, zero, math.sqrt(variance / (1 + zero**2))

    def whiten(self, errors: Array) -> Array:
        """Filter along the first axis, so that the noise becomes white with variance 1."""
        pole, zero, std = self._filter
        white: Array = lfilter([1 / std, -pole / std], [1.0, -zero], errors, axis=0)
        return white

    def sensitivities(self, commands: ZeroOrderHold, times: Array) -> Array:
        """Return the velocity's derivatives by steady gain, lag and delay, shape (n, 3)."""
        gain, lag, ends = self.model.steady_gain, self.lag, times - self.model.delay
        unit = commands.lagged(lag, ends)
        by_lag = (commands.lagged(lag * (1 + 1e-6), ends) - unit) / (lag * 1e-6)
        by_delay = (unit - commands.at(ends - 1e-6)) / lag
        return np.column_stack((unit, gain * by_lag, gain * by_delay))

    def information_of(self, sensitivities: Array) -> Array:
        """Return the information in the readings that have these sensitivities."""
        rows = self.whiten(sensitivities)
        return rows.T @ rows + len(rows) * self._in_noise

    def information(self, commands: ZeroOrderHold, seconds: float) -> Array:
        """Return the information, shape (3, 3), in that long a run from rest at time 0."""
        times = np.cumsum(np.full(max(1, round(seconds / self.period)), self.period))
        return self.information_of(self.sensitivities(commands, times))

    def rates(self, holds: Array, ramps: Array, sizes: Array, means: Array) -> Array:
        """Return the information per second of endless waves, shape (waves, 3, 3).

        Each swings by its size about its mean, turns after every hold, and takes its ramp to cross.
        """
        pole, zero, std = self._filter
        rate = np.pi * _HARMONICS / holds[:, None]
        shape = sizes[:, None] * np.sinc(rate * ramps[:, None] / math.tau) / _HARMONICS
        turn, lagged = np.cos(rate * self.period), 1 / (1 + (rate * self.lag) ** 2)
        weight = (1 + pole**2 - 2 * pole * turn) / (1 + zero**2 - 2 * zero * turn)
        power = 8 / np.pi**2 * shape**2 * lagged * weight
        by_delay = -1j * rate * self.model.steady_gain
        jacobian = np.stack(
            (np.ones_like(by_delay), by_delay / (1 + 1j * rate * self.lag), by_delay)
        )
        found: Array = np.einsum('iwk,jwk->wij', jacobian * power, jacobian.conj()).real
        found[:, 0, 0] += (means * (1 - pole) / (1 - zero)) ** 2
        return (found / std**2 + self._in_noise) / self.period

    @property
    def _in_noise(self) -> Array:
        """The information on the time constant that process noise adds with each reading."""
        pole, zero, _ = self._filter
        of_pole = (pole - zero) ** 2 / ((1 - pole**2) * (1 - pole * zero) ** 2)
        return np.diag((0.0, of_pole * (pole * self.period / self.lag**2) ** 2, 0.0))

    def covariance(self, information: Array) -> Array:
        """Return the covariance of relative steady gain and response time, shape (..., 2, 2).

        How the response time splits into lag and delay is unknown too, and counts against both.
        """
        time = self.lag + self.model.delay
        scales = np.array((self.model.steady_gain, time, time))
        scaled = information * np.outer(scales, scales)
        ridge = 1e-6 + 1e-12 * np.trace(scaled, axis1=-2, axis2=-1)[..., None, None]
        judged = np.array(((1.0, 0, 0), (0, 1, 1)))
        found: Array = judged @ np.linalg.inv(scaled + ridge * np.eye(3)) @ judged.T
        return found

    def half_widths(self, information: Array) -> Array:
        """Return the relative 95 % half-widths of steady gain and response time, shape (..., 2)."""
        variances = np.diagonal(self.covariance(information), axis1=-2, axis2=-1)
        return np.asarray(_Z * np.sqrt(np.abs(variances)))

    def with_noise_of(self, errors: Array, evidence: float = 0.0) -> 'DesignModel':
        """Return the plant with the noise that best explains the errors of a free run.

        Process noise must raise the log-likelihood by `evidence` to be believed.
        """

        def evaluate(ratio: float) -> tuple[float, float, DesignModel]:
            unit = replace(self, process=math.exp(ratio / 2), sensor=1.0)
            white = unit.whiten(errors)
            scale = math.sqrt(float(white @ white) / len(white))
            cost = len(white) * math.log(max(scale * unit._filter[2], 1e-100))
            return cost, ratio, replace(unit, process=unit.process * scale, sensor=scale)

        plain, best = evaluate(-math.inf), min(map(evaluate, (-6.0, -3.0, 0.0, 3.0, 6.0, 9.0)))
        for stride in (1.5, 0.75, 0.4):
            best = min(best, evaluate(best[1] - stride), evaluate(best[1] + stride))
        return best[2] if best[0] < plain[0] - evidence else plain[2]
