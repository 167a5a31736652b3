"""The covariance of parameters that were fitted for each output apart."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sysid_ros.data.arguments import Array
from sysid_ros.identify.data import Data
from sysid_ros.identify.filters import ONE, filtered, whitened_products, whitener
from sysid_ros.identify.fit_info import FitInfo
from sysid_ros.identify.linear.offset import with_offset_note
from sysid_ros.identify.linear.orders import Orders
from sysid_ros.identify.linear.polynomial import Polynomial
from sysid_ros.identify.notes import undetermined, unmoved
from sysid_ros.identify.parametric.cancellation import CANCELLED, polynomial_moves, widened
from sysid_ros.identify.regression import mark_undetermined


class OutputEstimate(NamedTuple):
    """One output's parameters, whose error is the sum of `influence @ errors` over experiments."""

    theta: Array
    errors: Sequence[Array]
    influence: Sequence[Array]
    open: NDArray[np.bool_]


def covariance(estimates: Sequence[OutputEstimate], freedom: float, *, coloured: bool) -> Array:
    """Return that of all outputs' parameters. `coloured` allows for autocorrelated errors."""
    filters = [whitener(one.errors) if coloured else ONE for one in estimates]
    noise = whitened_products([one.errors for one in estimates], filters) / freedom
    rows = np.vstack(
        [
            np.hstack([_backwards(below, part) for part in one.influence])
            for one, below in zip(estimates, filters, strict=True)
        ]
    )
    size = len(estimates[0].theta)
    spread = rows @ rows.T * np.kron(noise, np.ones((size, size)))
    return mark_undetermined(spread, np.concatenate([one.open for one in estimates]))


def polynomial(
    method: str,
    data: Data,
    orders: Orders,
    estimates: Sequence[OutputEstimate],
    spread: Array,
    freedom: float,
    notes: tuple[str, ...] = (),
) -> Polynomial:
    """Return the model with those estimates and that covariance."""
    errors, names = np.array([np.concatenate(one.errors) for one in estimates]), orders.names()
    values = np.concatenate([one.theta for one in estimates])
    local, notes = None, notes + unmoved(orders, values, spread)
    if np.isfinite(spread).all() and (moves := polynomial_moves(orders, values, spread)):
        local, spread, notes = spread, widened(spread, moves), (*notes, CANCELLED)
    fit = FitInfo.of(
        method,
        data,
        noise=errors @ errors.T / freedom,
        names=names,
        values=values,
        covariance=spread,
        freedom=freedom,
        local_covariance=local,
        notes=notes + undetermined(names, spread),
    )
    return with_offset_note(Polynomial(orders, fit), data)


def _backwards(below: Array, rows: Array) -> Array:
    """Turn the influence of coloured errors into that of the white noise behind them."""
    return rows if len(below) == 1 else filtered(ONE, below, rows[:, ::-1])[:, ::-1]
