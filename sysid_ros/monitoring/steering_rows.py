"""Turn the monitor's rows of a car's twists into rows of the axes x and steer."""

import numpy as np

from sysid_ros.bases import ALL_AXES
from sysid_ros.bases.car import STEER
from sysid_ros.data.log import Array
from sysid_ros.monitoring.blocks import rows_of
from sysid_ros.motion.steering.geometry import SteeringGeometry

_KEPT = 500  # commands, in which a jump of the speed may still bear on the steering


class SteeringRows:
    """Converts each portion of rows as a fit converts a log."""

    def __init__(self) -> None:
        self._speeds = np.zeros((2, 0))  # the latest commands' times and speeds

    def convert(
        self, geometry: SteeringGeometry | None, commands: Array, measurements: Array
    ) -> tuple[Array, Array]:
        """Return both with steer in the place of yaw. With no geometry, steering is left out."""
        sent, seen = (
            dict(zip(ALL_AXES, one[:, 1:].T, strict=True)) for one in (commands, measurements)
        )
        if not geometry:
            return rows_of(commands[:, 0], {'x': sent['x']}), measurements
        self._speeds = np.hstack((self._speeds[:, -_KEPT:], (commands[:, 0], sent['x'])))
        with np.errstate(all='ignore'):
            asked, angles = geometry.commanded(sent), geometry.measured(seen['x'], seen['yaw'])
            angles[geometry.is_settling(self._speeds, measurements[:, 0])] = np.nan
        return (
            rows_of(commands[:, 0], {'x': sent['x'], STEER: asked}),
            rows_of(measurements[:, 0], {'x': seen['x'], STEER: angles}),
        )
