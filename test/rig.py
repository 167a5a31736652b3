"""Drives the pure run against a simulated base, with faults, and records what happens."""

import math
import random
from dataclasses import dataclass, field

import numpy as np

from sysid_ros.axes import AXES, ZERO
from sysid_ros.experiment.run import Phase, Run
from sysid_ros.experiment.script import load_script
from sysid_ros.motion.log import Log, Segment
from sysid_ros.odometry import Odometry, rotate, wrap
from sysid_ros.settings import complete, gather

STEP = 0.02


def floor(**given):
    return complete('calibrate', gather('calibrate', {'robot': 'floor', **given}))


@dataclass
class Base:
    """A robot written apart from the product's simulator, with the habits of real ones."""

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
        self.pending = []
        self.applied = ZERO
        self.reversed = 0.0
        self.sign = 1.0

    def command(self, twist):
        self.pending.append((self.time + self.delay, twist))

    def advance(self, time):
        while self.pending and self.pending[0][0] <= time:
            due, twist = self.pending.pop(0)
            if twist != self.applied:
                self._integrate(due)
                self.applied = twist
        self._integrate(time)
        gauss = self.random.gauss
        vx, vy, turn = self.velocity
        twist = (vx, vy - self.skid * turn, turn + self.veer * vx)
        pose = (self.x, self.y, wrap(self.heading))
        return Odometry(
            1000 + time,
            tuple(value + gauss(0, self.pose_noise) for value in pose),
            tuple(value + gauss(0, self.noise) for value in twist),
        )

    def _integrate(self, time):
        step = time - self.time
        if step <= 0:
            return
        self.time, travel = time, []
        for index, axis in enumerate(AXES):
            command, old = self.applied[index], self.velocity[index]
            refused = axis == 'x' and command < 0 and self.reversed >= self.reverse_limit
            if refused or axis not in self.axes or abs(command) <= self.deadband:
                command = 0.0
            target = self.sign * self.gain * command
            new = target + (old - target) * math.exp(-step / self.lag)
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


@dataclass
class Trace:
    run: Run
    times: list = field(default_factory=list)
    commands: list = field(default_factory=list)
    measured: list = field(default_factory=list)
    farthest: float = 0.0

    @property
    def started(self):
        return next(event.time for event in self.run.events if event.kind == 'start')

    @property
    def last_motion(self):
        """When the last command other than zero ended."""
        moving = [t for t, command in zip(self.times, self.commands, strict=True) if any(command)]
        return moving[-1] + STEP if moving else None

    def log(self, axes=('x', 'yaw')):
        times, twists = (np.array(column) for column in zip(*self.measured, strict=True))
        commands = np.array(self.commands)
        sent = {axis: commands[:, AXES.index(axis)] for axis in axes}
        seen = {axis: twists[:, AXES.index(axis)] for axis in axes}
        held_out = [e.time for e in self.run.events if e.fields.get('phase') == 'validate']
        segment = Segment(np.array(self.times), sent, times, seen)
        return Log((segment,), held_out_from=held_out[0] if held_out else None)


def drive(base, settings=None, *, spoil=None, every=1, each_step=None):
    """Run to the end. `spoil(seconds driven, odometry)` returns what the run gets to see."""
    settings = settings or floor()
    run = Run(settings, load_script(settings.script))
    trace, started, home = Trace(run), math.inf, (base.x, base.y)
    for tick in range(round((settings.duration + 40) / STEP)):
        now = tick * STEP
        odometry = base.advance(now)
        if tick % every:
            odometry = None
        elif spoil:
            odometry = spoil(now - started, odometry)
        if each_step:
            each_step(now - started, now, run)
        command = run.step(now, odometry)
        if run.phase is Phase.READY:
            run.start()
            started = now
        base.command(command)
        trace.times.append(now)
        trace.commands.append(command)
        if odometry:
            trace.measured.append((now, odometry.twist))
        trace.farthest = max(trace.farthest, math.dist((base.x, base.y), home))
        if run.phase is Phase.FINISHED:
            return trace
    raise AssertionError(f'the run never finished: it is {run.phase}')
