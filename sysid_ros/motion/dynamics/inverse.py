"""The inverse model, which gives the command for a velocity, and the discrete state-space form."""

import math
import warnings
from typing import Protocol

import numpy as np

from sysid_ros.data.log import Array
from sysid_ros.effects import in_stage
from sysid_ros.effects.definition import Stage
from sysid_ros.errors import ExtrapolationWarning, InputError
from sysid_ros.motion.dynamics.response import Dynamics, braking_lag, friction_of
from sysid_ros.motion.result.estimates import Envelope

_MOST_STATES = 1000


class Calibrated(Dynamics, Protocol):
    """A model that may know the range of commands over which it was tested."""

    @property
    def envelope(self) -> Envelope | None: ...


def command_for(model: Calibrated, velocity: float, acceleration: float, least: float) -> float:
    """Return the command, of size `least` or more, that gives a velocity and acceleration."""
    effects, gain = model.effects, model.steady_gain
    if not gain:
        raise InputError('The steady gain is zero, so no command gives a velocity.')
    lag = braking_lag(model) if velocity * acceleration < 0 else model.time_constant
    target, friction = (
        velocity + lag * acceleration - effects.get('offset', 0.0),
        friction_of(model),
    )
    if velocity or acceleration:
        target += math.copysign(friction, velocity or acceleration)
    elif abs(target) <= friction:
        return 0.0
    if not (command := command_for_target(model, target)):
        return 0.0
    command = math.copysign(max(abs(command), least), command)
    if model.envelope and (tested := model.envelope.command).excludes(np.array(command)):
        warnings.warn(
            f'That needs a command outside the tested {tested.low:.3g} to {tested.high:.3g}. Check '
            f'the steady gain of {gain:.3g} against the true speed before you send it.',
            ExtrapolationWarning,
            stacklevel=3,
        )
    return command


def command_for_target(model: Dynamics, target: float) -> float:
    """Return the command that `targets_of` maps to this target, or to the nearest that it can."""
    command = _undo(Stage.TARGET, model, target) / model.steady_gain
    return _undo(Stage.COMMAND, model, command) if command else 0.0


def _undo(stage: Stage, model: Dynamics, signal: float) -> float:
    """Pass a value backwards through the model's static maps of one stage."""
    for effect in reversed(in_stage(stage, tuple(model.effects))):
        assert effect.inverse
        signal = float(effect.inverse(signal, model.effects[effect.name], model.full_command))
    return signal


def matrices(gain: float, lag: float, delay: float, dt: float) -> tuple[Array, Array]:
    """Return the discrete A and B for the state (position, velocity, delayed commands)."""
    if delay > _MOST_STATES * dt:
        raise InputError(f'The delay is over {_MOST_STATES} steps of {dt:g} s. Give a longer dt.')
    whole, part = divmod(round(delay / dt, 9), 1)
    waiting = int(whole) + (part > 0)
    kept, late = math.exp(-dt / lag), math.exp(-(1 - part) * dt / lag)
    # What the velocity takes from the commands of 0, 1, ... steps ago.
    taken = np.zeros(waiting + 2)
    taken[int(whole) : int(whole) + 2] = gain * (1 - late), gain * (late - kept)
    a, b = np.eye(2 + waiting, k=-1), np.zeros((2 + waiting, 1))
    a[1], b[1] = (0.0, kept, *taken[1:-1]), taken[0]
    a[0], b[0] = dt * a[1], dt * b[1]
    a[0, 0] = 1.0
    a[2:3], b[2:3] = 0.0, 1.0
    return a, b
