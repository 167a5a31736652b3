"""The methods that are tried, each with orders that it chooses from the training data alone."""

import math
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from sysid_ros import identify
from sysid_ros.errors import InputError
from sysid_ros.identify.nonlinear.lagged import DIVERGES
from sysid_ros.motion.dynamics.lag import ZeroOrderHold
from sysid_ros.progress import stage
from sysid_ros.report.ranking.records import PHYSICAL, MethodResult, Split
from sysid_ros.workflows.ranking.resampling import SignalRecord, TrainTestSplit, divide

Settings = dict[str, Any]

USUAL = (
    PHYSICAL, 'arx', 'instrumental_variables', 'output_error', 'armax', 'box_jenkins', 'n4sid',
    'moesp', 'state_space', 'kernel_fir', 'koopman',
)  # fmt: skip
NEURAL = ('neural_arx', 'neural_state_space')

_GROUPS = {'all': USUAL + NEURAL, 'neural': NEURAL}
_SUBSPACE = ('n4sid', 'moesp')
_TAPS = 100
_STATES = 8  # most that are fitted by prediction error
_DELAY = 0.6  # seconds of delay that are looked for, within 20 to 40 samples
_INNER = 0.75  # of the training data, to which candidates are fitted
_LEAD = 20  # samples from which a candidate's start is estimated
_CLEARLY = 0.99


def chosen(text: str | None) -> tuple[str, ...]:
    """Return the methods that `--methods` names. The physical model is always among them."""
    if text is None:
        return USUAL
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
    """What the user asked for. `feedback` is whether a controller computed a table's inputs."""

    methods: Sequence[str] = USUAL
    held_out: float | None = None
    step: float | None = None
    seed: int = 0
    feedback: bool | None = None


def fit_methods(
    contest: TrainTestSplit, choices: RankingOptions, min_delay: int
) -> list[MethodResult]:
    """Return each general method's entry."""
    search = _Search(contest.split, min_delay, choices.seed)

    def attempt(method: str) -> MethodResult:
        settings = search.settings(method)
        model = search.fit(method, settings)
        if method in _SUBSPACE:
            settings = {'order': model.states, **settings}
        return score_method(contest, MethodResult(method, model, settings, notes=model.notes), None)

    methods, entries = [method for method in choices.methods if method != PHYSICAL], []
    for done, method in enumerate(methods):
        with stage(done / len(methods), (done + 1) / len(methods), f'Fitting {method}'):
            entries.append(try_method(method, attempt))
    return entries


def try_method(method: str, attempt: Callable[[str], MethodResult]) -> MethodResult:
    """Return what the attempt gives, or its failure, which then costs no other method anything."""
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


def score_method(contest: TrainTestSplit, entry: MethodResult, run: Any) -> MethodResult:
    """Return the entry with the score of `run`, which by default is its model's free run."""
    if isinstance(entry.model, identify.Model):
        run = contest.free_run(entry.model)
    fits = contest.fits(run)
    if not (fits > -1e6).all():
        return MethodResult(
            entry.method, entry.model, entry.settings, failure='The free run diverges.'
        )
    return MethodResult(entry.method, entry.model, entry.settings, fits, run, entry.notes)


class _Search:
    """Orders for each method. It is given only the training data.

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
        """The orders of B / F."""
        arx = self._arx
        pairs = [(1, 1), (2, 1), (2, 2), (arx['nb'], 1), (arx['nb'], 2), (3, 3), (arx['nb'], 3)]
        options = [{'nb': nb, 'nf': nf, 'delay': arx['delay']} for nb, nf in dict.fromkeys(pairs)]
        # In an ARX model, the past outputs can stand in for the start of the response.
        earlier = (np.maximum(np.subtract(arx['delay'], n), self._min_delay) for n in (1, 2, 3))
        delays = dict.fromkeys(tuple(d.tolist()) if d.ndim else int(d) for d in earlier)
        options[1:1] = [{'nb': 1, 'nf': 1, 'delay': d} for d in delays if d != arx['delay']]
        return self._best('output_error', options)

    @cached_property
    def _inner(self) -> TrainTestSplit:
        """The training data, divided in turn."""
        tracks, first = [], 0.0
        for u, y in zip(self._u, self._y, strict=True):
            times = np.arange(first, first + len(y), dtype=np.float64)
            tracks.append(SignalRecord([ZeroOrderHold(times, column) for column in u.T], times, y))
            first += len(y)
        return divide(tracks, _INNER * first, 1.0)

    def _best(self, method: str, options: list[Settings]) -> Settings:
        """Return the option with the best free run. A later one has to be clearly better."""
        best, least = options[0], math.inf
        for settings in options:
            with suppress(InputError):
                inner = self._inner
                model = getattr(identify, method)(inner.split.u, inner.split.y, **settings)
                if DIVERGES in model.notes:
                    continue
                misses = inner.free_run(model) - inner.split.measured
                if method == 'output_error':
                    # The last part may be too calm to tell delays apart, so the first counts too.
                    runs = model.simulate(inner.split.u, y=[y[:_LEAD] for y in inner.split.y])
                    misses = np.vstack([misses, np.vstack(runs) - np.vstack(inner.split.y)])
                error = np.mean(np.linalg.norm(misses, axis=0) / np.vstack(self._y).std(axis=0))
                if error < _CLEARLY * least:
                    best, least = settings, error
        return best
