"""Finite impulse responses: plain, and regularised by a kernel."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sysid_ros.data.arguments import Array
from sysid_ros.identify.data import Data, Signals, check_experiments
from sysid_ros.identify.filters import ONE, apply_filter, whitened_products, whitening_filter
from sysid_ros.identify.fit_info import FitInfo
from sysid_ros.identify.linear.offset import with_offset_note
from sysid_ros.identify.linear.orders import Orders, PerInput
from sysid_ros.identify.linear.polynomial import Polynomial
from sysid_ros.identify.nonparametric.kernel import posterior
from sysid_ros.identify.notes import no_effect_note, undetermined_note
from sysid_ros.identify.regression import gram, lagged_r, mark_undetermined, records, solve

_FEWEST = 10  # samples for the kernel's few settings
_LONG = 10  # coefficients, from which a response is meant to die away within them
_DECAYED = 0.1  # of the largest coefficient
_SIGMAS = 5.0
_TRUNCATED = 'The response has not died away by the last coefficient. Raise nb, or fit poles.'
_UNEXCITED = 'The input leaves part of the response to the prior alone. Use a richer input.'


def fir(
    u: Signals, y: Signals, nb: PerInput, delay: PerInput = 1, *, dt: float | None = None
) -> Polynomial:
    """Fit a finite impulse response, y(t) = b u(t - delay) + ... + v(t), by least squares.

    Without feedback it is unbiased even if v is autocorrelated, if the response ends within `nb`
    samples. The intervals allow for that autocorrelation.

    Args:
        u: Inputs, shape (n,) or (n, inputs), or a list of such arrays for several experiments.
        y: Outputs, likewise.
        nb: Length of the response, for all inputs or for each.
        delay: Samples before an input first shows in y, likewise.
        dt: Seconds between samples.
    """
    data = check_experiments(u, y, dt)
    orders = Orders.checked(data, nb=nb, delay=delay)
    found = solve(_r_factor(data, orders), orders.size)
    inverses, freedom = [found.inverse] * data.outputs, data.rows(orders.reach) - orders.size
    return _model('fir', data, orders, found.theta.T, inverses, None, found.undetermined, freedom)


def kernel_fir(
    u: Signals, y: Signals, nb: PerInput, delay: PerInput = 1, *, dt: float | None = None
) -> Polynomial:
    """Fit a finite impulse response with a Gaussian prior that it is smooth and decays.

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
    data = check_experiments(u, y, dt)
    orders = Orders.checked(data, nb=nb, delay=delay, unknowns=_FEWEST)
    root, rows, size = _r_factor(data, orders), data.rows(orders.reach), orders.size
    posteriors = [posterior(root[:, :size], target, orders.nb, rows) for target in root[:, size:].T]
    theta = np.array([one.mean for one in posteriors])
    inverses = [one.inverse for one in posteriors]
    freedom = max(1.0, rows - max(one.effective for one in posteriors))
    biases, none = [one.bias for one in posteriors], np.zeros(size, dtype=np.bool_)
    notes = (_UNEXCITED,) if rows > size and solve(root, size).undetermined.any() else ()
    return _model('kernel_fir', data, orders, theta, inverses, biases, none, freedom, notes)


def _r_factor(data: Data, orders: Orders) -> Array:
    return lagged_r(records(data.u, data.y), orders.columns(), orders.reach)


def _model(
    method: str,
    data: Data,
    orders: Orders,
    theta: Array,
    inverses: Sequence[Array],
    biases: Sequence[Array] | None,
    unknown: NDArray[np.bool_],
    freedom: float,
    notes: tuple[str, ...] = (),
) -> Polynomial:
    """Return the FIR model. Each output's error is `inverse @ Φᵀv`, plus any prior's `bias`."""
    from scipy.linalg import block_diag

    reach, inputs = orders.reach, data.inputs
    usable = [record for record in records(data.u, data.y) if len(record[0]) > reach]
    errors = [
        [
            (one[inputs + row] - sum(apply_filter(b[j], ONE, one[j]) for j in range(inputs)))[
                reach:
            ]
            for one in usable
        ]
        for row, b in enumerate(orders.polynomials(theta)['b'])
    ]
    filters = [whitening_filter(parts) for parts in errors]
    shaped = [[apply_filter(ONE, f, x) for f in filters for x in one[:inputs]] for one in usable]
    lags = [(row * inputs + j, lag) for row in range(data.outputs) for _, j, lag in orders.terms]
    noise = np.kron(whitened_products(errors, filters) / freedom, np.ones((orders.size,) * 2))
    inverse = block_diag(*inverses)
    covariance = inverse @ (gram(shaped, lags, reach) * noise) @ inverse
    if biases is not None:
        covariance += block_diag(*biases)
    covariance = mark_undetermined(covariance, np.tile(unknown, data.outputs))
    names = orders.names()
    if _is_truncated(orders, theta, covariance):
        notes += (_TRUNCATED,)
    if biases is None:
        notes += no_effect_note(orders, theta.ravel(), covariance)
    fit = FitInfo.of(
        method,
        data,
        noise=whitened_products(errors, [ONE] * data.outputs) / freedom,
        names=names,
        values=theta.ravel(),
        covariance=covariance,
        freedom=freedom,
        notes=notes + undetermined_note(names, covariance),
    )
    return with_offset_note(Polynomial(orders, fit), data)


def _is_truncated(orders: Orders, theta: Array, covariance: Array) -> bool:
    """Return whether a long response is still large, beyond chance, in its last tenth."""
    values, last = theta.ravel(), 0
    for length in orders.nb * orders.outputs:
        last += length
        if length >= _LONG:
            tail = slice(last - length // 10 - 1, last)
            sizes, variances = values[tail] ** 2, np.diag(covariance)[tail]
            level = _DECAYED**2 * (values[last - length : last] ** 2).max()
            significant = (sizes > _SIGMAS**2 * variances).any()
            significant |= values[tail].sum() ** 2 > _SIGMAS**2 * covariance[tail, tail].sum()
            if significant and sizes.mean() > level:
                return True
    return False
