"""Robots with effects, stepped every 2 ms by their equations. No code is shared with the fit."""

import math
from dataclasses import replace

import numpy as np
from robots import random_holds, script

from sysid_ros import Log

STEP = 0.002
GAIN, LAG, DELAY = 0.9, 0.35, 0.1


def velocities(commands, effects, gain=GAIN, lag=LAG, delay=DELAY, v=0.0):
    """Return the true velocity at the time of each command. They come at 50 Hz."""
    get, late = effects.get, round(delay / STEP)
    sizes = np.abs(commands)
    sizes = np.maximum(sizes * (sizes >= get('deadband', 0)) - get('deadzone', 0), 0)
    targets = gain * np.sign(commands) * sizes ** get('curve', 1)
    targets *= np.where(commands < 0, get('reverse', 1), 1)
    targets = np.clip(targets, -get('speed-limit', np.inf), get('speed-limit', np.inf))
    offset, friction = get('offset', 0), gain * get('friction', 0)
    ramps, limits = (
        [get(f'{way}-{kind}', math.inf) for way in ('accel', 'brake')] for kind in ('ramp', 'limit')
    )
    frequency, cap = get('second-lag'), get('speed-cap', math.inf)
    shares = [-math.expm1(-STEP / one) for one in (lag, get('brake-lag', lag))]
    asked, accel, found = v, 0.0, []
    for target in np.r_[np.full(late, v), np.repeat(targets, 10)].tolist():
        found.append(v)
        before, asked = asked, asked + _within(asked, target - asked, ramps)
        if asked * before < 0 and ramps[0] < math.inf:
            asked = 0.0
        drive = offset + asked
        if frequency:
            for _ in range(4):
                accel += (drive - v - lag * accel) * frequency**2 * STEP / 4
                v += accel * STEP / 4
        elif v or abs(drive) > friction:
            gap = drive - math.copysign(friction, v or drive) - v
            new = v + _within(v, gap * shares[v * gap < 0], limits)
            v = 0.0 if friction and new * v < 0 else max(-cap, min(cap, new))
    return np.array(found[: 10 * len(commands) : 10])


def _within(now, change, rates):
    most = rates[now * change < 0] * STEP
    return max(-most, min(most, change))


def quirky(seed, effects, *, noise=0.02, scripted=None, **robot):
    """Return 60 s of such a robot on axis x, under the script on even seeds, else random holds."""
    rng = np.random.default_rng(seed)
    scripted = seed % 2 == 0 if scripted is None else scripted
    commands = script(rng) if scripted else random_holds(rng, 60)
    sent, measured = {'x': commands}, {'x': velocities(commands, effects, **robot)}
    if 'coupling-yaw' in effects:
        sent['yaw'] = random_holds(rng, 60)
        measured['yaw'] = velocities(sent['yaw'], {}, 0.8, 0.2)
        measured['x'] += effects['coupling-yaw'] * measured['yaw']
    for axis in measured:
        measured[axis] += noise * rng.standard_normal(len(commands))
    if count := round(effects.get('rolling-mean', 0) * 50):
        measured['x'] = np.convolve(measured['x'], np.ones(count) / count)[: len(commands)]
    log = Log.from_arrays(np.arange(len(commands)) / 50, sent, measured)
    return replace(log, held_out_from=45.0 if scripted else None)
