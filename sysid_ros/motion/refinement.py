"""The fit to a whole series, by output error or by prediction error."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.optimize import least_squares

from sysid_ros.identify import autocorrelation
from sysid_ros.motion.log import Array
from sysid_ros.motion.model import AxisModel
from sysid_ros.motion.noise import Whitener
from sysid_ros.motion.series import Series

# The entries of a parameter vector. The last is the log of process over reading noise variance,
# and only a prediction-error fit has it.
GAIN, LAG, DELAY, RATIO = range(4)
LOWER = np.array((-np.inf, 1e-3, 0.0, -14.0))
UPPER = np.array((np.inf, 100.0, 3.0, 14.0))

WHITE_LAGS = 20
WHITE_LIMIT = 4.0  # standard deviations of an autocorrelation
_EXACT = 1e-5  # of the velocity's spread
_GRID_DELAYS = np.arange(51) * 0.04
_GRID_LAGS = (0.03, 0.1, 0.3, 1.0, 3.0)
_GRID_RATIOS = (-10.0, -6.0, -3.0, 0.0, 3.0, 7.0)


@dataclass(frozen=True, eq=False)
class Fit:
    """Parameters, and how they explain a series."""

    series: Series
    theta: Array

    @property
    def model(self) -> AxisModel:
        return AxisModel(*self.theta[:RATIO])

    @property
    def predictive(self) -> bool:
        """Whether the loss is the prediction error, rather than the output error."""
        return len(self.theta) > RATIO

    @property
    def share(self) -> float:
        """The share of the noise's variance that is process noise."""
        return 1 / (1 + math.exp(-self.theta[RATIO])) if self.predictive else 0.0

    @cached_property
    def whitener(self) -> Whitener:
        return Whitener.of(self.series, self.theta[LAG], self.share)

    @cached_property
    def residuals(self) -> Array:
        return self.whitener(self.series.values - self.series.predict(self.model))

    @cached_property
    def cost(self) -> float:
        return float(self.residuals @ self.residuals)

    @property
    def variance(self) -> float:
        """Of one residual; never quite zero."""
        spare = max(1, int((~self.series.fresh).sum()) - len(self.theta))
        return max(self.cost / spare, (1e-10 * self.series.spread) ** 2, 1e-200)

    @property
    def exact(self) -> bool:
        """Whether the data are free of noise."""
        return math.sqrt(self.variance) <= _EXACT * self.series.spread

    @cached_property
    def colour(self) -> float:
        """The residuals' largest autocorrelation."""
        counted = self.residuals[~self.series.fresh]
        return float(np.abs(autocorrelation(counted, WHITE_LAGS)).max())

    @property
    def white(self) -> bool:
        return self.colour < WHITE_LIMIT / math.sqrt(len(self.series))

    @property
    def scales(self) -> Array:
        """A change of each parameter that would matter."""
        time = self.theta[LAG] + self.series.step
        sizes = (abs(self.theta[GAIN]) or 1.0, time, min(time, 0.3), 10.0)
        return np.array(sizes[: len(self.theta)])

    def moved(self, index: int, value: float) -> 'Fit':
        theta = self.theta.copy()
        theta[index] = value
        return replace(self, theta=theta)

    def jacobian(self, free: Iterable[int]) -> Array:
        """Return the residuals' derivatives by the `free` parameters, shape (n, len(free))."""
        columns = []
        for index in free:
            step = (1e-4 if index == RATIO else 1e-6) * self.scales[index]
            moved = self.moved(index, self.theta[index] + step)
            columns.append((moved.residuals - self.residuals) / step)
        return np.array(columns).T

    def optimised(self, fixed: Sequence[int] = ()) -> 'Fit':
        """Return the nearest fit of least cost, with the `fixed` parameters as they are."""
        free = [index for index in range(len(self.theta)) if index not in fixed]
        latest = best = replace(self, theta=_bounded(self.theta))
        # Offset from zero, since the solver sizes its first step by the starting point.
        origin, scales = best.theta - best.scales * 0.25, best.scales[free]
        unit = math.sqrt(best.cost)
        if not 0 < unit < math.inf:
            return best

        def at(x: Array) -> 'Fit':
            nonlocal latest, best
            theta = latest.theta.copy()
            theta[free] = origin[free] + x * scales
            theta = _bounded(theta)
            if (theta != latest.theta).any() and np.isfinite(theta).all():
                latest = replace(self, theta=theta)
            if latest.cost < best.cost:
                best = latest
            return latest

        low, high = ((ends[free] - origin[free]) / scales for ends in (LOWER, UPPER))
        least_squares(
            lambda x: at(x).residuals / unit,
            np.clip(np.full(len(free), 0.25), low, high),
            lambda x: at(x).jacobian(free) * (scales / unit),
            (low, high),
            method='dogbox',
            ftol=0.01 / len(self.series),  # a small part of one standard error
            xtol=1e-8 if best.cost < 1e-4 * len(self.series) * self.series.spread**2 else 1e-6,
            gtol=1e-14,
            max_nfev=60,
        )
        return best


