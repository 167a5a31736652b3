"""What the model's structure is, in words."""

from collections.abc import Iterator, Sequence

import numpy as np

from sysid_ros.effects import KEYS
from sysid_ros.motion.checks.evidence import Evidence, check
from sysid_ros.motion.validation.horizon import rms
from sysid_ros.verdict import Check

_MEANINGS = {
    'speed-limit': 'caps the speed that it aims for',
    'speed-cap': 'stops gaining speed at a limit',
    'deadband': 'ignores small commands',
    'deadzone': 'loses a fixed part of each command',
    'friction': 'has dry friction',
    'accel-ramp': 'ramps its command up',
    'brake-ramp': 'ramps its command down',
    'accel-limit': 'has an acceleration limit',
    'brake-limit': 'has a braking limit',
    'brake-lag': 'has another time constant when slowing',
    'offset': 'has a constant offset, as on a slope',
    'reverse': 'has another gain in reverse',
    'curve': 'responds along a curve',
    'second-lag': 'has a second lag',
    'rolling-mean': 'reports a rolling mean of its velocity, whose lag is not counted as its own',
    'coupling-x': 'moves on this axis when driven along x',
    'coupling-y': 'moves on this axis when driven along y',
    'coupling-yaw': 'moves on this axis when it turns',
}
_RULES = 0.1  # change of the response by a limit, as a share of the velocity's spread


def structure(evidence: Evidence) -> Check:
    model, choice = evidence.intervals.model, evidence.choice
    finding = 'The model is a lag with a delay'
    if model.effects:
        meanings = [_MEANINGS[name] for name in model.effects]
        if 'damping_ratio' in (extra := evidence.intervals.extra) and 'second_lag' not in extra:
            meanings[meanings.index(_MEANINGS['second-lag'])] = 'overshoots'
        finding = f'Beyond its lag and delay, the robot {_listed(meanings, "and")}'
    if choice.rivals:
        finding += f'; the data are as well explained by {_listed(choice.rivals, "or")}'
    if choice.rivals and not choice.unseen:
        gain, lag, delay = np.transpose(choice.shifts)
        time = max(model.response_time, 2 * evidence.series.step)
        if max(np.abs(gain / model.steady_gain).max(), np.abs((lag + delay) / time).max()) > 0.1:
            finding += ', with another steady gain or response time, which the intervals allow for'
            return check('structure', finding, True, 'Use commands of more sizes.')
    if choice.unseen:
        finding = f'The log does not show the {_listed(choice.unseen, "or")} that was asked for'
    return check(
        'structure', finding, bool(choice.unseen), 'Do not use such a value. Set structure to auto.'
    )


def limits(evidence: Evidence) -> Iterator[Check]:
    """Say when a limit, not the lag, sets the response to the commands in the log."""
    model, unit, parts = evidence.intervals.model, evidence.unit, []
    for name, value in model.effects.items():
        if KEYS[name].endswith('_limit') and _change(evidence, name) > _RULES:
            if KEYS[name] == 'speed_limit':
                parts.append(f'the speed limit rules at {value:.3g} {unit}')
            else:
                kind = 'acceleration' if KEYS[name] == 'accel_limit' else 'braking'
                step = value * model.time_constant
                parts.append(f'the {kind} limit rules changes of over {step:.2g} {unit}')
    if parts:
        yield check(
            'limits',
            f'A limit, not the lag, sets much of the response: {_listed(parts, "and")}. Gain and '
            'drag hold below that',
        )


def _change(evidence: Evidence, name: str) -> float:
    series, model = evidence.series, evidence.intervals.model
    return rms(series.predict(model) - series.predict(model.without(name))) / series.spread


def _listed(items: Sequence[str], word: str) -> str:
    return f'{", ".join(items[:-1])} {word} {items[-1]}' if len(items) > 1 else items[0]
