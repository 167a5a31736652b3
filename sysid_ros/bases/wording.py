"""Adapts the sentences and units of a velocity to an axis that measures something else."""

import re

from sysid_ros.bases import QUANTITIES
from sysid_ros.bases.car import STEER

# Not an option such as --velocity, nor a field such as velocity[wheel].
_WORDS = re.compile(r'(?<![-\w])([Vv]elocity|[Ss]peed|[Pp]osition|[Aa]cceleration)(?=s?\b)(?!\[)')
_OF_STEERING = {
    'caps the speed that it aims for': 'reaches its lock',
    'stops gaining speed at a limit': 'reaches its lock',
    'speed limit': 'lock',
    'has an acceleration limit': 'has a rate limit away from the centre',
    'has a braking limit': 'has a rate limit towards the centre',
    'acceleration limit': 'rate limit outward',
    'braking limit': 'rate limit inward',
    'ramps its command up': 'has a rate limit away from the centre',
    'ramps its command down': 'has a rate limit towards the centre',
    'braking lag': 'lag inward',
    'when slowing': 'towards the centre',
    'reverse / forward gain': 'right / left gain',
    'gain in reverse': 'gain to the right',
    ', as on a slope': '',
}


def for_axis(text: str, axis: str) -> str:
    """Return text about a velocity, its integral and its rate in the terms of an axis."""
    quantity = QUANTITIES[axis]
    for usual, own in _OF_STEERING.items() if axis == STEER else ():
        text = text.replace(usual, own)

    def replaced(found: re.Match[str]) -> str:
        word = {'position': 'integral', 'acceleration': 'rate'}.get(found[0].lower(), quantity)
        return word.capitalize() if found[0].istitle() else word

    return text if quantity == 'velocity' else _WORDS.sub(replaced, text)


def integral_unit(unit: str) -> str:
    """Return the unit of a measurement's integral over time."""
    return unit.removesuffix('/s') if unit.endswith('/s') else f'{unit} s'


def rate_unit(unit: str) -> str:
    """Return the unit of a measurement's rate of change."""
    return f'{unit}²' if unit.endswith('/s') else f'{unit}/s'