def _bounded(theta: Array) -> Array:
    return np.clip(theta, LOWER[: len(theta)], UPPER[: len(theta)])


def by_output_error(series: Series, start: AxisModel) -> Fit:
    """Return the model near `start` whose free run is closest to the series."""
    return Fit(series.smooth, _vector(start)).optimised()


def by_prediction_error(series: Series, start: AxisModel) -> Fit:
    """Return the model and noise near `start` under which the series is most likely."""
    starts = (Fit(series, np.append(_vector(start), ratio)) for ratio in _GRID_RATIOS)
    return min(starts, key=lambda fit: fit.cost).optimised()


def search(series: Series, hint: AxisModel | None = None) -> Fit:
    """Return the output-error fit over all delays, started from `hint` and from a grid."""
    starts = _grid_minima(series.smooth)
    if hint:
        same = [i for i, start in enumerate(starts) if abs(start.delay - hint.delay) < 0.15]
        if same:
            pair = (starts[same[0]], hint)
            starts[same[0]] = min(pair, key=lambda model: Fit(series.smooth, _vector(model)).cost)
        else:
            starts.append(hint)
    fits = [by_output_error(series, start) for start in starts]
    # Periodic commands fit as well a period later, or half a period with the sign turned.
    least = min(fit.cost + fit.variance * 1e-3 for fit in fits)
    return min((fit for fit in fits if fit.cost <= 1.1 * least), key=lambda f: _rank(f, least))


def _rank(fit: Fit, least: float) -> float:
    """Weigh a fit's cost against its delay: a second more must fit a tenth better."""
    return fit.cost / least + 0.1 * fit.model.delay


def _vector(model: AxisModel) -> Array:
    return _bounded(np.array((model.steady_gain, model.time_constant, model.delay)))


def _grid_minima(series: Series) -> list[AxisModel]:
    """Return the best model at each delay that beats its neighbours and may beat all."""
    stride = max(1, min(round(0.1 / series.step), len(series) // 300), len(series) // 10_000)
    cross = np.zeros((len(_GRID_LAGS), len(_GRID_DELAYS)))
    power, total = np.full(cross.shape, 1e-200), 0.0
    for piece in series.pieces:
        times, values = piece.centres[::stride] - _GRID_DELAYS[:, None], piece.values[::stride]
        total += float(values @ values)
        for row, lag in enumerate(_GRID_LAGS):
            response = piece.commands.lagged(lag, times)
            cross[row] += response @ values
            power[row] += np.einsum('ij,ij->i', response, response)
    gains = np.where(power > 1e-12 * power.max(), cross / power, 0.0)
    costs = total - gains * cross
    rows, profile = costs.argmin(axis=0), costs.min(axis=0)
    found: list[int] = []
    for column in np.argsort(profile * (1 + 0.1 * _GRID_DELAYS), kind='stable'):
        if found and (len(found) == 3 or profile[column] > profile.min() + 0.05 * total):
            break
        if not found or all(_ridge_between(profile, column, other, total) for other in found):
            found.append(column)
    return [
        AxisModel(gains[rows[column], column], _GRID_LAGS[rows[column]], _GRID_DELAYS[column])
        for column in found
    ]


def _ridge_between(profile: Array, first: int, second: int, total: float) -> bool:
    between = profile[min(first, second) : max(first, second) + 1]
    return bool(between.max() > max(between[0], between[-1]) + 0.01 * total)


def refine(series: Series, free_run: Fit) -> tuple[Fit, Fit]:
    """Return the fit to publish, and the prediction-error fit, which describes the noise.

    Prediction error is the more precise, and stays right under feedback, but only while its noise
    model holds. So it is taken when its innovations are white, and output error otherwise.
    """
    predictive = by_prediction_error(series, free_run.model)
    return (predictive if predictive.white and not free_run.exact else free_run), predictive
