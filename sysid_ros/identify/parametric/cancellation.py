"""Widening the covariance where a zero cancels a pole.

A pole that a zero cancels to within the noise could lie anywhere, but the fit puts it on some
ripple of the noise, where the curvature looks sharp. So the covariance gains the changes that move
such a pair together, and the model says so.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from sysid_ros.data.arguments import Array
from sysid_ros.identify.linear.orders import Orders

Complex = NDArray[np.complex128]

CANCELLED = (
    'A zero may cancel a pole, to within the noise, so the intervals are wide. Try a lower order.'
)

_SIGNIFICANT = 4.5  # standard deviations: the best of many ripples reaches about 4
_ANYWHERE = 0.5  # standard deviation of a pole that may lie anywhere in the unit circle


def polynomial_moves(orders: Orders, values: Array, covariance: Array) -> list[Array]:
    """Return a one-sigma change of the parameters for each way a cancelled pair can move."""
    moves = []
    for den, nums in _fractions(orders):
        poles = np.concatenate([[1.0], values[den]])
        zeros = [np.concatenate([[1.0] * lead, values[part]]) for part, lead in nums]
        if min(map(len, zeros)) < 2:
            continue
        for root in (complex(root) for root in np.roots(poles) if root.imag >= 0):
            shift = -np.vander([root], len(den))[0] / (_derivative(poles, root) or 1e-150)
            jacobian = np.zeros((len(zeros), len(values)), dtype=np.complex128)
            for row, (part, _), one in zip(jacobian, nums, zeros, strict=True):
                row[part] = np.vander([root], len(part))[0]
                row[den] = _derivative(one, root) * shift
            if _is_significant(
                np.array([np.polyval(one, root) for one in zeros]), jacobian, covariance
            ):
                continue
            pair = np.poly([root, root.conjugate()] if root.imag else [root]).real
            if min(map(len, zeros)) < len(pair):
                continue
            for lag in range(len(pair) - 1):
                move = np.zeros(len(values))
                for (part, _), one in zip([(den, 1), *nums], [poles, *zeros], strict=True):
                    rest = np.polydiv(one, pair)[0]
                    move[part[len(part) - len(one) + 1 + lag :][: len(rest)]] = rest
                moves.append(_ANYWHERE * move)
    return moves


def state_space_moves(
    matrix: Array, directions: Array, covariance: Array, sizes: Array
) -> list[Array]:
    """Return one-sigma parameter changes that move the cancelled poles of a state-space model.

    `matrix` is [[A, B, K], [C, D, 0]] in observability form, and `sizes` has each state's RMS. A
    cancelled pole is a mode that neither u nor e reaches.
    """
    states, moves = len(sizes), []
    A, gains = matrix[:states, :states], matrix[:states, states:]
    changes = directions[:, :states]
    poles, lefts = np.linalg.eig(A.T)
    for pole, left in zip(poles, lefts.T, strict=True):
        if pole.imag < 0:
            continue
        bordered = np.block([[A.T - pole * np.eye(states), -left[:, None]], [left.conj(), 0.0]])
        forcing = np.pad(left @ changes[:, :, :states], ((0, 0), (0, 1)))
        rotations = -np.linalg.lstsq(bordered, forcing.T, rcond=None)[0][:states].T
        jacobian = (rotations @ gains + left @ changes[:, :, states:]).T
        if _is_significant(left @ gains, jacobian, covariance):
            continue
        rows = np.flatnonzero(changes[:, :, :states].any(axis=(0, 2)))
        lead = (left * sizes)[rows[np.argmax(np.abs(left * sizes)[rows])]]
        for row in rows:
            move = changes[:, row, :states] @ (_ANYWHERE * sizes[row] * left / lead)
            moves += [2 * move.real, 2 * move.imag] if pole.imag else [move.real]
    return moves


def widen(covariance: Array, moves: Sequence[Array]) -> Array:
    """Return the covariance with the variance of each of those one-sigma changes added."""
    return covariance + sum(np.outer(move, move) for move in moves)


def _fractions(orders: Orders) -> Iterator[tuple[list[int], list[tuple[list[int], int]]]]:
    """Yield the indices of each denominator, and of its numerators with 1 if they are monic."""
    for row in range(orders.outputs):
        indices: dict[tuple[str, int], list[int]] = {}
        for index, (letter, source, _) in enumerate(orders.terms, row * orders.size):
            indices.setdefault((letter, source), []).append(index)
        b = [(indices['b', source], 0) for source in range(orders.inputs)]
        c = [(indices.get(('c', 0), []), 1)]
        if orders.na and orders.coupled == 1:
            yield indices['a', 0], b if orders.sensor_noise else b + c
        if orders.nd:
            yield indices['d', 0], c
        yield from ((indices['f', j], [b[j]]) for j, order in enumerate(orders.nf) if order)


def _derivative(polynomial: Array, root: complex) -> complex:
    return complex(np.polyval(np.polyder(polynomial), root))


def _is_significant(values: Complex, jacobian: Complex, covariance: Array) -> bool:
    """Return whether the values, with that Jacobian, differ from zero beyond chance."""
    parts = np.concatenate([values.real, values.imag])
    rows = np.vstack([jacobian.real, jacobian.imag])
    propagated = rows @ covariance @ rows.T
    std = np.sqrt(np.maximum(np.diag(propagated), 0.0))
    used = std > 0
    if not used.any() or not np.isfinite(propagated).all():
        return True
    scores = parts[used] / std[used]
    limit = _SIGNIFICANT**2 + 2 * (len(scores) - 1)
    if np.abs(scores).max() ** 2 > limit:
        return True
    correlation = propagated[used][:, used] / std[used] / std[used, None] + 1e-9 * np.eye(
        len(scores)
    )
    return bool(scores @ np.linalg.solve(correlation, scores) > limit)
