"""A model's errors on data that its fit did not see."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sysid_ros.identify import fit_percent
from sysid_ros.motion.calibration import Noise, Range
from sysid_ros.motion.log import Array
from sysid_ros.motion.model import AxisModel
from sysid_ros.motion.objective import Fit
from sysid_ros.motion.series import Mask, Series

FEWEST = 10  # samples in either part
POSITION_STEPS = 12
_TRAINING = 0.7
_MARGIN = 0.05  # of the range of the commands
_LEAST_VARIETY = 0.15  # spread of the commands in either part, as a share of that in the whole


def held_out(series: Series, start: float | None) -> Mask | None:
    """Mark the samples to score on, or return None if no split leaves changes in both parts.

    They are those from `start` on, else the last 30 %, else the last 30 % of the stretch in which
    this axis was driven.
    """
    times, commands = series.times, series.commands()
    changed = times[1:][(np.diff(commands) != 0) & ~series.fresh[1:]]
    starts = [] if start is None else [start]
    starts.append(float(np.quantile(times, _TRAINING)))
    if len(changed):
        driven = times[(times >= changed.min() - 1) & (times <= changed.max() + 1)]
        starts += [
            float(np.quantile(driven, _TRAINING)),
            float(np.quantile(changed, _TRAINING)) - 1,
        ]
    for candidate in starts:
        later = times >= candidate
        if all(
            part.sum() >= FEWEST and commands[part].std() > _LEAST_VARIETY * commands.std()
            for part in (later, ~later)
        ):
            return later
    return None


def noise_of(fit: Fit) -> Noise:
    """Return the noise that a prediction-error fit found."""
    total = math.sqrt(fit.variance) / fit.whitener.scale
    process, reading = total * math.sqrt(fit.share), total * math.sqrt(1 - fit.share)
    if fit.series.from_pose:
        return Noise(process, 0.0, reading * fit.series.step / math.sqrt(2))
    return Noise(process, reading)


def rms(values: Array) -> float:
    return math.sqrt(float(values @ values) / len(values)) if len(values) else math.nan


@dataclass(frozen=True)
class Score:
    """Root mean square errors of a model on a series. NaN where the series is too short.

    Attributes:
        free_run: Of the velocity, simulated from the first measurement of each piece.
        one_step: Of the velocity, predicted `dt` ahead from each measurement.
        position: Of the position, predicted 12 steps ahead from each measurement.
        travelled: The length of the path over those 12 steps.
    """

    fit_percent: float
    spread: float
    free_run: float
    one_step: float
    position: float
    travelled: float
    commands: Range

    @classmethod
    def of(cls, series: Series, model: AxisModel, dt: float) -> 'Score':
        series, lag = series.smooth, model.time_constant
        errors, commands = series.errors(model), series.commands()
        steps = np.where(series.fresh, 0.0, series.steps)
        clock = np.cumsum(steps)

        first, last = _windows(series, dt)
        one_step = errors[last] - errors[first] * np.exp((clock[first] - clock[last]) / lag)

        first, last = _windows(series, POSITION_STEPS * dt)
        drift, path = np.cumsum(errors * steps), np.cumsum(np.abs(series.values) * steps)
        carried = -lag * np.expm1((clock[first] - clock[last]) / lag) * errors[first]
        return cls(
            fit_percent(series.values, series.values - errors),
            series.spread,
            rms(errors),
            rms(one_step),
            rms(drift[last] - drift[first] - carried),
            rms(path[last] - path[first]),
            Range(float(commands.min()), float(commands.max())),
        )


def _windows(series: Series, seconds: float) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the first and last sample of every unbroken stretch of about that length."""
    length = max(1, round(min(seconds / series.step, len(series))))
    run = np.cumsum(series.fresh)
    first = np.flatnonzero(run[length:] == run[: len(run) - length])
    return first, first + length


@dataclass(frozen=True)
class Validation:
    """The scores of a model fitted to the training part.

    Attributes:
        floor: The free run's error that noise alone would give.
        position_floor: The same for the position.
        beyond: The share of the held-out commands that lie well outside the others.
    """

    training: Score
    held_out: Score
    nominal: Score | None
    floor: float
    position_floor: float
    beyond: float

    @classmethod
    def of(
        cls,
        model: AxisModel,
        fit: Fit,
        predictive: Fit,
        unseen: Series,
        nominal: AxisModel | None,
        dt: float,
    ) -> 'Validation':
        """Score `model` on `unseen`. The two fits, to the training part, tell the noise."""
        noise, lag, step = noise_of(predictive), fit.model.time_constant, unseen.smooth.step
        # What a poor model misses looks like process noise, but leaves the innovations coloured.
        process = noise.process if predictive.white or 'rolling-mean' in fit.pinned else 0.0
        reading = noise.sensor if noise.pose is None else noise.pose * math.sqrt(2) / step
        horizon = POSITION_STEPS * dt
        drift = process**2 * 2 * min(lag, horizon) * horizon
        drift += reading**2 * (step * horizon + min(lag, horizon) ** 2)
        known, used = predictive.series.commands(), unseen.commands()
        outside = np.maximum(known.min() - used, used - known.max()) > _MARGIN * np.ptp(known)
        return cls(
            Score.of(predictive.series, model, dt),
            Score.of(unseen, model, dt),
            Score.of(unseen, nominal, dt) if nominal else None,
            math.hypot(process, reading),
            math.sqrt(drift),
            float(outside.mean()),
        )
