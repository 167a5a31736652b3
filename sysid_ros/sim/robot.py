"""A simulated base, whose axes each have their own lag, delay and effects."""

import random

from sysid_ros.bases.planar import AXES, Odometry, Twist, rotate, wrap
from sysid_ros.settings import Settings
from sysid_ros.sim.axis import SimulatedAxis


class SimulatedRobot:
    """The built-in robot, described by the `sim_*` settings. It holds its last command for ever.

    Attributes:
        pose: As the odometry has it, with a heading that does not wrap.
        distance: The odometry's travel along x so far, less that in reverse.
        sideways: The same along y.
    """

    def __init__(self, settings: Settings, time: float = 0.0) -> None:
        self.time = time
        self.pose = [0.0, 0.0, 0.0]
        self.velocity = [0.0, 0.0, 0.0]
        self.distance = self.sideways = 0.0
        self._random = random.Random(settings.seed)
        free = (0, 1, 2) if settings.sim_drive in ('holonomic', 'mecanum') else (0, 2)
        self._axes = {index: SimulatedAxis(settings, AXES[index], self._random) for index in free}

    def command(self, twist: Twist) -> None:
        """Take a command now. It acts after each axis's delay."""
        for index, axis in self._axes.items():
            axis.pending.append((self.time + axis.delay, twist[index]))

    def load(self, mass: float) -> None:
        """From now on be `mass` times as heavy as the settings say."""
        for axis in self._axes.values():
            axis.load(mass)

    def advance(self, time: float) -> Odometry:
        """Simulate up to `time`, and return the odometry."""
        while (axis := self._next_due(time)) is not None:
            due, command = axis.pending.popleft()
            if command != axis.applied:
                self._integrate(due)
                axis.applied = command
        self._integrate(time)
        measured = self._twist()
        for index, axis in self._axes.items():
            measured[index] += self._random.gauss(0, axis.sensor_noise)
        x, y, heading = self.pose
        return Odometry(time, (x, y, wrap(heading)), (measured[0], measured[1], measured[2]))

    def _integrate(self, time: float) -> None:
        step = time - self.time
        if step <= 0:
            return
        travel = [0.0, 0.0, 0.0]
        for index, axis in self._axes.items():
            self.velocity[index], travel[index] = axis.respond(self.velocity[index], step)
        travel = self._motion(travel, step)
        dx, dy = rotate(travel[0], travel[1], self.pose[2] + travel[2] / 2)
        self.pose = [self.pose[0] + dx, self.pose[1] + dy, self.pose[2] + travel[2]]
        self.distance += travel[0]
        self.sideways += travel[1]
        self.time = time

    def _twist(self) -> list[float]:
        """Return the velocity of x, y and yaw."""
        return list(self.velocity)

    def _motion(self, travel: list[float], step: float) -> list[float]:
        """Return the travel along x, y and yaw, from each axis's integral over a step."""
        return travel

    def _next_due(self, time: float) -> SimulatedAxis | None:
        """Return the axis whose next command acts first, if that is no later than `time`."""
        first = None
        for axis in self._axes.values():
            if axis.pending and (due := axis.pending[0][0]) <= time and (due < time or not first):
                first, time = axis, due
        return first
