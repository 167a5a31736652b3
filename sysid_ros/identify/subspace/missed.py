"""The parts of a response that a state-space fit cannot hold: too late, or instant."""

import math

import numpy as np

from sysid_ros.data.arguments import Array
from sysid_ros.identify.data import Data, label
from sysid_ros.identify.filters import ONE, filtered, whitener
from sysid_ros.identify.linear.system import System, predictor

_SAMPLES = 1500
_REACH = 10  # horizons
_SIGMAS = 6.0
_STRONG = 0.3  # a correlation
_FRESH = 0.1  # of an input's spread: sines and sweeps look alike at every lag
_FAINT = 1e-3  # of an output's spread


def missed_response(data: Data, system: System, K: Array, horizon: int) -> tuple[str, ...]:
    """Return a note if the one-step errors follow an input at lag 0, or from `horizon` on."""
    u, y = (part[:_SAMPLES] for part in max(data, key=lambda pair: len(pair[0])))
    skip = 2 * horizon  # while the predictor and the whitening forget their start
    samples = len(y) - skip
    if samples < 4 * horizon:
        return ()
    errors = (y - predictor(system, K).run(np.hstack([u, y])))[skip:]
    errors = errors[:, errors.std(axis=0) > _FAINT * y.std(axis=0)]
    if not errors.size:
        return ()
    errors, lags = _unit(errors).T, min(_REACH * horizon, samples // 2)
    for index, source in enumerate(_unit(u).T):
        fresh = filtered(whitener([source]), ONE, source)[skip:]
        if fresh.std() <= _FRESH * source.std():
            continue
        fresh = np.pad(_unit(fresh), (lags, 0))
        sizes = np.abs([np.correlate(fresh, row)[::-1] for row in errors]).max(axis=0)
        lag, name = int(sizes.argmax()), label('u', index, data.inputs)
        if sizes[lag] < max(_STRONG, _SIGMAS / math.sqrt(samples)):
            continue
        if lag == 0 and not system.D.any():
            return (
                f'y follows {name} within the same sample, and the model does not. '
                'Unless a controller ran, give feedthrough=True.',
            )
        if lag >= horizon and sizes[lag] > 1.5 * sizes[:horizon].max():
            return (
                f'y follows {name} about {lag} samples later, too late for the model. '
                'Shift that input by its delay, which choose_orders finds.',
            )
    return ()


def _unit(values: Array) -> Array:
    """Return the columns with zero mean, and a sum of squares of one unless they are constant."""
    centred = values - values.mean(axis=0)
    return np.asarray(centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-300))
