"""The kinds of base that can be identified, and what all their axes have in common.

To add one, write a module with its `Base`, and list that in `BASES`. Reading, fitting, storing,
reporting and monitoring ask this module. Only code that is about driving on a floor imports
`planar`.
"""

from collections.abc import Iterable

from sysid_ros.bases.aerial import AERIAL
from sysid_ros.bases.car import CAR
from sysid_ros.bases.channels import CHANNELS
from sysid_ros.bases.definition import Base
from sysid_ros.bases.planar import PLANAR
from sysid_ros.errors import InputError

BASES = (PLANAR, CAR, AERIAL, *CHANNELS)

UNITS = {axis.name: axis.unit for base in BASES for axis in base.axes}
ALL_AXES = tuple(UNITS)
QUANTITIES = {axis.name: axis.quantity for base in BASES for axis in base.axes}
COUPLED_AXES = AERIAL.axis_names  # those whose motion may show on another
SOLE_AXES = tuple(base.axis_names[0] for base in BASES if len(base.axes) == 1)
COMBINATIONS = {name: words for base in BASES for name, words in base.combinations.items()}


def base_of(axes: Iterable[str]) -> Base:
    """Return the first base that has all these axes, or raise an InputError."""
    names = tuple(dict.fromkeys(axes))
    for base in BASES:
        if set(names) <= set(base.axis_names):
            return base
    known = '; '.join(', '.join(base.axis_names) for base in BASES)
    raise InputError(f'No base has all the axes {", ".join(names)}. Give those of one: {known}.')


def describe_combinations(names: Iterable[str], joint: str = ' or ') -> str:
    """Return sets of axes that are commanded together in words, such as `straight or on arcs`."""
    return joint.join(COMBINATIONS[name] for name in names)
