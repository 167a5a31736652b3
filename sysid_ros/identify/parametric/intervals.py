"""The covariance of parameters that were fitted for each output apart."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sysid_ros.data.arguments import Array
from sysid_ros.identify.data import Data
from sysid_ros.identify.filters import ONE, apply_filter, whitened_products, whitening_filter
from sysid_ros.identify.fit_info import FitInfo
from sysid_ros.identify.linear.offset import with_offset_note
from sysid_ros.identify.linear.orders import Orders
from sysid_ros.identify.linear.polynomial import Polynomial
from sysid_ros.identify.notes import no_effect_note, undetermined_note
from sysid_ros.identify.parametric.cancellation import CANCELLED, polynomial_moves, widen
from sysid_ros.identify.regression import mark_undetermined


class OutputEstimate(NamedTuple):
    """One output's parameters, whose error is the sum of `influence @ errors` over experiments."""

    theta: Array
    errors: Sequence[Array]
    influence: Sequence[Array]
    undetermined: NDArray[np.bool_]


def joint_covariance(
    estimates: Sequence[OutputEstimate], freedom: float, *, robust_covariance: bool
) -> Array:
    """Return the covariance of all outputs' parameters, if robust for autocorrelated errors."""
    filters = [whitening_filter(one.errors) if robust_covariance else ONE for one in estimates]
    noise = whitened_products([one.errors for one in estimates], filters) / freedom
    rows = np.vstack(
        [
            np.hstack([_filter_backwards(den, part) for part in one.influence])
            for one, den in zip(estimates, filters, strict=True)
        ]
    )
    size = len(estimates[0].theta)
    covariance = rows @ rows.T * np.kron(noise, np.ones((size, size)))
    return mark_undetermined(covariance, np.concatenate([one.undetermined for one in estimates]))


def polynomial_model(
    method: str,
    data: Data,
    orders: Orders,
    estimates: Sequence[OutputEstimate],
    covariance: Array,
    freedom: float,
    notes: tuple[str, ...] = (),
) -> Polynomial:
    """Return the polynomial model with those estimates, and warnings about its covariance."""
    errors, names = np.array([np.concatenate(one.errors) for one in estimates]), orders.names()
    values = np.concatenate([one.theta for one in estimates])
    local, notes = None, notes + no_effect_note(orders, values, covariance)
    if np.isfinite(covariance).all() and (moves := polynomial_moves(orders, values, covariance)):
        local, covariance, notes = covariance, widen(covariance, moves), (*notes, CANCELLED)
    fit = FitInfo.of(
        method,
        data,
        noise=errors @ errors.T / freedom,
        names=names,
        values=values,
        covariance=covariance,
        freedom=freedom,
        local_covariance=local,
        notes=notes + undetermined_note(names, covariance),
    )
    return with_offset_note(Polynomial(orders, fit), data)


def _filter_backwards(den: Array, rows: Array) -> Array:
    """Turn the influence of autocorrelated errors into that of the white noise behind them."""
    return rows if len(den) == 1 else apply_filter(ONE, den, rows[:, ::-1])[:, ::-1]
