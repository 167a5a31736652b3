"""Textbook least squares for gain and drag, on transitions (v, a, v_next) at one fixed step."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sysid_ros.data.arguments import numbers, positive
from sysid_ros.errors import InputError

__all__ = ['TransitionFit', 'fit_transitions']


@dataclass(frozen=True)
class TransitionFit:
    """Gain and drag at the step `dt`, by least squares.

    Attributes:
        gain_sd, drag_sd: Standard errors; infinite if there are only two transitions.
        residual_std: Of the predicted next velocity.
        condition: Condition number of the unscaled moment matrix of v and a.
        correlation: Σva / √(Σv² Σa²). Near ±1, gain and drag are hard to tell apart.
    """

    gain: float
    drag: float
    gain_sd: float
    drag_sd: float
    residual_std: float
    condition: float
    correlation: float
    dt: float


def fit_transitions(
    v: ArrayLike, a: ArrayLike, v_next: ArrayLike, dt: float = 0.25
) -> TransitionFit:
    """Fit v_next = v + dt * (gain * a - drag * v) by least squares.

    The arrays have one shape: (n,), or (n, axes) for axes that share their parameters. The fit
    assumes exact velocities and no delay. Real logs have neither: use `fit` for those.
    """
    dt = positive('dt', dt)
    before, command, after = numbers('v', v), numbers('a', a), numbers('v_next', v_next)
    if not before.shape == command.shape == after.shape:
        raise InputError(
            f'v, a and v_next have the shapes {before.shape}, {command.shape} and {after.shape}. '
            'Give them one shape.'
        )
    if before.size < 2:
        raise InputError(f'There are {before.size} transitions. Give at least two.')
    columns = np.column_stack((command.ravel(), -before.ravel(), (after - before).ravel()))
    scale = np.abs(columns).max() or 1.0
    factor = np.asarray(np.linalg.qr(columns / scale, mode='r'))
    square = factor[:2, :2]
    largest, smallest = np.linalg.svd(square, compute_uv=False)
    if smallest <= 1e-10 * largest:
        raise InputError(
            'v and a are proportional, or one is always zero, so gain and drag cannot be told '
            'apart. Give transitions in which the command changes.'
        )
    inverse = np.linalg.inv(square)
    gain, drag = inverse @ factor[:2, 2] / dt
    spare = before.size - 2
    std = abs(factor[2, 2]) / math.sqrt(spare) if spare else math.inf
    gain_sd, drag_sd = std * np.linalg.norm(inverse, axis=1) / dt
    lengths = np.linalg.norm(square, axis=0)
    return TransitionFit(
        gain=float(gain),
        drag=float(drag),
        gain_sd=float(gain_sd),
        drag_sd=float(drag_sd),
        residual_std=float(std * scale),
        condition=float((largest / smallest) ** 2),
        correlation=float(-square[:, 0] @ square[:, 1] / lengths.prod()),
        dt=dt,
    )
