"""Polynomial models that minimise the error of the one-step prediction."""

from sysid_ros.data.arguments import count
from sysid_ros.identify.data import Data, Signals, check_experiments
from sysid_ros.identify.linear.orders import Orders, PerInput
from sysid_ros.identify.linear.polynomial import Polynomial
from sysid_ros.identify.notes import NOT_CONVERGED, STABILITY_EDGE
from sysid_ros.identify.parametric.equation import Equation, Iterate
from sysid_ros.identify.parametric.initial_guesses import InitialGuesses
from sysid_ros.identify.parametric.intervals import (
    OutputEstimate,
    joint_covariance,
    polynomial_model,
)
from sysid_ros.identify.parametric.levenberg_marquardt import levenberg_marquardt
from sysid_ros.identify.regression import records, solve


def output_error(
    u: Signals,
    y: Signals,
    nb: PerInput,
    nf: PerInput,
    delay: PerInput = 1,
    *,
    dt: float | None = None,
) -> Polynomial:
    """Fit y = B(q) / F(q) u + v, by the error of the free run.

    Without feedback it is unbiased even if v is autocorrelated, and the intervals allow for that.
    The plant must be stable, or an integrator.

    Args:
        u: Inputs, shape (n,) or (n, inputs), or a list of such arrays for several experiments.
        y: Outputs, likewise. Each is fitted by itself.
        nb: Number of coefficients of B, for all inputs or for each.
        nf: Number of poles, likewise.
        delay: Samples before an input first shows in y, likewise.
        dt: Seconds between samples.
    """
    data = check_experiments(u, y, dt)
    return _fit('output_error', data, Orders.checked(data, nb=nb, nf=nf, delay=delay))


def armax(
    u: Signals,
    y: Signals,
    na: int,
    nb: PerInput,
    nc: int,
    delay: PerInput = 1,
    *,
    dt: float | None = None,
) -> Polynomial:
    """Fit A(q) y = B(q) u + C(q) e, with white e: noise that passes through the plant's poles.

    With the right orders it is unbiased under feedback too, and the plant may be unstable.

    Args:
        u: Inputs, shape (n,) or (n, inputs), or a list of such arrays for several experiments.
        y: Outputs, likewise. Each depends on the past of all, and has a C of its own.
        na: Number of past outputs, 1 or more.
        nb: Number of past inputs, for all inputs or for each.
        nc: Number of past errors.
        delay: Samples before an input first shows in y, for all inputs or for each.
        dt: Seconds between samples.
    """
    data = check_experiments(u, y, dt)
    return _fit('armax', data, Orders.checked(data, na=count('na', na), nb=nb, nc=nc, delay=delay))


def box_jenkins(
    u: Signals,
    y: Signals,
    nb: PerInput,
    nc: int,
    nd: int,
    nf: PerInput,
    delay: PerInput = 1,
    *,
    dt: float | None = None,
) -> Polynomial:
    """Fit y = B(q) / F(q) u + C(q) / D(q) e, with white e: noise with dynamics of its own.

    With the right orders it is unbiased under feedback too. The plant must be stable, or an
    integrator.

    Args:
        u: Inputs, shape (n,) or (n, inputs), or a list of such arrays for several experiments.
        y: Outputs, likewise. Each is fitted by itself.
        nb: Number of coefficients of B, for all inputs or for each.
        nc: Number of zeros of the noise.
        nd: Number of poles of the noise.
        nf: Number of poles of the plant, for all inputs or for each.
        delay: Samples before an input first shows in y, likewise.
        dt: Seconds between samples.
    """
    data = check_experiments(u, y, dt)
    return _fit('box_jenkins', data, Orders.checked(data, nb=nb, nc=nc, nd=nd, nf=nf, delay=delay))


def equations(data: Data, orders: Orders, reach: int) -> list[Equation]:
    """Return each output's problem, without experiments that their initial conditions would fit."""
    usable = [one for one in records(data.u, data.y) if len(one[0]) > reach + orders.transient]
    return [Equation(usable, orders, row, reach) for row in range(data.outputs)]


def search(equation: Equation) -> tuple[Iterate, bool]:
    """Return the lowest minimum of the prediction error, and whether its search converged.

    Further starts are tried only while a long ARX model shows that a better fit may exist.
    """
    guesses = InitialGuesses(equation)
    best: tuple[Iterate, bool] | None = None
    for theta in guesses:
        if (start := equation.at(theta)) is None:
            continue
        end = levenberg_marquardt(start, equation.after_step, equation.rounding_cost)
        if best is None or end[0].cost < best[0].cost:
            best = end
            if end[0].cost <= 1e6 * equation.rounding_cost or guesses.is_best(end[0].errors):
                break
    assert best is not None  # the start with all poles at zero is always stable
    return best


def _fit(method: str, data: Data, orders: Orders) -> Polynomial:
    estimates, notes = [], set()
    for equation in equations(data, orders, orders.reach):
        best, converged = search(equation)
        found = solve(best.root, orders.size)
        influence = [found.inverse @ rows[:-1] for rows in best.jacobian]
        estimates.append(OutputEstimate(best.theta, best.errors, influence, found.undetermined))
        if equation.is_at_edge(best.theta):
            notes.add(STABILITY_EDGE)
        elif not converged:
            notes.add(NOT_CONVERGED)
    freedom = data.rows(orders.reach + orders.transient) - orders.size
    has_noise_model = orders.na or orders.nc or orders.nd
    covariance = joint_covariance(estimates, freedom, robust_covariance=not has_noise_model)
    return polynomial_model(
        method, data, orders, estimates, covariance, freedom, tuple(sorted(notes))
    )
