"""Exact simulation of a model: static maps of the command, then any ramp, then the lag."""

import cmath
import math
from collections.abc import Mapping
from typing import Protocol

import numpy as np

from sysid_ros.data.log import Array
from sysid_ros.effects import in_stage
from sysid_ros.effects.definition import Stage
from sysid_ros.motion.dynamics.backlash import BacklashResponse
from sysid_ros.motion.dynamics.lag import ZeroOrderHold, recurrence
from sysid_ros.motion.dynamics.limits import rate_limit, solve_limited, to_steps
from sysid_ros.motion.dynamics.piecewise_response import Mode, PiecewiseResponse


class Dynamics(Protocol):
    """The parts of an `AxisModel` that a simulation reads."""

    @property
    def steady_gain(self) -> float: ...
    @property
    def time_constant(self) -> float: ...
    @property
    def effects(self) -> Mapping[str, float]: ...
    @property
    def full_command(self) -> float: ...


def simulate_response(
    model: Dynamics, commands: ZeroOrderHold, v0: float | None = None
) -> PiecewiseResponse | BacklashResponse:
    """Return the velocity, with no delay. It starts at `v0`, or else as under a zero command."""
    drive, play = _drive(model, commands, v0), model.effects.get('backlash')
    return BacklashResponse(drive, play) if play else drive


def _drive(model: Dynamics, commands: ZeroOrderHold, v0: float | None) -> PiecewiseResponse:
    effects, lag = model.effects, model.time_constant
    names, friction = tuple(effects), friction_of(model)
    offset = effects.get('offset', 0.0)
    if v0 is None:
        v0 = math.copysign(max(abs(offset) - friction, 0.0), offset)
    levels = targets_of(model, commands.levels)
    if in_stage(Stage.RAMP, names):
        rates = (effects.get(name, math.inf) for name in ('accel-ramp', 'brake-ramp'))
        target = rate_limit(ZeroOrderHold(commands.times, levels, v0 - offset), *rates)
        if in_stage(Stage.VELOCITY, names):
            return solve_limited(to_steps(target, offset), lag, friction, effects)
    elif in_stage(Stage.VELOCITY, names):
        return solve_limited(
            ZeroOrderHold(commands.times, levels + offset, v0), lag, friction, effects
        )
    else:
        knots = np.concatenate((commands.times[:1], commands.times))
        target = PiecewiseResponse(
            knots, np.concatenate(([v0 - offset], levels)), np.zeros(len(knots))
        )
    modes = tuple(_mode(target, *one) for one in _poles(lag, effects.get('second-lag')))
    return PiecewiseResponse(
        target.knots, target.levels + offset - lag * target.slopes, target.slopes, modes
    )


def targets_of(model: Dynamics, commands: Array) -> Array:
    """Return the velocities that commands aim for, before any ramp, offset and friction."""
    return _apply(Stage.TARGET, model, _apply(Stage.COMMAND, model, commands) * model.steady_gain)


def friction_of(model: Dynamics) -> float:
    """Return the velocity that dry friction takes off the target."""
    return abs(model.steady_gain) * model.effects.get('friction', 0.0)


def braking_lag(model: Dynamics) -> float:
    """Return the time constant while the robot slows down."""
    return model.effects.get('brake-lag', model.time_constant)


def _apply(stage: Stage, model: Dynamics, signal: Array) -> Array:
    """Pass a signal through the model's static maps of one stage."""
    for effect in in_stage(stage, tuple(model.effects)):
        assert effect.forward
        signal = effect.forward(signal, model.effects[effect.name], model.full_command)
    return signal


def _poles(lag: float, frequency: float | None) -> list[tuple[complex, complex]]:
    """Split 1 / (1 + lag * s + (s / frequency)²) into lags, each with its weight."""
    if frequency is None:
        return [(lag, 1.0)]
    square = lag * lag - 4 / frequency**2
    if square < -1e-8 * lag * lag:
        apart = cmath.sqrt(square)
        return [((lag + apart) / 2, (lag + apart) / apart)]  # twice, for its conjugate
    # Two equal lags do not split, and two that differ this little respond alike.
    gap = math.sqrt(max(square, 1e-8 * lag * lag))
    slow, fast = (lag + gap) / 2, max((lag - gap) / 2, 1e-12)
    return [(slow, slow / gap), (fast, -fast / gap)]


def _mode(target: PiecewiseResponse, lag: complex, weight: complex) -> Mode:
    """Return a lag's transient at each knot: its distance from steady tracking of the target."""
    spans, steady = np.diff(target.knots), target.levels - lag * target.slopes
    jumps = np.concatenate(([0.0], steady[:-1] + target.slopes[:-1] * spans - steady[1:]))
    return lag, weight * recurrence(np.exp(np.concatenate(([0.0], spans)) / -lag), jumps)
