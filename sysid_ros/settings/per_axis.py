"""Settings that are one number for all axes, or a number for each, as in `x=0.9,yaw=0.7`."""

import re
from collections.abc import Mapping
from typing import Any

from sysid_ros.bases import planar
from sysid_ros.bases.car import STEER
from sysid_ros.settings.values import Reader, number

AXES = (*planar.AXES, STEER)


def per_axis(low: float, high: float) -> Reader:
    """Read one number from `low` to `high`, or such numbers by axis, from a mapping or text.

    Those by axis are returned as text, which passes through JSON and node parameters unchanged.
    """
    one = number(low, high)

    def read(value: Any) -> float | str:
        if isinstance(value, Mapping):
            value = ','.join(f'{axis}={entry}' for axis, entry in value.items())
        if not re.search('[=:]', str(value)):
            return float(one(value))
        pairs = [re.split('[=:]', part, maxsplit=1) for part in str(value).strip('{} ').split(',')]
        given = {pair[0].strip().lower(): pair[-1] for pair in pairs}
        if len(given) < len(pairs) or not given.keys() <= set(AXES):
            raise ValueError(f'a number, or one each for some of {", ".join(AXES)}: x=0.9,yaw=0.7')
        return ','.join(f'{axis}={one(given[axis])}' for axis in AXES if axis in given)

    return read


def on_axis(value: float | str, axis: str, default: float) -> float:
    """Return one axis's value from what `per_axis` read, or `default` if it has none."""
    if not isinstance(value, str):
        return value
    return float(dict(part.split('=') for part in value.split(',')).get(axis, default))
