"""A simulated base for tests. It loads no numpy, so a fixture node starts quickly."""

import math
import random
from collections import deque
from dataclasses import dataclass

from sysid_ros.bases.planar import AXES, ZERO, Odometry, rotate, wrap


@dataclass
class Base:
    """A robot written apart from the product's simulator, with the quirks of real ones."""

    gain: float = 0.9
    lag: float = 0.35
    delay: float = 0.1
    noise: float = 0.01
    pose_noise: float = 0.001
    brake: float = math.inf  # m/s², and five times that in rad/s²
    skid: float = 0.0  # m between the centre of turning and the origin
    veer: float = 0.0  # rad per metre
    deadband: float = 0.0
    reverse_limit: float = math.inf  # m; driving forwards earns it back
    axes: tuple = ('x', 'yaw')
    heading: float = 0.0
    seed: int = 0

    def __post_init__(self):
        self.random = random.Random(self.seed)
        self.time = 0.0
        self.x, self.y = 3.0, -2.0
        self.velocity = [0.0, 0.0, 0.0]
        self.pending = deque()
        self.applied = ZERO
        self.reversed = 0.0

    def command(self, twist):
        self.pending.append((self.time + self.delay, twist))

    def advance(self, time):
        while self.pending and self.pending[0][0] <= time:
            due, twist = self.pending.popleft()
            if twist != self.applied:
                self._integrate(due)
                self.applied = twist
        self._integrate(time)
        gauss, off, noise = self.random.gauss, self.pose_noise, self.noise
        vx, vy, turn = self.velocity
        vy, turn = vy - self.skid * turn, turn + self.veer * vx
        return Odometry(
            1000 + time,
            (self.x + gauss(0, off), self.y + gauss(0, off), wrap(self.heading) + gauss(0, off)),
            (vx + gauss(0, noise), vy + gauss(0, noise), turn + gauss(0, noise)),
        )

    def _integrate(self, time):
        step = time - self.time
        if step <= 0:
            return
        self.time, travel, kept = time, [], math.exp(-step / self.lag)
        for index, axis in enumerate(AXES):
            command, old = self.applied[index], self.velocity[index]
            refused = axis == 'x' and command < 0 and self.reversed >= self.reverse_limit
            if refused or axis not in self.axes or abs(command) <= self.deadband:
                command = 0.0
            target = self.gain * command
            new = target + (old - target) * kept
            mean = target + (old - new) * self.lag / step
            most = self.brake * step * (5 if axis == 'yaw' else 1)
            if (new - old) * old < 0 and abs(new - old) > most:
                new = old - math.copysign(most, old)
                mean = (old + new) / 2
            self.velocity[index] = new
            travel.append(mean * step)
        turn = travel[2] + self.veer * travel[0]
        dx, dy = rotate(travel[0], travel[1] - self.skid * travel[2], self.heading + turn / 2)
        self.x, self.y, self.heading = self.x + dx, self.y + dy, self.heading + turn
        self.reversed = max(self.reversed - travel[0], 0.0)
