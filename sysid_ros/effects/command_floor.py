"""A driver that raises every small command, other than zero, to a least size."""

import math

import numpy as np

from sysid_ros.effects.definition import Effect, FitSoFar, Guess, Stage


def _guesses(fit: FitSoFar) -> list[Guess]:
    used = np.abs(fit.series.commands())
    smallest = float(np.quantile(used[used > 0], 0.05)) if used.any() else math.inf
    sizes = (share * fit.series.full_command for share in (0.2, 0.6))
    # In the limit cycle that a floor causes, a plain fit may have put all of the lag in the delay.
    half = fit.model.delay / 2 if fit.model.time_constant < fit.model.delay / 10 else None
    return [Guess(size, half, half) for size in sizes if size > smallest]


COMMAND_FLOOR = Effect(
    name='command-floor',
    key='command_floor',
    label='command floor',
    unit='command',
    meaning='raises small commands to a least size',
    acts_on=Stage.COMMAND,
    order=25,
    forward=lambda a, floor, _: np.sign(a) * np.maximum(np.abs(a), floor),
    inverse=lambda a, floor, _: math.copysign(max(abs(a), floor), a),
    neutral=0.0,
    bounds=lambda series: (1e-6 * series.full_command, series.full_command),
    scale=lambda series, _: series.full_command / 4,
    guesses=_guesses,
    exported_as=None,
)

EFFECTS = (COMMAND_FLOOR,)
