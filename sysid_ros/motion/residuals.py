"""Patterns in what a model leaves unexplained: how sure each is, and how large."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtrc

from sysid_ros.motion.log import Array
from sysid_ros.motion.objective import Fit
from sysid_ros.motion.regression import regress
from sysid_ros.motion.series import Mask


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
        v = self.fit.predicted
        return self._explained([np.ones(len(v)), np.abs(v), v * np.abs(v)])

    def against_command(self) -> Pattern:
        """The error explained by a dead-band, a curve or asymmetry, over the velocity's spread."""
        series, model = self.fit.series, self.fit.model.linear
        shapes = (np.sign, np.abs, lambda a: a * np.abs(a))
        return self._explained([series.reshaped(shape).predict(model) for shape in shapes])

    def between(self, part: Mask) -> Pattern:
        """The relative difference, in steady gain or response time, of a part from the rest."""
        model, (gain, lag, *_) = self.fit.model, self._slopes
        extra = [self._white_slopes[:, 0] * part, self._white_slopes[:, 1] * part]
        terms, chance = self._test(np.array(extra).T)
        if not (gain.any() and lag.any()):
            return Pattern(0.0, 1.0)
        time = max(model.response_time, 2 * self.fit.series.step)
        return Pattern(max(abs(terms[-2] / model.steady_gain), abs(terms[-1] / time)), chance)

    @cached_property
    def _slopes(self) -> list[Array]:
        """The simulated velocity's derivatives by the model's parameters."""
        fit, slopes = self.fit, []
        for index in fit.free:
            step = 1e-6 * fit.scales[index]
            moved = fit.moved(index, fit.theta[index] + step)
            slopes.append((moved.predicted - fit.predicted) / step)
        return slopes

    @cached_property
    def _white_slopes(self) -> Array:
        return np.array([self.fit.whitener(slope) for slope in self._slopes]).T

    def _test(self, extra: Array) -> tuple[Array, float]:
        """Return the coefficients of the slopes and of `extra`, and the chance of the gain."""
        _, before = regress(self._white_slopes, self.fit.residuals)
        terms, after = regress(np.hstack((self._white_slopes, extra)), self.fit.residuals)
        return terms, float(
            chdtrc(extra.shape[1], max(before - after, 0.0) / self.fit.slow_variance)
        )

    def _explained(self, extra: Sequence[Array]) -> Pattern:
        terms, chance = self._test(np.array([self.fit.whitener(column) for column in extra]).T)
        change = np.array([*self._slopes, *extra]).T @ terms
        return Pattern(
            math.sqrt(change @ change / len(change)) / self.fit.series.smooth.spread, chance
        )
