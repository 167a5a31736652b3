"""Warnings for a delay or a feedthrough that a state-space fit has left unmodelled."""

import math

import numpy as np

from sysid_ros.data.arguments import Array
from sysid_ros.identify.data import Data, column_name
from sysid_ros.identify.filters import ONE, apply_filter, whitening_filter
from sysid_ros.identify.linear.system import System, predictor

_SAMPLES = 1500
_REACH = 10  # horizons
_SIGMAS = 6.0
_STRONG = 0.3  # a correlation
_MIN_INNOVATION = 0.1  # of an input's standard deviation: sines and sweeps look alike at every lag
_NEGLIGIBLE = 1e-3  # of an output's standard deviation


def missed_response(data: Data, system: System, K: Array, horizon: int) -> tuple[str, ...]:
    """Return a note if the one-step errors follow an input at lag 0, or from `horizon` on."""
    u, y = (part[:_SAMPLES] for part in max(data, key=lambda pair: len(pair[0])))
    skip = 2 * horizon  # while the predictor and the whitening forget their start
    samples = len(y) - skip
    if samples < 4 * horizon:
        return ()
    errors = (y - predictor(system, K).run(np.hstack([u, y])))[skip:]
    errors = errors[:, errors.std(axis=0) > _NEGLIGIBLE * y.std(axis=0)]
    if not errors.size:
        return ()
    errors, lags = _normalise(errors).T, min(_REACH * horizon, samples // 2)
    for index, source in enumerate(_normalise(u).T):
        whitened = apply_filter(whitening_filter([source]), ONE, source)[skip:]
        if whitened.std() <= _MIN_INNOVATION * source.std():
            continue
        whitened = np.pad(_normalise(whitened), (lags, 0))
        correlations = np.abs([np.correlate(whitened, row)[::-1] for row in errors]).max(axis=0)
        lag, name = int(correlations.argmax()), column_name('u', index, data.inputs)
        if correlations[lag] < max(_STRONG, _SIGMAS / math.sqrt(samples)):
            continue
        if lag == 0 and not system.D.any():
            return (
                f'y follows {name} within the same sample, and the model does not. '
                'Unless a controller ran, give feedthrough=True.',
            )
        if lag >= horizon and correlations[lag] > 1.5 * correlations[:horizon].max():
            return (
                f'y follows {name} about {lag} samples later, too late for the model. '
                'Shift that input by its delay, which choose_orders finds.',
            )
    return ()


def _normalise(values: Array) -> Array:
    """Return the columns with zero mean, and a sum of squares of one unless they are constant."""
    centred = values - values.mean(axis=0)
    return np.asarray(centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-300))
