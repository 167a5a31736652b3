"""B and D by least squares, once the poles and the outputs' view of the state are known."""

import math
from collections.abc import Iterator

import numpy as np

from sysid_ros.identify.arguments import Array
from sysid_ros.identify.data import Data
from sysid_ros.identify.linear.system import System, memory, propagate, radius
from sysid_ros.identify.regression import factor, solve, stacked

_BLOCK = 1 << 17  # entries of the regressors that exist at a time


def complete(
    data: Data, A: Array, C: Array, K: Array, weight: Array, feedthrough: bool | None
) -> tuple[System, float]:
    """Return the system whose predictor with gain K has the least sum of |weight @ e|², and that.

    Each experiment has an initial state of its own. If `feedthrough` is None, D is kept where
    the Bayesian information criterion prefers it.
    """
    states, inputs, outputs = len(A), data.inputs, data.outputs
    size, direct = states * inputs, outputs * inputs
    parts = (part for u, y in data for part in _triangles(u, y, A - K @ C, C, K, weight))
    root = stacked(parts, size + direct + 1)
    full, plain = solve(root, size + direct), solve(root[:, [*range(size), -1]], size)
    if feedthrough is None:
        rows, floor = data.rows() * outputs, 1e-18 * float(root[:, -1] @ root[:, -1]) + 1e-300
        gain = rows * math.log((plain.squares[0, 0] + floor) / (full.squares[0, 0] + floor))
        feedthrough = gain > 2 * direct * math.log(rows)
    theta = full.theta[:, 0] if feedthrough else np.pad(plain.theta[:, 0], (0, direct))
    D = theta[size:].reshape(inputs, outputs).T
    cost = float((full if feedthrough else plain).squares[0, 0])
    return System(A, theta[:size].reshape(inputs, states).T + K @ D, C, D), cost


def _triangles(u: Array, y: Array, A: Array, C: Array, K: Array, weight: Array) -> Iterator[Array]:
    """Yield triangles of [regressors of B, of D, y], with the initial state eliminated.

    The transposed system gives the effect of every entry of one column of B in a single run.
    """
    (samples, inputs), states, outputs = u.shape, len(A), len(C)
    width, seen = (states + outputs) * inputs + 1, (weight @ C).T
    step = max(_BLOCK // (width * outputs), 4 * width)
    window = memory(radius(A), states, samples)
    early = np.zeros((states + width, states + width))
    carried, free, fed = np.zeros((states, inputs * outputs)), seen, np.zeros(states)
    for first in range(0, samples, step):
        part, measured = u[first : first + step], y[first : first + step]
        length = len(part)
        drive = np.zeros((inputs, outputs, length + 1, states))
        drive[:, :, :-1] = part.T[:, None, :, None] * seen.T[:, None]
        runs = propagate(A.T, drive.reshape(-1, length + 1, states).transpose(1, 2, 0), carried)
        carried = runs[-1]
        x = propagate(A, np.pad(measured @ K.T, ((0, 1), (0, 0))), fed)
        measured, fed = measured - x[:-1] @ C.T, x[-1]
        rows = np.empty((width, outputs, length))
        by_input = runs[:-1].reshape(length, states, inputs, outputs).transpose(2, 1, 3, 0)
        rows[: states * inputs].reshape(by_input.shape)[:] = by_input
        direct = part.T[:, None, None] * weight.T[:, :, None]
        rows[states * inputs : -1] = direct.reshape(-1, outputs, length)
        rows[-1] = weight @ measured.T
        if first >= window:
            yield factor(rows.reshape(width, -1).T)
            continue
        modes = propagate(A.T, np.zeros((length + 1, states, outputs)), free)
        free = modes[-1]
        both = np.concatenate([modes[:-1].transpose(1, 2, 0), rows]).reshape(states + width, -1)
        early = stacked(iter([early, factor(both.T)]), states + width)
    yield early[states:, states:]
