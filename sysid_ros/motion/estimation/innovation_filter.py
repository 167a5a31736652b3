"""The Kalman predictor's innovations, computed by one banded Cholesky factorisation.

The error of a free run is process noise, which fades with the robot's time constant, plus the
noise of a reading. Taking from each error what is left of the one before gives a series with a
banded covariance. Its Cholesky factor yields the Kalman filter's innovations, exactly and at any
spacing of the samples. The state at the start of a piece is unknown, and costs one sample.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dpbtrf, dpttrf, dtbtrs

from sysid_ros.data.log import Array
from sysid_ros.motion.estimation.series import Series

_FADED = 30.0  # time constants, after which nothing is left of a run's first error


@dataclass(frozen=True, eq=False)
class InnovationFilter:
    """A whitening filter, from the errors of a free run to innovations of equal variance.

    Attributes:
        rows: The samples that the arrays are for. The errors of the others are only scaled.
        scale: Divide the innovations' variance by its square to get that of all the noise.
    """

    rows: NDArray[np.intp] | None
    poles: Array
    factor: Array  # unit upper triangular, in LAPACK's band storage
    weights: Array
    scale: float

    @classmethod
    def of(cls, series: Series, time_constant: float, share: float) -> 'InnovationFilter':
        """Build the filter for the `share` of the noise's variance that is process noise.

        With a share of 0 the innovations are the free run's errors, from the best start.
        """
        rows, firsts = None, series.firsts
        if series.from_pose:
            poles, factor, variances = _for_positions(series, time_constant, share)
        else:
            steps = series.steps
            if share == 0:
                rows = np.flatnonzero(series.elapsed < _FADED * time_constant)
                steps, firsts = steps[rows], np.searchsorted(rows, firsts)
            poles, factor, variances = _for_velocities(steps, firsts, time_constant, share)
        # With this scale, the least sum of squares is the greatest likelihood.
        logs, count = np.log(variances), len(series) - len(firsts)
        logs[firsts] = 0.0
        scale = math.exp(0.5 * logs.sum() / count) if count else 1.0
        weights = np.divide(scale, np.sqrt(variances, out=logs), out=logs)
        weights[firsts] = 0.0
        return cls(rows, poles, factor, weights, scale)

    def __call__(self, errors: Array) -> Array:
        """Return the innovations of `errors`, shape (n,); zero at a piece's first sample."""
        if self.rows is None:
            return self._whiten(errors)
        innovations = errors * self.scale
        innovations[self.rows] = self._whiten(errors[self.rows])
        return innovations

    def _whiten(self, errors: Array) -> Array:
        fresh = np.empty(len(errors))
        fresh[:1] = errors[:1]
        np.multiply(self.poles[1:], errors[:-1], out=fresh[1:])
        np.subtract(errors[1:], fresh[1:], out=fresh[1:])
        innovations: Array = dtbtrs(self.factor, fresh, 'U', 'T', 'U', overwrite_b=True)[0]
        innovations *= self.weights
        return innovations


def _for_velocities(
    steps: Array, firsts: NDArray[np.intp], lag: float, share: float
) -> tuple[Array, Array, Array]:
    """Return the poles, the factor and the innovations' variances for sampled velocities."""
    poles = steps / -lag
    np.exp(poles, out=poles)
    diagonal = poles * poles
    diagonal *= 1 - 2 * share
    diagonal += 1
    beside = (share - 1) * poles[1:]
    beside[firsts[firsts < len(beside)]] = 0.0
    factor = np.zeros((len(poles), 2)).T
    if len(poles) > 1:
        diagonal, factor[0, 1:], _ = dpttrf(diagonal, beside, overwrite_d=True, overwrite_e=True)
    return poles, factor, diagonal


def _for_positions(series: Series, lag: float, share: float) -> tuple[Array, Array, Array]:
    """Return the poles, the factor and the variances for velocities from differenced poses."""
    x = series.spans / lag
    lost = -np.expm1(-x)
    mean = lost / x  # of a unit error at the step's start, over the step
    # Process noise that enters during a step: in the mean, at the end, and their covariance.
    within = np.where(x < 1e-3, 2 * x / 3 - x * x / 2, (2 * (x - lost) - lost * lost) / (x * x))
    end, both = lost * (2 - lost), lost * mean
    linked = ~series.is_start
    poles = linked * np.roll((1 - lost) / mean, 1) * mean
    now = series.step / series.spans / math.sqrt(2)
    oldest = poles * np.roll(now, 1)
    middle = -now - oldest

    band = np.zeros((len(x), 3)).T
    band[0] = share * (
        within + np.roll(end, 1) * mean**2 + poles * (poles * np.roll(within, 1))
    ) - 2 * share * mean * poles * np.roll(both, 1)
    band[0] += (1 - share) * (now**2 + middle**2 + oldest**2)
    band[0] *= 1 + 1e-10  # pose noise alone is nearly singular
    band[1, :-1] = share * (mean[1:] * both[:-1] - poles[1:] * within[:-1])
    band[1, :-1] += (1 - share) * (middle[1:] * now[:-1] + oldest[1:] * middle[:-1])
    band[2, :-2] = (1 - share) * oldest[2:] * now[:-2]
    band[0, series.is_start] = 1.0
    band[1, :-1] *= linked[:-1] & linked[1:]
    band[2, :-2] *= linked[:-2] & linked[1:-1] & linked[2:]
    root = dpbtrf(band, lower=1)[0]
    factor = np.zeros_like(band)
    factor[1, 1:], factor[0, 2:] = root[1, :-1] / root[0, :-1], root[2, :-2] / root[0, :-2]
    return poles, factor, root[0] ** 2
