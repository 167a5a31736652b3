"""Exact simulation of a model: static maps of the command, then any ramp, then the lag."""

import cmath
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from sysid_ros.data.log import Array
from sysid_ros.effects import EFFECTS, in_stage
from sysid_ros.effects.definition import Stage
from sysid_ros.motion.dynamics.backlash import BacklashResponse
from sysid_ros.motion.dynamics.lag import ZeroOrderHold, recurrence
from sysid_ros.motion.dynamics.limits import LimitedLag
from sysid_ros.motion.dynamics.many_holds import solve_limited
from sysid_ros.motion.dynamics.piecewise_response import Mode, PiecewiseResponse
from sysid_ros.motion.dynamics.ramps import rate_limit, to_steps

_MEASURED = (Stage.COUPLING, Stage.ODOMETRY)  # these change what is measured, and not the response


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


Response = PiecewiseResponse | BacklashResponse


@dataclass(frozen=True, eq=False)
class Simulation:
    """A model's velocity, with no delay, under each of several sequences of commands.

    Attributes:
        parameters: All that the velocity depends on, beside the commands.
        starts: Under limits or friction, the velocities from which a similar model is solved.
    """

    commands: Sequence[ZeroOrderHold]
    parameters: tuple[object, ...]
    responses: Sequence[Response]
    starts: Array | None = None

    @classmethod
    def of(
        cls,
        model: Dynamics,
        commands: Sequence[ZeroOrderHold],
        v0: float | None = None,
        near: 'Simulation | None' = None,
    ) -> 'Simulation':
        """Simulate from `v0`, or else from the velocity under a zero command.

        The simulation of a similar model, `near`, saves time.
        """
        effects, lag, friction = model.effects, model.time_constant, friction_of(model)
        own = {n: value for n, value in effects.items() if EFFECTS[n].acts_on not in _MEASURED}
        parameters = (model.steady_gain, lag, model.full_command, own, v0)
        if near and near.parameters == parameters and near.commands == commands:
            return near
        offset, starts = effects.get('offset', 0.0), None
        if v0 is None:
            v0 = math.copysign(max(abs(offset) - friction, 0.0), offset)
        targets = [
            ZeroOrderHold(one.times, targets_of(model, one.levels), v0 - offset) for one in commands
        ]
        if in_stage(Stage.VELOCITY, tuple(effects)):
            drives, starts = solve_limited(
                LimitedLag.of(lag, friction, effects),
                [_stepped(model, target, v0) for target in targets],
                near.starts if near else None,
            )
        else:
            drives = [_lagged(model, target) for target in targets]
        play = effects.get('backlash')
        responses = [BacklashResponse(drive, play) if play else drive for drive in drives]
        return cls(commands, parameters, responses, starts)


def simulate_response(
    model: Dynamics, commands: ZeroOrderHold, v0: float | None = None
) -> Response:
    """Return the velocity, with no delay. It starts at `v0`, or else as under a zero command."""
    return Simulation.of(model, [commands], v0).responses[0]


def _ramped(model: Dynamics, target: ZeroOrderHold) -> PiecewiseResponse | None:
    """Return the target after the model's ramps, if it has any."""
    if not in_stage(Stage.RAMP, tuple(model.effects)):
        return None
    rates = (model.effects.get(name, math.inf) for name in ('accel-ramp', 'brake-ramp'))
    return rate_limit(target, *rates)


def _stepped(model: Dynamics, target: ZeroOrderHold, v0: float) -> ZeroOrderHold:
    """Return the target after any ramp and offset, in steps."""
    offset = model.effects.get('offset', 0.0)
    if ramp := _ramped(model, target):
        return to_steps(ramp, offset)
    return ZeroOrderHold(target.times, target.levels + offset, v0)


def _lagged(model: Dynamics, steps: ZeroOrderHold) -> PiecewiseResponse:
    """Return the velocity of a model that is linear after any ramp."""
    lag, offset = model.time_constant, model.effects.get('offset', 0.0)
    target = _ramped(model, steps) or PiecewiseResponse(
        np.concatenate((steps.times[:1], steps.times)),
        np.concatenate(([steps.before], steps.levels)),
        np.zeros(len(steps.times) + 1),
    )
    modes = tuple(_mode(target, *one) for one in _poles(lag, model.effects.get('second-lag')))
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
