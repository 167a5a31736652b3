"""The subspace methods N4SID and MOESP."""

import numpy as np

from sysid_ros.data.arguments import Array, count, switch
from sysid_ros.identify.data import Data, Signals, check_experiments
from sysid_ros.identify.fit_info import FitInfo
from sysid_ros.identify.linear.offset import with_offset_note
from sysid_ros.identify.linear.state_space import StateSpace, fitted_model
from sysid_ros.identify.linear.system import System, kalman, spectral_radius
from sysid_ros.identify.notes import UNSTABLE
from sysid_ros.identify.regression import solve
from sysid_ros.identify.subspace.hankel import Hankel, long_horizon
from sysid_ros.identify.subspace.input_matrices import fit_input_matrices
from sysid_ros.identify.subspace.unmodelled import missed_response

SubspaceEstimate = tuple[System, Array, Array]

_UNSTABLE_EVIDENCE = 20.0  # twice the log of a likelihood ratio
_SLOW = 0.3  # what is left of a slow mode after one horizon


def n4sid(
    u: Signals,
    y: Signals,
    order: int | None = None,
    *,
    horizon: int | None = None,
    feedthrough: bool | None = None,
    dt: float | None = None,
) -> StateSpace:
    """Fit x(t + 1) = A x + B u + K e and y = C x + D u + e by the subspace method N4SID.

    The projection of the future on the past gives the states, with the weights of canonical variate
    analysis, and regression on them gives A, C and the noise. B and D follow by least squares. It
    assumes no feedback, and gives no intervals.

    Args:
        u: Inputs, shape (n,) or (n, inputs), or a list of such arrays for several experiments.
        y: Outputs, likewise.
        order: Number of states. By default, that of the `singular_values` above 1.
        horizon: Samples of past and of future. By default 20, or what the order and data need.
            For a slow plant, up to 80 is tried too, and kept if its free run is better.
        feedthrough: Whether D is fitted. By default, if the data show one.
        dt: Seconds between samples.
    """
    return _fit('n4sid', check_experiments(u, y, dt), order, horizon, feedthrough)


def moesp(
    u: Signals,
    y: Signals,
    order: int | None = None,
    *,
    horizon: int | None = None,
    feedthrough: bool | None = None,
    dt: float | None = None,
) -> StateSpace:
    """Fit x(t + 1) = A x + B u + K e and y = C x + D u + e by the subspace method MOESP.

    A and C follow from the shift structure of the observability matrix, with the past as the
    instrument. It assumes no feedback, and gives no intervals.

    Args:
        u: Inputs, shape (n,) or (n, inputs), or a list of such arrays for several experiments.
        y: Outputs, likewise.
        order: Number of states. By default, that of the `singular_values` above 1.
        horizon: Samples of past and of future. By default 20, or what the order and data need.
            For a slow plant, up to 80 is tried too, and kept if its free run is better.
        feedthrough: Whether D is fitted. By default, if the data show one.
        dt: Seconds between samples.
    """
    return _fit('moesp', check_experiments(u, y, dt), order, horizon, feedthrough)


def estimate(
    method: str, data: Data, hankel: Hankel, order: int, feedthrough: bool | None
) -> SubspaceEstimate:
    """Return the system, its Kalman gain, and the covariance of its innovations."""
    outputs = data.outputs
    directions = np.linalg.svd(hankel.weighted, full_matrices=False)[2]
    observability = np.linalg.qr(hankel.noise.T @ directions[:order].T)[0]
    before, after = hankel.transitions(observability)
    if method == 'n4sid':
        both = solve(np.hstack([before, after]), before.shape[1]).theta[:order].T
    else:
        shift = np.linalg.lstsq(observability[:-outputs], observability[outputs:], rcond=None)[0]
        both = np.vstack([shift, observability[:outputs]])
    residual = np.hstack([before[:, order:], after - before[:, :order] @ both.T])
    spare = hankel.rows / (hankel.rows - before.shape[1])
    squares = solve(residual, before.shape[1] - order).squares * spare
    A, C, size = both[:order], both[order:], hankel.y_size

    def completed(A: Array) -> tuple[SubspaceEstimate, float]:
        K, noise = kalman(A, C, squares)
        K, noise = K / size, noise * np.outer(size, size)
        system, cost = fit_input_matrices(data, A, C * size[:, None], K, weight, feedthrough)
        return (system, K, noise), cost

    weight = np.diag(1 / (size * np.sqrt(np.diag(squares)[order:] + 1e-18)))
    found, cost = completed(A)
    if spectral_radius(A) <= 1:
        return found
    # Noise can put a pole outside the unit circle, and so can too low an order. It stays there only
    # if it predicts clearly better, and a long ARX model, which has no such order, has one too.
    other, more = completed(_mirror_poles(A))
    if more <= cost * (1 + _UNSTABLE_EVIDENCE / (hankel.rows * outputs)):
        return other
    return other if spectral_radius(A) > 1 + 1 / hankel.rows and hankel.arx_radius() < 1 else found


