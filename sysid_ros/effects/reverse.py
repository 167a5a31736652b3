"""Another gain for negative commands, as a ratio to the gain for positive ones."""

import numpy as np

from sysid_ros.effects.definition import Effect, Stage

REVERSE = Effect(
    name='reverse',
    key='reverse_ratio',
    label='reverse / forward gain',
    unit='',
    meaning='has another gain in reverse',
    acts_on=Stage.COMMAND,
    order=40,
    forward=lambda commands, ratio, _: np.where(commands < 0, ratio * commands, commands),
    inverse=lambda command, ratio, _: command / ratio if command < 0 else command,
    neutral=1.0,
    bounds=lambda _: (0.01, 100.0),
    scale=lambda _, value: value,
    guesses=lambda _: (0.8, 1.25),
    exported_as=None,
)

EFFECTS = (REVERSE,)
