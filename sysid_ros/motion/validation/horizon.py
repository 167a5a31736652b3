"""Multi-step prediction errors of velocity and position, against the horizon."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sysid_ros.data.log import Array
from sysid_ros.motion.estimation.series import Series
from sysid_ros.motion.model import AxisModel
from sysid_ros.motion.result.estimates import Noise
from sysid_ros.motion.result.validation import Horizon, HorizonErrors

POSITION_STEPS = 12
_STEPS = (1, 2, 3, 4, 6, 8, POSITION_STEPS, 16, 20)
_IDENTITY = AxisModel(1.0, 1e-6)


def rms(values: Array) -> float:
    """Return the root mean square, or NaN of no values."""
    return math.sqrt(float(values @ values) / len(values)) if len(values) else math.nan


@dataclass(frozen=True, eq=False)
class PredictionErrors:
    """A model's errors on a series of velocities. They are NaN where the series is too short."""

    series: Series
    model: AxisModel

    @cached_property
    def errors(self) -> Array:
        """Measured less simulated velocity, in a free run."""
        return self.series.errors(self.model)

    def velocity(self, seconds: float) -> float:
        """Return the RMS error of the velocity, predicted that far ahead."""
        first, last, kept = self._windows(seconds)
        return rms(self.errors[last] - self.errors[first] * kept)

    def position(self, seconds: float) -> float:
        """Return the RMS error of the position, predicted that far ahead."""
        first, last, kept = self._windows(seconds)
        carried = self.model.time_constant * (1 - kept) * self.errors[first]
        return rms(self._drift[last] - self._drift[first] - carried)

    def travelled(self, seconds: float) -> float:
        """Return the RMS length of the path over that time."""
        first, last, _ = self._windows(seconds)
        path = np.cumsum(np.abs(self.series.values) * self._steps)
        return rms(path[last] - path[first])

    def samples(self, seconds: float) -> int:
        """Return a horizon as a number of samples."""
        return max(1, round(min(seconds / self.series.step, len(self.series))))

    @cached_property
    def _steps(self) -> Array:
        return np.where(self.series.is_start, 0.0, self.series.steps)

    @cached_property
    def _drift(self) -> Array:
        return np.cumsum((self.errors + np.roll(self.errors, 1)) / 2 * self._steps)

    def _windows(self, seconds: float) -> tuple[NDArray[np.intp], NDArray[np.intp], Array]:
        """Return the ends of every unbroken stretch that long, and what an error keeps over it."""
        length = self.samples(seconds)
        first = self.series.windows(length)
        spans = self.series.times[first + length] - self.series.times[first]
        return first, first + length, np.exp(-spans / self.model.time_constant)


def reading_noise(noise: Noise, step: float) -> float:
    """Return the noise of one velocity, also if it is a difference of positions `step` apart."""
    return noise.sensor if noise.pose is None else noise.pose * math.sqrt(2) / step


def noise_floors(noise: Noise, lag: float, step: float, seconds: float) -> tuple[float, float]:
    """Return the errors of velocity and position that a perfect model has, that far ahead."""
    kept, reading = math.exp(-seconds / lag), reading_noise(noise, step)
    velocity = noise.process**2 * (1 - kept**2) + reading**2 * (1 + kept**2)
    wander = max(0.0, 2 * seconds / lag - 3 + 4 * kept - kept**2)
    summed = reading**2 * step * seconds if noise.pose is None else 2 * noise.pose**2
    position = lag**2 * (noise.process**2 * wander + (reading * (1 - kept)) ** 2) + summed
    return math.sqrt(velocity), math.sqrt(position)


def horizon(
    own: PredictionErrors, nominal: AxisModel | None, noise: Noise, dt: float
) -> Horizon | None:
    """Return the errors at up to 20 steps of `dt`, as far as the series reaches."""
    series = own.series
    reach = (own.samples(steps * dt) * series.step for steps in _STEPS)
    seconds = [one for one in dict.fromkeys(reach) if math.isfinite(own.position(one))]
    if not seconds:
        return None
    identity, other = (
        PredictionErrors(series, _IDENTITY),
        nominal and PredictionErrors(series, nominal),
    )
    least = zip(
        *(noise_floors(noise, own.model.time_constant, series.step, s) for s in seconds),
        strict=True,
    )
    velocity, position = (
        HorizonErrors(
            tuple(error(own, one) for one in seconds),
            floor,
            tuple(error(identity, one) for one in seconds),
            tuple(error(other, one) for one in seconds) if other else None,
        )
        for error, floor in zip(
            (PredictionErrors.velocity, PredictionErrors.position), least, strict=True
        )
    )
    return Horizon(tuple(seconds), velocity, position)
