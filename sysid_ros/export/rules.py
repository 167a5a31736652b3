"""Whether a measured value may replace the one that a controller has now."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from sysid_ros.axes import AXES
from sysid_ros.export.text import Value, written


class Kind(Enum):
    """What a parameter does, which decides the ways in which it may move."""

    FACT = auto()  # describes the robot: always set
    CAP = auto()  # limits speed or speeding up: never raised, as the user may want it low
    BRAKE = auto()  # limits braking: lowered only on request
    BOTH = auto()  # limits speeding up and braking: both rules hold


@dataclass
class Changes:
    """The changes to one node's parameters, by their dotted names.

    Attributes:
        current: The user's values, or None if there is no file to tell them.
        lower_braking: Whether a braking limit may be lowered.
        values: What to write.
        notes: A sentence for each measured value that is not written, and why.
    """

    current: Mapping[str, Any] | None
    lower_braking: bool
    values: dict[str, Value] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def now(self, key: str, default: Any) -> Any:
        """Return the value in force, taking the controller's default where the user has none."""
        return (self.current or {}).get(key, default)

    def offer(self, key: str, value: float | None, kind: Kind, default: float) -> None:
        """Set a number, if it was measured and the rules allow it."""
        if value is not None and self._allows(key, value, kind, self.now(key, default)):
            self.values[key] = value

    def offer_array(
        self, key: str, values: Mapping[str, float | None], kind: Kind, default: list[float]
    ) -> None:
        """Set the measured entries of an array [x, y, yaw], or of one with six entries."""
        measured = {axis: value for axis, value in values.items() if value is not None}
        if not measured:
            return
        before = self.now(key, default)
        if self.current is None and not {'x', 'yaw', *values} <= measured.keys():
            found = ' and '.join(f'{written(value)} for {a}' for a, value in measured.items())
            self.notes.append(
                f'{key} is not set: it takes all axes at once, and only {found} was measured. '
                'Use --merge, which keeps your other entries.'
            )
            return
        if not (isinstance(before, list) and len(before) in (3, 6) and all(map(is_number, before))):
            self.notes.append(f'{key} is kept, as it is not a list of three or six numbers.')
            return
        after = [float(entry) for entry in before]
        allowed = False
        for axis, value in measured.items():
            index = -1 if axis == 'yaw' else AXES.index(axis)
            if self._allows(f'{key} of {axis}', value, kind, before[index]):
                after[index], allowed = value, True
        if allowed:
            self.values[key] = after
            if self.current is None and 'y' not in values:
                self.notes.append('y was not driven, so its entries are the default, zero.')

    def _allows(self, label: str, value: float, kind: Kind, before: Any) -> bool:
        offered = f'The measured value is {written(value)}'
        guarded = kind in (Kind.BRAKE, Kind.BOTH) and not self.lower_braking
        if self.current is None:
            if guarded:
                self.notes.append(
                    f'{label} is not set, as it limits braking and yours may be stronger. '
                    f'{offered}. Use --merge to compare, or add --lower-braking.'
                )
            return not guarded
        if not is_number(before):
            self.notes.append(f'{label} is kept, as it is not a plain number. {offered}.')
            return False
        size = math.inf if math.isnan(before) else abs(before)
        kept = f'{label} is kept at {written(float(before))}'
        if kind in (Kind.CAP, Kind.BOTH) and abs(value) > size:
            self.notes.append(f'{kept}. {offered}; raise it yourself if you want that.')
            return False
        if guarded and abs(value) < size:
            self.notes.append(
                f'{kept}, as it limits braking. {offered}; add --lower-braking to write it.'
            )
            return False
        return True


def is_number(value: Any) -> bool:
    """Tell a number from a switch, text or a list."""
    return isinstance(value, int | float) and not isinstance(value, bool)


def negative(size: float | None) -> float | None:
    """Return a size with a minus sign, if it was measured."""
    return None if size is None else -size
