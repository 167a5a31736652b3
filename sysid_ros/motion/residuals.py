"""Patterns in what a model leaves unexplained: how sure each is, and how large."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft
from scipy.special import chdtrc

from sysid_ros.motion.log import Array
from sysid_ros.motion.refinement import DELAY, GAIN, LAG, Fit
from sysid_ros.motion.series import SMALLEST, Mask


@dataclass(frozen=True)
class Pattern:
    """A finding's size, as a share of something, and the chance that noise alone gave it."""

    size: float
    chance: float


@dataclass(frozen=True, eq=False)
class Residuals:
    """Score tests: each asks how much better the fit would be with a few more terms."""

    fit: Fit

    def against_velocity(self) -> Pattern:
        """The error explained by an offset and a curve in the velocity, over its spread."""
        v = self._predicted
        return self._explained([np.ones(len(v)), np.abs(v), v * np.abs(v)])

    def against_command(self) -> Pattern:
        """The error explained by a dead-band, a curve or asymmetry, over the velocity's spread."""
        series, model = self.fit.series, self.fit.model
        shapes = (np.sign, np.abs, lambda a: a * np.abs(a))
        return self._explained([series.reshaped(shape).predict(model) for shape in shapes])

    def between(self, part: Mask) -> Pattern:
        """The relative difference, in steady gain or response time, of a part from the rest."""
        model, (gain, lag, _) = self.fit.model, self._slopes
        extra = [self._white_slopes[:, 0] * part, self._white_slopes[:, 1] * part]
        terms, chance = self._test(np.array(extra).T)
        if not (gain.any() and lag.any()):
            return Pattern(0.0, 1.0)
        time = max(model.response_time, 2 * self.fit.series.step)
        return Pattern(max(abs(terms[-2] / model.steady_gain), abs(terms[-1] / time)), chance)

    def feedback(self) -> Pattern:
        """The share of the next command's surprise that the latest errors explain."""
        series = self.fit.series
        errors, v = series.values - self._predicted, self._predicted
        sent = series.join(lambda piece: piece.commands.at(piece.times - SMALLEST))
        run = np.cumsum(series.fresh)
        now = np.flatnonzero(run[6:] == run[:-6]) + 5
        changes = np.abs(sent[now + 1] - sent[now])
        now, changes = now[changes > 0], changes[changes > 0]
        if len(now) < 50:
            return Pattern(0.0, 1.0)
        # The largest changes are jumps of the set point, which would hide the controller's work.
        now = now[changes <= np.quantile(changes, 0.9)]
        known = np.array([np.ones(len(now)), v[now], *(sent[now - back] for back in range(6))]).T
        both = np.column_stack((known, errors[now], errors[now - 1]))
        before, after = (_regress(terms, sent[now + 1])[1] for terms in (known, both))
        if before <= 1e-12 * (sent @ sent):
            return Pattern(0.0, 1.0)
        share = max(0.0, 1 - after / before)
        return Pattern(share, float(chdtrc(2, share * len(now))))

    @cached_property
    def _predicted(self) -> Array:
        return self.fit.series.predict(self.fit.model)

    @cached_property
    def _slopes(self) -> list[Array]:
        """The simulated velocity's derivatives by the model's parameters."""
        fit, slopes = self.fit, []
        for index in (GAIN, LAG, DELAY):
            step = 1e-6 * fit.scales[index]
            moved = fit.moved(index, fit.theta[index] + step).model
            slopes.append((fit.series.predict(moved) - self._predicted) / step)
        return slopes

    @cached_property
    def _white_slopes(self) -> Array:
        return np.array([self.fit.whitener(slope) for slope in self._slopes]).T

    @cached_property
    def _variance(self) -> float:
        """The long-run variance of the residuals: what a slow term could explain by chance."""
        if self.fit.predictive:
            return self.fit.variance
        residuals = self.fit.residuals
        size = next_fast_len(2 * len(residuals))
        products = irfft(np.abs(rfft(residuals, size)) ** 2, size)[: len(residuals)]
        reach = int(np.argmax(products <= 0))
        return self.fit.variance * (1 + 2 * float(products[1:reach].sum() / (products[0] or 1.0)))

    def _test(self, extra: Array) -> tuple[Array, float]:
        """Return the coefficients of the slopes and of `extra`, and the chance of the gain."""
        _, before = _regress(self._white_slopes, self.fit.residuals)
        terms, after = _regress(np.hstack((self._white_slopes, extra)), self.fit.residuals)
        return terms, float(chdtrc(extra.shape[1], max(before - after, 0.0) / self._variance))

    def _explained(self, extra: Sequence[Array]) -> Pattern:
        terms, chance = self._test(np.array([self.fit.whitener(column) for column in extra]).T)
        change = np.array([*self._slopes, *extra]).T @ terms
        return Pattern(
            math.sqrt(change @ change / len(change)) / self.fit.series.smooth.spread, chance
        )


def _regress(columns: Array, target: Array) -> tuple[Array, float]:
    """Return the least-squares coefficients, and the sum of squares that is left."""
    gram = columns.T @ columns
    sizes = np.sqrt(np.diag(gram))
    sizes = np.where(sizes > 0, sizes, 1.0)
    scaled = gram / np.outer(sizes, sizes) + 1e-9 * np.eye(len(sizes))
    terms = np.linalg.solve(scaled, columns.T @ target / sizes) / sizes
    left = target - columns @ terms
    return terms, float(left @ left)
