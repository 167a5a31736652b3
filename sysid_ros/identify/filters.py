"""Polynomials in the delay operator 1/q as filters, and whitening filters for residuals."""

import math
from collections.abc import Sequence
from operator import mul

import numpy as np
from numpy.typing import ArrayLike

from sysid_ros.data.arguments import Array

ONE = np.ones(1)

_MAX_AR_ORDER = 30  # highest order of a residual's autoregression


def apply_filter(num: Array, den: Array, values: Array) -> Array:
    """Apply the filter num(q) / den(q) from rest along the last axis. `den` is monic."""
    if len(den) == 1 and len(num) == 1:
        return np.asarray(values * num[0])
    if len(den) == 1 and values.ndim == 1:
        return np.convolve(values, num)[: len(values)]
    from scipy.signal import lfilter

    return np.asarray(lfilter(num, den, values))


def monic(coefficients: ArrayLike) -> Array:
    """Return the polynomial with a leading 1 and then these coefficients."""
    return np.concatenate([ONE, np.asarray(coefficients)])


def largest_root(polynomial: Array) -> float:
    """Return the largest modulus of a monic polynomial's roots."""
    if len(polynomial) > 3:
        return float(np.abs(np.roots(polynomial)).max())
    first, second = [*polynomial.tolist(), 0.0, 0.0][1:3]
    discriminant = first * first / 4 - second
    return math.sqrt(second) if discriminant < 0 else abs(first) / 2 + math.sqrt(discriminant)


def stabilise(polynomial: Array) -> Array:
    """Return a monic polynomial with any root outside the unit circle mirrored into it."""
    if largest_root(polynomial) < 1:
        return polynomial
    roots = np.roots(polynomial)
    roots = roots * np.minimum(1.0, 0.9999 / np.maximum(np.abs(roots), 0.5) ** 2)
    return np.asarray(np.poly(roots).real)


def whitening_filter(residuals: Sequence[Array]) -> Array:
    """Return the stable polynomial that whitens the residuals, which is 1 if they are white.

    Levinson's recursion gives each order, and the Hannan-Quinn criterion chooses one.
    """
    samples = sum(map(len, residuals))
    lags = range(min(_MAX_AR_ORDER, samples // 10) + 1)
    sums = [0.0] * len(lags)
    for e in residuals:
        for k in lags[: len(e)]:
            sums[k] += float(e[k:].dot(e[: len(e) - k]))
    best = current = [1.0]
    variance, score, least = sums[0], 0.0, 0.0
    for order in lags[1:]:
        if variance <= 1e-12 * sums[0]:
            break
        reflection = -sum(map(mul, current, sums[order:0:-1])) / variance
        if abs(reflection) >= 1:
            break
        pairs = zip([*current, 0.0], [0.0, *current[::-1]], strict=True)
        current = [a + reflection * b for a, b in pairs]
        variance *= 1 - reflection**2
        score += samples * math.log1p(-(reflection**2)) + 2 * math.log(math.log(samples))
        if score < least:
            best, least = current, score
    return np.array(best)


def whitened_products(residuals: Sequence[Sequence[Array]], filters: Sequence[Array]) -> Array:
    """Return the sums of products of the outputs' whitened residuals, without start-up spikes."""
    skip = max(map(len, filters)) - 1
    if max(map(len, residuals[0])) <= 2 * skip:
        skip = 0
    white = np.array(
        [
            np.concatenate([apply_filter(one, ONE, part)[skip:] for part in parts])
            for parts, one in zip(residuals, filters, strict=True)
        ]
    )
    return np.asarray(white @ white.T * sum(map(len, residuals[0])) / white.shape[1])
