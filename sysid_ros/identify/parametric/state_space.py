"""State-space models that minimise the error of the Kalman predictor."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import numpy as np

from sysid_ros.data.arguments import Array, count, switch
from sysid_ros.errors import InputError
from sysid_ros.identify.data import Data, Signals, check_experiments
from sysid_ros.identify.fit_info import FitInfo
from sysid_ros.identify.linear.offset import with_offset_note
from sysid_ros.identify.linear.state_space import StateSpace, fitted_model
from sysid_ros.identify.linear.system import System, spectral_radius
from sysid_ros.identify.notes import NOT_CONVERGED, undetermined_note
from sysid_ros.identify.parametric.cancellation import CANCELLED, state_space_moves, widen
from sysid_ros.identify.parametric.canonical import observability_form
from sysid_ros.identify.parametric.innovations import Innovations, pack, unpack
from sysid_ros.identify.parametric.least_squares import arx
from sysid_ros.identify.parametric.levenberg_marquardt import levenberg_marquardt
from sysid_ros.identify.regression import mark_undetermined, solve
from sysid_ros.identify.subspace.hankel import Hankel
from sysid_ros.identify.subspace.methods import estimate
from sysid_ros.identify.subspace.realisation import realise
from sysid_ros.identify.subspace.unmodelled import missed_response

_NO_FORM = 'The states are too alike for the parameters to have intervals. Try a lower order.'


def state_space(
    u: Signals,
    y: Signals,
    order: int | None = None,
    *,
    starts: int = 4,
    feedthrough: bool = False,
    dt: float | None = None,
) -> StateSpace:
    """Fit x(t + 1) = A x + B u + K e and y = C x + D u + e by maximum likelihood, for white e.

    With the right order it is unbiased under feedback too. The result is in observability form:
    its states are predicted outputs, and `parameters` has the entries that are free there.

    Args:
        u: Inputs, shape (n,) or (n, inputs), or a list of such arrays for several experiments.
        y: Outputs, likewise.
        order: Number of states. By default, what `n4sid` finds at its usual horizon of 20.
        starts: Searches, of which the best is kept: from N4SID, a reduced long ARX model, MOESP,
            and then from seeded random changes of the first.
        feedthrough: Whether D is fitted. Under feedback, it would take up the controller.
        dt: Seconds between samples.
    """
    given = check_experiments(u, y, dt)
    order = None if order is None else count('order', order)
    starts, feedthrough = count('starts', starts), switch('feedthrough', feedthrough)
    u_size, y_size = (np.sqrt(np.mean(np.vstack(x) ** 2, axis=0)) for x in (given.u, given.y))
    data = Data(tuple(part / u_size for part in given.u), tuple(part / y_size for part in given.y))
    hankel = Hankel(data, order, None)
    order = order or hankel.order()
    unknowns = order * (data.inputs + 2 * data.outputs) + feedthrough * data.inputs * data.outputs
    lags = -(-order // data.outputs)
    data.require(unknowns, lags)
    guesses = _initial_guesses(data, hankel, order, feedthrough)
    found = (_innovations(data, guess, feedthrough) for guess in guesses)
    ends = [_search(start) for start in islice(filter(None, found), starts)]
    best, converged = min(ends, key=lambda end: np.linalg.slogdet(_noise_covariance(end[0]))[1])
    (A, B, C, D), K = unpack(best.matrix, data.outputs)
    system = System(A, B / u_size, C * y_size[:, None], D * y_size[:, None] / u_size)
    freedom = max(1.0, data.rows(lags) - unknowns / data.outputs)
    noise = _noise_covariance(best) * np.outer(y_size, y_size) * data.rows() / freedom
    K, values = K / y_size, hankel.singular_values
    notes = missed_response(given, system, K, hankel.horizon)
    if not converged:
        notes += (NOT_CONVERGED,)
    model = _result(given, system, K, noise, feedthrough, freedom, notes, values)
    return with_offset_note(model, given)


def _initial_guesses(data: Data, hankel: Hankel, order: int, feedthrough: bool) -> Iterator[Array]:
    """Yield initial guesses without end: N4SID, a reduced ARX model, MOESP, then random ones."""
    system, K, _ = estimate('n4sid', data, hankel, order, feedthrough)
    yield pack(system, K)
    with suppress(InputError):
        yield _from_arx(data, hankel.horizon, order, feedthrough)
    with suppress(InputError):
        yield pack(*estimate('moesp', data, hankel, order, feedthrough)[:2])
    rng = np.random.default_rng(0)
    while True:
        A = system.A + 0.3 * rng.standard_normal(system.A.shape) / np.sqrt(order)
        A *= min(1.0, 0.98 / spectral_radius(A))
        yield pack(system._replace(A=A), np.zeros(K.shape))


def _from_arx(data: Data, lags: int, order: int, feedthrough: bool) -> Array:
    """Reduce the predictor of a long ARX model, which feedback does not bias."""
    long = arx(data.u, data.y, lags, lags + feedthrough, int(not feedthrough))._parts
    response = np.concatenate([long['b'], -long['a']], axis=1).transpose(2, 0, 1)
    kalman = realise(np.pad(response, ((0, lags), (0, 0), (0, 0))), order)[0]
    (B, K), D = np.split(kalman.B, [data.inputs], axis=1), kalman.D[:, : data.inputs]
    return pack(System(kalman.A + K @ kalman.C, B + K @ D, kalman.C, D), K)


def _innovations(data: Data, matrix: Array, feedthrough: bool) -> Innovations | None:
    return Innovations.of(data, matrix, np.eye(data.outputs), feedthrough)


def _search(point: Innovations) -> tuple[Innovations, bool]:
    """Minimise the determinant of the errors' covariance, by weighting with its inverse."""
    converged = False
    for _ in range(1 if point.data.outputs == 1 else 3):
        weight = _whitening(_noise_covariance(point))
        point = Innovations.of(point.data, point.matrix, weight, point.feedthrough) or point
        exact = 1e-26 * point.samples * float(np.sum(weight**2))
        point, converged = levenberg_marquardt(point, Innovations.after_step, exact)
    return point, converged


