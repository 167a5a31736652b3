"""Stopping distance: how far a model travels after its command drops to zero."""

import math
from dataclasses import replace

import numpy as np

from sysid_ros.effects import EFFECTS
from sysid_ros.effects.offset import OFFSET
from sysid_ros.motion.calibration import AxisCalibration
from sysid_ros.motion.dynamics.response import braking_lag
from sysid_ros.motion.model import AxisModel

_SETTLED = 10.0  # time constants
_SAMPLES = 4000


def stopping_distance(model: AxisModel, velocity: float) -> float:
    """Return the farthest travel after a zero command, from a steady velocity of either sign.

    It is in m for m/s, and in rad for rad/s. A robot whose `offset` keeps it creeping is followed
    until its velocity has settled.
    """
    # Static maps and speed limits decide only which speeds a command can give, and that is given.
    effects = {
        name: value
        for name, value in model.effects.items()
        if not (EFFECTS[name].is_static or EFFECTS[name].limit == 'speed')
    }
    model = replace(model, effects=effects, envelope=None, least_command=0.0)
    command = model.command_for(velocity)
    change = abs(model.steady_gain * command) + abs(velocity)
    brake = min((effects[n] for n in effects if EFFECTS[n].limit == 'braking'), default=math.inf)
    lag = max(model.time_constant, braking_lag(model))
    settling = _SETTLED * lag + change / brake
    # The command is first held, since a ramp starts from it and not from the velocity.
    times = np.linspace(0.0, settling, _SAMPLES)
    ahead = np.sign(velocity) * model.simulate(
        [-settling, 0.0], [command, 0.0], times + model.delay, velocity
    )
    travel = np.cumsum(ahead[1:] + ahead[:-1]) * times[1] / 2
    return abs(velocity) * model.delay + max(float(travel.max()), 0.0)


def longest_stopping_distance(axis: AxisCalibration, speed: float) -> float:
    """Return the stopping distance in the worse direction, at each interval's cautious end.

    `speed` is the odometry's. Where a reference shows the true travel to be longer, so is the
    result. It is infinite if an interval that it rests on is open.
    """
    model, lag, delay = axis.model, axis.time_constant.high, axis.delay.high
    ends = {}
    for name, estimate in axis.effects.items():
        if side := EFFECTS[name].longest_stop:
            end = getattr(estimate, side)
            if end <= 0 and EFFECTS[name].neutral == 0:
                model = model.without(name)
            else:
                ends[name] = end
    offsets = (axis.offset.low, axis.offset.high) if axis.offset else (0.0, 0.0)
    if (
        min((lag, *ends.values())) <= 0
        or not np.isfinite([lag, delay, *ends.values(), *offsets]).all()
    ):
        return math.inf
    model = replace(model, time_constant=lag, delay=delay, effects={**model.effects, **ends})
    longest = max(
        stopping_distance(replace(model, effects={**model.effects, OFFSET.name: offset}), velocity)
        for velocity, offset in zip((-abs(speed), abs(speed)), offsets, strict=True)
    )
    return longest * max(1.0, axis.speed_ratio.high if axis.speed_ratio else 1.0)
