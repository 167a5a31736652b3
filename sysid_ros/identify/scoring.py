"""Measures of a model's quality: the fit in percent, and the residual's autocorrelation."""

import math

import numpy as np
from numpy.typing import ArrayLike

from sysid_ros.data.arguments import Array, count, same_length, vector
from sysid_ros.errors import InputError


def fit_percent(measured: ArrayLike, predicted: ArrayLike) -> float:
    """Return the fit in percent, 100 * (1 - |y - ŷ| / |y - mean y|), for arrays of shape (n,).

    100 is a perfect fit, and 0 is as good as the mean. It is NaN if y is constant.
    """
    y, model = vector('measured', measured), vector('predicted', predicted)
    same_length('predicted', model, 'measured', y)
    if not len(y):
        raise InputError('measured is empty. Give the samples to score.')
    if y.min() == y.max():
        return math.nan
    return float(100 * (1 - np.linalg.norm(y - model) / np.linalg.norm(y - y.mean())))


def autocorrelation(values: ArrayLike, lags: int) -> Array:
    """Return the autocorrelation about the mean at lags 1 to `lags`, shape (lags,).

    For white noise of n samples each entry has a standard deviation of 1 / √n. It is zero for a
    constant, and at lags that the data do not reach.
    """
    x = vector('values', values)
    result = np.zeros(count('lags', lags))
    if len(x) and x.min() < x.max():
        x = x - x.mean()
        x /= np.abs(x).max()
        for lag in range(1, min(lags, len(x) - 1) + 1):
            result[lag - 1] = x[lag:] @ x[:-lag]
        result /= x @ x
    return result