def _noise_covariance(point: Innovations) -> Array:
    """Return the errors' covariance, which stays invertible if two outputs are the same."""
    noise = point.squares / point.data.rows()
    return noise + np.diag(1e-10 * np.diag(noise) + 1e-28)


def _whitening(noise: Array) -> Array:
    return np.linalg.inv(np.linalg.cholesky(noise)).astype(np.float64)


def _result(
    data: Data,
    system: System,
    K: Array,
    noise: Array,
    feedthrough: bool,
    freedom: float,
    notes: tuple[str, ...],
    singular_values: Array,
) -> StateSpace:
    """Return the model in observability form, with the covariance of its free entries."""
    form = observability_form(system, K)
    point = form and Innovations.of(data, pack(*form[:2]), _whitening(noise), feedthrough)
    if form is None or point is None:
        fit = FitInfo.of('state_space', data, noise=noise, notes=(*notes, _NO_FORM))
        return fitted_model(system, K, fit, singular_values)
    system, K, free = form
    free += [('D', i, j) for i, j in np.ndindex(system.D.shape) if feedthrough]
    n = len(K)
    corners = {'A': (0, 0), 'B': (0, n), 'K': (0, n + data.inputs), 'C': (n, 0), 'D': (n, n)}
    directions = np.zeros((len(free), *point.matrix.shape))
    for direction, (letter, i, j) in zip(directions, free, strict=True):
        direction[corners[letter][0] + i, corners[letter][1] + j] = 1.0
    found = solve(point.r_along(directions), len(free))
    names = tuple(f'{k}[{i},{j}]' for k, i, j in free)
    covariance = mark_undetermined(found.inverse, found.undetermined)
    sizes = np.sqrt(np.mean(np.vstack(point.runs)[:, :n] ** 2, axis=0))
    local = None
    if not found.undetermined.any() and (
        moves := state_space_moves(point.matrix, directions, covariance, sizes)
    ):
        local, covariance, notes = covariance, widen(covariance, moves), (*notes, CANCELLED)
    fit = FitInfo.of(
        'state_space',
        data,
        noise=noise,
        names=names,
        values=np.tensordot(directions, point.matrix),
        covariance=covariance,
        freedom=freedom,
        local_covariance=local,
        notes=notes + undetermined_note(names, covariance),
    )
    return fitted_model(system, K, fit, singular_values)
