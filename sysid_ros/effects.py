"""The effects that a model may have beyond its lag and delay. Each is one number."""

import re
from collections.abc import Iterable
from itertools import combinations

from sysid_ros.bases.planar import AXES

PLAIN = 'first-order'
COUPLINGS = {f'coupling-{axis}': axis for axis in AXES}

# The key of each effect's number in a result. Of effects that fit alike, the earlier is taken.
KEYS = {
    'speed-limit': 'speed_limit',
    'speed-cap': 'speed_limit',
    'deadband': 'deadband',
    'deadzone': 'deadband',
    'friction': 'deadband',
    'accel-ramp': 'accel_limit',
    'brake-ramp': 'brake_limit',
    'accel-limit': 'accel_limit',
    'brake-limit': 'brake_limit',
    'brake-lag': 'brake_time_constant',
    'offset': 'offset',
    'reverse': 'reverse_ratio',
    'curve': 'exponent',
    'second-lag': 'natural_frequency',
    'rolling-mean': 'odometry_window',
    **{name: name.replace('-', '_') for name in COUPLINGS},
}
SIGNED = ('offset', *COUPLINGS)
# These depend on the velocity itself, which is solved for a single lag only.
INNER = frozenset(('speed-cap', 'friction', 'accel-limit', 'brake-limit', 'brake-lag'))


def clash(first: str, second: str) -> bool:
    """Whether two effects cannot be in one model."""
    pair = {first, second}
    return KEYS[first] == KEYS[second] or ('second-lag' in pair and bool(pair & INNER))


def ordered(names: Iterable[str]) -> tuple[str, ...]:
    """Return the names in their usual order. A ValueError says what was expected of them."""
    wanted = set(names)
    if not wanted <= KEYS.keys():
        raise ValueError(f'effects out of {", ".join(KEYS)}')
    found = tuple(name for name in KEYS if name in wanted)
    for first, second in combinations(found, 2):
        if clash(first, second):
            raise ValueError(f'only one of {first} and {second}')
    return found


def parse(structure: str) -> tuple[str, ...]:
    """Return the effects in text such as `first-order+friction+offset`, or raise ValueError."""
    words = set(re.split(r'[\s,+]+', structure.strip().lower().replace('_', '-'))) - {PLAIN}
    if not words <= KEYS.keys():
        raise ValueError(f'auto, {PLAIN}, or some of these joined by +: {", ".join(KEYS)}')
    return ordered(words)


def describe(names: Iterable[str]) -> str:
    """Undo `parse`."""
    return '+'.join((PLAIN, *ordered(names)))
