"""ARX and full-state models, which are each one linear regression."""

from dataclasses import replace

import numpy as np

from sysid_ros.identify.data import Data, Signals, check_experiments
from sysid_ros.identify.fit_info import FitInfo
from sysid_ros.identify.linear.offset import with_offset_note
from sysid_ros.identify.linear.orders import Orders, PerInput, solve_arx
from sysid_ros.identify.linear.polynomial import Polynomial
from sysid_ros.identify.linear.state_space import StateSpace, fitted_model
from sysid_ros.identify.linear.system import System
from sysid_ros.identify.notes import no_effect_note, undetermined_note
from sysid_ros.identify.regression import mark_undetermined


def arx(
    u: Signals, y: Signals, na: int, nb: PerInput, delay: PerInput = 1, *, dt: float | None = None
) -> Polynomial:
    """Fit A(q) y = B(q) u + e by least squares.

        y(t) + a1 y(t - 1) + ... = b u(t - delay) + ... + e(t)

    It is unbiased only if e is white, which noise on the sensor alone is not. With several
    outputs, each depends on the past of all.

    Args:
        u: Inputs, shape (n,) or (n, inputs), or a list of such arrays for several experiments.
        y: Outputs, likewise.
        na: Number of past outputs.
        nb: Number of past inputs, for all inputs or for each.
        delay: Samples before an input first shows in y, for all inputs or for each.
        dt: Seconds between samples.
    """
    data = check_experiments(u, y, dt)
    orders = Orders.checked(data, na=na, nb=nb, delay=delay)
    return with_offset_note(_fit('arx', data, orders), data)


def full_state(u: Signals, x: Signals, *, dt: float | None = None) -> StateSpace:
    """Fit x(t + 1) = A x + B u + w by least squares, where the whole state is measured.

    It is unbiased if w is white and the sensors are exact. The model's outputs are its states.

    Args:
        u: Inputs, shape (n,) or (n, inputs), or a list of such arrays for several experiments.
        x: States, likewise.
        dt: Seconds between samples.
    """
    data = check_experiments(u, x, dt)
    states, inputs = data.outputs, data.inputs
    found = _fit('full_state', data, Orders.checked(data, na=1, nb=1, delay=1))._fit
    assert found.values is not None
    assert found.covariance is not None
    signs = np.tile(np.repeat([-1.0, 1.0], [states, inputs]), states)
    values, covariance = signs * found.values, found.covariance * np.outer(signs, signs)
    A, B = np.split(values.reshape(states, -1), [states], axis=1)
    names = tuple(
        f'{letter}[{row},{column}]'
        for row in range(states)
        for letter, width in (('A', states), ('B', inputs))
        for column in range(width)
    )
    notes = undetermined_note(names, covariance)
    fit = replace(found, names=names, values=values, covariance=covariance, notes=notes)
    system = System(A, B, np.eye(states), np.zeros((states, inputs)))
    return with_offset_note(fitted_model(system, A, fit), data)


def _fit(method: str, data: Data, orders: Orders) -> Polynomial:
    found = solve_arx(data, orders)
    freedom = data.rows(orders.reach) - orders.size
    noise = found.squares / freedom
    covariance = mark_undetermined(
        np.kron(noise, found.inverse), np.tile(found.undetermined, data.outputs)
    )
    names, values = orders.names(), found.theta.T.ravel()
    fit = FitInfo.of(
        method,
        data,
        noise=noise,
        names=names,
        values=values,
        covariance=covariance,
        freedom=freedom,
        notes=undetermined_note(names, covariance) + no_effect_note(orders, values, covariance),
    )
    return Polynomial(orders, fit)
