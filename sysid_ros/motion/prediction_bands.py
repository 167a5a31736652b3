"""The 95 % prediction band about a simulated velocity."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from sysid_ros.data.log import Array
from sysid_ros.motion.model import AxisModel
from sysid_ros.motion.result.estimates import Covariance

_PARAMETERS = ('steady_gain', 'time_constant', 'delay')


def half_width(
    simulate: Callable[[AxisModel], Array],
    model: AxisModel,
    error: float,
    covariance: Covariance | None,
) -> Array:
    """Return the band's half-width at each time, from the residual `error` and the covariance."""
    centre = simulate(model)
    variance = np.full(len(centre), error**2)
    if covariance:
        jacobian = []
        known = [i for i, name in enumerate(covariance.parameters) if name in _PARAMETERS]
        for name in (covariance.parameters[index] for index in known):
            step = 1e-6 * (abs(getattr(model, name)) or 1.0)
            moved: dict[str, Any] = {name: getattr(model, name) + step}
            jacobian.append((simulate(replace(model, **moved)) - centre) / step)
        matrix = np.array(covariance.matrix)[np.ix_(known, known)]
        variance += (matrix @ jacobian * jacobian).sum(axis=0).clip(min=0)
    return np.asarray(1.96 * np.sqrt(variance))
