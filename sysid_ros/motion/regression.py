"""Least squares on a few long columns, which may be of any size, and alike."""

import numpy as np

from sysid_ros.motion.log import Array


def inverse_gram(gram: Array) -> Array:
    """Invert XᵀX. Columns that cannot be told apart get a huge variance."""
    sizes = np.sqrt(np.abs(np.diag(gram)))
    sizes = np.where(sizes > 0, sizes, 1.0)
    scales = np.outer(sizes, sizes)
    return np.asarray(np.linalg.inv(gram / scales + 1e-9 * np.eye(len(sizes))) / scales)


def regress(columns: Array, target: Array) -> tuple[Array, float]:
    """Return the least-squares coefficients, and the sum of squares that is left."""
    terms = inverse_gram(columns.T @ columns) @ (columns.T @ target)
    left = target - columns @ terms
    return terms, float(left @ left)


def remainder(columns: Array, target: Array) -> Array:
    """Return what the columns cannot explain of the target."""
    return target - columns @ regress(columns, target)[0]
