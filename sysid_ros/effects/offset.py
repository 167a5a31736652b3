"""A constant velocity added to the target, as on a slope."""

import math

from sysid_ros.effects.definition import Effect, Stage

OFFSET = Effect(
    name='offset',
    key='offset',
    label='offset',
    unit='velocity',
    signed=True,
    meaning='has a constant offset, as on a slope',
    acts_on=Stage.LOAD,
    neutral=0.0,
    bounds=lambda _: (-math.inf, math.inf),
    scale=lambda series, _: series.std,
    guesses=lambda fit: [share * fit.series.std for share in (-0.05, 0.05)],
    exported_as=None,
    is_linear=True,
)

EFFECTS = (OFFSET,)
