"""Backlash in the steering: after a reversal, the wheels stay put until the play is taken up."""

from sysid_ros.bases.car import STEER
from sysid_ros.effects.definition import Effect, FitSoFar, Stage


def _guesses(fit: FitSoFar) -> list[float]:
    return [share * fit.series.std for share in (0.05, 0.3) if fit.series.axis == STEER]


BACKLASH = Effect(
    name='backlash',
    key='backlash',
    label='backlash',
    unit='velocity',
    meaning='has backlash',
    acts_on=Stage.LINKAGE,
    neutral=0.0,
    bounds=lambda series: (1e-6 * series.std, 2 * series.std),
    scale=lambda series, _: series.std,
    guesses=_guesses,
    exported_as=None,
)

EFFECTS = (BACKLASH,)
