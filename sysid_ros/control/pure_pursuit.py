"""Pure pursuit: steer along the arc to the point of a path that lies one lookahead away."""

import cmath
import math

import numpy as np
from numpy.typing import NDArray

from sysid_ros.bases.planar import Pose

Points = NDArray[np.complex128]  # x + iy


class PurePursuit:
    """Follows a path of closely and evenly spaced points, which may cross itself.

    Attributes:
        error: The distance from the path at the last call.
        progress: The length of path up to the nearest point.
    """

    def __init__(self, path: Points) -> None:
        self.error = self.progress = 0.0
        self._path, self._spacing = path, float(abs(path[1] - path[0]))
        self._index = 0

    def curvature(self, pose: Pose, lookahead: float) -> float:
        """Return the curvature to drive at, in 1/m."""
        count = math.ceil(lookahead / self._spacing)
        offsets = self._path[self._index : self._index + 3 * count] - complex(pose[0], pose[1])
        distances = np.abs(offsets)
        nearest = int(distances[:count].argmin())
        self._index += nearest
        self.error, self.progress = float(distances[nearest]), self._index * self._spacing
        beyond = distances[nearest:] >= lookahead
        goal = complex(offsets[nearest + beyond.argmax() if beyond.any() else -1])
        goal *= cmath.exp(-1j * pose[2])
        return 2 * goal.imag / abs(goal) ** 2 if goal else 0.0


def path_of(*pieces: tuple[float, float], spacing: float) -> Points:
    """Return a path from the origin along x. Each piece is a length and a curvature."""
    turns = np.concatenate([np.full(round(size / spacing), k * spacing) for size, k in pieces])
    headings = np.cumsum(turns) - turns / 2
    return np.concatenate(([0j], np.cumsum(spacing * np.exp(1j * headings))))
