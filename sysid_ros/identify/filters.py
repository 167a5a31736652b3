"""Polynomials in 1/q as filters, and the colour of a residual."""

import math
from collections.abc import Sequence
from operator import mul

import numpy as np
from numpy.typing import ArrayLike

from sysid_ros.data.arguments import Array

ONE = np.ones(1)

_COLOUR = 30  # highest order of a residual's autoregression


def filtered(above: Array, below: Array, values: Array) -> Array:
    """Return above(q) / below(q) applied from rest along the last axis. `below` is monic."""
    if len(below) == 1 and len(above) == 1:
        return np.asarray(values * above[0])
    if len(below) == 1 and values.ndim == 1:
        return np.convolve(values, above)[: len(values)]
    from scipy.signal import lfilter

    return np.asarray(lfilter(above, below, values))


def monic(coefficients: ArrayLike) -> Array:
    return np.concatenate([ONE, np.asarray(coefficients)])


def largest_root(polynomial: Array) -> float:
    """Return the largest modulus of a monic polynomial's roots."""
    if len(polynomial) > 3:
        return float(np.abs(np.roots(polynomial)).max())
    first, second = [*polynomial.tolist(), 0.0, 0.0][1:3]
    gap = first * first / 4 - second
    return math.sqrt(second) if gap < 0 else abs(first) / 2 + math.sqrt(gap)


def stable(polynomial: Array) -> Array:
    """Return a monic polynomial with any root outside the unit circle mirrored into it."""
    if largest_root(polynomial) < 1:
        return polynomial
    roots = np.roots(polynomial)
    roots = roots * np.minimum(1.0, 0.9999 / np.maximum(np.abs(roots), 0.5) ** 2)
    return np.asarray(np.poly(roots).real)


def whitener(residuals: Sequence[Array]) -> Array:
    """Return the stable polynomial that whitens the residuals, which is 1 if they are white.

    Levinson's recursion gives each order, and the Hannan-Quinn criterion chooses one.
    """
    samples = sum(map(len, residuals))
    lags = range(min(_COLOUR, samples // 10) + 1)
    sums = [0.0] * len(lags)
    for e in residuals:
        for k in lags[: len(e)]:
            sums[k] += float(e[k:].dot(e[: len(e) - k]))
    best = now = [1.0]
    variance, score, least = sums[0], 0.0, 0.0
    for order in lags[1:]:
        if variance <= 1e-12 * sums[0]:
            break
        step = -sum(map(mul, now, sums[order:0:-1])) / variance
        if abs(step) >= 1:
            break
        now = [a + step * b for a, b in zip([*now, 0.0], [0.0, *now[::-1]], strict=True)]
        variance *= 1 - step**2
        score += samples * math.log1p(-(step**2)) + 2 * math.log(math.log(samples))
        if score < least:
            best, least = now, score
    return np.array(best)


def whitened_products(residuals: Sequence[Sequence[Array]], filters: Sequence[Array]) -> Array:
    """Return the sums of products of each output's whitened residuals, with no start-up spike."""
    skip = max(map(len, filters)) - 1
    if max(map(len, residuals[0])) <= 2 * skip:
        skip = 0
    white = np.array(
        [
            np.concatenate([filtered(one, ONE, part)[skip:] for part in parts])
            for parts, one in zip(residuals, filters, strict=True)
        ]
    )
    return np.asarray(white @ white.T * sum(map(len, residuals[0])) / white.shape[1])
