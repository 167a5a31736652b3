"""Everyday driving for the monitor's tests, fast enough for weeks. It shares no code with it."""

import math
from dataclasses import dataclass, field

import numpy as np
from robots import random_holds
from scipy.signal import lfilter

from sysid_ros import Log, fit
from sysid_ros.monitoring.blocks import rows_of
from sysid_ros.monitoring.events import Alarm, Candidate

RATE = 50
STEP = 1 / RATE


@dataclass
class Cart:
    """One axis, x, at 50 Hz. Its attributes may be changed between two drives."""

    seed: int = 0
    gain: float = 1.0
    lag: float = 0.35
    delay: float = 0.1
    sensor: float = 0.02
    process: float = 0.0  # the standard deviation of the true velocity about the model's
    deadband: float = 0.0
    accel: float = math.inf
    time: float = 0.0
    velocity: float = 0.0
    _queue: list = field(default_factory=list)

    def __post_init__(self):
        self.rng = np.random.default_rng(self.seed)
        self._queue = [0.0] * round(self.delay * RATE)

    def uniform(self, seconds, size=0.5):
        """Commands held for a second each."""
        return np.repeat(self.rng.uniform(-size, size, round(seconds)), RATE)

    def like_a_controller(self, seconds):
        """Trips at 10 Hz: smoothed starts, noisy cruising, creeping to the goal, and waits."""
        parts, rng = [], self.rng
        while sum(map(len, parts)) < seconds * 10:
            speed = rng.uniform(0.1, 0.5) * (1 if rng.random() < 0.85 else -0.5)
            rise = np.linspace(0, speed, rng.integers(2, 20))
            legs = speed * rng.uniform(0.4, 1.0, rng.integers(1, 5))
            cruise = np.repeat(legs, rng.integers(10, 100, len(legs)))
            arrival = legs[-1] * np.exp(-np.arange(rng.integers(1, 40)) / 10)
            moving = np.concatenate((rise, cruise, arrival))
            parts += [moving + 0.01 * rng.standard_normal(len(moving))]
            parts += [np.zeros(rng.integers(5, 200))]
        return np.repeat(np.concatenate(parts)[: round(seconds * 10)], 5)

    def drive(self, commands, push=0.0):
        """Return rows of time, x, y and yaw: the commands, and the measurements."""
        count, kept = len(commands), math.exp(-STEP / self.lag)
        acting = np.concatenate((self._queue, commands))
        self._queue = acting[count:].tolist()
        targets = self.gain * acting[:count] * (np.abs(acting[:count]) >= self.deadband) + push
        kicks = self.process * math.sqrt(1 - kept**2) * self.rng.standard_normal(count)
        inputs = (1 - kept) * targets + kicks
        if math.isinf(self.accel):
            after = lfilter([1], [1, -kept], inputs, zi=[kept * self.velocity])[0]
        else:
            after = _limited(self.velocity, targets, self.lag, self.accel)
        true, self.velocity = np.concatenate(([self.velocity], after[:-1])), float(after[-1])
        times, self.time = self.time + np.arange(count) * STEP, self.time + count * STEP
        measured = true + self.sensor * self.rng.standard_normal(count)
        return rows(times, commands), rows(times, measured)

    def calibration(self, size=0.5, **options):
        """Drive for a minute as the calibrator would, and return the fit."""
        sent, seen = self.drive(np.r_[np.zeros(RATE), random_holds(self.rng, 57, size), [0] * 100])
        return fit(Log.from_arrays(seen[:, 0], sent[:, 1], seen[:, 1]), **options)


def _limited(velocity, targets, lag, accel):
    """The lag under a limit on its acceleration, exact over each run of one target."""
    edges = np.r_[0, np.flatnonzero(np.diff(targets)) + 1, len(targets)]
    starts, bend = [], accel * lag
    for target, count in zip(targets[edges[:-1]].tolist(), np.diff(edges).tolist(), strict=True):
        gap, seconds = target - velocity, count * STEP
        starts.append(gap)
        ramp = min(max(abs(gap) - bend, 0.0) / accel, seconds)
        velocity = target - (gap - math.copysign(accel * ramp, gap)) * math.exp(
            (ramp - seconds) / lag
        )
    gap = np.repeat(starts, np.diff(edges))
    seconds = (np.arange(len(targets)) - np.repeat(edges[:-1], np.diff(edges)) + 1) * STEP
    ramp = np.minimum(np.maximum(np.abs(gap) - bend, 0.0) / accel, seconds)
    return targets - (gap - np.sign(gap) * accel * ramp) * np.exp((ramp - seconds) / lag)


def rows(times, x):
    return rows_of(times, {'x': x})


def watch(monitor, cart, commands, **options):
    """Drive, and return the monitor's events."""
    return list(monitor.update(*cart.drive(commands, **options)))


def alarms(events, *kinds):
    return [one for one in events if isinstance(one, Alarm) and (not kinds or one.kind in kinds)]


def offers(events):
    return [one for one in events if isinstance(one, Candidate)]
