"""A power law of the command: |a| becomes full_command * (|a| / full_command) ** exponent."""

import math

import numpy as np

from sysid_ros.effects.definition import Effect, Stage

CURVE = Effect(
    name='curve',
    key='exponent',
    label='exponent',
    unit='',
    meaning='responds along a curve',
    acts_on=Stage.COMMAND,
    order=30,
    forward=lambda a, power, full: np.copysign(full * (np.abs(a) / full) ** power, a),
    inverse=lambda a, power, full: math.copysign(full * (abs(a) / full) ** (1 / power), a),
    uses_full_command=True,
    neutral=1.0,
    bounds=lambda _: (0.2, 5.0),
    scale=lambda _, value: value,
    guesses=lambda _: (0.8, 1.25),
    exported_as=None,
)

EFFECTS = (CURVE,)
