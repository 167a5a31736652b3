"""The prior of a stable impulse response, tuned by marginal likelihood."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sysid_ros.data.arguments import Array
from sysid_ros.identify.regression import r_factor

_SLOWER = math.log(1.5)  # of the prior's time constant, for the intervals


class Posterior(NamedTuple):
    """The posterior of FIR coefficients, for regressors Φ and a prior covariance σ² K.

    Attributes:
        inverse: (ΦᵀΦ + K⁻¹)⁻¹.
        bias: The part of the covariance that is not from noise, but from leaning on the prior.
        effective: How many parameters the data fixed.
    """

    mean: Array
    inverse: Array
    bias: Array
    effective: float


def posterior(regressors: Array, target: Array, lengths: Sequence[int], rows: int) -> Posterior:
    """Return the posterior from the R of [Φ, y], with `rows` rows and `lengths` lags per input."""
    from scipy.linalg import block_diag, solve_triangular
    from scipy.optimize import minimize

    size, inputs = sum(lengths), len(lengths)
    parts = np.split(regressors, np.cumsum(lengths)[:-1], axis=1)
    units = [1 / (float(np.linalg.norm(part)) or 1.0) for part in parts]
    level = float(np.linalg.norm(target)) or 1.0

    def factored(tuning: Array) -> tuple[Array, Array]:
        each = zip(tuning.reshape(inputs, 3), lengths, units, strict=True)
        prior = block_diag(*(unit * _kernel_root(length, *own) for own, length, unit in each))
        augmented = np.column_stack([regressors @ prior, target / level])
        return prior, r_factor(np.vstack([augmented, np.eye(size, size + 1)]))

    def cost(tuning: Array) -> float:
        """Return the negative log marginal likelihood, at the best σ."""
        logs = np.log(np.maximum(np.abs(np.diag(factored(tuning)[1])), 1e-150))
        return float(logs[:-1].sum() + rows * logs[-1])

    grid = [
        np.ravel([(scale, math.log(share * length), 1.0) for length in lengths])
        for scale in (1.0, 4.0, 7.0)
        for share in (0.05, 0.2, 0.8)
    ]
    bounds = [pair for n in lengths for pair in ((-8, 25), (-3, math.log(20 * n)), (-3, 4))]
    start = min(grid, key=cost)
    best = minimize(cost, start, method='L-BFGS-B', bounds=bounds, options={'eps': 1e-5}, tol=1e-6)

    def at(tuning: Array) -> Posterior:
        prior, root = factored(tuning)
        inverse = solve_triangular(root[:-1, :-1], np.eye(size))
        inverse_root = prior @ inverse
        bias_root = inverse_root @ inverse.T * (root[-1, -1] * level)
        mean, effective = inverse_root @ root[:-1, -1] * level, size - float(np.sum(inverse**2))
        return Posterior(
            mean, inverse_root @ inverse_root.T, bias_root @ bias_root.T / rows, effective
        )

    # The likeliest decay cuts the response off where it sinks into the noise, and is too sure
    # that nothing follows.
    return at(best.x)._replace(bias=at(best.x + np.tile([0.0, _SLOWER, 0.0], inputs)).bias)


def _kernel_root(length: int, scale: float, decay: float, smoothness: float) -> Array:
    """Return the kernel's factor L, K = L Lᵀ, from log size, log time constant and atanh ρ."""
    lags, rho = np.arange(length), math.tanh(smoothness)
    root = np.tril((rho**lags)[np.abs(lags[:, None] - lags)])
    root[:, 1:] *= math.sqrt(1 - rho**2)
    sizes = np.exp(np.maximum(scale - lags / math.exp(decay), -100.0))
    return np.asarray(root * sizes[:, None])
