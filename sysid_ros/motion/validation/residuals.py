"""Score tests for patterns in a fit's residuals."""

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
    """The result of a score test: the pattern's relative size, and its p-value."""

    size: float
    p_value: float


@dataclass(frozen=True, eq=False)
class ResidualTerm:
    """An additional parameter, estimated from a fit's residuals beside the fit's own.

    Attributes:
        error: The standard error of `value`.
        effect: What each unit of it adds to the steady gain, the time constant and the delay.
    """

    value: float
    error: float
    effect: Array

    @property
    def p_value(self) -> float:
        """The probability that noise alone gives so large a value."""
        return float(chdtrc(1, (self.value / self.error) ** 2))

    @property
    def interval(self) -> tuple[float, float]:
        return self.value - 1.96 * self.error, self.value + 1.96 * self.error


@dataclass(frozen=True, eq=False)
class Residuals:
    """Score tests on a fit: each asks how much better it would be with a few more terms."""

    fit: AxisFit

    def against_velocity(self) -> ScoreTest:
        """Test for an offset and a curve in the velocity."""
        v = self.fit.predicted
        return self._explained([np.ones(len(v)), np.abs(v), v * np.abs(v)])

    def against_command(self) -> ScoreTest:
        """Test for a dead-band, a curve or an asymmetry in the command."""
        series, model = self.fit.series, self.fit.model.linear
        shapes = (np.sign, np.abs, lambda a: a * np.abs(a))
        return self._explained([series.reshaped(shape).predict(model) for shape in shapes])

    def between(self, part: Mask) -> ScoreTest:
        """Test whether a part of the samples has another steady gain or response time."""
        model, (gain, lag) = self.fit.model, self._derivatives[:2]
        terms, p_value = self._test([column * part for column in self.filtered_derivatives[:2]])
        if not (gain.any() and lag.any()):
            return ScoreTest(0.0, 1.0)
        time = max(model.response_time, 2 * self.fit.series.step)
        return ScoreTest(max(abs(terms[-2] / model.steady_gain), abs(terms[-1] / time)), p_value)

    def term(self, column: Array) -> ResidualTerm:
        """Estimate the parameter by which `column` is the whitened prediction's derivative."""
        gram, cross = self._sums
        beside = np.array([derivative @ column for derivative in self.filtered_derivatives])
        shared, power = inverse_gram(gram) @ beside, float(column @ column)
        own = max(power - float(shared @ beside), 1e-9 * power, 1e-200)
        value = float(column @ self.fit.residuals - shared @ cross) / own
        return ResidualTerm(value, math.sqrt(self.fit.long_run_variance / own), -shared[:CORE])

    @cached_property
    def _sums(self) -> tuple[Array, Array]:
        return normal_equations(self.filtered_derivatives, self.fit.residuals)

    @cached_property
    def _derivatives(self) -> list[Array]:
        """The simulated velocity's derivatives by the model's parameters."""
        fit, derivatives = self.fit, []
        for index in fit.free:
            step = 1e-6 * fit.scales[index]
            moved = fit.with_parameter(index, fit.theta[index] + step)
            derivatives.append((moved.predicted - fit.predicted) / step)
        return derivatives

    @cached_property
    def filtered_derivatives(self) -> list[Array]:
        """The simulated velocity's derivatives, filtered as the residuals are."""
        return [self.fit.innovation_filter(derivative) for derivative in self._derivatives]

    def _test(self, extra: Sequence[Array]) -> tuple[Array, float]:
        """Return the coefficients of the derivatives and of `extra`, and the p-value of `extra`."""
        gram, cross = normal_equations([*self.filtered_derivatives, *extra], self.fit.residuals)
        own = len(self.filtered_derivatives)
        before = cross[:own] @ inverse_gram(gram[:own, :own]) @ cross[:own]
        terms = inverse_gram(gram) @ cross
        gain = max(float(terms @ cross - before), 0.0)
        return terms, float(chdtrc(len(extra), gain / self.fit.long_run_variance))

    def _explained(self, extra: Sequence[Array]) -> ScoreTest:
        """Test more terms. The size is their RMS over the velocity's standard deviation."""
        terms, p_value = self._test([self.fit.innovation_filter(column) for column in extra])
        change = np.zeros(len(self.fit.series))
        for term, column in zip(terms, (*self._derivatives, *extra), strict=True):
            change += term * column
        return ScoreTest(
            math.sqrt(change @ change / len(change)) / self.fit.series.smooth.std, p_value
        )


def normal_equations(columns: Sequence[Array], residuals: Array) -> tuple[Array, Array]:
    """Return XᵀX and Xᵀr, column by column, since a long log has no room for a copy of X."""
    gram = np.zeros((len(columns), len(columns)))
    for i, j in combinations_with_replacement(range(len(columns)), 2):
        gram[i, j] = gram[j, i] = columns[i] @ columns[j]
    return gram, np.array([column @ residuals for column in columns])
