"""A seeded robot for tests. It steps through events one by one, and shares no code with the fit."""

import math
from dataclasses import dataclass

import numpy as np

from sysid_ros.data.log import Log, Segment

REFERENCE_LAG = -0.25 / math.log(1 - 3.4 * 0.25)


@dataclass(frozen=True)
class Robot:
    """`process` is the noise that the velocity gathers in 0.25 s; `sensor` that of a reading."""

    steady_gain: float = 1.0
    time_constant: float = 0.35
    delay: float = 0.1
    sensor: float = 0.0
    process: float = 0.0

    @property
    def response_time(self):
        return self.time_constant + self.delay

    @property
    def drag(self):
        return (1 - math.exp(-0.25 / self.time_constant)) / 0.25

    @property
    def gain(self):
        return self.steady_gain * self.drag

    def drive(self, rng, command_times, commands, times, v0=0.0):
        """Return the measured velocities and the true positions at `times`."""
        events = sorted(
            [
                (t + self.delay, 1, a)
                for t, a in zip(command_times.tolist(), commands.tolist(), strict=True)
            ]
            + [(t, 0, 0.0) for t in times.tolist()]
        )
        lag = self.time_constant
        wander = self.process / math.sqrt(1 - math.exp(-0.5 / lag))
        now, v, x, target = events[0][0], v0, 0.0, v0
        velocities, positions = [], []
        for (t, is_command, a), shock in zip(
            events, rng.standard_normal(len(events)).tolist(), strict=True
        ):
            kept = math.exp((now - t) / lag)
            kick = wander * math.sqrt(1 - kept * kept) * shock
            x += (target + kick / 2) * (t - now) + (v - target) * lag * (1 - kept)
            now, v = t, target + (v - target) * kept + kick
            if is_command:
                target = self.steady_gain * a
            else:
                velocities.append(v)
                positions.append(x)
        noise = self.sensor * rng.standard_normal(len(times))
        return np.array(velocities) + noise, np.array(positions)


REFERENCE = Robot(2.2 / 3.4, REFERENCE_LAG, 0.0, process=0.05)


def random_holds(rng, seconds, size=1.0, rate=50):
    """Uniform commands, each held 0.2 to 1 s."""
    count = round(seconds * rate)
    holds = np.maximum(1, np.round(rng.uniform(0.2, 1.0, int(seconds / 0.15) + 1) * rate))
    return np.repeat(rng.uniform(-size, size, len(holds)), holds.astype(int))[:count]


def script(rng, size=1.0):
    """60 s at 50 Hz: steps, ramps and random holds between rests, then 15 s of validation."""

    def hold(level, seconds):
        return np.full(round(seconds * 50), float(level))

    parts = [hold(0, 1)]
    for level in (0.5, -0.5, 1, -1):
        parts += [hold(level, 2), hold(0, 1)]
    ramp = np.linspace(0, 1, 100)
    parts += [ramp, ramp[::-1], -ramp, -ramp[::-1], hold(0, 1), random_holds(rng, 21), hold(0, 2)]
    parts += [hold(0.7, 1.5), hold(-0.7, 1.5), random_holds(rng, 10), hold(0, 2)]
    return size * np.concatenate(parts)


def run(seed, robots, sizes=None, *, rate=50, jitter=0.0, scripted=True, pose=None, seconds=60):
    """Return the Log of a run. `robots` is one Robot, for x, or a mapping from axis to Robot.

    `jitter` is a share of the step. With `pose`, the noise of a position, there is no twist.
    """
    rng = np.random.default_rng(seed)
    robots = robots if isinstance(robots, dict) else {'x': robots}
    command_times = np.arange(round(seconds * 50)) / 50
    count = round(seconds * rate)
    times = (np.arange(count) + jitter * rng.uniform(0, 1, count)) / rate
    commands, velocities, positions = {}, {}, {}
    for axis, robot in robots.items():
        size = sizes.get(axis, 1.0) if isinstance(sizes, dict) else sizes or 1.0
        commands[axis] = script(rng, size) if scripted else random_holds(rng, seconds, size)
        velocities[axis], travelled = robot.drive(rng, command_times, commands[axis], times)
        if pose is not None:
            positions[axis] = travelled + pose * rng.standard_normal(count)
            velocities[axis] = np.r_[np.nan, np.diff(positions[axis]) / np.diff(times)]
    segment = Segment(command_times, commands, times, velocities, positions)
    return Log((segment,), held_out_from=45.0 if scripted else None)


def random_robot(rng):
    """A base of the kind that users bring."""
    lag = math.exp(rng.uniform(math.log(0.05), math.log(1.5)))
    return Robot(rng.uniform(0.5, 1.5), lag, rng.uniform(0, 0.5), sensor=0.01)


def columns(log, axis='x'):
    """Return (command_times, commands, times, velocities) of a log's first segment."""
    part = log.segments[0]
    return part.command_times, part.commands[axis], part.times, part.velocities[axis]
