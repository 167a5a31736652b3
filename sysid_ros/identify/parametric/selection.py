"""Choice of orders and delay, by the Bayesian information criterion."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from itertools import islice
from typing import Any

import numpy as np

from sysid_ros.data.arguments import Array, count, whole
from sysid_ros.errors import InputError
from sysid_ros.identify.data import Data, Signals, check_experiments
from sysid_ros.identify.linear.orders import Coefficient, Orders
from sysid_ros.identify.parametric.equation import Equation, Iterate
from sysid_ros.identify.parametric.initial_guesses import InitialGuesses
from sysid_ros.identify.parametric.levenberg_marquardt import levenberg_marquardt
from sysid_ros.identify.parametric.prediction_error import equations
from sysid_ros.identify.regression import lagged_r, records, solve

_KEYS = {
    'arx': ('na', 'nb'),
    'armax': ('na', 'nb', 'nc'),
    'output_error': ('nb', 'nf'),
    'box_jenkins': ('nb', 'nc', 'nd', 'nf'),
}
_STEPS = 10  # of each candidate's search
_ROUNDING = 1e-18  # of an output's sum of squares


def choose_orders(
    u: Signals,
    y: Signals,
    method: str = 'arx',
    *,
    max_order: int = 6,
    min_delay: int = 0,
    max_delay: int = 20,
) -> dict[str, Any]:
    """Return the orders and delay that suit the data, as keyword arguments of that method.

    ARX models find the delay. From there the search changes one number at a time while the
    criterion falls. Output error is searched with a noise model, lest its poles fit the noise.

    Args:
        u: Inputs, shape (n,) or (n, inputs), or a list of such arrays for several experiments.
        y: Outputs, likewise.
        method: `arx`, `armax`, `output_error` or `box_jenkins`.
        max_order: Of any polynomial.
        min_delay: In samples. Give 1 under feedback, which would pass for an instant response.
        max_delay: In samples.
    """
    if not isinstance(method, str) or method not in _KEYS:
        raise InputError(f'method is {method!r:.40}. Give one of {", ".join(map(repr, _KEYS))}.')
    data, top = check_experiments(u, y), count('max_order', max_order)
    delays = range(whole('min_delay', min_delay), whole('max_delay', max_delay) + 1)
    if not delays:
        raise InputError(f'min_delay is {min_delay}, above max_delay. Raise max_delay.')
    reach = delays[-1] + top
    unknowns, lags = 2 * top * (data.outputs + 2 * data.inputs), reach + top * (data.inputs + 1)
    data.require(unknowns, lags, 'Lower max_order or max_delay.')
    best = _best_arx(data, top, delays, reach)
    if method != 'arx':
        best = _best_by_prediction(data, best, method == 'armax', top, delays)
    found = {key: getattr(best, key) for key in (*_KEYS[method], 'delay')}
    single = data.inputs == 1
    return {k: v[0] if single and isinstance(v, tuple) else v for k, v in found.items()}


def _best_arx(data: Data, top: int, delays: range, reach: int) -> Orders:
    """Return the ARX orders and delays with the lowest criterion, from one shared R factor."""
    inputs, outputs = data.inputs, data.outputs
    every = [(signal, lag) for signal in range(inputs) for lag in range(delays[0], reach)]
    every += [(inputs + row, lag) for row in range(outputs) for lag in range(top + 1)]
    root = lagged_r(records(data.u, data.y), every, reach)
    place, floor = {column: index for index, column in enumerate(every)}, _floor(data)

    @cache
    def score(orders: Orders) -> float:
        squares = solve(root[:, [place[one] for one in orders.columns()]], orders.size).squares
        return _bic(np.diag(squares) + floor, data.rows(reach), orders)

    def shifted(orders: Orders) -> Orders:
        for j in range(inputs):
            options = (
                replace(orders, delay=_replace_at(orders.delay, j, delay)) for delay in delays
            )
            orders = min(options, key=score)
        return orders

    ends = []
    for n in range(1, top + 1):
        start = Orders(outputs, n, (n,) * inputs, 0, 0, (0,) * inputs, (delays[0],) * inputs)
        ends.append(_local_search(shifted(shifted(start)), score, {'na': 0}, top, delays))
    return min(ends, key=score)


def _best_by_prediction(data: Data, arx: Orders, shared: bool, top: int, delays: range) -> Orders:
    """Return the best orders of ARMAX if `shared`, and else of Box-Jenkins, near those of `arx`."""
    delays = range(delays[0], min(delays[-1], max(arx.delay) + top) + 1)
    reach, floor, inputs = delays[-1] + top, _floor(data), data.inputs
    long = [pair for pair in data if len(pair[0]) > reach + top * (inputs + 1)]
    data = Data(tuple(u for u, _ in long), tuple(y for _, y in long))

    incumbent: list[dict[Coefficient, float]] = []
    lowest = math.inf

    @cache
    def score(orders: Orders) -> float:
        nonlocal incumbent, lowest
        ends = [_rough_fit(equation, incumbent) for equation in equations(data, orders, reach)]
        costs, starts = [end.cost for end in ends], orders.transient * len(long) * data.outputs
        value = _bic(costs + floor, data.rows(reach), orders) + 2 * starts
        if value < lowest:
            lowest = value
            incumbent = [dict(zip(orders.terms, end.theta, strict=True)) for end in ends]
        return value

    def uniform(n: int) -> Orders:
        each = (n,) * inputs
        if shared:
            return replace(arx, na=n, nb=each, nc=n)
        return replace(arx, na=0, nb=each, nf=each, nc=min(n, 2), nd=min(n, 2))

    start = min(map(uniform, range(1, top + 1)), key=score)
    least = {'na': 1, 'nc': 0} if shared else {'nc': 0, 'nd': 0, 'nf': 0}
    return _local_search(start, score, least, top, delays)


def _rough_fit(equation: Equation, incumbent: list[dict[Coefficient, float]]) -> Iterate:
    """Return the end of a short search, from the best candidate so far and from a fresh guess.

    Where no model fits, as on a nonlinear plant, a full search creeps along flat valleys for every
    candidate. Starting from the best so far hands on the steps that it has already taken.
    """
    guesses = InitialGuesses(equation)
    starts = list(islice(filter(None, map(equation.at, guesses)), 1))
    if incumbent:
        theta = np.array([incumbent[equation.row].get(term, 0.0) for term in equation.orders.terms])
        starts += filter(None, [equation.at(theta)])
    ends = []
    for start in sorted(starts, key=lambda point: point.cost):
        ends.append(
            levenberg_marquardt(start, equation.after_step, equation.rounding_cost, _STEPS)[0]
        )
        if guesses.is_best(ends[-1].errors):
            break
    return min(ends, key=lambda point: point.cost)


def _local_search(
    orders: Orders, score: Callable[[Orders], float], least: dict[str, int], top: int, delays: range
) -> Orders:
    """Return a local minimum of `score` over the orders. `least` names those that may change."""

    def is_allowed(one: Orders) -> bool:
        ranges = {'nb': (1, top), 'delay': (delays[0], delays[-1])}
        ranges.update({key: (low, top) for key, low in least.items()})
        return all(
            low <= np.min(getattr(one, key)) and np.max(getattr(one, key)) <= high
            for key, (low, high) in ranges.items()
        )

    while True:
        best = min([orders, *filter(is_allowed, _neighbours(orders, least))], key=score)
        if best == orders:
            return orders
        orders = best


def _neighbours(orders: Orders, keys: dict[str, int]) -> Iterator[Orders]:
    for step in (-1, 1):
        single: dict[str, Any] = {k: getattr(orders, k) + step for k in keys if k != 'nf'}
        yield from (replace(orders, **{key: value}) for key, value in single.items())
        if len(single) == 2:
            yield replace(orders, **single)
        for j in range(orders.inputs):
            nb = _replace_at(orders.nb, j, orders.nb[j] + step)
            delay = _replace_at(orders.delay, j, orders.delay[j] - step)
            yield replace(orders, nb=nb)
            yield replace(orders, delay=delay)
            yield replace(orders, nb=nb, delay=delay)
            if 'nf' in keys:
                nf = _replace_at(orders.nf, j, orders.nf[j] + step)
                yield replace(orders, nf=nf)
                yield replace(orders, nf=nf, nb=nb)
        if 'na' in keys:
            yield replace(orders, nb=tuple(n + step for n in orders.nb), **single)


def _replace_at(values: tuple[int, ...], index: int, value: int) -> tuple[int, ...]:
    return (*values[:index], value, *values[index + 1 :])


def _floor(data: Data) -> Array:
    return np.asarray(_ROUNDING * sum((y**2).sum(axis=0) for y in data.y) + 1e-300)


def _bic(squares: Array, rows: int, orders: Orders) -> float:
    """Return the Bayesian information criterion for each output's sum of squared errors."""
    return rows * float(np.log(squares).sum()) + orders.size * orders.outputs * math.log(rows)
