"""The Ho-Kalman algorithm: a state-space model from an impulse response."""

from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike

from sysid_ros.data.arguments import Array, count, numbers, positive, weight
from sysid_ros.errors import InputError
from sysid_ros.identify.fit_info import FitInfo
from sysid_ros.identify.linear.state_space import StateSpace, fitted_model
from sysid_ros.identify.linear.system import System, spectral_radius
from sysid_ros.identify.notes import UNSTABLE

_ROWS = 200  # most block rows of the Hankel matrix
_ABOVE_NOISE = 5.0  # times the median singular value
_ROUNDING = 1e-13  # of the largest signal
_MAX_ERROR = 0.2


def ho_kalman(
    impulse: ArrayLike, order: int | None = None, *, cutoff: float = 1e-8, dt: float | None = None
) -> StateSpace:
    """Realise a state-space model from an impulse response, by the SVD of its Hankel matrix.

    2 k + 1 samples give k block rows and columns. Several signals are first scaled to the size of
    the largest, so that their units do not count. It gives no intervals.

    Args:
        impulse: From sample 0 on, shape (n,) or (n, outputs, inputs), as `impulse_response` gives.
        order: Number of states. By default, that of the singular values above `cutoff`. If all
            are above it, the response is noisy, and those well above their median count.
        cutoff: As a share of the largest singular value.
        dt: Seconds between samples.
    """
    given, cutoff = numbers('impulse', impulse), weight('cutoff', cutoff)
    if given.ndim not in (1, 3) or len(given) < 3 or not given.size:
        raise InputError(
            f'impulse has shape {given.shape}. Give 3 samples or more, with shape (n,) or '
            '(n, outputs, inputs).'
        )
    response = given[:, None, None] if given.ndim == 1 else given
    order = None if order is None else count('order', order)
    scales = _scales(response[1:])
    (A, B, C, _), values = realise(response / scales, order, cutoff)
    system = System(A, B * scales[0] / scales[0, 0], C * scales[:, :1], response[0])
    error = _relative_error(system, response, scales)
    if error > _MAX_ERROR and scales.min() < 1:
        # A small signal may hold nothing but noise, which the scaling has blown up.
        with suppress(InputError):
            plain = realise(response, order, cutoff)
            if (less := _relative_error(plain[0], response, scales)) < error:
                (system, values), error = plain, less
    outputs, inputs = system.D.shape
    step = None if dt is None else positive('dt', dt)
    notes: tuple[str, ...] = (UNSTABLE,) if spectral_radius(system.A) > 1 else ()
    if error > _MAX_ERROR:
        notes += (
            f'The model misses {min(100 * error, 100):.0f} % of the impulse response. '
            'Unless that is noise, give a higher order, or more samples.',
        )
    fit = FitInfo('ho_kalman', inputs, outputs, step, given.ndim == 1, len(given), notes=notes)
    return fitted_model(system, np.zeros((len(system.A), outputs)), fit, values)


def _scales(response: Array) -> Array:
    """Return each output's size times each input's, as shares of the largest."""
    peaks = np.abs(response).max(axis=0)
    outputs = _shares(peaks.max(axis=1))
    return np.outer(outputs, _shares((peaks / outputs[:, None]).max(axis=0)))


def _shares(sizes: Array) -> Array:
    shares = sizes / (sizes.max() or 1.0)
    return np.where(shares > _ROUNDING, shares, 1.0)


def _relative_error(system: System, response: Array, scales: Array) -> float:
    """Return the share of the response after sample 0 that the system does not give."""
    scale = scales * np.abs(response[1:]).max()
    with np.errstate(all='ignore'):
        residuals = (system.impulse(len(response)) - response)[1:] / scale
        share = np.linalg.norm(residuals) / np.linalg.norm(response[1:] / scale)
    return float(np.nan_to_num(share, nan=1.0, posinf=1.0))


def realise(response: Array, order: int | None, cutoff: float = 1e-8) -> tuple[System, Array]:
    """Return the balanced realisation of an impulse response, and its Hankel singular values."""
    samples, outputs, inputs = response.shape
    rows = min((samples - 1) // 2, _ROWS)
    lags = 1 + np.arange(rows)[:, None] + np.arange(samples - 1 - rows)
    now, later = (
        response[lags + shift].transpose(0, 2, 1, 3).reshape(rows * outputs, -1) for shift in (0, 1)
    )
    left, values, right = np.linalg.svd(now, full_matrices=False)
    rank = int((values > 1e-15 * values[0]).sum())
    if order is None:
        order = int((values > cutoff * values[0]).sum())
        if order == len(values):
            order = int((values > _ABOVE_NOISE * np.median(values)).sum()) or (
                order if order < 5 else 1
            )
    if not 0 < order <= rank:
        raise InputError(
            f'The impulse response shows {rank} states, which is too few. '
            'Give more of it, or lower the order.'
        )
    roots, left, right = np.sqrt(values[:order]), left[:, :order], right[:order]
    A = (left / roots).T @ later @ (right.T / roots)
    B, C = roots[:, None] * right[:, :inputs], left[:outputs] * roots
    return System(A, B, C, response[0]), values
