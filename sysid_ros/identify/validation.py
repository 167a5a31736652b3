"""Validation of any identified model on held-out data, which its fit did not see."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sysid_ros.data.arguments import Array, count
from sysid_ros.errors import InputError
from sysid_ros.identify import validation_tests
from sysid_ros.identify.data import Data, Signals, check_pairs
from sysid_ros.identify.linear.model import LinearModel
from sysid_ros.identify.model import Model
from sysid_ros.verdict import ValidationResult, Verdict, worst

_STEPS = (1, 2, 3, 4, 6, 8, 12, 16, 20)
_LAGS = 20
_FEWEST = 10


@dataclass(frozen=True, eq=False)
class Validation:
    """A model's validation on held-out data. A run that diverges has a fit of -inf.

    Its errors are then infinite.

    Attributes:
        verdict: The worst of the tests.
        rungs: The results of the tests `one_step`, `horizon`, `free_run`, `whiteness`,
            `input_correlation` and `bands`.
        fit_percent: Of the free run, averaged over the outputs.
        fits: The same for each output.
        one_step_percent: The fit of the one-step prediction, which flatters any model.
        horizon: Root mean square error of each output, by the number of steps ahead.
        autocorrelation: Of the one-step errors at lags 1 to 20, shape (lags, outputs).
        input_correlation: Of those with the inputs before them, shape (lags, outputs, inputs).
        band_coverage: The share of the samples inside the 95 % band, if the model has one.
        samples: How many were scored.
    """

    verdict: Verdict
    rungs: tuple[ValidationResult, ...]
    fit_percent: float
    fits: Array
    one_step_percent: float
    horizon: dict[int, Array]
    autocorrelation: Array
    input_correlation: Array
    band_coverage: float | None
    samples: int

    def __str__(self) -> str:
        rows = [f'  {r.verdict or "-"!s:<5}{r.name:<18}{r.detail}' for r in self.rungs]
        fit = format(self.fit_percent, '.1f' if self.fit_percent > -1e4 else '.3g')
        return '\n'.join([f'{self.verdict}: {fit} % in a free run', *rows])


def validate(
    model: Model, u: Signals, y: Signals, *, steps: Sequence[int] | None = None
) -> Validation:
    """Test a model on held-out data.

    Each experiment's initial state is estimated. Its first samples, which that state could fit
    whatever the model, are not scored.

    Args:
        model: Any model of this package.
        u: Inputs, shape (n,) or (n, inputs), or a list of such arrays for several experiments.
        y: Outputs, likewise.
        steps: The horizons to test, in samples. By default nine from 1 to 20.
    """
    if not isinstance(model, Model):
        raise InputError(f'model is {model!r:.40}. Give the result of a method, then u and y.')
    given, skip = check_pairs(u, y), model._warmup
    given.require(_FEWEST - 1, skip)
    kept = [pair for pair in given if len(pair[0]) > skip]
    data = Data(tuple(pair[0] for pair in kept), tuple(pair[1] for pair in kept))
    ahead = sorted(
        {1, *(count('steps', k) for k in (_STEPS if steps is None else np.ravel(steps)))}
    )

    def errors(runs: Sequence[Array]) -> list[Array]:
        return [(y - run.reshape(y.shape))[skip:] for y, run in zip(data.y, runs, strict=True)]

    with np.errstate(all='ignore'):
        free = np.concatenate(errors(model.simulate(data.u, y=data.y)))
        predicted = {k: errors(model.predict(data.u, data.y, k)) for k in ahead}
        horizon = {k: _rms(np.concatenate(parts)) for k, parts in predicted.items()}
        held = {k: _rms(np.concatenate(errors([_hold_last(y, k) for y in data.y]))) for k in ahead}
        std = _std(np.concatenate([y[skip:] for y in data.y]))
        fits = 100 * (1 - _rms(free) / std)
        residuals, inputs = _standardise(predicted[1]), _standardise([u[skip:] for u in data.u])
        own = np.einsum('kii->ki', _correlation(residuals, residuals))
        crossed = _correlation(residuals, inputs)
        # Bartlett's formula: autocorrelated signals correlate by chance more than white ones.
        inflation = 1 + 2 * own.T @ np.einsum('kii->ki', _correlation(inputs, inputs))
        chance = np.sqrt(np.maximum(inflation, 1.0) / len(free))
        variances = [model._variance(part) for part in data.u]
        known = [one[skip:] for one in variances if one is not None]
        band = 1.96 * np.sqrt(np.concatenate(known)) if known else None
        coverage, bands = validation_tests.bands(free, band, std)
        results = (
            validation_tests.one_step(horizon[1], model.noise, std, len(free), model._fit.samples),
            validation_tests.horizon(horizon, held, std),
            validation_tests.free_run(fits, _is_unstable(model, max(map(len, data.y)))),
            validation_tests.whiteness(own, horizon[1] / std, len(free)),
            validation_tests.input_correlation(crossed, chance, _rms(free) / std, len(free)),
            bands,
        )
        one_step = float(np.mean(100 * (1 - horizon[1] / std)))
    verdict = worst(result.verdict for result in results if result.verdict)
    figures = float(fits.mean()), fits, one_step, horizon, own, crossed, coverage, len(free)
    return Validation(verdict, results, *figures)


def _is_unstable(model: Model, samples: int) -> bool:
    """Return whether a linear model's state can grow a hundredfold within that many samples."""
    if not isinstance(model, LinearModel):
        return False
    return bool(np.abs(model.poles).max(initial=0.0) > 100 ** (1 / samples))


def _rms(errors: Array) -> Array:
    sizes = np.sqrt(np.mean(errors**2, axis=0))
    return np.where(np.isnan(sizes), math.inf, sizes)


def _std(y: Array) -> Array:
    if (y.min(axis=0) == y.max(axis=0)).any():
        raise InputError('An output never changes in these data. Validate on data that move it.')
    return np.asarray(y.std(axis=0))


def _hold_last(y: Array, steps: int) -> Array:
    """Return the naive prediction, which holds the measurement of `steps` samples ago."""
    return y[np.maximum(np.arange(len(y)) - min(steps, len(y)), 0)]


def _standardise(parts: Sequence[Array]) -> list[Array]:
    """Return the parts with zero mean and a sum of squares of one, or zeros if that cannot be."""
    whole = np.concatenate(parts)
    mean, size = whole.mean(axis=0), whole.std(axis=0) * math.sqrt(len(whole))
    usable = np.isfinite(size) & (whole.min(axis=0) < whole.max(axis=0)) & (size > 0)
    return [np.where(usable, (part - mean) / size, 0.0) for part in parts]


def _correlation(later: Sequence[Array], earlier: Sequence[Array]) -> Array:
    """Return the cross-correlations at lags 1 to 20, shape (lags, later, earlier)."""
    pairs = list(zip(later, earlier, strict=True))
    return np.array(
        [sum(one[lag:].T @ two[:-lag] for one, two in pairs) for lag in range(1, _LAGS + 1)]
    )
