"""Confidence intervals of a fit's parameters, from its covariance or its profile likelihood."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.fft import dct
from scipy.special import stdtrit

from sysid_ros.data.estimate import Estimate
from sysid_ros.data.log import Array
from sysid_ros.effects import EFFECTS
from sysid_ros.effects.definition import Effect
from sysid_ros.motion.estimation.deadband_search import edge_range
from sysid_ros.motion.estimation.objective import (
    CORE,
    DELAY,
    GAIN,
    LAG,
    LOWER,
    MANY,
    UPPER,
    AxisFit,
)
from sysid_ros.motion.model import AxisModel
from sysid_ros.motion.result.estimates import Covariance

NAMES = ('steady_gain', 'time_constant', 'delay', 'response_time')
_COMBINE = np.array(((1.0, 0, 0), (0, 1, 0), (0, 0, 1), (0, 1, 1)))  # NAMES from the parameters
_CURVED = 0.12  # relative standard error of the time constant, past which the cost is no parabola
_REAL_DELAY = 3.3  # standard errors at which a delay of less than one step is believed
_BLOCKS = 1 << 15
_SHIFT = 1.5  # below 1.96, since the difference that widens an interval is itself part of the error


@dataclass(frozen=True, eq=False)
class Intervals:
    """A model with 95 % intervals.

    Attributes:
        low: With `high`, in the order of NAMES.
        matrix: The covariance of the first three of those.
        extra: The numbers of the effects, by their keys in a result.
    """

    model: AxisModel
    low: Array
    high: Array
    matrix: Array
    extra: Mapping[str, Estimate]

    @property
    def values(self) -> Array:
        """The estimates, in the order of NAMES."""
        return _values(self.model)

    def estimate(self, name: str) -> Estimate:
        """Return one of NAMES with its interval."""
        index = NAMES.index(name)
        return Estimate(*(float(row[index]) for row in (self.values, self.low, self.high)))

    def half_width(self, name: str) -> float:
        """Return half the width of the interval of one of NAMES."""
        index = NAMES.index(name)
        return float(self.high[index] - self.low[index]) / 2

    @property
    def covariance(self) -> Covariance:
        return Covariance(NAMES[:CORE], tuple(map(tuple, self.matrix.tolist())))

    def recentred(self, model: AxisModel) -> 'Intervals':
        """Return the intervals of a less efficient estimate from the same data.

        Its variance is the efficient estimate's plus that of their difference (Hausman, 1978),
        for which the difference seen stands in.
        """
        values = _values(model)
        shift = values - self.values
        low = values - np.hypot(self.values - self.low, _SHIFT * shift)
        high = values + np.hypot(self.high - self.values, _SHIFT * shift)
        matrix = self.matrix + np.outer(shift[:CORE], shift[:CORE])
        return replace(self, model=model, low=_clip_to_physical(low), high=high, matrix=matrix)

    def shifted(self, shift: Array) -> 'Intervals':
        """Return the intervals moved by a change of steady gain, time constant and delay."""
        change = _COMBINE @ shift
        return replace(self, low=_clip_to_physical(self.low + change), high=self.high + change)

    def with_nuisance(self, effect: Array, low: float, high: float) -> 'Intervals':
        """Return the intervals, widened for a nuisance parameter between `low` and `high`.

        Each unit of it adds `effect` to the steady gain, the time constant and the delay.
        """
        change, values = _COMBINE @ effect, self.values
        centre, half = values + change * (low + high) / 2, change * (high - low) / 2
        below, above = (np.hypot(end - values, half) for end in (self.low, self.high))
        # The change is linearised, and cannot be trusted to take the gain through zero.
        lowest = np.maximum(centre - below, (values[GAIN] / 10, 0.0, 0.0, 0.0))
        return self.union(replace(self, low=lowest, high=centre + above))

    def union(self, other: 'Intervals') -> 'Intervals':
        """Return the least intervals that contain both these and the other's."""
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return replace(self, low=low, high=high)


def _values(model: AxisModel) -> Array:
    return np.array((model.steady_gain, model.time_constant, model.delay, model.response_time))


def intervals(fit: AxisFit) -> Intervals:
    """Return the fit's intervals. A delay that the data do not show is stated as zero."""
    result = _intervals(fit)
    delay, error = result.values[DELAY], math.sqrt(result.matrix[DELAY, DELAY])
    if not (fit.is_predictive and 0 < delay < min(2 * _REAL_DELAY * error, fit.series.step)):
        return result
    # A delay within one step mimics part of the lag, and would blur a slow log's gain and drag.
    undelayed = (
        fit.with_parameter(DELAY, 0.0)
        .with_parameter(LAG, fit.model.response_time)
        .optimised(fixed=[DELAY])
    )
    if undelayed.cost - fit.cost > _REAL_DELAY**2 * fit.variance:
        return result
    values = _values(undelayed.model)
    matrix = result.matrix
    given = matrix - np.outer(matrix[DELAY], matrix[DELAY]) / matrix[DELAY, DELAY]
    half = 1.96 * np.sqrt(np.abs(np.diag(_COMBINE @ given @ _COMBINE.T)))
    half = np.minimum(half, (result.high - result.low) / 2)  # a profile knows better
    low, high = np.minimum(result.low, values - half), np.maximum(result.high, values + half)
    extra = _intervals(undelayed).extra if fit.effects else {}
    return Intervals(undelayed.model, _clip_to_physical(low), high, matrix, extra)


