"""The rules on whether a measured value may replace a controller's present parameter."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from sysid_ros.bases.planar import AXES
from sysid_ros.export.controlled_axis import ControlledAxis, Parameters
from sysid_ros.export.text import Value, is_number, to_yaml


class ParameterKind(Enum):
    """What a parameter does, which decides how it may move. A value completes "Set to ..."."""

    FACT = 'the measured dead-band or delay'  # describes the robot: moved either way
    CAP = 'the measured limits of speed or acceleration'  # never raised: the user may want it low
    BRAKE = 'the measured braking limits'  # lowered only on request
    BOTH = 'the measured limits of both acceleration and braking'  # both rules hold
    WHEEL = 'correct the wheel sizes or the steering'  # multiplied by a measured factor
    TURN = 'the radius that the car can turn'
    TUNED = 'what does better in simulation'
    VARIANCE = "the odometry's measured errors, with a margin"  # kept if within a factor of 2


@dataclass
class ParameterEdits:
    """The changes to one node's parameters, by their dotted names.

    Attributes:
        current: The user's values, or None if there is no file to tell them.
        lower_braking: Whether a braking limit may be lowered.
        values: What to write.
        kinds: What each measured one of those does. The others are set so that these act.
        notes: A sentence for each measured value that is not written, and why.
        warnings: Sentences that are always printed.
        simulate: False to learn only which keys are on offer.
        overruled: Keys that a later section of the file sets, so that writing them does nothing.
        top_speeds: The speeds along x that the node's limits allow, once changed.
    """

    current: Parameters | None
    lower_braking: bool
    values: dict[str, Value] = field(default_factory=dict)
    kinds: dict[str, ParameterKind] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    simulate: bool = True
    overruled: Collection[str] = ()
    top_speeds: list[float] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def now(self, key: str, default: Any) -> Any:
        """Return the value in force, taking the controller's default where the user has none."""
        return (self.current or {}).get(key, default)

    def predicted_harm(
        self, controlled: ControlledAxis | None, values: Mapping[str, Value]
    ) -> str | None:
        """Return the harm that these values would do, together with those already set."""
        if controlled is None or not self.simulate:
            return None
        new = {k: v for k, v in {**self.values, **values}.items() if k not in self.overruled}
        return controlled.predicted_harm(self.current or {}, new)

    def offer(
        self,
        key: str,
        value: float | None,
        kind: ParameterKind,
        default: float,
        controlled: ControlledAxis | None,
    ) -> None:
        """Set a number, if it was measured and the rules allow it."""
        if value is not None and self._allows(
            key, value, kind, self.now(key, default), controlled, {key: value}
        ):
            self.values[key], self.kinds[key] = value, kind

    def offer_array(
        self,
        key: str,
        values: Mapping[str, float | None],
        kind: ParameterKind,
        default: list[float],
        controlled_axes: Mapping[str, ControlledAxis],
    ) -> None:
        """Set the measured entries of an array [x, y, yaw], or of one with six entries."""
        measured = {axis: value for axis, value in values.items() if value is not None}
        if not measured:
            return
        before = self.now(key, default)
        if not is_array(before):
            self.notes.append(f'{key} is kept, as it is not a list of three or six numbers.')
            return
        after, allowed = [float(entry) for entry in before], set()
        for axis, value in measured.items():
            tried = [*after]
            tried[index := entry_of(axis)] = value
            label = f'{key} of {axis}'
            if self._allows(label, value, kind, before[index], controlled_axes[axis], {key: tried}):
                after = tried
                allowed.add(axis)
        if allowed and self.current is None and not {'x', 'yaw', *values} <= allowed:
            found = ' and '.join(f'{to_yaml(measured[a])} for {a}' for a in AXES if a in allowed)
            self.notes.append(
                f'{key} is not set: it takes all axes at once, and there is only {found} to '
                'write. Use --merge, which keeps your other entries.'
            )
        elif allowed:
            self.values[key], self.kinds[key] = after, kind
            if self.current is None:
                self.notes.append('y was not driven, so its entries are the default, zero.')

    def _allows(
        self,
        label: str,
        value: float,
        kind: ParameterKind,
        before: Any,
        controlled: ControlledAxis | None,
        tried: Mapping[str, Value],
    ) -> bool:
        offered, standalone = f'The measured value is {to_yaml(value)}', self.current is None
        if not is_number(before):
            self.notes.append(f'{label} is kept, as it is not a plain number. {offered}.')
            return False
        size = math.inf if math.isnan(before) else abs(before)
        kept = (
            f'{label} is not set' if standalone else f'{label} is kept at {to_yaml(float(before))}'
        )
        # A minimum speed above zero forbids reversing, whatever its size.
        if kind in (ParameterKind.CAP, ParameterKind.BOTH) and (
            abs(value) > size or value < 0 < before
        ):
            kept += f', as its default is {to_yaml(float(before))}' if standalone else ''
            self.notes.append(f'{kept}. {offered}; raise it yourself if you want that.')
        elif harm := self.predicted_harm(controlled, tried):
            self.notes.append(f'{kept}. {offered}, but {harm}.')
        elif (
            kind in (ParameterKind.BRAKE, ParameterKind.BOTH)
            and not self.lower_braking
            and (standalone or abs(value) < size)
        ):
            remedy = 'use --merge to compare, or add' if standalone else 'add'
            self.notes.append(
                f'{kept}, as it limits braking. {offered}; {remedy} --lower-braking to write it.'
            )
        else:
            return True
        return False


def new_variance(present: float, measured: float, *, may_lower: bool) -> float:
    """Return the variance to write. Two runs differ by less than a factor of 2, so that stays."""
    is_kept = measured / 2 <= present <= (2 * measured if may_lower else math.inf)
    return float(present) if is_kept else measured


def is_array(value: Any) -> bool:
    """Return whether a value is one of the velocity smoother's lists."""
    return isinstance(value, list) and len(value) in (3, 6) and all(map(is_number, value))


def entry_of(axis: str) -> int:
    """Return an axis's index in such a list."""
    return -1 if axis == 'yaw' else AXES.index(axis)


def negative(size: float | None) -> float | None:
    """Return a size with a minus sign, if it was measured."""
    return None if size is None else -size
