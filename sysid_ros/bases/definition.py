"""The definition of a kind of base: its axes, each with one command and one measured velocity."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Axis:
    """One channel of a base. A message type says which of its fields holds it (`messages.py`).

    Attributes:
        name: Its key in a result, in lower-case letters. Tables call it `cmd_NAME` and `vel_NAME`.
        unit: Of its measurement.
        quantity: What is measured, in the words of results and charts.
    """

    name: str
    unit: str
    quantity: str = 'velocity'


@dataclass(frozen=True, kw_only=True, eq=False)
class Base:
    """A kind of robot or mechanism whose axes are logged and fitted together.

    Attributes:
        axes: In the order in which results list them.
        combinations: Words for each set of axes that can be commanded at once, keyed as `x+yaw`.
        has_travel_guard: A guard in `safety/` bounds how far it moves. Without one it is never
            driven, and only its logs are fitted.
    """

    name: str
    axes: tuple[Axis, ...]
    combinations: Mapping[str, str]
    has_travel_guard: bool

    @property
    def axis_names(self) -> tuple[str, ...]:
        """The names of its axes, in order."""
        return tuple(axis.name for axis in self.axes)