def _intervals(fit: AxisFit) -> Intervals:
    whole, inflation, quantile = _covariance(fit)
    matrix, values = whole[:CORE, :CORE], _values(fit.model)
    half = quantile * np.sqrt(np.abs(np.diag(_COMBINE @ matrix @ _COMBINE.T)))
    low, high = values - half, values + half
    if half[LAG] > quantile * _CURVED * values[LAG] or values[LAG] < fit.series.step / 4:
        low, high = _profile(fit, half[LAG] / values[LAG], quantile**2 * inflation)
    extra = _of_effects(fit, quantile**2 * whole, quantile**2 * inflation * fit.variance)
    return Intervals(fit.model, _clip_to_physical(low), high, matrix, extra)


def _of_effects(fit: AxisFit, matrix: Array, rise: float) -> dict[str, Estimate]:
    """Return the effects' estimates by key, from the covariance and cost rise at 95 %."""
    found: dict[str, Estimate] = {}
    derived: dict[str, Estimate] = {}
    for index, (name, value) in enumerate(fit.model.effects.items(), CORE):
        effect = EFFECTS[name]
        if effect.is_threshold:
            low, high = edge_range(fit, index, rise)
        elif name in fit.pinned:
            low, high = value - fit.series.step / 2, value + fit.series.step / 2
        else:
            place = fit.free.index(index)
            half = math.hypot(math.sqrt(abs(matrix[place, place])), effect.model_error * value)
            low, high = value - half, value + half
            if not effect.signed and low <= 0:
                # The data are as well explained by a limit that is never reached.
                low, high = 0.0, high if effect.neutral == 0 else math.inf
            derived |= _derived(effect, fit.model, matrix[np.ix_((LAG, place), (LAG, place))])
        found[effect.key] = Estimate(value, min(low, value), max(high, value))
    return found | derived


def _derived(effect: Effect, model: AxisModel, matrix: Array) -> dict[str, Estimate]:
    """Return an effect's derived quantities, over the ellipse of time constant and its value."""
    if not effect.derive:
        return {}
    sizes, axes = np.linalg.eigh(matrix)
    angles = np.linspace(0, 2 * math.pi, 64)
    rim = axes * np.sqrt(np.abs(sizes)) @ np.array((np.cos(angles), np.sin(angles)))
    centre = np.array([[model.time_constant], [model.effects[effect.name]]])
    lags, values = np.maximum(np.hstack((centre, centre + rim)), 1e-9)
    return {
        key: Estimate(float(one[0]), float(one.min()), float(one.max()))
        for key, one in effect.derive(lags, values).items()
    }


def _clip_to_physical(low: Array) -> Array:
    return np.maximum(low, (-np.inf, 0.0, 0.0, 0.0))


def _inverse(fit: AxisFit, jacobian: Array, indices: list[int]) -> Array:
    """Invert JᵀJ. A parameter that has no effect gets a huge variance."""
    scales = fit.scales[indices]
    gram = jacobian.T @ jacobian * np.outer(scales, scales)
    # The noise ratio has no effect at either of its ends, and is no less known for that.
    ridge = [fit.variance * (10.0 if index >= fit.size else 1e-8) for index in indices]
    inverse = np.linalg.inv(gram + np.diag(ridge + 1e-12 * np.diag(gram)))
    return np.asarray(inverse * np.outer(scales, scales), dtype=np.float64)


def _covariance(fit: AxisFit) -> tuple[Array, float, float]:
    """Return the free parameters' covariance, its ratio to that for white noise, and t(97.5 %)."""
    free, noise = len(fit.free), [fit.size] if fit.is_predictive else []
    jacobian = fit.full_jacobian
    inverse = _inverse(fit, jacobian, fit.free + noise)
    plain = inverse[:free, :free] * fit.variance
    influence = jacobian @ inverse[:, :free]
    count = len(fit.series)
    if fit.is_predictive and fit.is_white:
        # Odometry is often quiet at rest: take the noise from where the information is.
        weights = np.square(influence, out=influence)
        moving = fit.residuals**2 @ weights / np.maximum(weights.sum(axis=0), 1e-300)
        wider = np.sqrt(np.maximum(1.0, moving / fit.variance))
        quantile = float(stdtrit(max(1, count - 5), 0.975))
        return plain * np.outer(wider, wider), float(wider[:CORE].max() ** 2), quantile
    # Slow cosines of the score are nearly independent, however the residuals are correlated.
    memory = max(fit.model.response_time, 0.4)
    terms = min(int(np.clip(count * fit.series.step / (5 * memory), 8, 60)), count - 1)
    scores = (column * fit.residuals for column in influence.T)
    slow = np.array([_slow_cosines(score, terms) for score in scores]).T
    robust = slow.T @ slow * count / terms
    robust += np.diag(np.maximum(np.diag(plain) - np.diag(robust), 0.0))
    ratios = np.diag(robust)[:CORE] / np.diag(plain)[:CORE]
    return robust, float(np.nanmax(ratios)), float(stdtrit(terms, 0.975))


