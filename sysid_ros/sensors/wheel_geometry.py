"""Wheel sizes: those that a driver uses, and the true ones that its odometry's errors imply."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from sysid_ros.bases.drives import ACKERMANN, DIFFERENTIAL, DRIVES, MECANUM, TRICYCLE
from sysid_ros.data.arguments import positive
from sysid_ros.errors import InputError

_Values = Mapping[str, float]


@dataclass(frozen=True)
class Geometry:
    """The sizes that an odometry is computed with, in m.

    Attributes:
        length: The separation of a two-sided base's wheels, or a `tricycle`'s wheelbase.
    """

    base: str
    radius: float
    length: float

    @property
    def coupling(self) -> float:
        """The value of that name in `OdometrySteps.corrected`."""
        return -(self.length**2) if self.base == 'tricycle' else self.length**2 / 4

    def true_sizes(self, on_arcs: bool = False) -> dict[str, Callable[[_Values], float]]:
        """Return each size as a function of the corrections of this geometry's odometry."""

        def length(found: _Values) -> float:
            return self.length * found['speed'] / found['turn']

        def beside(found: _Values, side: float) -> float:
            return self.radius * (found['speed'] + side * found['veer'] * length(found))

        if self.base == 'tricycle':
            return {
                'radius': lambda v: self.radius * math.hypot(v['speed'], v['veer'] * length(v)),
                'wheelbase': lambda v: abs(length(v)),
                'steering_offset': lambda v: math.atan2(v['veer'] * length(v), v['speed']),
            }
        arcs = {'arc_separation': lambda v: abs(length({**v, 'turn': v['turn'] + v['widening']}))}
        return (arcs if on_arcs else {}) | {
            'left_radius': lambda v: beside(v, -0.5),
            'right_radius': lambda v: beside(v, 0.5),
            'separation': lambda v: abs(length(v)),
        }


@dataclass(frozen=True)
class DriverSizes:
    """What the user says of the base and of the sizes in its driver. None is not said."""

    base: str | None = None
    wheel_radius: float | None = None
    wheel_separation: float | None = None
    wheelbase: float | None = None

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> 'DriverSizes':
        """Take the settings of these names. Raise InputError if they do not go together."""
        base = settings.get('base') or 'auto'
        if base not in ('auto', *DRIVES):
            raise InputError(f'base is {base!r:.40}. Give one of auto, {", ".join(DRIVES)}.')
        names = ('wheel_radius', 'wheel_separation', 'wheelbase')
        given = {
            key: positive(key, settings[key]) for key in names if settings.get(key) is not None
        }
        sizes = cls(None if base == 'auto' else base, **given)
        sizes.geometry(sizes.base)
        return sizes

    def geometry(self, base: str | None) -> Geometry | None:
        """Return the sizes, if any were given, for a base of this kind or of the evident one."""
        evident = TRICYCLE if self.wheel_radius else ACKERMANN
        base = base or (evident if self.wheelbase else DIFFERENTIAL)
        if base in (ACKERMANN, MECANUM):  # their ratios need no size
            return None
        name = 'wheelbase' if base == 'tricycle' else 'wheel_separation'
        if self.wheel_radius and (length := getattr(self, name)):
            return Geometry(base, self.wheel_radius, length)
        if self.wheel_radius or self.wheel_separation or self.wheelbase:
            raise InputError(
                f'A {base} base needs both wheel_radius and {name}. Give both, or neither.'
            )
        return None
