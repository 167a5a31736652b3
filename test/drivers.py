"""A robot with the quirks of real bases, which can be stopped or driven by someone else."""

from dataclasses import dataclass

import numpy as np
import robots

from sysid_ros.data.log import Log

STEP = 0.02


@dataclass(frozen=True)
class Base:
    gain: float = 0.9
    lag: float = 0.35
    delay: float = 0.1
    noise: float = 0.01
    wander: float = 0.0
    deadband: float = 0.0
    friction: float = 0.0
    speed_limit: float = np.inf
    accel_limit: float = np.inf
    brake_limit: float = np.inf
    slope: float = 0.0
    reverse: float = 1.0
    power: float = 1.0
    swing: float = 0.0  # the damping of a second lag
    window: int = 1
    spikes: float = 0.0

    def drive(self, rng, obeyed, blocked=None):
        """Return the measured velocity at each step, for the commands that reach the motors."""
        late = round(self.delay / STEP) + 1
        a = np.concatenate([np.zeros(late), obeyed[:-late]])
        size = np.where(np.abs(a) > self.deadband, (np.abs(a) - self.friction).clip(0), 0)
        targets = self.gain * np.where(a < 0, -self.reverse, 1) * size**self.power
        targets = targets.clip(-self.speed_limit, self.speed_limit) + self.slope
        share = 1 - np.exp(-STEP / self.lag)
        kicks = self.wander * np.sqrt(share * (2 - share)) * rng.standard_normal(len(a))
        blocked = np.zeros(len(a), bool) if blocked is None else blocked
        v, rate, speeds = 0.0, 0.0, []
        for target, kick, held in zip(targets.tolist(), kicks.tolist(), blocked, strict=True):
            change = share * (target - v)
            if self.swing:
                rate += STEP * ((target - v) / self.lag - 2 * self.swing * rate) / self.lag
                change = STEP * rate
            most = STEP * (self.brake_limit if change * v < 0 else self.accel_limit)
            v = 0.0 if held else v + max(-most, min(most, change)) + kick
            speeds.append(v)
        measured = speeds + self.noise * rng.standard_normal(len(a))
        measured = np.convolve(measured, np.ones(self.window) / self.window)[: len(a)]
        return measured + 5 * (rng.random(len(a)) < self.spikes)


QUIRKS = {
    'plain': Base(),
    'exact': Base(noise=0),
    'noisy': Base(noise=0.1),
    'wandering': Base(wander=0.06, lag=0.15),
    'dead-band': Base(deadband=0.35),
    'wide dead-band': Base(deadband=0.6, wander=0.02),
    'friction': Base(friction=0.3),
    'saturation': Base(speed_limit=0.3),
    'acceleration': Base(accel_limit=0.3, brake_limit=0.3),
    'creeping': Base(accel_limit=0.05, brake_limit=1),
    'coasting': Base(brake_limit=0.1),
    'slope': Base(slope=-0.3),
    'slope and friction': Base(slope=0.15, friction=0.3),
    'slow': Base(lag=3, delay=0.5),
    'late': Base(delay=1.2),
    'forward only': Base(reverse=0),
    'curved': Base(power=2.5),
    'swinging': Base(swing=0.25),
    'filtered': Base(window=10, noise=0.05),
    'spiky': Base(spikes=0.01),
    'wrong sign': Base(gain=-0.9),
}


def commands(rng, kind):
    """60 s of commands: the `script`, short `random` holds, long `steps`, or `keys` with rests."""
    if kind == 'script':
        return robots.script(rng)
    if kind == 'random':
        return robots.random_holds(rng, 60)
    levels = rng.uniform(-1, 1, 40)
    if kind == 'keys':
        levels = np.tile([0, 0.8], 20) * rng.choice([1, 1, -1], 40)
    return np.repeat(levels, rng.integers(75, 250, 40))[:3000]


def log_of(sent, measured, every=1, logged=None):
    """The log of every `every`-th measurement, and of the commands at the `logged` steps."""
    times = np.arange(len(sent)) * STEP
    logged = slice(None) if logged is None else logged
    return Log.from_arrays(
        times[::every], sent[logged], measured[::every], command_times=times[logged]
    )


def on_change(sent):
    return np.diff(sent, prepend=np.nan) != 0


def timed_out(sent, logged, timeout):
    """What a base obeys that gets the `logged` commands, and stops `timeout` s after each."""
    rows = np.arange(len(sent))
    last = np.maximum.accumulate(np.where(logged, rows, 0))
    return np.where((rows - last) * STEP < timeout - 1e-9, sent[last], 0)
