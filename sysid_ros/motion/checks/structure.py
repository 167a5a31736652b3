"""The checks that describe a model's effects, and say when a limit dominates the response."""

import numpy as np

from sysid_ros.effects import EFFECTS
from sysid_ros.motion.checks.evidence import Evidence
from sysid_ros.motion.checks.spec import CheckSpec, Outcome, pass_or_warn
from sysid_ros.motion.validation.horizon import rms
from sysid_ros.text import join_words

_DOMINANT = (
    0.1  # change of the response by a limit, as a share of the velocity's standard deviation
)


def _structure(evidence: Evidence) -> Outcome:
    """List the effects, and warn of rivals that matter and of imposed effects that are absent."""
    model, choice = evidence.intervals.model, evidence.choice
    finding = 'The model is a lag with a delay'
    if model.effects:
        meanings = (EFFECTS[name].meaning for name in model.effects)
        words = (one if isinstance(one, str) else one(evidence.intervals.extra) for one in meanings)
        finding = f'Beyond its lag and delay, the robot {join_words(words)}'
    if choice.rivals:
        finding += f'; the data are as well explained by {join_words(choice.rivals, "or")}'
    if choice.rivals and not choice.unseen:
        gain, lag, delay = np.transpose(choice.shifts)
        time = max(model.response_time, 2 * evidence.series.step)
        if max(np.abs(gain / model.steady_gain).max(), np.abs((lag + delay) / time).max()) > 0.1:
            finding += ', with another steady gain or response time, which the intervals allow for'
            return pass_or_warn(finding, True, 'Use commands of more sizes.')
    if choice.unseen:
        finding = f'The log does not show the {join_words(choice.unseen, "or")} that was asked for'
    return pass_or_warn(
        finding, bool(choice.unseen), 'Do not use such a value. Set structure to auto.'
    )


def _limits(evidence: Evidence) -> Outcome | None:
    """Say when a limit, not the lag, sets the response to the commands in the log."""
    model, unit, parts = evidence.intervals.model, evidence.unit, []
    for name, value in model.effects.items():
        if (kind := EFFECTS[name].limit) and _change(evidence, name) > _DOMINANT:
            if kind == 'speed':
                parts.append(f'the speed limit rules at {value:.3g} {unit}')
            else:
                step = value * model.time_constant
                parts.append(f'the {kind} limit rules changes of over {step:.2g} {unit}')
    if not parts:
        return None
    return pass_or_warn(
        f'A limit, not the lag, sets much of the response: {join_words(parts)}. Gain and drag hold '
        'below that'
    )


def _change(evidence: Evidence, name: str) -> float:
    """Return how much an effect changes the response, over the velocity's standard deviation."""
    series, model = evidence.series, evidence.intervals.model
    return rms(series.predict(model) - series.predict(model.without(name))) / series.std


CHECKS = (CheckSpec('structure', _structure), CheckSpec('limits', _limits))
