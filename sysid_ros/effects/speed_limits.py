"""A top speed: of the target (`speed-limit`), or of the velocity itself (`speed-cap`)."""

import math
from functools import partial

import numpy as np

from sysid_ros.effects.definition import Effect, FitSoFar, Stage


def _guesses(fit: FitSoFar) -> list[float]:
    top = np.abs(fit.predicted).max()
    return [share * top for share in (0.5, 0.7, 0.9, 1.05) if top > 0]


_top_speed = partial(
    Effect,
    key='speed_limit',
    label='speed limit',
    unit='velocity',
    neutral=math.inf,
    bounds=lambda series: (1e-3 * series.std, math.inf),
    scale=lambda _, value: value,
    guesses=_guesses,
    exported_as='speed limit',
    limit='speed',
)

SPEED_LIMIT = _top_speed(
    name='speed-limit',
    meaning='caps the speed that it aims for',
    acts_on=Stage.TARGET,
    order=10,
    forward=lambda targets, top, _: np.clip(targets, -top, top),
    inverse=lambda target, top, _: max(-top, min(top, target)),
)
SPEED_CAP = _top_speed(
    name='speed-cap', meaning='stops gaining speed at a limit', acts_on=Stage.VELOCITY
)

EFFECTS = (SPEED_LIMIT, SPEED_CAP)