def _mirror_poles(A: Array) -> Array:
    """Return A with each pole outside the unit circle mirrored into it. Poles may be repeated."""
    from scipy.linalg import schur

    blocks, basis = schur(A)
    pairs = -np.diag(blocks, 1) * np.diag(blocks, -1)
    squares = np.diag(blocks) ** 2 + np.pad(pairs, (0, 1)) + np.pad(pairs, (1, 0))
    return np.asarray(basis @ (blocks / np.maximum(squares, 1.0)[:, None]) @ basis.T)


def _try_longer_horizon(
    method: str,
    data: Data,
    hankel: Hankel,
    found: SubspaceEstimate,
    order: int | None,
    feedthrough: bool | None,
) -> tuple[Hankel, SubspaceEstimate]:
    """Try a longer horizon, in which slow modes differ more, and keep the better free run."""
    if (horizon := long_horizon(data, order)) <= hankel.horizon:
        return hankel, found
    longer = Hankel(data, order, horizon)
    # A plant that is not linear shows ever more states as the horizon grows.
    if (states := order or longer.order()) > 2 * len(found[0].A) + 2:
        return hankel, found
    other = estimate(method, data, longer, states, feedthrough)
    before, after = (_run_error(one[0], data, hankel.y_size) for one in (found, other))
    return (longer, other) if after < before else (hankel, found)


def _run_error(system: System, data: Data, scale: Array) -> float:
    """Return the sum of squares of the free runs' errors, in units of `scale`."""
    with np.errstate(all='ignore'):
        errors = ((y - system.run(u, system.initial_state(u, y, scale))) / scale for u, y in data)
        return sum(float(np.sum(one**2)) for one in errors)


def _fit(
    method: str, data: Data, order: int | None, horizon: int | None, feedthrough: bool | None
) -> StateSpace:
    order = None if order is None else count('order', order)
    feedthrough = None if feedthrough is None else switch('feedthrough', feedthrough)
    hankel, edge = Hankel(data, order, horizon), 1 + 1 / data.rows()
    found = estimate(method, data, hankel, order or hankel.order(), feedthrough)
    usual = hankel.horizon
    if horizon is None and _SLOW ** (1 / usual) < spectral_radius(found[0].A) <= edge:
        hankel, found = _try_longer_horizon(method, data, hankel, found, order, feedthrough)
    system, K, noise = found
    notes = missed_response(data, system, K, usual)
    if spectral_radius(system.A) > edge:
        notes += (UNSTABLE,)
    shown, states = int((hankel.singular_values > 1).sum()), len(system.A)
    if not shown:
        notes += ('No singular value stands above the noise. Use larger inputs, or more data.',)
    elif shown < states:
        notes += (
            f'The data show {shown} of the {states} states, so some poles may be arbitrary. '
            'Lower the order, or record more.',
        )
    elif order is None and shown > states:
        notes += ('The horizon is too short to show the order. Raise it, or record more.',)
    fit = FitInfo.of(method, data, noise=noise, notes=notes)
    return with_offset_note(fitted_model(system, K, fit, hankel.singular_values), data)
