"""The matrices of a discrete linear system: simulation, initial state and Kalman filter."""

import math
from typing import NamedTuple

import numpy as np

from sysid_ros.data.arguments import Array
from sysid_ros.errors import InputError
from sysid_ros.identify.regression import column_norms

_BAND = 1 << 16  # entries of the banded matrix, which should stay in the cache
_LONGEST = 20_000  # samples from which a model estimates its initial state


class System(NamedTuple):
    """The matrices of x(t + 1) = A x + B u and y = C x + D u."""

    A: Array
    B: Array
    C: Array
    D: Array

    def run(self, u: Array, x0: Array | None = None) -> Array:
        """Return the outputs, shape (n, outputs)."""
        return propagate(self.A, u @ self.B.T, x0) @ self.C.T + u @ self.D.T

    def free_response(self, samples: int) -> Array:
        """Return the free response C A^t to each state, shape (samples, outputs, states)."""
        drive = np.zeros((samples, *self.C.T.shape))
        return propagate(self.A.T, drive, self.C.T).transpose(0, 2, 1)

    def impulse(self, samples: int) -> Array:
        """Return the Markov parameters D, CB, CAB and so on, shape (samples, outputs, inputs)."""
        return np.concatenate([self.D[None], self.free_response(samples - 1) @ self.B])

    def initial_state(self, u: Array, y: Array, scale: Array) -> Array:
        """Return the initial state that minimises the sum of ((y - run) / scale)²."""
        if not len(self.A):
            return np.zeros(0)
        window = settling_samples(spectral_radius(self.A), len(self.A), min(len(y), _LONGEST))
        basis = (self.free_response(window) / scale[:, None]).reshape(-1, len(self.A))
        residuals = ((y[:window] - self.run(u[:window])) / scale).ravel()
        norms = column_norms(basis)
        return np.asarray(np.linalg.lstsq(basis / norms, residuals, rcond=1e-11)[0] / norms)


def settling_samples(radius: float, states: int, samples: int) -> int:
    """Return for how many of `samples` an initial state matters, and has not overflowed.

    `radius` is the largest modulus of a pole.
    """
    decades = 16 if radius < 1 else 6
    reach = decades / max(abs(math.log10(radius)), 1e-9) if radius else 0
    return min(samples, 2 * states + math.ceil(reach))


def spectral_radius(A: Array) -> float:
    """Return the largest modulus of an eigenvalue."""
    return float(np.abs(np.linalg.eigvals(A)).max()) if len(A) else 0.0


def predictor(system: System, K: Array) -> System:
    """Return the system from [u, y] to the one-step prediction of y, for the Kalman gain K."""
    A, B, C, D = system
    unused = np.zeros((len(C), len(C)))
    return System(A - K @ C, np.hstack([B - K @ D, K]), C, np.hstack([D, unused]))


def kalman(A: Array, C: Array, covariance: Array) -> tuple[Array, Array]:
    """Return the steady Kalman gain and the innovations' covariance.

    `covariance` is that of the process noise and the sensor noise together, for states and outputs
    of a size near one. With no noise at all, the gain is that of faint noise on both.
    """
    from scipy.linalg import solve_discrete_are

    states = len(A)
    level = max(float(np.diag(covariance).max()), 1e-30)
    for floor in (1e-10, 1e-5, 1.0):
        joint = (covariance + covariance.T) / (2 * level) + floor * np.eye(len(covariance))
        Q, R, S = joint[:states, :states], joint[states:, states:], joint[:states, states:]
        try:
            P = solve_discrete_are(A.T, C.T, Q, R, s=S)
        except (np.linalg.LinAlgError, ValueError):
            continue
        noise = C @ P @ C.T + R
        K = np.linalg.solve(noise, (A @ P @ C.T + S).T).T
        if spectral_radius(A - K @ C) < 1 and np.linalg.eigvalsh(noise)[0] > 0:
            return K, noise * level
    raise InputError(
        'The model has an unstable state that no output shows. Lower the order, or record more.'
    )


def propagate(A: Array, drive: Array, x0: Array | None = None) -> Array:
    """Return x(0) to x(n - 1) of x(t + 1) = A x(t) + drive(t).

    `drive` has shape (n, states), or (n, states, k) for k runs at once. The recursion is a banded
    triangular system, so LAPACK runs it, with the rounding of a plain loop.
    """
    from scipy.linalg.lapack import dtbtrs

    if not drive.size:
        return np.zeros(drive.shape)
    samples, size = drive.shape[:2]
    forcing = drive.reshape(samples, size, -1).transpose(2, 0, 1)
    x = np.empty(forcing.shape)
    x[:, 0] = 0.0 if x0 is None else x0.T
    x[:, 1:] = forcing[:, :-1]
    block = min(samples, max(2, _BAND // (2 * size**2)))
    columns = np.zeros((size, 2 * size))
    for index in range(size):
        columns[index, size - index : 2 * size - index] = -A[:, index]
    band = np.tile(columns, (block, 1)).T
    for first in range(0, samples - 1, max(1, block - 1)):
        part = x[:, first : first + block]
        flat = part.reshape(len(x), -1).T
        solved = dtbtrs(band[:, : len(flat)], flat, uplo='L', diag='U')[0]
        part[:] = solved.T.reshape(part.shape)
    return x.transpose(1, 2, 0).reshape(drive.shape)
