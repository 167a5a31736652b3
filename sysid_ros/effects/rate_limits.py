"""Limits on speeding up and slowing down: of the target (a ramp), or of the velocity itself."""

import math
from functools import partial

import numpy as np

from sysid_ros.effects.definition import Effect, FitSoFar, Guess, Stage


def _guesses(fit: FitSoFar, factor: int = 1) -> list[Guess]:
    """Return shares of the fit's peak acceleration, each with a shorter lag."""
    peak = np.max(np.abs(np.diff(fit.predicted)) / fit.series.steps[1:])
    return [
        Guess(factor * share * peak, time_constant=shorter * fit.model.time_constant)
        for share, shorter in ((0.15, 0.5), (0.3, 0.7), (0.6, 0.9))
        if peak > 0
    ]


_ramp_guesses = partial(_guesses, factor=2)  # a lag flattens the ramp before it
_rate = partial(
    Effect,
    unit='velocity/s',
    neutral=math.inf,
    bounds=lambda series: (1e-3 * series.std, math.inf),
    scale=lambda _, value: value,
    model_error=0.01,  # a base applies its limit once per control period, the model at all times
)
_acceleration = partial(
    _rate,
    key='accel_limit',
    label='acceleration limit',
    limit='acceleration',
    exported_as='acceleration limit',
)
_braking = partial(
    _rate,
    key='brake_limit',
    label='braking limit',
    limit='braking',
    exported_as='braking limit',
    longest_stop='low',
)

ACCEL_RAMP = _acceleration(
    name='accel-ramp',
    meaning='ramps its command up',
    acts_on=Stage.RAMP,
    guesses=_ramp_guesses,
    tried_with='brake-ramp',
)
BRAKE_RAMP = _braking(
    name='brake-ramp', meaning='ramps its command down', acts_on=Stage.RAMP, guesses=_ramp_guesses
)
ACCEL_LIMIT = _acceleration(
    name='accel-limit',
    meaning='has an acceleration limit',
    acts_on=Stage.VELOCITY,
    guesses=_guesses,
    tried_with='brake-limit',
)
BRAKE_LIMIT = _braking(
    name='brake-limit', meaning='has a braking limit', acts_on=Stage.VELOCITY, guesses=_guesses
)

EFFECTS = (ACCEL_RAMP, BRAKE_RAMP, ACCEL_LIMIT, BRAKE_LIMIT)
