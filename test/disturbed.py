"""Logs of a plain robot, spoilt in the ways that real ones are."""

import math
from dataclasses import replace

import numpy as np
from robots import Robot, columns, random_holds, run

from sysid_ros import Log

ROBOT = Robot(1.0, 0.35, 0.1, sensor=0.05)


def _plain(seed, **noise):
    return columns(run(seed, replace(ROBOT, **noise), scripted=False))


def _log(sent_at, sent, times, velocities):
    return Log.from_arrays(times, sent, velocities, command_times=sent_at)


def rolling_mean(seed):
    *rest, velocities = _plain(seed)
    return _log(*rest, np.convolve(velocities, np.ones(10) / 10)[: len(velocities)])


def spikes(seed):
    """1 % of the readings are off, by anything from the noise's size to a hundred times that."""
    *rest, velocities = _plain(seed)
    rng = np.random.default_rng([seed, 1])
    hit = rng.random(len(velocities)) < 0.01
    sizes = rng.choice([-1, 1], len(hit)) * np.exp(
        rng.uniform(math.log(0.05), math.log(5), len(hit))
    )
    return _log(*rest, velocities + hit * sizes)


def drops_and_jitter(seed, commands_lost=0.2):
    """The log lacks 20 % of the messages, and the rest are timed up to 5 ms wrong."""
    sent_at, sent, times, velocities = _plain(seed)
    rng = np.random.default_rng([seed, 1])
    first, second = (rng.random(len(times)) > lost for lost in (commands_lost, 0.2))
    sent_at, times = (one + rng.uniform(-0.005, 0.005, len(one)) for one in (sent_at, times))
    return _log(sent_at[first], sent[first], times[second], velocities[second])


def heavy_tails(seed):
    *rest, velocities = _plain(seed, sensor=0.0)
    return _log(*rest, velocities + 0.03 * np.random.default_rng([seed, 1]).standard_t(3, 3000))


def quantised(seed):
    *rest, velocities = _plain(seed, sensor=0.005)
    return _log(*rest, np.round(velocities / 0.05) * 0.05)


def closed_loop(seed, dither=0.2, set_point=0.0, sensor=0.02, process=0.05):
    """A PI controller holds 0.5 m/s. The dither is a random sign, held for 0.1 s."""
    rng = np.random.default_rng(seed)
    wanted = 0.5 + random_holds(rng, 60, set_point)
    added = dither * np.repeat(rng.choice([-1, 1], 600), 5)
    kept = math.exp(-0.02 / ROBOT.time_constant)
    kick = process * math.sqrt((1 - kept**2) / (1 - math.exp(-0.5 / ROBOT.time_constant)))
    v, integral, sent, seen = 0.0, 0.0, [0.0] * 5, []
    for goal, extra, (first, second) in zip(wanted, added, rng.normal(size=(3000, 2)), strict=True):
        seen.append(v + sensor * first)
        integral += 0.02 * (goal - seen[-1])
        sent.append(1.5 * (goal - seen[-1]) + 3 * integral + extra)
        v = kept * v + (1 - kept) * ROBOT.steady_gain * sent[-6] + kick * second
    return Log.from_arrays(np.arange(3000) / 50, sent[5:], seen)


CASES = {
    'both noises': lambda seed: _log(*_plain(seed, process=0.05)),
    'rolling mean': rolling_mean,
    'spikes': spikes,
    'lost odometry': lambda seed: drops_and_jitter(seed, 0.0),
    'lost odometry and commands': drops_and_jitter,
    'heavy tails': heavy_tails,
    'quantised': quantised,
    'closed loop': closed_loop,
}
