"""The ratio of a reference's velocity to the odometry's, from fitting both alike.

Each is fitted by output error as

    measured = model(command) + offset + Σ coupling * (another axis's velocity)

The offset takes up a gyro's bias. The couplings take up a sensor away from the centre of turning,
and a base that veers. An error of a fit is a sum over its samples, so the error of a ratio is the
difference of two such sums, in which the robot's own disturbances cancel.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.fft import dct
from scipy.special import stdtrit

from sysid_ros.data.arrays import inverse_gram
from sysid_ros.data.log import Array
from sysid_ros.motion.calibration import Estimate
from sysid_ros.motion.estimation.intervals import intervals
from sysid_ros.motion.estimation.objective import CORE, GAIN, AxisFit
from sysid_ros.motion.estimation.refinement import by_output_error
from sysid_ros.motion.estimation.series import Series
from sysid_ros.motion.model import AxisModel

_ROUNDS = 2  # each is a Gauss-Newton step of the offset and the couplings
_BINS = 256
_TERMS = 20  # slow cosines from which a variance is taken
_FINEST = 1e-4  # no interval is narrower, however clean the data


@dataclass(frozen=True, eq=False)
class SensorFit:
    """The fit to one sensor's measurement of an axis.

    Attributes:
        fit: To the samples less the offset and the couplings.
        couplings: By the other axis.
        weights: What each residual adds to the error of the steady gain, under 'gain', and to
            that of each coupling, under its axis.
        widening: Of the fit's intervals, since the offset and the couplings are not known.
    """

    fit: AxisFit
    couplings: Mapping[str, float]
    weights: Mapping[str, Array]
    widening: float

    @classmethod
    def of(
        cls, series: Series, hint: AxisModel, others: Mapping[str, 'AxisPrediction']
    ) -> 'SensorFit':
        """Fit a series that is free of spikes, from a model near its own."""
        series = series.smooth
        extra = np.array([np.ones(len(series)), *(one.at(series) for one in others.values())]).T
        terms = np.zeros(extra.shape[1])
        fit = by_output_error(series, hint)
        for _ in range(_ROUNDS):
            columns = np.column_stack(
                (-fit.differentiate(range(CORE)), *map(fit.innovation_filter, extra.T))
            )
            inverse = inverse_gram(columns.T @ columns)
            terms = terms + (inverse @ (columns.T @ fit.residuals))[CORE:]
            fit = by_output_error(_subtract(series, extra @ terms), fit.model)
        weights = (columns @ inverse).T
        alone = inverse_gram(columns[:, :CORE].T @ columns[:, :CORE])[GAIN, GAIN]
        return cls(
            fit,
            dict(zip(others, terms[1:].tolist(), strict=True)),
            {'gain': weights[GAIN], **dict(zip(others, weights[CORE + 1 :], strict=True))},
            math.sqrt(max(1.0, inverse[GAIN, GAIN] / alone)),
        )

    @property
    def gain(self) -> float:
        return self.fit.model.steady_gain

    @property
    def explained(self) -> float:
        """The share of the variance that the commands explain."""
        return 1 - self.fit.variance / (self.fit.series.std**2 or self.fit.variance)

    def estimates(self) -> tuple[Estimate, Estimate]:
        """Return the steady gain and the response time."""
        found = intervals(self.fit)
        low, high = (
            found.values + self.widening * (end - found.values) for end in (found.low, found.high)
        )
        found = replace(found, low=np.maximum(low, 0.0), high=high)
        return found.estimate('steady_gain'), found.estimate('response_time')


@dataclass(frozen=True, eq=False)
class AxisPrediction:
    """The velocity of another axis, as its model gives it."""

    series: Series
    model: AxisModel

    def at(self, other: Series) -> Array:
        """Return it at the samples of `other`."""
        centres = self.series.join(lambda segment: segment.centres)
        wanted = other.join(lambda segment: segment.centres)
        return np.interp(wanted, centres, self.series.predict(self.model))


def ratio(reference: SensorFit, odometry: SensorFit) -> Estimate:
    """Return the reference's steady gain over the odometry's."""
    value = reference.gain / odometry.gain
    half = _half_width(reference, odometry, 'gain', value) / abs(odometry.gain)
    return Estimate(value, value - half, value + half)


def extra_coupling(reference: SensorFit, odometry: SensorFit, axis: str) -> Estimate:
    """Return the part of the reference's coupling to `axis` that the odometry does not show."""
    scale = reference.gain / odometry.gain
    value = reference.couplings[axis] - scale * odometry.couplings[axis]
    half = _half_width(reference, odometry, axis, scale)
    return Estimate(value, value - half, value + half)


def _half_width(reference: SensorFit, odometry: SensorFit, key: str, scale: float) -> float:
    """Return the 95 % half-width of a term of the reference, less `scale` times the odometry's."""
    # Time is counted in information, so that a rest of the axis adds no degrees of freedom.
    information = np.cumsum(reference.weights[key] ** 2)
    if not information[-1] > 0:
        return math.inf
    centres = reference.fit.series.join(lambda segment: segment.centres)
    shares = np.zeros(_BINS)
    for measure, factor in ((reference, 1.0), (odometry, -scale)):
        own = measure.fit.series.join(lambda segment: segment.centres)
        place = np.interp(own, centres, information / information[-1])
        bins = np.minimum(place * _BINS, _BINS - 1).astype(np.intp)
        shares += factor * np.bincount(bins, measure.weights[key] * measure.fit.residuals, _BINS)
    terms = max(4, min(_TERMS, len(centres) // 8))
    slow = dct(shares, norm='ortho')[1 : terms + 1]
    # The fit has taken some of the slow variation out of its residuals.
    variance = float(slow @ slow) * _BINS / (terms - 2)
    return max(float(stdtrit(terms - 2, 0.975)) * math.sqrt(variance), _FINEST)


def _subtract(series: Series, values: Array) -> Series:
    parts = zip(series.segments, series.split(series.values - values), strict=True)
    return Series(tuple(replace(segment, values=own) for segment, own in parts))
