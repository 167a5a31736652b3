"""Where to start looking for each effect, given a fit that lacks it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from sysid_ros.effects import COUPLINGS, KEYS, clash
from sysid_ros.motion.estimation.deadband_search import command_sizes
from sysid_ros.motion.estimation.objective import AxisFit
from sysid_ros.motion.model import AxisModel

# A limit on speeding up hides one on slowing down, so these are also tried together.
PAIRS = (('accel-ramp', 'brake-ramp'), ('accel-limit', 'brake-limit'))


def initial_guesses(fit: AxisFit, names: tuple[str, ...]) -> list[AxisModel]:
    """Return models with one effect or a pair added, and without those that clash with them."""
    model = fit.model
    kept = {n: v for n, v in model.effects.items() if not any(clash(n, new) for new in names)}
    full = model.full_command if 'curve' in kept else fit.series.full_command
    return [
        replace(model, effects=kept | dict.fromkeys(names, value), full_command=full, **changes)
        for value, changes in _guesses(fit, names[0])
    ]


def _guesses(fit: AxisFit, name: str) -> Iterator[tuple[float, Mapping[str, Any]]]:
    """Yield numbers for the effect, each with the lag and delay that would go with it."""
    series, model, key = fit.series, fit.model, KEYS[name]
    lag, delay = model.time_constant, model.delay
    if key == 'speed_limit':
        top = np.abs(fit.predicted).max()
        yield from ((share * top, {}) for share in (0.5, 0.7, 0.9, 1.05) if top > 0)
    elif name == 'deadband':
        sizes = command_sizes(series)
        used = np.abs(series.commands())
        marks = np.quantile(used[used > 0], (0.03, 0.07, 0.15, 0.25, 0.4)) if used.any() else used
        above = np.unique(np.searchsorted(sizes, marks, side='right'))
        yield from (((sizes[i - 1] + sizes[i]) / 2, {}) for i in above if i < len(sizes))
    elif key == 'deadband':
        yield from ((share * series.full_command, {}) for share in (0.04, 0.2))
    elif key in ('accel_limit', 'brake_limit'):
        peak = np.max(np.abs(np.diff(fit.predicted)) / series.steps[1:])
        faster = 2 if name.endswith('ramp') else 1  # a lag flattens the ramp before it
        for share, shorter in ((0.15, 0.5), (0.3, 0.7), (0.6, 0.9)) if peak > 0 else ():
            yield faster * share * peak, {'time_constant': shorter * lag}
    elif name == 'brake-lag':
        yield from ((lag * share, {'time_constant': lag / share}) for share in (0.6, 1.5))
    elif name == 'second-lag':
        for spared, damping in ((0.3, 1.5), (0.7, 1.1), (0.7, 0.7), (0.7, 0.3), (1.0, 0.4)):
            # The time in which such a pair of lags covers 63 % of a step.
            frequency = (1 + damping**2) / (lag + spared * delay)
            changes = {'time_constant': 2 * damping / frequency, 'delay': (1 - spared) * delay}
            yield frequency, changes
    elif name == 'rolling-mean':
        for spared in (0.5, 1.0) if series.pieces[0].begins is None else ():
            yield series.step + 2 * spared * delay, {'delay': (1 - spared) * delay}
    elif name in ('reverse', 'curve'):
        yield from ((value, {}) for value in (0.8, 1.25))
    elif spread := series.other_spread(COUPLINGS[name]) if name in COUPLINGS else 1.0:
        yield from ((share * series.spread / spread, {}) for share in (-0.05, 0.05))
