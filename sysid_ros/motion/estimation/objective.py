"""The least-squares cost of a model on a series, and its minimisation."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft
from scipy.optimize import least_squares

from sysid_ros.data.arrays import inverse_gram
from sysid_ros.data.log import Array
from sysid_ros.effects import EFFECTS, in_stage
from sysid_ros.effects.deadbands import FRICTION
from sysid_ros.effects.definition import LAG_BOUNDS, LONGEST_DELAY, Stage
from sysid_ros.identify import autocorrelation
from sysid_ros.motion.dynamics.lag import recurrence
from sysid_ros.motion.dynamics.response import Simulation, friction_of
from sysid_ros.motion.estimation.innovation_filter import InnovationFilter
from sysid_ros.motion.estimation.series import Mask, Series
from sysid_ros.motion.model import AxisModel

# A parameter vector has these, then a number for each effect. That of a prediction-error fit ends
# with the log of process over reading noise variance.
GAIN, LAG, DELAY = range(3)
CORE = 3
LOWER = (-math.inf, LAG_BOUNDS[0], 0.0)
UPPER = (math.inf, LAG_BOUNDS[1], LONGEST_DELAY)
_RATIO = 14.0

WHITE_LAGS = 20
WHITE_LIMIT = 4.0  # standard deviations of an autocorrelation
_SLOWEST = 40  # errors that last over a 40th of the series are the model's, and no noise
_EXACT = 1e-5  # of the velocity's standard deviation
MANY = 20_000  # samples, from which the solver works on sums and spares its last step
FEW = 5000  # the same, for a fit that need only be told from a rival
_CLOSE = 0.01  # variances of one residual
_ROUGH = 0.03  # of the difference from a rival's cost
_BEHIND = 1.2  # times a rival's cost, from which a fit can be ten times rougher


@dataclass(frozen=True, eq=False)
class AxisFit:
    """A parameter vector `theta` on a series, with its residuals, cost and Jacobian.

    Attributes:
        effects: The names of the parameters that follow the first three.
        pinned: Effects whose numbers are known from elsewhere.
        near: The simulation of the fit that this one was made from, which speeds up its own.
    """

    series: Series
    theta: Array
    effects: tuple[str, ...] = ()
    pinned: frozenset[str] = frozenset()
    full_command: float = 1.0
    near: Simulation | None = None

    @classmethod
    def of(
        cls,
        series: Series,
        model: AxisModel,
        pinned: Iterable[str] = (),
        ratio: Iterable[float] = (),
    ) -> 'AxisFit':
        """Return the output-error fit at `model`, or with a `ratio` the prediction-error fit."""
        theta = (
            model.steady_gain,
            model.time_constant,
            model.delay,
            *model.effects.values(),
            *ratio,
        )
        pins = frozenset(pinned).intersection(model.effects)
        fit = cls(series, np.array(theta), tuple(model.effects), pins, model.full_command)
        return fit.at(fit.theta)

    @property
    def size(self) -> int:
        """The number of the model's parameters."""
        return CORE + len(self.effects)

    @cached_property
    def model(self) -> AxisModel:
        gain, lag, delay, *values = self.theta[: self.size].tolist()
        effects = dict(zip(self.effects, values, strict=True))
        return AxisModel(gain, lag, delay, effects, self.full_command)

    @property
    def is_predictive(self) -> bool:
        """Whether the loss is the prediction error, rather than the output error."""
        return len(self.theta) > self.size

    @property
    def free(self) -> list[int]:
        """The indices of the model's parameters that are neither pinned nor thresholds."""
        fixed = self.pinned | {name for name in self.effects if EFFECTS[name].is_threshold}
        return [i for i in range(self.size) if i < CORE or self.effects[i - CORE] not in fixed]

    @property
    def process_share(self) -> float:
        """The share of the noise's variance that is process noise."""
        return 1 / (1 + math.exp(-self.theta[-1])) if self.is_predictive else 0.0

    @cached_property
    def innovation_filter(self) -> InnovationFilter:
        return InnovationFilter.of(self.series, self.theta[LAG], self.process_share)

    @cached_property
    def simulation(self) -> Simulation:
        return self.series.simulate(self.model, self.near)

    @cached_property
    def predicted(self) -> Array:
        """The model's velocity at each sample, simulated from the commands alone."""
        return self.series.predict(self.model, self.simulation if self.effects else None)

    @cached_property
    def residuals(self) -> Array:
        """The errors after the innovation filter, whose sum of squares is the cost."""
        errors = self.series.values - self.predicted
        if self.is_predictive and in_stage(Stage.VELOCITY, self.effects) == (FRICTION,):
            errors += self._misplaced_friction()
        return self.innovation_filter(errors)

    def _misplaced_friction(self) -> Array:
        """Return what a predictor gains where the readings show which way friction pulls."""
        series, model, seen = self.series, self.model, self.series.directions
        poles = (
            np.exp(-series.steps / model.time_constant)
            if series.from_pose
            else self.innovation_filter.poles
        )
        lost = series.predict(model.without(FRICTION.name)) - self.predicted
        wrong = (1 - poles) * friction_of(model) * seen - lost
        wrong[1:] += poles[1:] * lost[:-1]
        return recurrence(poles, wrong * series.one_way)

    @cached_property
    def cost(self) -> float:
        return float(self.residuals @ self.residuals)

    @property
    def variance(self) -> float:
        """The variance of one residual; never quite zero."""
        spare = max(1, len(self.series) - len(self.series.firsts) - len(self.theta))
        return max(self.cost / spare, (1e-10 * self.series.std) ** 2, 1e-200)

    @cached_property
    def long_run_variance(self) -> float:
        """The residuals' long-run variance: what a slow term could explain by chance."""
        if self.is_predictive and self.is_white:
            return self.variance
        count = len(self.residuals)
        size = next_fast_len(count + count // _SLOWEST + 1, real=True)
        products = irfft(np.abs(rfft(self.residuals, size)) ** 2, size)[: count // _SLOWEST + 1]
        reach = int(np.argmax(np.append(products, 0.0) <= 0))
        return self.variance * (1 + 2 * float(products[1:reach].sum() / (products[0] or 1.0)))

    @property
    def is_exact(self) -> bool:
        """Whether the data are free of noise."""
        return math.sqrt(self.variance) <= _EXACT * self.series.std

    @cached_property
    def autocorrelation_peak(self) -> float:
        """The residuals' largest autocorrelation."""
        counted = self.residuals[~self.series.is_start]
        return float(np.abs(autocorrelation(counted, WHITE_LAGS)).max())

    @property
    def is_white(self) -> bool:
        """Whether no autocorrelation of the residuals is significant."""
        return self.autocorrelation_peak < WHITE_LIMIT / math.sqrt(len(self.series))

    @property
    def scales(self) -> Array:
        """For each parameter, the size of a change that would matter."""
        time = self.theta[LAG] + self.series.step
        values = zip(self.effects, self.theta[CORE:], strict=False)
        extra = (EFFECTS[name].scale(self.series, value) for name, value in values)
        sizes = (abs(self.theta[GAIN]) or 1.0, time, min(time, 0.3), *extra, 10.0)
        return np.array(sizes[: len(self.theta)])

    @property
    def bounds(self) -> tuple[Array, Array]:
        """The least and the greatest value of each parameter."""
        ends = [*zip(LOWER, UPPER, strict=True)]
        ends += (EFFECTS[name].bounds(self.series) for name in self.effects)
        low, high = np.array([*ends, (-_RATIO, _RATIO)][: len(self.theta)]).T
        return low, high

    def at(self, theta: Array) -> 'AxisFit':
        """Return the fit at other parameters, brought within their bounds."""
        return self._lend_to(replace(self, theta=np.clip(theta, *self.bounds)))

    def of_model(self, model: AxisModel) -> 'AxisFit':
        """Return the fit of another model, under the same loss."""
        fit = AxisFit.of(self.series, model, self.pinned, self.theta[self.size :])
        return self._lend_to(fit)

    def with_parameter(self, index: int, value: float) -> 'AxisFit':
        """Return the fit with one parameter set to a value, which may lie out of bounds."""
        theta = self.theta.copy()
        theta[index] = value
        moved = replace(self, theta=theta)
        # Spare it the work that this parameter does not change.
        if index >= self.size:
            moved.__dict__['predicted'] = self.predicted
        elif index != LAG:
            moved.__dict__['innovation_filter'] = self.innovation_filter
        return self._lend_to(moved)

    def _lend_to(self, new: 'AxisFit') -> 'AxisFit':
        """Return a new fit of the same series, with what it can use of this one's work."""
        known = self.__dict__
        new.__dict__['near'] = known.get('simulation', self.near)
        same = (new.theta[LAG], new.process_share) == (self.theta[LAG], self.process_share)
        if same and 'innovation_filter' in known:
            new.__dict__['innovation_filter'] = known['innovation_filter']
        return new

    def differentiate(self, free: Iterable[int]) -> Array:
        """Return the residuals' derivatives by the `free` parameters, shape (n, len(free))."""
        indices, scales, residuals = list(free), self.scales, self.residuals
        columns = np.empty((len(indices), len(self.series)))
        for column, index in zip(columns, indices, strict=True):
            step = (1e-4 if index >= self.size else 1e-6) * scales[index]
            moved = self.with_parameter(index, self.theta[index] + step)
            np.subtract(moved.residuals, residuals, out=column)
            np.divide(column, step, out=column)
        return columns.T

    @cached_property
    def jacobian(self) -> Array:
        """The Jacobian of the `free` parameters."""
        known = self.__dict__.get('full_jacobian')
        return self.differentiate(self.free) if known is None else known[:, : len(self.free)]

    @cached_property
    def full_jacobian(self) -> Array:
        """The Jacobian of the `free` parameters, and of any noise ratio as its last column."""
        known, noise = self.__dict__.get('jacobian'), range(self.size, len(self.theta))
        if known is None:
            return self.differentiate((*self.free, *noise))
        return np.hstack((known, self.differentiate(noise))) if noise else known

    def release(self, *names: str) -> None:
        """Free the named cached arrays, or all. They are computed again if they are needed."""
        for name in names or (
            'jacobian',
            'full_jacobian',
            'innovation_filter',
            'predicted',
            'residuals',
            'simulation',
            'near',
        ):
            self.__dict__.pop(name, None)

    def negligible(self, rival: float) -> float:
        """Return the change of the cost that is too small to bear on a comparison with a rival."""
        share = _ROUGH if self.cost < _BEHIND * rival else 10 * _ROUGH
        return share * abs(self.cost - rival) if rival and len(self.series) >= FEW else 0.0

    def optimised(
        self, fixed: Sequence[int] = (), rounds: int = 60, rival: float = 0.0
    ) -> 'AxisFit':
        """Return the local minimum of the cost, with the `fixed` parameters as they are.

        On many samples, it is enough to know how the cost compares with that of a `rival`.
        """
        free = [i for i in (*self.free, *range(self.size, len(self.theta))) if i not in fixed]
        inside = (np.clip(self.theta, *self.bounds) == self.theta).all()
        latest = best = self if inside else self.at(self.theta)
        # Offset from zero, since the solver sizes its first step by the starting point.
        origin, scales = best.theta - best.scales * 0.25, best.scales[free]
        unit, bounds = math.sqrt(best.cost), self.bounds
        if not 0 < unit < math.inf:
            return best

        def at(x: Array) -> 'AxisFit':
            nonlocal latest, best
            theta = latest.theta.copy()
            theta[free] = origin[free] + x * scales
            theta = np.clip(theta, *bounds)
            # The start comes back from the solver with rounding errors.
            moves = np.abs(theta - latest.theta)[free] > 1e-14 * scales
            if moves.any() and np.isfinite(theta).all():
                latest = best._lend_to(replace(self, theta=theta))
            if latest.cost < best.cost:
                if condensed:
                    best.release('full_jacobian')  # it is large
                best = latest
            return latest

        condensed = len(self.series) >= (FEW if rival else MANY)

        def residuals(x: Array) -> Array:
            if not condensed:
                return at(x).residuals / unit
            return np.append(math.sqrt(at(x).cost) / unit, np.zeros(len(free)))

        def jacobian(x: Array) -> Array:
            fit = at(x)
            if not condensed:
                return fit.differentiate(free) * (scales / unit)
            columns = fit.differentiate(free) if fixed else fit.full_jacobian
            rows = _condense(columns, fit.residuals) * (scales / unit)
            enough = max(_CLOSE * fit.cost / len(self.series), fit.negligible(rival))
            if _predicted_decrease(rows, x <= low, x >= high) * fit.cost <= enough:
                raise _CloseEnoughError
            return rows

        low, high = ((ends[free] - origin[free]) / scales for ends in bounds)
        with suppress(_CloseEnoughError):
            least_squares(
                residuals,
                np.clip(np.full(len(free), 0.25), low, high),
                jacobian,
                (low, high),
                method='dogbox',
                # A small part of one standard error.
                ftol=_CLOSE / len(self.series),
                xtol=1e-8 if best.cost < 1e-4 * len(self.series) * self.series.std**2 else 1e-6,
                gtol=1e-14,
                max_nfev=rounds,
            )
        if condensed and best is not self:
            self.release()
        return best


class _CloseEnoughError(Exception):
    """Ends the solver, which would take another step to find that it gains nothing."""


def _condense(jacobian: Array, residuals: Array) -> Array:
    """Return the k + 1 rows that a Jacobian has in a basis that begins with the residuals."""
    along = residuals @ jacobian / (math.sqrt(residuals @ residuals) or 1.0)
    gram = jacobian.T @ jacobian
    if not np.isfinite(gram).all():
        raise _CloseEnoughError
    sizes = np.sqrt(np.diag(gram)) + 1e-150
    values, vectors = np.linalg.eigh((gram - np.outer(along, along)) / np.outer(sizes, sizes))
    return np.vstack((along, np.sqrt(np.abs(values))[:, None] * vectors.T * sizes))


def _predicted_decrease(rows: Array, at_low: Mask, at_high: Mask) -> float:
    """Return the share of the cost that a Gauss-Newton step within the bounds would save."""
    rows = rows[:, ~np.where(rows[0] > 0, at_low, at_high)]
    return float(rows[0] @ inverse_gram(rows.T @ rows) @ rows[0])
