"""Fitting and scoring each method, with orders that are chosen from the training data alone."""

import math
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from sysid_ros import identify
from sysid_ros.errors import InputError
from sysid_ros.identify.nonlinear.lagged import Lagged
from sysid_ros.motion.dynamics.lag import ZeroOrderHold
from sysid_ros.progress import stage
from sysid_ros.report.ranking.records import PHYSICAL, MethodResult, Split
from sysid_ros.workflows.ranking.resampling import SignalRecord, TrainTestSplit, split_records

Settings = dict[str, Any]

DEFAULT = (
    PHYSICAL, 'arx', 'instrumental_variables', 'output_error', 'armax', 'box_jenkins', 'n4sid',
    'moesp', 'state_space', 'kernel_fir', 'koopman',
)  # fmt: skip
NEURAL = ('neural_arx', 'neural_state_space')

_GROUPS = {'all': DEFAULT + NEURAL, 'neural': NEURAL}
_SUBSPACE = ('n4sid', 'moesp')
_TAPS = 100
_STATES = 8  # most that are fitted by prediction error
_DELAY = 0.6  # seconds of delay that are looked for, within 20 to 40 samples
_INNER = 0.75  # of the training data, to which candidates are fitted
_LEAD = 20  # samples from which a candidate's start is estimated
_IMPROVEMENT = 0.99


def parse_methods(text: str | None) -> tuple[str, ...]:
    """Return the methods that `--methods` names. The physical model is always among them."""
    if text is None:
        return DEFAULT
    names = {PHYSICAL}
    for word in text.lower().replace('-', '_').split(','):
        if (name := word.strip()) not in (*_GROUPS['all'], *_GROUPS):
            raise InputError(
                f'{name!r:.40} is no method. Give --methods some of '
                f'{", ".join([*_GROUPS["all"], *_GROUPS])}.'
            )
        names |= set(_GROUPS.get(name, [name]))
    if names & set(NEURAL):
        from sysid_ros.identify.neural.training import load_torch

        load_torch()
    return tuple(name for name in _GROUPS['all'] if name in names)


@dataclass(frozen=True)
class RankingOptions:
    """The options of a ranking. `feedback` is whether a controller computed a table's inputs."""

    methods: Sequence[str] = DEFAULT
    held_out: float | None = None
    step: float | None = None
    seed: int = 0
    feedback: bool | None = None


def fit_methods(
    holdout: TrainTestSplit, options: RankingOptions, min_delay: int
) -> list[MethodResult]:
    """Fit and score each of the chosen methods but the physical one."""
    search = _OrderSearch(holdout.split, min_delay, options.seed)

    def attempt(method: str) -> MethodResult:
        settings = search.settings(method)
        model = search.fit(method, settings)
        if method in _SUBSPACE:
            settings = {'order': model.states, **settings}
        return score_method(holdout, MethodResult(method, model, settings, notes=model.notes))

    methods, results = [method for method in options.methods if method != PHYSICAL], []
    for done, method in enumerate(methods):
        with stage(done / len(methods), (done + 1) / len(methods), f'Fitting {method}'):
            results.append(try_method(method, attempt))
    return results


def try_method(method: str, attempt: Callable[[str], MethodResult]) -> MethodResult:
    """Return a method's result, or its failure, so that one error stops no other method."""
    try:
        with np.errstate(all='ignore'), warnings.catch_warnings():
            warnings.simplefilter('ignore')
            return attempt(method)
    except InputError as error:
        return MethodResult(method, failure=str(error))
    except Exception as error:
        return MethodResult(
            method, failure=f'It failed through a bug in sysid_ros: {error!r:.200}.'
        )


def score_method(holdout: TrainTestSplit, result: MethodResult, run: Any = None) -> MethodResult:
    """Return the result with the score of `run`, which by default is its model's free run."""
    if isinstance(result.model, identify.Model):
        run = holdout.free_run(result.model)
    fits = holdout.fits(run)
    if not (fits > -1e6).all():
        return replace(result, notes=(), failure='The free run diverges.')
    return replace(result, fits=fits, run=run)