def _slow_cosines(score: Array, terms: int) -> Array:
    """Return the first terms of the cosine transform, after the constant."""
    if len(score) < 5 * MANY:
        return np.array(dct(score, norm='ortho')[1 : terms + 1])
    # They hardly change within a block, and a transform of awkward length is slow and large.
    edges = np.linspace(0, len(score), _BLOCKS + 1).round().astype(np.intp)[:-1]
    slow = dct(np.add.reduceat(score, edges), norm='ortho')[1 : terms + 1]
    return np.array(slow * math.sqrt(_BLOCKS / len(score)))


def _profile(fit: AxisFit, width: float, limit: float) -> tuple[Array, Array]:
    """Return profile-likelihood intervals: each quantity's range over the allowed time constants.

    The time constant is moved each way, and the rest refitted, until the cost has risen by `limit`
    variances. `width` is a first guess of how far that is, as a share of the time constant.
    """
    step = fit.series.step
    # Where the lag is short, the cost changes with the delay only from sample to sample.
    later = fit.with_parameter(DELAY, fit.theta[DELAY] + step).residuals
    others = np.delete(fit.jacobian, LAG, axis=1)
    others[:, 1] = (later - fit.residuals) / step
    inverse = _inverse(fit, others, [index for index in fit.free if index != LAG])
    gain_sd, delay_sd = np.sqrt(np.abs(np.diag(inverse)[:2]))
    slack = math.sqrt(limit * fit.variance) * np.array((gain_sd, 0.0, delay_sd, delay_sd))

    centre = _COMBINE @ fit.theta[:CORE]
    low, high = centre - slack, centre + slack
    for end in (max(LOWER[LAG], step / 20), UPPER[LAG]):
        rising = end == UPPER[LAG]
        point, inner, height, stride = fit, centre, 0.0, min(max(width / 2, 0.1), 0.5)
        while point.theta[LAG] < end if rising else point.theta[LAG] > end:
            lag = point.theta[LAG]
            lag = min(lag * math.exp(stride), end) if rising else max(lag * math.exp(-stride), end)
            point = _at_lag(point, lag)
            outer = _COMBINE @ point.theta[:CORE]
            reached = math.sqrt(max(point.cost - fit.cost, 0.0) / (limit * fit.variance))
            if reached >= 1:
                edge = inner + (outer - inner) * (1 - height) / (reached - height)
                low, high = np.minimum(low, edge), np.maximum(high, edge)
                break
            room = slack * math.sqrt(1 - reached**2)
            low, high = np.minimum(low, outer - room), np.maximum(high, outer + room)
            inner, height, stride = outer, reached, min(stride * 1.3, 1.0)
        else:
            if rising:
                high[[LAG, -1]] = math.inf
                low[GAIN], high[GAIN] = (low[GAIN], math.inf) if centre[GAIN] > 0 else (
                    -math.inf, high[GAIN]
                )  # fmt: skip
            else:
                least, most = _delays_without_lag(point, fit.cost + limit * fit.variance)
                low[LAG:] = np.minimum(low[LAG:], (0.0, least, least))
                high[DELAY:] = np.maximum(high[DELAY:], most)
    return low, high


def _delays_without_lag(fit: AxisFit, cost: float) -> tuple[float, float]:
    """Return the range of a pure delay that stays under `cost`: up to the time between samples."""
    sharp, grain = fit.with_parameter(LAG, LOWER[LAG]), fit.series.step / 10
    delays = np.maximum(fit.model.response_time + grain * np.arange(-10, 11), 0.0)
    allowed = [delay for delay in delays if sharp.with_parameter(DELAY, delay).cost <= cost]
    allowed.append(fit.model.delay)
    return min(allowed) - grain, max(allowed) + grain


def _at_lag(fit: AxisFit, lag: float) -> AxisFit:
    """Refit at another time constant, from the better of the same delay or response time."""
    moved = fit.with_parameter(LAG, lag)
    traded = moved.with_parameter(DELAY, max(0.0, fit.model.response_time - lag))
    return min(moved, traded, key=lambda start: start.cost).optimised(fixed=[LAG])
