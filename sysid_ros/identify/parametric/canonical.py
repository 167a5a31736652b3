"""The observability form of a state-space model, in which its parameters are unique."""

import numpy as np

from sysid_ros.data.arguments import Array
from sysid_ros.identify.linear.system import System

Entry = tuple[str, int, int]

_WORST = 1e7  # condition of the change of basis


def observability_form(system: System, K: Array) -> tuple[System, Array, list[Entry]] | None:
    """Return the model with predicted outputs as its states, and the entries that are free.

    Each output gives a chain of states C A^k x. The next state is always the one that differs most
    from those chosen. None means that rounding would spoil the model in this form.
    """
    A, B, C, D = system
    states, outputs = len(A), len(C)
    chains: list[list[Array]] = [[] for _ in range(outputs)]
    rows, basis = C.copy(), np.zeros((0, states))
    units = np.maximum(np.linalg.norm(C, axis=1), 1e-300)
    for _ in range(states):
        new = (rows - rows @ basis.T @ basis) / units[:, None]
        sizes = np.linalg.norm(new, axis=1)
        # Shorter chains go first unless they add far less, so that like data give a like form.
        turn = sorted(range(outputs), key=lambda row: len(chains[row]))
        best = next(row for row in turn if sizes[row] >= 0.1 * sizes.max())
        if sizes[best] < 1 / _WORST:
            return None
        chains[best].append(rows[best].copy())
        basis, rows[best] = np.vstack([basis, new[best] / sizes[best]]), rows[best] @ A
    T = np.array([row for chain in chains for row in chain])
    if np.linalg.cond(T / np.linalg.norm(T, axis=1)[:, None]) > _WORST:
        return None
    back = np.linalg.inv(T)
    A, C, free, first = T @ A @ back, C @ back, [], 0
    for row, chain in enumerate(chains):
        last = first + len(chain) - 1
        if chain:
            C[row], A[first:last] = np.eye(states)[first], np.eye(states)[first + 1 : last + 1]
        free += [('A', last, k) if chain else ('C', row, k) for k in range(states)]
        first = last + 1
    free += [('B', i, j) for i, j in np.ndindex(B.shape)]
    free += [('K', i, j) for i, j in np.ndindex(K.shape)]
    return System(A, T @ B, C, D), T @ K, free
