"""Three ways in which small commands give no motion: dead-band, dead zone and dry friction."""

import math
from functools import partial

import numpy as np

from sysid_ros.effects.definition import Effect, FitSoFar, Stage


def _edges(fit: FitSoFar) -> list[float]:
    """Return values midway between neighbouring sizes of the smaller commands."""
    sizes, used = fit.series.command_sizes(), np.abs(fit.series.commands())
    marks = np.quantile(used[used > 0], (0.03, 0.07, 0.15, 0.25, 0.4)) if used.any() else used
    above = np.unique(np.searchsorted(sizes, marks, side='right'))
    return [(sizes[i - 1] + sizes[i]) / 2 for i in above if i < len(sizes)]


def _shares(fit: FitSoFar) -> list[float]:
    return [share * fit.series.full_command for share in (0.04, 0.2)]


_least_command = partial(
    Effect,
    key='deadband',
    label='dead-band',
    unit='command',
    neutral=0.0,
    bounds=lambda series: (1e-6 * series.full_command, 0.9 * series.full_command),
    scale=lambda series, _: series.full_command / 4,
)

DEADBAND = _least_command(
    name='deadband',
    meaning='ignores small commands',
    acts_on=Stage.COMMAND,
    order=10,
    forward=lambda commands, edge, _: np.where(np.abs(commands) < edge, 0.0, commands),
    inverse=lambda command, edge, _: math.copysign(max(abs(command), edge), command),
    guesses=_edges,
    exported_as='dead-band',
    is_threshold=True,
)
DEADZONE = _least_command(
    name='deadzone',
    meaning='loses a fixed part of each command',
    acts_on=Stage.COMMAND,
    order=20,
    forward=lambda commands, lost, _: commands - np.clip(commands, -lost, lost),
    inverse=lambda command, lost, _: command + math.copysign(lost, command),
    guesses=_shares,
    exported_as=None,
)
FRICTION = _least_command(
    name='friction',
    meaning='has dry friction',
    acts_on=Stage.VELOCITY,
    guesses=_shares,
    exported_as=None,
    longest_stop='low',
)

EFFECTS = (DEADBAND, DEADZONE, FRICTION)
