"""The split into training and held-out data, and a model's scores on the held-out part."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sysid_ros.data.arrays import sampled_median
from sysid_ros.data.log import Array
from sysid_ros.effects.rolling_mean import ROLLING_MEAN
from sysid_ros.identify import fit_percent
from sysid_ros.motion.estimation.objective import AxisFit
from sysid_ros.motion.estimation.series import Mask, Series
from sysid_ros.motion.model import AxisModel
from sysid_ros.motion.prediction_bands import half_width
from sysid_ros.motion.result.estimates import Covariance, Noise, Range
from sysid_ros.motion.validation.horizon import (
    POSITION_STEPS,
    PredictionErrors,
    noise_floors,
    reading_noise,
    rms,
)

FEWEST = 10  # samples in either part
_TRAINING = 0.7
_USUAL_LAG = 0.3  # s
_LEAST_VARIETY = 0.15  # standard deviation of either part's commands, over that of all


def held_out(series: Series, start: float | None) -> Mask | None:
    """Mark the samples to score on, or return None if no split leaves changes in both parts.

    They are those from `start` on, else the last 30 %, else the last 30 % of the stretch in which
    this axis was driven. Slow ramps do not show a lag, so a split that leaves the rest some of
    the steps comes first.
    """
    times, commands = series.times, series.commands()
    changed = times[1:][(np.diff(commands) != 0) & ~series.is_start[1:]]
    starts = [] if start is None else [start]
    starts.append(float(np.quantile(times, _TRAINING)))
    if len(changed):
        driven = times[(times >= changed.min() - 1) & (times <= changed.max() + 1)]
        starts += [
            float(np.quantile(driven, _TRAINING)),
            float(np.quantile(changed, _TRAINING)) - 1,
        ]
    lagged = series.join(lambda piece: piece.commands.lagged(_USUAL_LAG, piece.times))
    abrupt = (commands - lagged) ** 2
    starts.append(times[np.argmax(np.cumsum(abrupt) >= _TRAINING * abrupt.sum())] - 1)
    without_steps = None
    for candidate in starts:
        later = times >= candidate
        if all(
            part.sum() >= FEWEST
            and max(commands[part].std(), lagged[part].std()) > _LEAST_VARIETY * commands.std()
            for part in (later, ~later)
        ):
            if abrupt[~later].sum() >= _LEAST_VARIETY * abrupt.sum():
                return later
            without_steps = later if without_steps is None else without_steps
    return without_steps


def noise_of(fit: AxisFit) -> Noise:
    """Return the noise that a prediction-error fit found."""
    total, series = math.sqrt(fit.variance) / fit.innovation_filter.scale, fit.series
    process, reading = (
        total * math.sqrt(fit.process_share),
        total * math.sqrt(1 - fit.process_share),
    )
    if series.from_pose:
        reading *= series.step / math.sqrt(2)
    if not fit.is_white:
        # To follow a smooth disturbance, the predictor trusts each reading more than it deserves.
        errors = series.values - fit.predicted
        reading = max(
            reading, _white_noise(np.cumsum(errors * series.spans) if series.from_pose else errors)
        )
    return Noise(process, 0.0, reading) if series.from_pose else Noise(process, reading)


def _white_noise(values: Array) -> float:
    """Return the standard deviation of white noise, from differences that lose smooth motion."""
    return (
        sampled_median(np.abs(np.diff(values, 4))) * 1.4826 / math.sqrt(70)
        if len(values) > 9
        else 0.0
    )


def is_explained(predictive: AxisFit) -> bool:
    """Return whether a prediction-error fit leaves nothing but noise."""
    return predictive.is_white or ROLLING_MEAN.name in predictive.pinned


def true_noise(noise: Noise, explained: bool) -> Noise:
    """Return the noise that a perfect model would leave.

    What a poor model misses looks like process noise, so that counts only if the model `explained`
    all else.
    """
    return noise if explained else replace(noise, process=0.0)


@dataclass(frozen=True)
class Score:
    """Root mean square errors of a model on a series. NaN where the series is too short.

    Attributes:
        std: Of the measured velocity itself.
        free_run: Of the velocity, simulated from the first measurement of each piece.
        one_step: Of the velocity, predicted `dt` ahead from each measurement.
        position: Of the position, predicted 12 steps ahead from each measurement.
        travelled: The length of the path over those 12 steps.
    """

    fit_percent: float
    std: float
    free_run: float
    one_step: float
    position: float
    travelled: float

    @classmethod
    def of(cls, series: Series, model: AxisModel, dt: float) -> 'Score':
        return cls.of_errors(PredictionErrors(series.smooth, model), dt)

    @classmethod
    def of_errors(cls, forecast: PredictionErrors, dt: float) -> 'Score':
        values = forecast.series.values
        return cls(
            fit_percent(values, values - forecast.errors),
            forecast.series.std,
            rms(forecast.errors),
            forecast.velocity(dt),
            forecast.position(POSITION_STEPS * dt),
            forecast.travelled(POSITION_STEPS * dt),
        )


@dataclass(frozen=True)
class TrainingFit:
    """A model, with its errors and noise on the training data.

    Attributes:
        commands: The range of those data.
        free_run: With `one_step`, its errors there, as in `Score`.
        noise: What a perfect model would leave.
    """

    model: AxisModel
    commands: Range
    free_run: float
    one_step: float
    noise: Noise
    covariance: Covariance | None = None

    @classmethod
    def of(cls, model: AxisModel, predictive: AxisFit, dt: float) -> 'TrainingFit':
        """Describe a model by the prediction-error fit to the same data."""
        forecast, commands = (
            PredictionErrors(predictive.series.smooth, model),
            predictive.series.commands(),
        )
        return cls(
            model,
            Range(float(commands.min()), float(commands.max())),
            rms(forecast.errors),
            forecast.velocity(dt),
            true_noise(noise_of(predictive), is_explained(predictive)),
        )


@dataclass(frozen=True, eq=False)
class HoldoutData:
    """A model with held-out data, which its fit did not see, and its scores on them.

    Attributes:
        unseen: Those data, as velocities.
        is_separate_run: They come from another script or log, and not from the end of the same.
    """

    training_fit: TrainingFit
    unseen: Series
    is_separate_run: bool
    nominal_model: AxisModel | None
    dt: float

    @cached_property
    def prediction_errors(self) -> PredictionErrors:
        return PredictionErrors(self.unseen, self.training_fit.model)

    @cached_property
    def held_out(self) -> Score:
        """The model's scores."""
        return Score.of_errors(self.prediction_errors, self.dt)

    @cached_property
    def nominal(self) -> Score | None:
        """The nominal model's scores, if there is one."""
        return Score.of(self.unseen, self.nominal_model, self.dt) if self.nominal_model else None

    @property
    def noise_floor(self) -> float:
        """The free run's error that noise alone would give."""
        noise = self.training_fit.noise
        return math.hypot(noise.process, reading_noise(noise, self.unseen.step))

    @property
    def position_floor(self) -> float:
        """The error of position after 12 steps that noise alone would give."""
        lag = self.training_fit.model.time_constant
        return noise_floors(
            self.training_fit.noise, lag, self.unseen.step, POSITION_STEPS * self.dt
        )[1]

    @property
    def extrapolated_share(self) -> float:
        """The share of the held-out commands that lie well outside the others."""
        return float(self.training_fit.commands.excludes(self.unseen.commands()).mean())

    @cached_property
    def band(self) -> Array:
        """The half-width of the 95 % prediction band at each sample."""
        basis = self.training_fit
        return half_width(self.unseen.predict, basis.model, basis.free_run, basis.covariance)