class _OrderSearch:
    """Chooses each method's orders, and fits it. It is given only the training data.

    ARX orders and the delay come from `choose_orders`. Its search by prediction error takes minutes
    on a long log of a nonlinear plant, so the others start from those, or try a few candidates.
    """

    def __init__(self, split: Split, min_delay: int, seed: int) -> None:
        self._u, self._y, self._step = split.u, split.y, split.step
        self._min_delay, self._seed = min_delay, seed
        self._samples, self._longest = sum(map(len, split.y)), max(map(len, split.y))

    def fit(self, method: str, settings: Settings) -> identify.Model:
        model: identify.Model = getattr(identify, method)(
            self._u, self._y, **settings, dt=self._step
        )
        return model

    def settings(self, method: str) -> Settings:
        if method == 'arx':
            return self._arx
        if method == 'armax':
            na = max(1, self._arx['na'])
            return {'na': na, 'nb': self._arx['nb'], 'nc': min(na, 2), 'delay': self._arx['delay']}
        if method == 'output_error':
            return self._plant
        if method == 'box_jenkins':
            return {'nc': 1, 'nd': 2, **self._plant}
        if method == 'instrumental_variables':
            return {'na': self._plant['nf'], 'nb': self._plant['nb'], 'delay': self._plant['delay']}
        if method == 'state_space':
            return {'order': min(self._order, _STATES), 'starts': 2}
        if method == 'kernel_fir':
            taps = min(_TAPS, self._longest // 4, self._samples // 4) // self._u[0].shape[1]
            return {'nb': max(taps, 2), 'delay': self._min_delay}
        if method in _SUBSPACE:
            return {'feedthrough': False} if self._min_delay else {}
        return self._nonlinear(method)

    def _nonlinear(self, method: str) -> Settings:
        na = max(1, self._arx['na'])
        nb = max(1, int(np.max(np.add(self._arx['nb'], self._arx['delay']))) - 1)
        if method == 'koopman':
            kinds = product(('friction', 'quadratic', 'rbf'), sorted({1, na}))
            return self._best(method, [{'features': f, 'na': n, 'nb': nb} for f, n in kinds])
        training = {'steps': min(20, self._longest // 4), 'seed': self._seed}
        if method == 'neural_arx':
            return {'na': na, 'nb': nb, **training}
        return {'order': self._order, 'lags': max(na, nb, 2 * self._order), **training}

    @cached_property
    def _order(self) -> int:
        return self.fit('n4sid', {}).states

    @cached_property
    def _arx(self) -> Settings:
        signals = self._y[0].shape[1] + 2 * self._u[0].shape[1]
        reach = 20 if self._step is None else max(20, min(40, round(_DELAY / self._step)))
        return identify.choose_orders(
            self._u,
            self._y,
            max_order=max(1, min(6, self._samples // (8 * signals), self._longest // 12)),
            min_delay=self._min_delay,
            max_delay=max(2, min(reach, self._longest // 6)),
        )

    @cached_property
    def _plant(self) -> Settings:
        """The orders and delay of the transfer function B / F with the best free run."""
        arx = self._arx
        pairs = [(1, 1), (2, 1), (2, 2), (arx['nb'], 1), (arx['nb'], 2), (3, 3), (arx['nb'], 3)]
        candidates = [
            {'nb': nb, 'nf': nf, 'delay': arx['delay']} for nb, nf in dict.fromkeys(pairs)
        ]
        # In an ARX model, the past outputs can stand in for the start of the response.
        earlier = (np.maximum(np.subtract(arx['delay'], n), self._min_delay) for n in (1, 2, 3))
        delays = dict.fromkeys(tuple(d.tolist()) if d.ndim else int(d) for d in earlier)
        candidates[1:1] = [{'nb': 1, 'nf': 1, 'delay': d} for d in delays if d != arx['delay']]
        return self._best('output_error', candidates)

    @cached_property
    def _inner(self) -> TrainTestSplit:
        """The training data, split again to choose among candidates."""
        records, first = [], 0.0
        for u, y in zip(self._u, self._y, strict=True):
            times = np.arange(first, first + len(y), dtype=np.float64)
            records.append(SignalRecord([ZeroOrderHold(times, column) for column in u.T], times, y))
            first += len(y)
        return split_records(records, _INNER * first, 1.0)

    def _best(self, method: str, candidates: list[Settings]) -> Settings:
        """Return the option with the best free run. A later one has to be clearly better."""
        best, least = candidates[0], math.inf
        for settings in candidates:
            with suppress(InputError):
                inner = self._inner
                model = getattr(identify, method)(inner.split.u, inner.split.y, **settings)
                if isinstance(model, Lagged) and model.is_divergent:
                    continue
                residuals = inner.free_run(model) - inner.split.measured
                if method == 'output_error':
                    # The last part may be too calm to tell delays apart, so the first counts too.
                    runs = model.simulate(inner.split.u, y=[y[:_LEAD] for y in inner.split.y])
                    residuals = np.vstack([residuals, np.vstack(runs) - np.vstack(inner.split.y)])
                error = np.mean(np.linalg.norm(residuals, axis=0) / np.vstack(self._y).std(axis=0))
                if error < _IMPROVEMENT * least:
                    best, least = settings, error
        return best
