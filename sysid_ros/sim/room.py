"""A furnished room as line segments, and the distance to them along rays."""

import math

import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.complex128]  # x + iy

# Rectangles as centre, half sizes and angle, in units of the clear radius. The first is the walls.
_RECTANGLES = (
    (0.1 + 0.05j, 1.5 + 1.2j, 0.2),
    (1.25 + 0.6j, 0.12 + 0.3j, 0.2),
    (-0.9 + 0.8j, 0.12 + 0.12j, 0.9),
    (-0.85 - 0.95j, 0.25 + 0.1j, -0.5),
    (1.15 - 0.55j, 0.1 + 0.15j, -0.4),
    (0.1 + 1.12j, 0.05 + 0.05j, 0.6),
)


class Room:
    """Four walls and five pieces of furniture, which leave a circle round the origin clear."""

    def __init__(self, clear_radius: float) -> None:
        corners = clear_radius * np.array(
            [
                centre + np.exp(1j * angle) * np.array([h, -h.conjugate(), -h, h.conjugate()])
                for centre, h, angle in _RECTANGLES
            ]
        )
        self.diagonal = float(abs(corners[0, 0] - corners[0, 2]))
        self._starts = corners.ravel()
        self._sides = (np.roll(corners, -1, axis=1) - corners).ravel()

    def ranges(self, origins: Points, angles: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the metres to the first surface along each ray, or inf. All have shape (n,)."""
        # In a ray's own frame, a side is hit where its imaginary part is zero.
        turn = np.exp(-1j * angles)[:, None]
        starts, sides = (self._starts - origins[:, None]) * turn, self._sides * turn
        with np.errstate(divide='ignore', invalid='ignore'):
            share = -starts.imag / sides.imag
            distance = starts.real + share * sides.real
        hit = (share >= 0) & (share <= 1) & (distance > 0)
        return np.asarray(np.where(hit, distance, math.inf).min(axis=1))
