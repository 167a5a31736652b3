"""The effects that a model may have beyond its lag and delay, such as a dead-band or a limit.

To add one, write a module whose tuple `EFFECTS` holds its `Effect`, and give it a line in
`_MODULES`. A module is imported when its effect is first looked up, so the names need no numpy.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from importlib import import_module
from itertools import combinations

from sysid_ros.bases import COUPLED_AXES
from sysid_ros.effects.definition import Effect, Quantity, Stage

PLAIN = 'first-order'

# Each effect's name, and its module. Of effects that fit alike, the earlier is taken.
_MODULES = {
    'speed-limit': 'speed_limits',
    'speed-cap': 'speed_limits',
    'deadband': 'deadbands',
    'deadzone': 'deadbands',
    'friction': 'deadbands',
    'accel-ramp': 'rate_limits',
    'brake-ramp': 'rate_limits',
    'accel-limit': 'rate_limits',
    'brake-limit': 'rate_limits',
    'brake-lag': 'brake_lag',
    'offset': 'offset',
    'reverse': 'reverse',
    'curve': 'curve',
    'second-lag': 'second_lag',
    'rolling-mean': 'rolling_mean',
    **{f'coupling-{axis}': 'coupling' for axis in COUPLED_AXES},
    'backlash': 'backlash',
    'command-floor': 'command_floor',
}


@cache
def _load(name: str) -> Effect:
    module = import_module(f'{__name__}.{_MODULES[name]}')
    for effect in module.EFFECTS:
        if isinstance(effect, Effect) and effect.name == name:
            return effect
    raise ImportError(f'{module.__name__}.EFFECTS has no Effect named {name}. Add it there.')


class _Effects(Mapping[str, Effect]):
    """Every effect by its name, imported on first use."""

    def __getitem__(self, name: str) -> Effect:
        return _load(name)

    def __iter__(self) -> Iterator[str]:
        return iter(_MODULES)

    def __len__(self) -> int:
        return len(_MODULES)


EFFECTS: Mapping[str, Effect] = _Effects()


def quantities() -> dict[str, Quantity]:
    """Return every number that an effect can add to a result, by key, in the stored order."""
    derived = (quantity for effect in EFFECTS.values() for quantity in effect.derived)
    return {quantity.key: quantity for quantity in (*EFFECTS.values(), *derived)}


@cache
def in_stage(stage: Stage, names: tuple[str, ...]) -> tuple[Effect, ...]:
    """Return those of the named effects that act in a stage, in the order in which they act."""
    found = (effect for effect in map(_load, names) if effect.acts_on is stage)
    return tuple(sorted(found, key=lambda effect: effect.order))


def needs_full_command(names: Iterable[str]) -> bool:
    """Return whether a model with these effects depends on its `full_command`."""
    return any(EFFECTS[name].uses_full_command for name in names)


def are_exclusive(first: str, second: str) -> bool:
    """Return whether two effects cannot be in one model."""
    one, other = EFFECTS[first], EFFECTS[second]
    # Effects on the velocity itself are solved for a single lag only.
    return one.key == other.key or {one.acts_on, other.acts_on} == {Stage.LAG, Stage.VELOCITY}


def ordered(names: Iterable[str]) -> tuple[str, ...]:
    """Return effect names in the order of EFFECTS. A ValueError says what was expected of them."""
    return _ordered(frozenset(names))


@cache
def _ordered(wanted: frozenset[str]) -> tuple[str, ...]:
    if not wanted <= _MODULES.keys():
        raise ValueError(f'effects out of {", ".join(EFFECTS)}')
    found = tuple(name for name in EFFECTS if name in wanted)
    for first, second in combinations(found, 2):
        if are_exclusive(first, second):
            raise ValueError(f'only one of {first} and {second}')
    return found


def parse(structure: str) -> tuple[str, ...]:
    """Return the effects in text such as `first-order+friction+offset`, or raise ValueError."""
    words = set(re.split(r'[\s,+]+', structure.strip().lower().replace('_', '-'))) - {PLAIN}
    if not words <= _MODULES.keys():
        raise ValueError(f'auto, {PLAIN}, or some of these joined by +: {", ".join(EFFECTS)}')
    return ordered(words)


def describe(names: Iterable[str]) -> str:
    """Return the text of a structure, such as `first-order+friction+offset`."""
    return '+'.join((PLAIN, *ordered(names)))
