"""Finite impulse responses: plain, and regularised by a kernel."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sysid_ros.data.arguments import Array
from sysid_ros.identify.data import Data, Signals, experiments
from sysid_ros.identify.filters import ONE, filtered, whitened_products, whitener
from sysid_ros.identify.fit_info import FitInfo
from sysid_ros.identify.linear.offset import with_offset_note
from sysid_ros.identify.linear.orders import Orders, PerInput
from sysid_ros.identify.linear.polynomial import Polynomial
from sysid_ros.identify.nonparametric.kernel import posterior
from sysid_ros.identify.notes import undetermined, unmoved
from sysid_ros.identify.regression import gram, mark_undetermined, records, solve, triangle

_FEWEST = 10  # samples for the kernel's few settings
_LONG = 10  # coefficients, from which a response is meant to die away within them
_DIED = 0.1  # of the largest coefficient
_SIGMAS = 5.0
_CUT_SHORT = 'The response has not died away by the last coefficient. Raise nb, or fit poles.'
_UNSEEN = 'The input leaves part of the response to the prior alone. Use a richer input.'


def fir(
    u: Signals, y: Signals, nb: PerInput, delay: PerInput = 1, *, dt: float | None = None
) -> Polynomial:
    """Fit y(t) = b u(t - delay) + ... + v(t) by least squares.

    Without feedback it is unbiased whatever the colour of v, if the response ends within `nb`
    samples. The intervals allow for that colour.

    Args:
        u: Inputs, shape (n,) or (n, inputs), or a list of such arrays for several experiments.
        y: Outputs, likewise.
        nb: Length of the response, for all inputs or for each.
        delay: Samples before an input first shows in y, likewise.
        dt: Seconds between samples.
    """
    data = experiments(u, y, dt)
    orders = Orders.checked(data, nb=nb, delay=delay)
    found = solve(_triangle(data, orders), orders.size)
    inverses, freedom = [found.inverse] * data.outputs, data.rows(orders.reach) - orders.size
    return _model('fir', data, orders, found.theta.T, inverses, None, found.open, freedom)


def kernel_fir(
    u: Signals, y: Signals, nb: PerInput, delay: PerInput = 1, *, dt: float | None = None
) -> Polynomial:
    """Fit an impulse response that is taken to be smooth and to decay.

    The prior covariance of coefficients i and j is c λ^((i + j) / 2) ρ^|i - j|. The size c, decay
    λ and correlation ρ maximise the marginal likelihood. The intervals are those of the posterior.
    It needs far less data than `fir`, and a generous `nb` costs little accuracy.

    Args:
        u: Inputs, shape (n,) or (n, inputs), or a list of such arrays for several experiments.
        y: Outputs, likewise.
        nb: Length of the response, for all inputs or for each.
        delay: Samples before an input first shows in y, likewise.
        dt: Seconds between samples.
    """
    data = experiments(u, y, dt)
    orders = Orders.checked(data, nb=nb, delay=delay, unknowns=_FEWEST)
    root, rows, size = _triangle(data, orders), data.rows(orders.reach), orders.size
    ends = [posterior(root[:, :size], target, orders.nb, rows) for target in root[:, size:].T]
    theta, inverses = np.array([end.mean for end in ends]), [end.inverse for end in ends]
    freedom = max(1.0, rows - max(end.effective for end in ends))
    doubts, none = [end.doubt for end in ends], np.zeros(size, dtype=np.bool_)
    notes = (_UNSEEN,) * (rows > size and bool(solve(root, size).open.any()))
    return _model('kernel_fir', data, orders, theta, inverses, doubts, none, freedom, notes)


def _triangle(data: Data, orders: Orders) -> Array:
    return triangle(records(data.u, data.y), orders.columns(), orders.reach)


def _model(
    method: str,
    data: Data,
    orders: Orders,
    theta: Array,
    inverses: Sequence[Array],
    doubts: Sequence[Array] | None,
    unknown: NDArray[np.bool_],
    freedom: float,
    notes: tuple[str, ...] = (),
) -> Polynomial:
    """Return the model. Each output's error is `inverse @ Φᵀv`, plus any prior's `doubt`."""
    from scipy.linalg import block_diag

    reach, inputs = orders.reach, data.inputs
    usable = [record for record in records(data.u, data.y) if len(record[0]) > reach]
    errors = [
        [
            (one[inputs + row] - sum(filtered(b[j], ONE, one[j]) for j in range(inputs)))[reach:]
            for one in usable
        ]
        for row, b in enumerate(orders.polynomials(theta)['b'])
    ]
    filters = [whitener(parts) for parts in errors]
    coloured = [[filtered(ONE, f, x) for f in filters for x in one[:inputs]] for one in usable]
    lags = [(row * inputs + j, lag) for row in range(data.outputs) for _, j, lag in orders.terms]
    noise = np.kron(whitened_products(errors, filters) / freedom, np.ones((orders.size,) * 2))
    inverse = block_diag(*inverses)
    spread = inverse @ (gram(coloured, lags, reach) * noise) @ inverse
    if doubts is not None:
        spread += block_diag(*doubts)
    spread, names = mark_undetermined(spread, np.tile(unknown, data.outputs)), orders.names()
    notes += (_CUT_SHORT,) * _cut_short(orders, theta, spread)
    if doubts is None:
        notes += unmoved(orders, theta.ravel(), spread)
    fit = FitInfo.of(
        method,
        data,
        noise=whitened_products(errors, [ONE] * data.outputs) / freedom,
        names=names,
        values=theta.ravel(),
        covariance=spread,
        freedom=freedom,
        notes=notes + undetermined(names, spread),
    )
    return with_offset_note(Polynomial(orders, fit), data)


def _cut_short(orders: Orders, theta: Array, spread: Array) -> bool:
    """Return whether a long response is still large, beyond chance, in its last tenth."""
    values, last = theta.ravel(), 0
    for length in orders.nb * orders.outputs:
        last += length
        if length >= _LONG:
            tail = slice(last - length // 10 - 1, last)
            sizes, variances = values[tail] ** 2, np.diag(spread)[tail]
            level = _DIED**2 * (values[last - length : last] ** 2).max()
            shown = (sizes > _SIGMAS**2 * variances).any()
            shown |= values[tail].sum() ** 2 > _SIGMAS**2 * spread[tail, tail].sum()
            if shown and sizes.mean() > level:
                return True
    return False
