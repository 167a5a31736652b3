"""The sandwich covariance of a free-run fit, which allows for autocorrelated errors."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sysid_ros.data.arguments import Array

_ORDERS = (1, 2, 3, 4, 6, 8)
_RANK = 1e-5  # finite differences blur a singular value below this share of its column
_UNDETERMINED = 1e-4


def robust_covariance(
    jacobians: Sequence[Array], errors: Sequence[Array], norms: Array, unknowns: int
) -> tuple[Array, NDArray[np.bool_]]:
    """Return the covariance (JᵀJ)⁻¹ Jᵀ Σ J (JᵀJ)⁻¹, and which parameters are undetermined.

    Σ is the covariance of the autoregression that suits the errors best.

    Args:
        jacobians: J for each experiment, shape (n, outputs, parameters).
        errors: For each experiment, shape (n, outputs).
        norms: The norm of each column of J, before the initial states took their share.
        unknowns: How many values were fitted.
    """
    count, norms = len(norms), np.where(norms > 0, norms, 1.0)
    whole = np.concatenate([part.reshape(-1, count) for part in jacobians])
    _, values, directions = np.linalg.svd(whole / norms, full_matrices=False)
    kept = values > _RANK
    root = directions[kept].T / values[kept] / norms[:, None]
    unknown = 1 - (directions[kept] ** 2).sum(axis=0) > _UNDETERMINED
    lags, noise = _autoregression(errors)
    middle = np.zeros((len(root.T), len(root.T)))
    for part in jacobians:
        # Each innovation acts on all later errors, so its effect is J filtered backwards.
        effect = np.concatenate([part @ root, np.zeros((len(lags), *(part[0] @ root).shape))])
        for row in range(len(part) - 1, -1, -1) if len(lags) else ():
            effect[row] += (lags @ effect[row + 1 : row + 1 + len(lags)]).sum(axis=0)
        middle += np.tensordot(effect, noise @ effect, ((0, 1), (0, 1)))
    return root @ middle @ root.T * len(whole) / (len(whole) - unknowns), unknown


def _autoregression(errors: Sequence[Array]) -> tuple[Array, Array]:
    """Return the weights of e(t) = Σ e(t - k) W[k] + w(t), by Yule-Walker, and w's covariance."""
    width, samples = errors[0].shape[1], sum(map(len, errors))
    products = [
        np.sum([e[: max(len(e) - lag, 0)].T @ e[lag:] for e in errors], axis=0) / samples
        for lag in range(_ORDERS[-1] + 1)
    ]
    floor = 1e-12 * np.trace(products[0]) * np.eye(width) + 1e-300 * np.eye(width)
    best = np.zeros((0, width, width)), np.asarray(products[0])
    least = samples * np.linalg.slogdet(products[0] + floor)[1]
    for order in (order for order in _ORDERS if 10 * order * width <= samples):
        span = range(order)
        past = np.block(
            [[products[i - j] if i >= j else products[j - i].T for j in span] for i in span]
        )
        ahead = np.vstack(products[1 : order + 1])
        weights = np.linalg.lstsq(past, ahead, rcond=1e-12)[0]
        noise = products[0] - ahead.T @ weights
        cost = samples * np.linalg.slogdet(noise + floor)[1] + weights.size * np.log(samples)
        if cost < least:
            best, least = (weights.reshape(order, width, width), noise), cost
    return best
