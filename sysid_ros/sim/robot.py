"""A simulated base: first order with a delay on each axis, integrated exactly."""

import math
import random
from collections import deque

from sysid_ros.axes import ZERO, Twist
from sysid_ros.odometry import Odometry, rotate, wrap
from sysid_ros.settings import Settings
from sysid_ros.settings.table import REFERENCE_DT


class SimulatedRobot:
    """Follows `time_constant * dv/dt = steady_gain * a(t - delay) - v`, plus noise.

    The `sim_*` settings describe it. Process noise is white and continuous, so its size per step
    does not depend on the odometry rate. It holds its last command for ever.
    """

    def __init__(self, settings: Settings, time: float = 0.0) -> None:
        self.time = time
        self.pose = [0.0, 0.0, 0.0]
        self.velocity = [0.0, 0.0, 0.0]
        self._settings = settings
        self._random = random.Random(settings.seed)
        self._free = (0, 1, 2) if settings.sim_drive == 'holonomic' else (0, 2)
        self._applied = ZERO
        self._pending: deque[tuple[float, Twist]] = deque()
        kept = math.exp(-REFERENCE_DT / settings.sim_time_constant)
        self._spread = settings.sim_process_noise / math.sqrt(1 - kept**2)

    def command(self, twist: Twist) -> None:
        """Take a command now. It acts after the delay."""
        self._pending.append((self.time + self._settings.sim_delay, twist))

    def advance(self, time: float) -> Odometry:
        """Move on to `time`, and report."""
        while self._pending and self._pending[0][0] <= time:
            due, twist = self._pending.popleft()
            if twist != self._applied:
                self._integrate(due)
                self._applied = twist
        self._integrate(time)
        measured = list(self.velocity)
        for index in self._free:
            measured[index] += self._random.gauss(0, self._settings.sim_sensor_noise)
        x, y, heading = self.pose
        return Odometry(time, (x, y, wrap(heading)), (measured[0], measured[1], measured[2]))

    def _integrate(self, time: float) -> None:
        step = time - self.time
        if step <= 0:
            return
        travel = [0.0, 0.0, 0.0]
        for index in self._free:
            self.velocity[index], travel[index] = self._respond(index, self._applied[index], step)
        dx, dy = rotate(travel[0], travel[1], self.pose[2] + travel[2] / 2)
        self.pose = [self.pose[0] + dx, self.pose[1] + dy, self.pose[2] + travel[2]]
        self.time = time

    def _respond(self, index: int, command: float, step: float) -> tuple[float, float]:
        """Return an axis's velocity after `step` seconds, and its travel in them."""
        lag = self._settings.sim_time_constant
        target = self._settings.sim_steady_gain * command
        error = self.velocity[index] - target
        kept = math.exp(-step / lag)
        noise = self._random.gauss(0, self._spread * math.sqrt(1 - kept**2))
        travel = (target + noise / 2) * step + error * lag * (1 - kept)
        return target + error * kept + noise, travel
