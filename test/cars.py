"""A car for tests, written apart from the product's models. It loads no numpy."""

import math
import random
from collections import deque
from dataclasses import dataclass

from sysid_ros.bases.planar import Odometry, wrap

_FINE = 0.005  # s


@dataclass
class Car:
    """A bicycle model, with a lagging drive and a steering servo behind a linkage.

    `driver_wheelbase` makes an angle of a twist. With `reports_command`, the odometry turns by the
    commanded angle, as a VESC's does.
    """

    gain: float = 0.9
    lag: float = 0.3
    delay: float = 0.0
    brake: float = math.inf
    wheelbase: float = 0.33
    driver_wheelbase: float = 0.33
    steering_gain: float = 1.0
    steering_lag: float = 0.15
    offset: float = 0.04
    rate_limit: float = math.inf
    lock: float = 1.0
    backlash: float = 0.0
    understeer: float = 0.0
    reports_command: bool = False
    noise: float = 0.01
    pose_noise: float = 0.001
    heading: float = 0.0
    seed: int = 0

    def __post_init__(self):
        self.random = random.Random(self.seed)
        self.time = self.speed = self.servo = self.wheels = 0.0
        self.x, self.y = 3.0, -2.0
        self.believed = [self.x, self.y, self.heading]
        self.pending, self.applied = deque(), (0.0, 0.0)

    @property
    def velocity(self):
        length = self.wheelbase + self.understeer * self.speed**2
        return self.speed, 0.0, self.speed * math.tan(self.wheels + self.offset) / length

    def command(self, twist):
        speed, _, rate = twist
        self.steer(speed, math.atan(self.driver_wheelbase * rate / speed) if speed else 0.0)

    def steer(self, speed, angle):
        self.pending.append((self.time + self.delay, (speed, angle)))

    def advance(self, time):
        while self.pending and self.pending[0][0] <= time:
            due, command = self.pending.popleft()
            if command != self.applied:
                self._integrate(due)
                self.applied = command
        self._integrate(time)
        gauss, (x, y, heading), off = self.random.gauss, self.believed, self.pose_noise
        return Odometry(
            1000 + time,
            (x + gauss(0, off), y + gauss(0, off), wrap(heading) + gauss(0, off)),
            tuple(one + gauss(0, self.noise) for one in (self.speed, 0.0, self._reported_rate())),
        )

    def _reported_rate(self):
        if self.reports_command:
            return self.speed * math.tan(self.applied[1]) / self.driver_wheelbase
        return self.velocity[2]

    def _integrate(self, time):
        count = math.ceil((time - self.time) / _FINE - 1e-9)
        for _ in range(count):
            self._step((time - self.time) / count)
        self.time = max(time, self.time)

    def _step(self, step):
        before = self.speed, self.velocity[2], self._reported_rate()
        change = (self.speed - self.gain * self.applied[0]) * math.expm1(-step / self.lag)
        if change * self.speed < 0:
            change = math.copysign(min(abs(change), self.brake * step), change)
        self.speed += change
        goal = max(-self.lock, min(self.steering_gain * self.applied[1], self.lock))
        most, play = self.rate_limit * step, self.backlash / 2
        self.servo += max(
            -most, min((self.servo - goal) * math.expm1(-step / self.steering_lag), most)
        )
        self.wheels = max(self.servo - play, min(self.wheels, self.servo + play))
        after = self.speed, self.velocity[2], self._reported_rate()
        way, turn, reported = ((a + b) / 2 * step for a, b in zip(before, after, strict=True))
        self.x, self.y, self.heading = _moved(self.x, self.y, self.heading, way, turn)
        self.believed = _moved(*self.believed, way, reported)


def _moved(x, y, heading, way, turn):
    return (
        x + way * math.cos(heading + turn / 2),
        y + way * math.sin(heading + turn / 2),
        heading + turn,
    )
