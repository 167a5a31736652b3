"""Refined instrumental variables."""

from collections.abc import Sequence

import numpy as np

from sysid_ros.data.arguments import Array, count
from sysid_ros.identify.data import Signals, check_experiments
from sysid_ros.identify.filters import (
    ONE,
    apply_filter,
    largest_root,
    monic,
    stabilise,
    whitening_filter,
)
from sysid_ros.identify.linear.orders import Orders, PerInput
from sysid_ros.identify.linear.polynomial import Polynomial
from sysid_ros.identify.notes import NOT_CONVERGED, UNSTABLE
from sysid_ros.identify.parametric.intervals import (
    OutputEstimate,
    joint_covariance,
    polynomial_model,
)
from sysid_ros.identify.regression import (
    Record,
    orthonormal_basis,
    r_factor,
    records,
    regress,
    solve,
)

_UNWHITENED = 4  # rounds before the noise's autocorrelation is estimated
_ROUNDS = 60


def instrumental_variables(
    u: Signals, y: Signals, na: int, nb: PerInput, delay: PerInput = 1, *, dt: float | None = None
) -> Polynomial:
    """Fit y = B(q) / A(q) u + v, with the model's own free run as the instrument for past y.

    Each round filters the data by 1 / A and by what whitens v. It is unbiased even if v is
    autocorrelated, if there is no feedback and the plant is stable.

    Args:
        u: Inputs, shape (n,) or (n, inputs), or a list of such arrays for several experiments.
        y: Outputs, likewise. Each is fitted by itself.
        na: Number of poles, 1 or more, which the inputs share.
        nb: Number of coefficients of B, for all inputs or for each.
        delay: Samples before an input first shows in y, likewise.
        dt: Seconds between samples.
    """
    data = check_experiments(u, y, dt)
    orders = Orders.checked(data, na=count('na', na), nb=nb, delay=delay, sensor_noise=True)
    skip = orders.reach + orders.transient
    usable = [record for record in records(data.u, data.y) if len(record[0]) > skip]
    ends = [
        _iterate([[*record[: data.inputs], record[data.inputs + row]] for record in usable], orders)
        for row in range(data.outputs)
    ]
    estimates, freedom = [end[0] for end in ends], data.rows(skip) - orders.size
    covariance = joint_covariance(estimates, freedom, robust_covariance=True)
    notes: tuple[str, ...] = () if all(end[1] for end in ends) else (NOT_CONVERGED,)
    if max(largest_root(monic(one.theta[:na])) for one in estimates) > 1 + 2 / freedom:
        notes += (UNSTABLE,)
    return polynomial_model(
        'instrumental_variables', data, orders, estimates, covariance, freedom, notes
    )


def _iterate(data: Sequence[Record], orders: Orders) -> tuple[OutputEstimate, bool]:
    """Return the estimate for records that end in one output, and whether it converged."""
    theta = regress(data, [*orders.regressors(), (orders.inputs, 0)], orders.reach)
    theta[: orders.na] *= -1
    whiten = ONE
    best: tuple[float, OutputEstimate] | None = None
    for done in range(_ROUNDS):
        parts = [_Filtered(record, orders, theta) for record in data]
        errors = [part.errors for part in parts]
        if _UNWHITENED <= done < 3 * _UNWHITENED:
            whiten = whitening_filter(errors)
        rows = [part.whitened(whiten) for part in parts]
        instruments, regressors = (np.hstack([pair[k] for pair in rows]) for k in (0, 1))
        # Orthonormal instruments keep the equations as well conditioned as the regressors.
        mix = orthonormal_basis(r_factor(instruments.T))[1].T
        projected = mix @ instruments @ regressors.T
        found = solve(projected, orders.size)
        step = found.theta[:, 0] - theta
        gain = found.inverse @ projected[:, :-1].T @ mix
        influence = [apply_filter(whiten, ONE, gain @ pair[0][:, ::-1])[:, ::-1] for pair in rows]
        estimate = OutputEstimate(theta, errors, influence, found.undetermined)
        residuals = regressors[-1] - theta @ regressors[:-1]
        noise = max(residuals @ residuals, 1e-22 * regressors[-1] @ regressors[-1]) / len(residuals)
        if done > _UNWHITENED and np.sum((projected[:, :-1] @ step) ** 2) <= 1e-4 * noise:
            return estimate, True
        cost = sum(float(part @ part) for part in errors)
        if best is None or cost < best[0]:
            best = cost, estimate
        theta = theta + step * (1.0 if done < 3 * _UNWHITENED else 0.5)
    assert best is not None
    return best[1], False


class _Filtered:
    """One experiment's regressors and instruments through 1 / A, and its free run's errors."""

    def __init__(self, record: Record, orders: Orders, theta: Array) -> None:
        na, reach, length = orders.na, orders.reach, len(record[0])
        den = stabilise(monic(theta[:na]))

        def lagged(signal: Array, lag: int) -> Array:
            return signal[reach - lag : length - lag]

        through = [apply_filter(ONE, den, signal) for signal in record]
        inputs = np.array([lagged(through[j], lag) for _, j, lag in orders.terms[na:]])
        self._modes = apply_filter(ONE, den, np.eye(na, length - reach))
        self.errors = _project_out(record[-1][reach:] - theta[na:] @ inputs, self._modes)
        run = apply_filter(ONE, den, np.pad(record[-1][reach:] - self.errors, (reach, 0)))
        past = range(1, na + 1)
        self._instruments = np.vstack([[-lagged(run, lag) for lag in past], inputs])
        measured = [-lagged(through[-1], lag) for lag in past]
        self._regressors = np.vstack([measured, inputs, lagged(through[-1], 0)])

    def whitened(self, whiten: Array) -> tuple[Array, Array]:
        """Return the instruments, and the regressors followed by y, free of initial conditions."""
        modes = apply_filter(whiten, ONE, self._modes)
        both = [apply_filter(whiten, ONE, rows) for rows in (self._instruments, self._regressors)]
        skip = min(len(whiten) - 1, len(self.errors) // 4)
        for rows in (modes, *both):
            rows[:, :skip] = 0.0
        return _project_out(both[0], modes), _project_out(both[1], modes)


def _project_out(rows: Array, modes: Array) -> Array:
    """Return the rows with their projection on `modes` removed."""
    basis = orthonormal_basis(modes.T)[0]
    return np.asarray(rows - rows @ basis @ basis.T)
