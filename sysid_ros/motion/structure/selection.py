"""Stepwise selection of a model's effects: they are added one by one, and dropped if needless."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sysid_ros.data.arrays import residual
from sysid_ros.data.log import Array
from sysid_ros.effects import EFFECTS
from sysid_ros.effects.rolling_mean import ROLLING_MEAN
from sysid_ros.effects.second_lag import SECOND_LAG
from sysid_ros.identify.rolling_mean import moving_average_length
from sysid_ros.motion.estimation.deadband_search import search_deadband
from sysid_ros.motion.estimation.objective import CORE, FEW, MANY, AxisFit
from sysid_ros.motion.estimation.refinement import refit
from sysid_ros.motion.estimation.series import Series
from sysid_ros.motion.model import AxisModel
from sysid_ros.motion.structure.cross_validation import SIGNIFICANT, CrossValidatedFit
from sysid_ros.motion.structure.guesses import PAIRS, initial_guesses
from sysid_ros.progress import reached

_ROUNDS = 6
_TRIED = 5  # most candidates that are fitted in full in a round
_LEAST_SHARE = 0.08  # of the cost, that makes an effect worth a trial however slow the errors are
_EVALUATIONS = 25  # of the cost, for each of them
_HOPELESS = 1.5  # times the best trial's cost: a rough fit that is not worth finishing
_FEWEST = 100  # samples
_WINDOW = ROLLING_MEAN.name


@dataclass(frozen=True)
class SelectedStructure:
    """The fit with the chosen effects, and what the choice left open.

    Attributes:
        rivals: Other effects that would have done as well as the last one added.
        shifts: What each of their fits adds to the steady gain, time constant and delay.
        unseen: Effects that were asked for, and without which the model is as good.
    """

    fit: AxisFit
    rivals: tuple[str, ...] = ()
    shifts: tuple[Array, ...] = ()
    unseen: tuple[str, ...] = ()


def select_structure(series: Series, plain: AxisFit, loss: str) -> SelectedStructure:
    """Return the structure that a series needs, from its first-order fit.

    In each of up to six rounds, every effect gets a score test, and the five most promising are
    fitted. On 20,000 samples or more, each starts on a third of them, and one that is far behind
    is neither fitted to the end nor cross-validated. The best that beats the present fit in
    cross-validation is kept. If none does, the best is tried with a second, since two effects can
    hide each other. Effects that became needless are dropped.
    """
    choice = SelectedStructure(plain)
    for done in range(_ROUNDS if len(series) >= _FEWEST else 0):
        reached(1 - 0.6**done)
        current = CrossValidatedFit(_with_window(series, choice.fit, loss))
        choice = replace(choice, fit=current.fit)
        if current.fit.is_exact:
            break
        if not (trials := _improvements(current)):
            break
        best = min(trials, key=_penalised_cost)
        added = set(best.fit.effects) - set(current.fit.effects)
        others = [t for t in trials if added.isdisjoint(t.fit.effects) and not best.beats(t)]
        alike = {name for trial in others for name in trial.fit.effects} - set(current.fit.effects)
        fit = _prune(refit(series, best.fit, loss)[0])
        rivals = tuple(name for name in EFFECTS if name in alike and name not in fit.effects)
        if fit.effects == current.fit.effects:
            break
        shifts = tuple(other.fit.theta[:CORE] - best.fit.theta[:CORE] for other in others)
        choice = SelectedStructure(fit, rivals, shifts if rivals else ())
    return choice


def fit_structure(
    series: Series, plain: AxisFit, names: Sequence[str], loss: str
) -> SelectedStructure:
    """Return the fit with the named effects, but for those that the series has no place for."""
    fit, left = plain, list(names)
    if _WINDOW in left:
        fit = _with_window(series, fit, loss)
    pairs = [pair for pair in PAIRS if set(pair) <= set(left)]
    while groups := [
        group
        for group in (*pairs, *((name,) for name in left if not any(name in p for p in pairs)))
        if group[0] not in fit.effects and initial_guesses(fit, group)
    ]:
        trials = (_optimise(_score_test(fit, initial_guesses(fit, one))[1]) for one in groups)
        fit = min(trials, key=lambda trial: trial.cost)
    whole = CrossValidatedFit(refit(series, fit, loss)[0])
    needless = _needless(whole)
    return SelectedStructure(
        whole.fit, unseen=tuple(n for n in names if n in needless or n not in fit.effects)
    )


def _improvements(current: CrossValidatedFit) -> list[CrossValidatedFit]:
    """Return the fits with one more effect that beat this one, or else those with two more."""
    trials = _contenders(_trials(current.fit), current)
    if better := [trial for trial in trials if trial.beats(current)]:
        return better
    # Two effects can each hide the other, as friction and a slope do.
    half = min(trials, key=_penalised_cost, default=None)
    if half is None or half.cost > (1 - _LEAST_SHARE) * current.cost:
        return []
    return [trial for trial in _trials(half.fit) if trial.beats(half) and trial.beats(current)]


def _contenders(
    trials: list[CrossValidatedFit], current: CrossValidatedFit
) -> list[CrossValidatedFit]:
    """Return the trials, on many samples without those that are far behind the best fit."""
    if not trials or len(current.fit.series) < MANY:
        return trials
    best = min(trials, key=lambda trial: trial.fit.cost)
    if not (best.fit.cost < current.fit.cost and best.beats(current)):
        best = current
    return [trial for trial in trials if not best.is_far_ahead_of(trial.fit)]


def _trials(fit: AxisFit) -> list[CrossValidatedFit]:
    """Return the fits with one more effect, for the most promising effects."""
    if len(fit.series) < MANY:
        return [
            CrossValidatedFit(trial)
            for trial in map(_optimise, _promising_starts(fit))
            if _is_credible(trial)
        ]
    # On so many samples, most trials are soon seen to be far behind the best.
    rough = [_fit_roughly(start, fit) for start in _promising_starts(fit)]
    trials: list[AxisFit] = []
    for start in sorted(rough, key=lambda trial: trial.cost):
        least = min((other.cost for other in trials), default=0.0)
        if start.cost > _HOPELESS * least > 0:
            break
        if _is_credible(trial := _optimise(start, least)):
            trials.append(trial)
    return [CrossValidatedFit(trial) for trial in trials]


def _fit_roughly(start: AxisFit, rival: AxisFit) -> AxisFit:
    """Return a rough fit, made on a third of the segments if there are many."""
    if not (part := _on_a_third(rival)):
        return _optimise(start, rival.cost)
    found = _optimise(replace(start, series=part.series), part.cost)
    return min(start, replace(found, series=start.series), key=lambda fit: fit.cost)


def _on_a_third(fit: AxisFit) -> AxisFit | None:
    """Return the same model on every third segment, if the series has many, and many samples."""
    series = fit.series
    third = replace(series, segments=series.segments[::3])
    is_large = len(series.segments) >= 6 and len(series) >= MANY and len(third) >= FEW
    return replace(fit, series=third) if is_large else None


def _promising_starts(fit: AxisFit) -> Iterator[AxisFit]:
    """Yield a start for each of the effects towards which the residuals point most."""
    groups = [*PAIRS, *((name,) for name in EFFECTS)]
    groups = [group for group in groups if not set(group) & set(fit.effects)]
    guesses = [initial_guesses(fit, group) for group in groups]
    if part := _on_a_third(fit):
        guesses = _narrowed(part, guesses)
    ranked = sorted((_score_test(fit, one) for one in guesses), key=lambda found: -found[0])
    least = min(SIGNIFICANT / 2, _LEAST_SHARE * fit.cost / fit.long_run_variance)
    return (start for score, start in ranked[:_TRIED] if score > least)


def _narrowed(part: AxisFit, guesses: list[list[AxisModel]]) -> list[list[AxisModel]]:
    """Return each effect's guesses, without those that a part of the samples rules out.

    It shows the best of several sizes. If it shows an effect plainly, only the leading ones are
    kept, since the faint ones get their turn in the next round.
    """
    few = [one for one in guesses if 0 < len(one) <= 2]
    tests = [_score_test(part, one) for one in guesses if len(one) > 2]
    if any(score > 2 * SIGNIFICANT for score, _ in tests):
        tests += [_score_test(part, one) for one in few]
        few, tests = [], sorted(tests, key=lambda found: -found[0])[:_TRIED]
    return few + [[start.model] for _, start in tests]


def _score_test(fit: AxisFit, guesses: list[AxisModel]) -> tuple[float, AxisFit]:
    """Return a score test of guesses of an effect, in long-run variances, and the best of them."""
    own = residual(fit.jacobian, fit.residuals)
    score, least, best = 0.0, float('inf'), fit
    for start in map(fit.of_model, guesses):
        left = residual(fit.jacobian, start.residuals)
        change = own - left
        if (along := float(own @ change)) > 0 and change @ change > 1e-12 * fit.cost:
            score = max(score, along**2 / float(change @ change))
        elif best is not fit:
            continue
        if (cost := float(left @ left)) < least:
            least, best = cost if along > 0 else least, start
    return score / fit.long_run_variance, best


def _optimise(start: AxisFit, rival: float = 0.0) -> AxisFit:
    return search_deadband(start.optimised(rounds=_EVALUATIONS, rival=rival), rival)


def _is_credible(fit: AxisFit) -> bool:
    """Return False for a rolling mean on weak evidence: the robot itself may be that slow."""
    by_shape = _WINDOW in fit.effects and _WINDOW not in fit.pinned
    return not by_shape or fit.is_white or fit.is_exact or _window_in_noise(fit) is not None


def _penalised_cost(trial: CrossValidatedFit) -> float:
    """Return the held-out cost, with a little added for each effect, and for a rarer one."""
    fit = trial.fit
    places = sum(2 + list(EFFECTS).index(name) / len(EFFECTS) for name in fit.effects)
    return trial.cost + places * fit.long_run_variance


def _prune(fit: AxisFit) -> AxisFit:
    """Drop each effect that the others make needless."""
    current = CrossValidatedFit(fit)
    while len(current.fit.effects) > 1 and (simpler := _needless(current)):
        current = min(simpler.values(), key=_penalised_cost)
    return current.fit


def _needless(whole: CrossValidatedFit) -> dict[str, CrossValidatedFit]:
    """Return the fits that lack one effect and are as good, by that effect."""
    fit = whole.fit
    many, needless = len(fit.series) >= MANY, {}
    for name in (name for name in fit.effects if name not in fit.pinned):
        start = fit.of_model(fit.model.without(name))
        simpler = CrossValidatedFit(
            _optimise(_fit_roughly(start, fit), fit.cost) if many else _optimise(start)
        )
        if not ((many and whole.is_far_ahead_of(simpler.fit)) or whole.beats(simpler)):
            needless[name] = simpler
    return needless


def _window_in_noise(fit: AxisFit) -> float | None:
    """Return the seconds over which the residuals were averaged, if they show that."""
    series = fit.series
    bends = np.diff(series.values - fit.predicted, 2)[
        ~(series.is_start[2:] | series.is_start[1:-1])
    ]
    count = moving_average_length(bends)
    return count * series.step if count else None


def _with_window(series: Series, fit: AxisFit, loss: str) -> AxisFit:
    """Add the rolling mean that the noise shows, unless the response is too quick for it."""
    window = None if series.from_pose else _window_in_noise(fit)
    if _WINDOW in fit.pinned and not window and not fit.is_exact:
        # The mark came from an effect that has since been found.
        plainer = _optimise(fit.of_model(fit.model.without(_WINDOW)))
        return fit if CrossValidatedFit(fit).beats(CrossValidatedFit(plainer)) else plainer
    if _WINDOW in fit.pinned or not window:
        return fit
    trials = []
    # A second lag may have been standing in for the mean.
    for model in dict.fromkeys((fit.model, fit.model.without(SECOND_LAG.name))):
        added = (window - model.effects.get(_WINDOW, fit.series.step)) / 2
        effects = {**model.effects, _WINDOW: window}
        start = fit.of_model(replace(model, delay=max(0.0, model.delay - added), effects=effects))
        trials.append(CrossValidatedFit(replace(start, pinned=fit.pinned | {_WINDOW}).optimised()))
    best = trials[0] if trials[0].beats(trials[-1]) else trials[-1]
    return fit if CrossValidatedFit(fit).beats(best) else refit(series, best.fit, loss)[0]
