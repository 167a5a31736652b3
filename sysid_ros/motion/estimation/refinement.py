"""Fitting a model to a whole series, by output error or by prediction error."""

from collections.abc import Iterable

import numpy as np

from sysid_ros.data.log import Array
from sysid_ros.motion.dynamics.lag import LagBank
from sysid_ros.motion.estimation.deadband_search import search_deadband
from sysid_ros.motion.estimation.excerpt import excerpt, is_long
from sysid_ros.motion.estimation.objective import AxisFit
from sysid_ros.motion.estimation.series import Series
from sysid_ros.motion.model import AxisModel

_GRID_DELAYS = np.arange(51) * 0.04
_GRID_LAGS = (0.03, 0.1, 0.3, 1.0, 3.0)
_GRID_RATIOS = (-10.0, -6.0, -3.0, 0.0, 3.0, 7.0)


def by_output_error(series: Series, start: AxisModel, pinned: Iterable[str] = ()) -> AxisFit:
    """Return the output-error fit near `start`: that whose free run is closest to the data."""
    return search_deadband(AxisFit.of(series.smooth, start, pinned).optimised())


def by_prediction_error(series: Series, *near: AxisFit) -> AxisFit:
    """Return the maximum-likelihood fit of model and noise, started from given fits."""
    if is_long(series):
        warm = next((fit for fit in near if fit.is_predictive), None)
        warm = warm or by_prediction_error(excerpt(series), *near)
        return search_deadband(
            AxisFit.of(series, warm.model, warm.pinned, warm.theta[-1:]).optimised()
        )
    firsts = (AxisFit.of(series, fit.model, fit.pinned, [0.0]) for fit in near)
    starts = (first.with_parameter(first.size, ratio) for first in firsts for ratio in _GRID_RATIOS)
    return search_deadband(min(starts, key=lambda fit: fit.cost).optimised())


def refine(
    series: Series, free_run: AxisFit, loss: str, *hints: AxisFit
) -> tuple[AxisFit, AxisFit]:
    """Return the fit to publish, and the prediction-error fit, which describes the noise.

    Prediction error is the more precise, and stays right under feedback, but only while its noise
    model holds. So unless `loss` says which, it is taken when its innovations are white.
    """
    predictive = by_prediction_error(series, free_run, *hints)
    wanted = loss == 'one-step' or (loss == 'auto' and predictive.is_white)
    return (predictive if wanted and not free_run.is_exact else free_run), predictive


def refit(series: Series, start: AxisFit, loss: str) -> tuple[AxisFit, AxisFit]:
    """Return the fit to publish and the prediction-error fit, with the structure of `start`."""
    if not is_long(series) or loss == 'free-run':
        return refine(series, by_output_error(series, start.model, start.pinned), loss, start)
    # The free run is fitted only if it is to be published.
    predictive = by_prediction_error(series, start)
    if (loss == 'one-step' or predictive.is_white) and not predictive.is_exact:
        return predictive, predictive
    predictive.release()
    return by_output_error(series, start.model, start.pinned), predictive


def search(series: Series, hint: AxisModel | None = None) -> AxisFit:
    """Return the first-order output-error fit over all delays, from `hint` and from a grid."""
    starts = _grid_minima(series.smooth)
    if hint:
        same = [i for i, start in enumerate(starts) if abs(start.delay - hint.delay) < 0.15]
        if same:
            pair = (starts[same[0]], hint)
            starts[same[0]] = min(pair, key=lambda model: AxisFit.of(series.smooth, model).cost)
        else:
            starts.append(hint)
    fits = [by_output_error(series, start) for start in starts]
    # Periodic commands fit as well a period later, or half a period with the sign turned.
    least = min(fit.cost + fit.variance * 1e-3 for fit in fits)
    return min((fit for fit in fits if fit.cost <= 1.1 * least), key=lambda f: _rank(f, least))


def _rank(fit: AxisFit, least: float) -> float:
    """Weigh a fit's cost against its delay: a second more must fit a tenth better."""
    return fit.cost / least + 0.1 * fit.model.delay


def _grid_minima(series: Series) -> list[AxisModel]:
    """Return the best model at each delay that beats its neighbours and may beat all."""
    stride = max(1, min(round(0.1 / series.step), len(series) // 300), len(series) // 10_000)
    cross = np.zeros((len(_GRID_LAGS), len(_GRID_DELAYS)))
    power, total = np.full(cross.shape, 1e-200), 0.0
    for segment in series.segments:
        times, values = segment.centres[::stride] - _GRID_DELAYS[:, None], segment.values[::stride]
        total += float(values @ values)
        bank = LagBank(segment.commands.times, segment.commands.levels[None], times)
        for row, lag in enumerate(_GRID_LAGS):
            (response,) = bank.lagged(lag)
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
