"""The matrices B and D of a state-space model by least squares, once A and C are known."""

import math
from collections.abc import Iterator

import numpy as np

from sysid_ros.data.arguments import Array
from sysid_ros.identify.data import Data
from sysid_ros.identify.linear.system import System, propagate, settling_samples, spectral_radius
from sysid_ros.identify.regression import r_factor, solve, stacked_r

_BLOCK = 1 << 17  # entries of the regressors that exist at a time
_STRIDE = 16  # samples


def fit_input_matrices(
    data: Data, A: Array, C: Array, K: Array, weight: Array, feedthrough: bool | None
) -> tuple[System, float]:
    """Fit B and D for the predictor with gain K. Return the system and its sum of |weight @ e|².

    Each experiment has an initial state of its own. If `feedthrough` is None, D is kept where
    the Bayesian information criterion prefers it.
    """
    states, inputs, outputs = len(A), data.inputs, data.outputs
    size, direct = states * inputs, outputs * inputs
    parts = (part for u, y in data for part in _r_factors(u, y, A - K @ C, C, K, weight))
    root = stacked_r(parts, size + direct + 1)
    full, plain = solve(root, size + direct), solve(root[:, [*range(size), -1]], size)
    if feedthrough is None:
        rows, floor = data.rows() * outputs, 1e-18 * float(root[:, -1] @ root[:, -1]) + 1e-300
        gain = rows * math.log((plain.squares[0, 0] + floor) / (full.squares[0, 0] + floor))
        feedthrough = gain > 2 * direct * math.log(rows)
    theta = full.theta[:, 0] if feedthrough else np.pad(plain.theta[:, 0], (0, direct))
    D = theta[size:].reshape(inputs, outputs).T
    cost = float((full if feedthrough else plain).squares[0, 0])
    return System(A, theta[:size].reshape(inputs, states).T + K @ D, C, D), cost


def _r_factors(u: Array, y: Array, A: Array, C: Array, K: Array, weight: Array) -> Iterator[Array]:
    """Yield R factors of [regressors of B, of D, y], with the initial state eliminated."""
    (samples, inputs), states, outputs = u.shape, len(A), len(C)
    width, weighted_c = (states + outputs) * inputs + 1, weight @ C
    step = _STRIDE * (max(_BLOCK // (width * outputs), 4 * width) // _STRIDE + 1)
    window = settling_samples(spectral_radius(A), states, samples)
    target = weight @ (y - propagate(A, y @ K.T) @ C.T).T
    early, strides = np.zeros((states + width, states + width)), _Strides(A, weighted_c)
    # One more run, with no input, starts from C: it gives the effect of the initial state.
    carried = np.concatenate([weighted_c.T[:, None], np.zeros((states, inputs, outputs))], axis=1)
    for first in range(0, samples, step):
        runs = inputs + (first < window)
        part = _folded(np.pad(u[first : first + step].T, ((runs - inputs, 0), (0, 0))))
        rows = np.empty((runs * states + outputs * inputs + 1, outputs, *part.shape[1:]))
        carried = strides.fill(rows[: runs * states], part, carried[:, -runs:])
        direct = rows[runs * states : -1].reshape(inputs, outputs, *rows.shape[1:])
        np.multiply(part[-inputs:, None, None], weight.T[:, :, None, None], out=direct)
        rows[-1] = _folded(target[:, first : first + step])
        rows[:, :, (min(step, samples - first) - 1) % _STRIDE + 1 :, -1] = 0.0
        root = r_factor(rows.reshape(len(rows), -1).T)
        if runs > inputs:
            early = stacked_r(iter([early, root]), states + width)
        else:
            yield root
    yield early[states:, states:]


def _folded(signals: Array) -> Array:
    """Reshape to (signals, samples within a stride, strides), padded with zeros."""
    whole = np.pad(signals, ((0, 0), (0, -signals.shape[1] % _STRIDE)))
    return whole.reshape(len(signals), -1, _STRIDE).transpose(0, 2, 1).copy()


class _Strides:
    """The regressors of B: M(t + 1) = M(t) A + C u(t), computed several samples at a time.

    The recursion is needed only from stride to stride. One matrix product gives all between.
    """

    def __init__(self, A: Array, C: Array) -> None:
        powers = np.array([np.linalg.matrix_power(A, k) for k in range(_STRIDE + 1)])
        effects = np.concatenate([C @ powers[:-1], np.zeros((_STRIDE, *C.shape))])
        lags = np.arange(_STRIDE)
        forced = effects[lags[:, None] - 1 - lags].transpose(3, 2, 0, 1).reshape(-1, _STRIDE)
        free = np.einsum('kab,io->bikao', powers[:-1], np.eye(len(C))).reshape(len(forced), -1)
        self._within = np.hstack([forced, free])
        self._across, self._forcing = powers[-1].T, effects[_STRIDE - 1 :: -1].T

    def fill(self, rows: Array, u: Array, start: Array) -> Array:
        """Write each run's M into `rows`. Return the next `start`: (states, runs, outputs)."""
        (runs, _, strides), (states, _, outputs) = u.shape, start.shape
        drive = np.zeros((strides + 1, states, runs, outputs))
        drive[:-1] = (self._forcing[:, None] @ u).transpose(3, 0, 1, 2)
        flat = drive.reshape(strides + 1, states, -1)
        ends = propagate(self._across, flat, start.reshape(states, -1)).reshape(drive.shape)
        firsts = ends[:-1].transpose(2, 1, 3, 0).reshape(runs, -1, strides)
        known = np.concatenate([u, firsts], axis=1)
        np.matmul(self._within, known, out=rows.reshape(runs, -1, strides))
        return np.asarray(ends[-1])
