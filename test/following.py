"""Robots with a lag for each axis, and a path follower that knows nothing of the product."""

import math
import random
from collections import deque
from dataclasses import dataclass, field, replace

import numpy as np
from rig import drive, floor

from sysid_ros import fit
from sysid_ros.bases.planar import Odometry, rotate, wrap

PERIOD = 0.05  # s between the follower's commands
SPEED = 0.4
_FINE = 0.01
_ANGLES = np.linspace(0, 2 * math.pi, 2000, endpoint=False)
EIGHT = 1.5 * np.sin(_ANGLES) + 0.75j * np.sin(2 * _ANGLES)  # 3 m by 1.5 m


@dataclass(frozen=True)
class Drive:
    """One axis. `deadband` ignores small commands, and `deadzone` takes that off each."""

    gain: float = 1.0
    lag: float = 0.1
    deadband: float = 0.0
    deadzone: float = 0.0
    top: float = math.inf
    rate: float = math.inf

    def step(self, velocity, command, seconds):
        size = max(abs(command) - self.deadzone, 0) * (abs(command) >= self.deadband)
        target = math.copysign(1, command) * min(self.gain * size, self.top)
        change = (target - velocity) * -math.expm1(-seconds / self.lag)
        return velocity + max(-self.rate * seconds, min(change, self.rate * seconds))


@dataclass
class Robot:
    drives: tuple  # of x and yaw
    delay: float
    noise: float = 0.005
    veer: float = 0.0  # rad per metre
    seed: int = 0
    x: float = 0.0
    y: float = 0.0
    heading: float = 0.0
    time: float = field(default=0.0, init=False)

    def __post_init__(self):
        self.velocity, self.applied = [0.0, 0.0, 0.0], (0.0, 0.0, 0.0)
        self.pending, self.random = deque(), random.Random(self.seed)

    def command(self, twist):
        self.pending.append((self.time + self.delay, twist))

    def advance(self, time):
        while self.time < time - 1e-9:
            while self.pending and self.pending[0][0] <= self.time + 1e-9:
                self.applied = self.pending.popleft()[1]
            end = min(time, self.time + _FINE, self.pending[0][0] if self.pending else time)
            (v, _, w), step = self.velocity, end - self.time
            new_v = self.drives[0].step(v, self.applied[0], step)
            new_w = self.drives[1].step(w, self.applied[2], step)
            travel = (v + new_v) / 2 * step
            turn = (w + new_w) / 2 * step + self.veer * travel
            dx, dy = rotate(travel, 0, self.heading + turn / 2)
            self.x, self.y, self.heading = self.x + dx, self.y + dy, self.heading + turn
            self.velocity, self.time = [new_v, 0.0, new_w], end
        (v, _, w), gauss = self.velocity, self.random.gauss
        twist = (v + gauss(0, self.noise), 0.0, w + self.veer * v + gauss(0, self.noise))
        return Odometry(1000 + time, (self.x, self.y, wrap(self.heading)), twist)


def quick():
    return Robot((Drive(0.94, 0.05), Drive(0.91, 0.08)), 0.1)


def sluggish():
    return Robot((Drive(0.8, 0.35), Drive(0.6, 0.45)), 0.15)


def heavy():
    return Robot((Drive(0.93, 0.5), Drive(0.68, 1.24)), 0.2)


def calibrate(robot):
    """Drive the real run on a copy of the robot, and fit what it measured."""
    settings = floor(max_speed=1, max_turn_rate=2.5, radius=5, seed=robot.seed)
    trace = drive(replace(robot), settings)
    assert trace.run.outcome == 'done', trace.run.reason
    return fit(trace.log())


