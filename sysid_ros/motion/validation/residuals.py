"""Patterns in what a model leaves unexplained: how sure each is, and how large."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np
from scipy.special import chdtrc

from sysid_ros.data.arrays import inverse_gram
from sysid_ros.data.log import Array
from sysid_ros.motion.estimation.objective import CORE, AxisFit
from sysid_ros.motion.estimation.series import Mask


@dataclass(frozen=True)
class ScoreTest:
    """A finding's size, as a share of something, and the chance that noise alone gave it."""

    size: float
    chance: float


@dataclass(frozen=True, eq=False)
class ResidualTerm:
    """One more parameter, as estimated beside those of a fit.

    Attributes:
        error: The standard error of `value`.
        effect: What each unit of it adds to the steady gain, the time constant and the delay.
    """

    value: float
    error: float
    effect: Array

    @property
    def chance(self) -> float:
        """That noise alone gives so large a value."""
        return float(chdtrc(1, (self.value / self.error) ** 2))

    @property
    def interval(self) -> tuple[float, float]:
        return self.value - 1.96 * self.error, self.value + 1.96 * self.error


@dataclass(frozen=True, eq=False)
class Residuals:
    """Score tests: each asks how much better the fit would be with a few more terms."""

    fit: AxisFit

    def against_velocity(self) -> ScoreTest:
        """The error explained by an offset and a curve in the velocity, over its spread."""
        v = self.fit.predicted
        return self._explained([np.ones(len(v)), np.abs(v), v * np.abs(v)])

    def against_command(self) -> ScoreTest:
        """The error explained by a dead-band, a curve or asymmetry, over the velocity's spread."""
        series, model = self.fit.series, self.fit.model.linear
        shapes = (np.sign, np.abs, lambda a: a * np.abs(a))
        return self._explained([series.reshaped(shape).predict(model) for shape in shapes])

    def between(self, part: Mask) -> ScoreTest:
        """The relative difference, in steady gain or response time, of a part from the rest."""
        model, (gain, lag) = self.fit.model, self._slopes[:2]
        terms, chance = self._test([column * part for column in self.white_slopes[:2]])
        if not (gain.any() and lag.any()):
            return ScoreTest(0.0, 1.0)
        time = max(model.response_time, 2 * self.fit.series.step)
        return ScoreTest(max(abs(terms[-2] / model.steady_gain), abs(terms[-1] / time)), chance)

    def term(self, column: Array) -> ResidualTerm:
        """Estimate the parameter by which `column` is the whitened prediction's derivative."""
        gram, cross = self._sums
        beside = np.array([slope @ column for slope in self.white_slopes])
        shared, power = inverse_gram(gram) @ beside, float(column @ column)
        own = max(power - float(shared @ beside), 1e-9 * power, 1e-200)
        value = float(column @ self.fit.residuals - shared @ cross) / own
        return ResidualTerm(value, math.sqrt(self.fit.slow_variance / own), -shared[:CORE])

    @cached_property
    def _sums(self) -> tuple[Array, Array]:
        return self._normal_equations(self.white_slopes)

    def _normal_equations(self, columns: Sequence[Array]) -> tuple[Array, Array]:
        # Column by column, since a long log has no room for a copy of them all.
        gram = np.zeros((len(columns), len(columns)))
        for i, j in combinations_with_replacement(range(len(columns)), 2):
            gram[i, j] = gram[j, i] = columns[i] @ columns[j]
        return gram, np.array([column @ self.fit.residuals for column in columns])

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
    def white_slopes(self) -> list[Array]:
        """The same, filtered as the residuals are."""
        return [self.fit.whitener(slope) for slope in self._slopes]

    def _test(self, extra: Sequence[Array]) -> tuple[Array, float]:
        """Return the coefficients of the slopes and of `extra`, and the chance of the gain."""
        gram, cross = self._normal_equations([*self.white_slopes, *extra])
        own = len(self.white_slopes)
        before = cross[:own] @ inverse_gram(gram[:own, :own]) @ cross[:own]
        terms = inverse_gram(gram) @ cross
        gain = max(float(terms @ cross - before), 0.0)
        return terms, float(chdtrc(len(extra), gain / self.fit.slow_variance))

    def _explained(self, extra: Sequence[Array]) -> ScoreTest:
        terms, chance = self._test([self.fit.whitener(column) for column in extra])
        change = np.zeros(len(self.fit.series))
        for term, column in zip(terms, (*self._slopes, *extra), strict=True):
            change += term * column
        return ScoreTest(
            math.sqrt(change @ change / len(change)) / self.fit.series.smooth.std, chance
        )
