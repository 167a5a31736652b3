"""How far a robot travels after its command drops to zero, by its whole model."""

import math
from dataclasses import replace

import numpy as np

from sysid_ros.effects import KEYS
from sysid_ros.motion.calibration import AxisCalibration
from sysid_ros.motion.model import AxisModel

# These decide only which speeds a command can give, and here the speed is given.
_BEFORE_THE_STOP = ('speed-limit', 'speed-cap', 'deadband', 'deadzone', 'curve', 'reverse')
_CAUTIOUS_ENDS = {
    'brake-ramp': 'low',
    'brake-limit': 'low',
    'brake-lag': 'high',
    'friction': 'low',
    'second-lag': 'low',
}
_SETTLED = 10.0  # time constants
_SAMPLES = 4000


def stopping_distance(model: AxisModel, velocity: float) -> float:
    """Return the farthest travel after a zero command, from a steady velocity of either sign.

    It is in m for m/s, and in rad for rad/s. A robot whose `offset` keeps it creeping is followed
    until its velocity has settled.
    """
    effects = {name: size for name, size in model.effects.items() if name not in _BEFORE_THE_STOP}
    model = replace(model, effects=effects, envelope=None, least_command=0.0)
    command = model.command_for(velocity)
    change = abs(model.steady_gain * command) + abs(velocity)
    brake = min(effects.get(name, math.inf) for name in ('brake-ramp', 'brake-limit'))
    lag = max(model.time_constant, effects.get('brake-lag', 0.0))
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
    ends = {
        name: getattr(getattr(axis, KEYS[name]), end)
        for name, end in _CAUTIOUS_ENDS.items()
        if name in model.effects
    }
    if 'friction' in ends and ends['friction'] <= 0:
        model = model.without('friction')
        del ends['friction']
    offsets = (axis.offset.low, axis.offset.high) if axis.offset else (0.0, 0.0)
    if (
        min((lag, *ends.values())) <= 0
        or not np.isfinite([lag, delay, *ends.values(), *offsets]).all()
    ):
        return math.inf
    model = replace(model, time_constant=lag, delay=delay, effects={**model.effects, **ends})
    longest = max(
        stopping_distance(replace(model, effects={**model.effects, 'offset': offset}), velocity)
        for velocity, offset in zip((-abs(speed), abs(speed)), offsets, strict=True)
    )
    return longest * max(1.0, axis.speed_ratio.high if axis.speed_ratio else 1.0)
