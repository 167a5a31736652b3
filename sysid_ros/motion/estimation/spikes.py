"""Detection of spikes: isolated velocity readings that no motion explains."""

import numpy as np

from sysid_ros.data.arrays import sampled_median
from sysid_ros.data.log import Array
from sysid_ros.motion.estimation.series import Mask, Series
from sysid_ros.motion.model import AxisModel

_SIGMAS = 6.0
_LEAST_SIGMA = 0.05  # of the velocity's standard deviation


def gross_spikes(series: Series) -> Mask:
    """Mark the readings so far out that they would ruin a first fit."""
    medians = running_medians(series, series.values)
    reach = 2 * max(np.ptp(medians), np.ptp(series.commands()))
    return np.abs(series.values - medians) > reach + _SIGMAS * _sigma(series.values)


def spikes(series: Series, model: AxisModel) -> Mask:
    """Mark the readings that stand out from their neighbours, and from the model's as well."""
    predicted = series.predict(model)
    errors = series.values - predicted
    medians = running_medians(series, series.values)
    # Odometry is often quiet at rest, which must not make its noise in motion look like spikes.
    moving = errors[np.abs(predicted) >= 0.1 * np.abs(predicted).max()]
    limit = _SIGMAS * max(_sigma(errors), _sigma(moving), _LEAST_SIGMA * float(medians.std()))
    # A sharp step that the model times badly stands out in the errors only.
    lone = np.abs(series.values - medians) > limit / 2
    marked: Mask = lone & (np.abs(errors - running_medians(series, errors)) > limit)
    return marked


def running_medians(series: Series, values: Array) -> Array:
    """Return the median of each five values in a row, piece by piece."""
    return np.concatenate([_of_five(part) for part in series.split(values)])


def _of_five(values: Array) -> Array:
    """Return the running median, with the values mirrored at both ends."""
    padded = np.pad(values, 2, mode='reflect')
    low, high = np.minimum(padded[:-1], padded[1:]), np.maximum(padded[:-1], padded[1:])
    # Of the two pairs beside a value, the least and the greatest cannot be the median.
    one, other = np.maximum(low[:-3], low[3:]), np.minimum(high[:-3], high[3:])
    return np.clip(values, np.minimum(one, other), np.maximum(one, other))


def _sigma(values: Array) -> float:
    """Return a robust standard deviation of the noise, from the changes between samples."""
    return sampled_median(np.abs(np.diff(values))) / 0.954 if len(values) > 1 else 0.0
