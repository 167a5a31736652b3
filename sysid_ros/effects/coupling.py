"""Cross-coupling: a share of another axis's velocity that appears on this axis."""

import math

from sysid_ros.bases import COUPLED_AXES
from sysid_ros.effects.definition import Effect, FitSoFar, Stage


def _coupling(axis: str) -> Effect:
    def guesses(fit: FitSoFar) -> list[float]:
        other = fit.series.other_rms(axis)
        return [share * fit.series.std / other for share in (-0.05, 0.05) if other]

    when = 'it turns' if axis == 'yaw' else f'driven along {axis}'
    return Effect(
        name=f'coupling-{axis}',
        key=f'coupling_{axis}',
        label=f'coupling to {axis}',
        unit='',
        signed=True,
        meaning=f'moves on this axis when {when}',
        acts_on=Stage.COUPLING,
        neutral=0.0,
        bounds=lambda _: (-math.inf, math.inf),
        scale=lambda series, _: series.std / (series.other_rms(axis) or series.std),
        guesses=guesses,
        exported_as=None,
        is_linear=True,
        other_axis=axis,
    )


EFFECTS = tuple(map(_coupling, COUPLED_AXES))
