"""The fixed transforms of a bag, chained into each sensor's mounting."""

import math

import numpy as np

from sysid_ros.data.log import Array
from sysid_ros.data.sensor_log import Mounting
from sysid_ros.logs.records import SensorSamples

_STILL = 1e-6  # m, or of a quaternion's part, by which a fixed transform may vary


class FrameTree:
    """Gathers the static transforms, and those on /tf that never change."""

    def __init__(self) -> None:
        self._static: dict[str, tuple[str, Array]] = {}
        self._repeated: dict[str, tuple[str, Array]] = {}
        self._moving: set[str] = set()

    def add(self, samples: SensorSamples, static: bool) -> None:
        """Take the samples of one transform."""
        (child,), values = samples.names, samples.values
        values = values[np.isfinite(values).all(axis=1) & (np.abs(values[:, 3:]) > _STILL).any(1)]
        if len(values) and static:
            self._static[child] = samples.frame, values[-1]
        elif len(values):
            parent, first = self._repeated.setdefault(child, (samples.frame, values[0]))
            if parent != samples.frame or np.abs(values - first).max() > _STILL:
                self._moving.add(child)

    def mounting(self, frame: str, base: str) -> Mounting | None:
        """Return where a frame is in the base's, if fixed transforms connect them.

        A frame that is the base, or that the base hangs from, is given as hanging from the base.
        """
        own, bases = self._ancestors(frame), self._ancestors(base)
        shared = next((name for name in own if name in bases), None)
        if not frame or shared is None:
            return None
        pose = _as_urdf(np.linalg.inv(bases[shared]) @ own[shared])
        if shared == frame:
            return Mounting(pose, base, pose)
        parent = list(own)[1]
        return Mounting(pose, parent, _as_urdf(own[parent]))

    def _ancestors(self, frame: str) -> dict[str, Array]:
        """The frame's pose as a 4 by 4 matrix in itself, in its parent, and so on upward."""
        fixed = {c: edge for c, edge in self._repeated.items() if c not in self._moving}
        fixed |= self._static
        poses = {frame: np.eye(4)}
        while frame in fixed and fixed[frame][0] not in poses:
            parent, values = fixed[frame]
            poses[parent], frame = _matrix(values) @ poses[frame], parent
        return poses


def _matrix(values: Array) -> Array:
    x, y, z, w = values[3:] / np.linalg.norm(values[3:])
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    matrix = np.eye(4)
    matrix[:3, :3] += 2 * w * cross + 2 * cross @ cross
    matrix[:3, 3] = values[:3]
    return matrix


def _as_urdf(matrix: Array) -> tuple[float, ...]:
    level = math.hypot(matrix[0, 0], matrix[1, 0])
    roll, yaw = math.atan2(matrix[2, 1], matrix[2, 2]), math.atan2(matrix[1, 0], matrix[0, 0])
    if level < 1e-9:  # x is vertical, so roll and yaw turn about one axis
        roll, yaw = math.atan2(-matrix[1, 2], matrix[1, 1]), 0.0
    pitch = math.atan2(-matrix[2, 0], level)
    return tuple(float(value) + 0.0 for value in (*matrix[:3, 3], roll, pitch, yaw))
