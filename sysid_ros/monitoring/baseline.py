"""The baseline model of a monitored axis, and its linearisation over one block of data.

A model near the baseline is a point x of three numbers: the relative change of the steady gain,
and the changes of the time constant and of the delay, each over the baseline's response time.
Effects, such as a dead-band, stay as they are. About the present estimate the velocity is linear
in x, so a block comes down to its normal equations.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import median_filter

from sysid_ros.bases import ALL_AXES
from sysid_ros.data.log import Array
from sysid_ros.effects import EFFECTS
from sysid_ros.monitoring.blocks import FEWEST, DataBlock
from sysid_ros.motion.calibration import AxisCalibration, Estimate
from sysid_ros.motion.estimation.innovation_filter import InnovationFilter
from sysid_ros.motion.estimation.series import AxisSegment, Series
from sysid_ros.motion.model import AxisModel

QUANTITIES = ('steady_gain', 'response_time')
CONTRAST = np.array(((1.0, 0.0, 0.0), (0.0, 1.0, 1.0)))  # their relative changes, from x
RIDGE = np.diag((0.1, 0.1, 25.0))  # what smooth commands cannot tell apart goes to the lag
ORIGIN = np.zeros(3)
_SHORTEST = 1e-3  # s of a time constant
_STEP = 0.01  # of the finite differences
_SPIKE = 6.0  # standard deviations


@dataclass(frozen=True, eq=False)
class NormalEquations:
    """JᵀJ and Jᵀy of one block's least squares, each over the variance of its noise.

    Attributes:
        variance: What no model near this one explains of a sample.
    """

    block: DataBlock
    gram: Array
    moment: Array
    variance: float


@dataclass(frozen=True, eq=False)
class Baseline:
    """A model, with how well it is known and the size of its errors.

    Attributes:
        std: The relative standard errors of QUANTITIES.
        process_share: Of the noise's variance, the part that is process noise; 0 for a free run.
        model_error: The usual error of a free run, without the sensor's noise.
        residual_std: The same with it; infinite if that is not known.
        top_speed: The greatest speed that it was tested at.
        autocorrelated: Its errors were not white, so a block seems more informative than it is.
    """

    axis: str
    model: AxisModel
    std: Array
    process_share: float
    model_error: float
    residual_std: float
    top_speed: float
    autocorrelated: bool

    @classmethod
    def of(cls, axis: str, result: AxisCalibration) -> 'Baseline':
        """Return the baseline that an accepted calibration makes."""
        noise, autocorrelated = result.noise, result.method != 'prediction-error'
        process, sensor = (noise.process, noise.sensor) if noise else (0.0, 0.0)
        white = process > 0 and not autocorrelated and not (noise and noise.pose)
        speeds = result.envelope.speed if result.envelope else None
        return cls(
            axis,
            result.model,
            np.array([min(half_width(getattr(result, key)), 1.0) / 1.96 for key in QUANTITIES]),
            min(process**2 / (process**2 + sensor**2), 0.999) if white else 0.0,
            math.sqrt(max((result.residual_std or 0.0) ** 2 - sensor**2, 0.0)),
            result.residual_std or math.inf,
            max(-speeds.low, speeds.high) if speeds else 0.0,
            autocorrelated,
        )

    def at(self, x: Array) -> AxisModel:
        """Return the model at a point, which is first made physical."""
        gain, lag, delay = self.physical(x).tolist()
        old = self.model
        return replace(
            old,
            steady_gain=old.steady_gain * (1 + gain),
            time_constant=max(old.time_constant + lag * old.response_time, _SHORTEST),
            delay=max(old.delay + delay * old.response_time, 0.0),
        )

    def point(self, model: AxisModel) -> Array:
        """Return the point x of a model: the inverse of `at`."""
        old = self.model
        lag, delay = model.time_constant - old.time_constant, model.delay - old.delay
        gain = model.steady_gain / old.steady_gain - 1
        return np.array((gain, lag / old.response_time, delay / old.response_time))

    def physical(self, x: Array) -> Array:
        """Return the nearest point with a positive gain, lag and delay, at its response time."""
        time = self.model.response_time
        least_lag = (_SHORTEST - self.model.time_constant) / time
        least_delay = -self.model.delay / time
        total = min(max(x[1] + x[2], least_lag + least_delay), 20.0)
        delay = min(max(x[2], least_delay), total - least_lag)
        return np.array((min(max(x[0], -0.99), 20.0), total - delay, delay))

    def series(self, block: DataBlock) -> Series | None:
        """Return the axis's samples in a block, if there are enough."""
        values = block.velocities[:, ALL_AXES.index(self.axis)]
        others = {
            axis: np.nan_to_num(block.velocities[:, ALL_AXES.index(axis)])
            for name in self.model.effects
            if (axis := EFFECTS[name].other_axis)
        }
        segment = AxisSegment(self.axis, block.held(self.axis), block.times, values, None, others)
        finite = np.isfinite(values)
        if not finite.all():
            segment = segment.select(finite)
        return Series((segment,)) if len(segment.times) >= FEWEST else None

    def linearise(
        self,
        block: DataBlock,
        series: Series,
        x: Array,
        floor: float,
        predicted: Array | None = None,
    ) -> NormalEquations:
        """Return a block's normal equations about `x`, with a noise variance of `floor` or more."""
        x = self.physical(x)
        model, time = self.at(x), self.model.response_time
        predicted = series.predict(model) if predicted is None else predicted
        perturbed = (
            replace(model, steady_gain=model.steady_gain + _STEP * self.model.steady_gain),
            replace(model, time_constant=model.time_constant + _STEP * time),
            replace(model, delay=model.delay + _STEP * time),
        )
        whiten = InnovationFilter.of(series, model.time_constant, self.process_share)
        jacobian = np.array([whiten(series.predict(one) - predicted) for one in perturbed]) / _STEP
        errors = whiten(_without_spikes(series.values - predicted))
        gram, moment = jacobian @ jacobian.T, jacobian @ errors
        total = float(errors @ errors) + 1e-30
        explained = moment @ np.linalg.solve(gram + RIDGE * total / len(errors), moment)
        variance = max(total - float(explained), 0.0) / (len(errors) - 4)
        weight = 1 / max(variance, floor, 1e-6 * float(predicted @ predicted) / len(errors), 1e-24)
        return NormalEquations(block, gram * weight, (moment + gram @ x) * weight, variance)


def half_width(estimate: Estimate) -> float:
    """Return the half-width of an interval, as a share of its value."""
    return (estimate.high - estimate.low) / 2 / estimate.value


def sensor_noise(errors: Array) -> float:
    """Return a robust standard deviation of what is new in each sample."""
    steps = np.abs(errors[1:] - errors[:-1])
    return float(np.partition(steps, len(steps) // 2)[len(steps) // 2]) / 0.954


def _without_spikes(errors: Array) -> Array:
    limit = _SPIKE * sensor_noise(errors)
    if np.abs(errors[1:] - errors[:-1]).max() <= limit:
        return errors
    medians = median_filter(errors, 5, mode='mirror')
    return np.where(np.abs(errors - medians) > limit, medians, errors)