def random_robot(seed):
    """Return a robot, and the same robot after each gain, lag and delay has drifted."""
    draw = random.Random(f'following {seed}')

    def drive_of(full):
        one = Drive(draw.uniform(0.6, 1.2), math.exp(draw.uniform(math.log(0.05), math.log(1.2))))
        if draw.random() < 0.4:
            kind = draw.choice(['deadband', 'deadzone'])
            one = replace(one, **{kind: draw.uniform(0.02, 0.08) * full})
        if draw.random() < 0.25:
            one = replace(one, top=draw.uniform(0.6, 1) * full)
        return replace(one, rate=draw.uniform(0.5, 2) * full) if draw.random() < 0.3 else one

    def drift():
        return draw.uniform(0.75, 1.25)

    robot = Robot((drive_of(1), drive_of(2.5)), draw.uniform(0, 0.3), seed=seed)
    drives = tuple(replace(d, gain=d.gain * drift(), lag=d.lag * drift()) for d in robot.drives)
    return robot, replace(robot, drives=drives, delay=robot.delay * drift())


class Follower:
    """Pure pursuit of EIGHT from its middle, which keeps its distances from the path."""

    heading = math.pi / 4  # of the path at its start

    def __init__(self, lookahead, laps=1):
        self.lookahead, self.errors = lookahead, []
        self._path, self._end, self._index = np.tile(EIGHT, laps + 1), laps * len(EIGHT), 0

    @property
    def is_done(self):
        return self._index >= self._end

    @property
    def error(self):
        return math.sqrt(np.mean(np.square(self.errors)))

    def wanted(self, x, y, heading):
        offsets = self._path[self._index : self._index + 300] - complex(x, y)
        distances = np.abs(offsets)
        nearest = int(distances[:100].argmin())
        self._index += nearest
        self.errors.append(float(np.abs(EIGHT - complex(x, y)).min()))
        beyond = np.flatnonzero(distances[nearest:] >= self.lookahead)
        goal = offsets[nearest + beyond[0] if len(beyond) else -1] * np.exp(-1j * heading)
        return SPEED, 0.0, max(-2.5, min(SPEED * 2 * goal.imag / abs(goal) ** 2, 2.5))


def follow(robot, lookahead, compensator=None, *, predicted=False, laps=1):
    """Drive a copy of the robot round the figure, and return the follower."""
    robot = replace(robot, x=0.0, y=0.0, heading=Follower.heading)
    follower = Follower(lookahead, laps)
    while not follower.is_done and robot.time < 80 * laps:
        odometry = robot.advance(robot.time + PERIOD)
        pose = odometry.pose
        if compensator:
            compensator.observe(robot.time, pose, odometry.twist)
            if predicted:
                pose, _ = compensator.predict(robot.time, pose, odometry.twist)
        wanted = follower.wanted(*pose)
        if predicted:
            follower.errors[-1] = float(np.abs(EIGHT - complex(robot.x, robot.y)).min())
        robot.command(compensator.command(robot.time, wanted) if compensator else wanted)
    return follower


def stopping_distance(robot, wanted, compensator=None):
    """Hold a wanted speed and then zero. Return the true speed at the zero, and the travel."""
    robot = replace(robot, x=0.0, y=0.0, heading=0.0)
    for seconds, speed in ((12, wanted), (12, 0.0)):
        start, reached = robot.x, robot.velocity[0]
        for _ in range(round(seconds / PERIOD)):
            twist = (speed, 0.0, 0.0)
            robot.command(compensator.command(robot.time, twist) if compensator else twist)
            odometry = robot.advance(robot.time + PERIOD)
            if compensator:
                compensator.observe(robot.time, odometry.pose, odometry.twist)
    return reached, robot.x - start


def weaving(robot, speed, lookahead, compensator=None):
    """Join a straight line from beside it. Return the largest offset at first, and at the end."""
    robot, offsets = replace(robot, x=0.0, y=lookahead / 3, heading=0.0), []
    while robot.time < max(30 * lookahead / speed, 30):
        odometry = robot.advance(robot.time + PERIOD)
        offsets.append(abs(robot.y))
        goal = complex(math.sqrt(max(lookahead**2 - robot.y**2, 0)), -robot.y)
        goal *= np.exp(-1j * robot.heading)
        wanted = (speed, 0.0, speed * 2 * goal.imag / abs(goal) ** 2)
        if compensator:
            compensator.observe(robot.time, odometry.pose, odometry.twist)
        robot.command(compensator.command(robot.time, wanted) if compensator else wanted)
    third = len(offsets) // 3
    return offsets[0], max(offsets[-third:])
