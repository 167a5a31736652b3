"""Second-order dynamics: v'' / natural_frequency² + time_constant * v' + v = target."""

import math
from collections.abc import Container, Iterator

import numpy as np
from numpy.typing import NDArray

from sysid_ros.effects.definition import Effect, FitSoFar, Guess, Quantity, Stage

Array = NDArray[np.float64]

_DAMPING = Quantity(key='damping_ratio', label='damping ratio', unit='')
_SHORTER_LAG = Quantity(key='second_lag', label='shorter lag', unit='s')


def _guesses(fit: FitSoFar) -> Iterator[Guess]:
    """Yield responses of several dampings, each of which takes over a share of the delay."""
    lag, delay = fit.model.time_constant, fit.model.delay
    for share, damping in ((0.3, 1.5), (0.7, 1.1), (0.7, 0.7), (0.7, 0.3), (1.0, 0.4)):
        # The time in which such a pair of lags covers 63 % of a step.
        frequency = (1 + damping**2) / (lag + share * delay)
        yield Guess(frequency, 2 * damping / frequency, (1 - share) * delay)


def _derive(lag: Array, frequency: Array) -> dict[str, Array]:
    """Return the damping ratio and, unless the response overshoots, the shorter of its lags."""
    damping = lag * frequency / 2
    derived = {_DAMPING.key: damping}
    if damping[0] >= 1:
        derived[_SHORTER_LAG.key] = lag / 2 * (1 - np.sqrt(np.maximum(1 - damping**-2, 0.0)))
    return derived


def _meaning(keys: Container[str]) -> str:
    overshoots = _DAMPING.key in keys and _SHORTER_LAG.key not in keys
    return 'overshoots' if overshoots else 'has a second lag'


SECOND_LAG = Effect(
    name='second-lag',
    key='natural_frequency',
    label='natural frequency',
    unit='rad/s',
    meaning=_meaning,
    acts_on=Stage.LAG,
    neutral=math.inf,
    bounds=lambda _: (0.1, 1000.0),
    scale=lambda _, value: value,
    guesses=_guesses,
    exported_as=None,
    is_linear=True,
    longest_stop='low',
    derived=(_DAMPING, _SHORTER_LAG),
    derive=_derive,
)

EFFECTS = (SECOND_LAG,)
