"""Comparison of two calibrations, quantity by quantity, against their intervals."""

import math
from dataclasses import dataclass

from sysid_ros.data.estimate import Estimate
from sysid_ros.motion.calibration import OPTIONAL, QUANTITIES, Calibration
from sysid_ros.motion.wheels import is_closed
from sysid_ros.sensors.result import CheckedSection


@dataclass(frozen=True)
class Change:
    """One quantity of an axis or a section, before and after. A side that lacks it is None."""

    axis: str
    key: str
    before: Estimate | None
    after: Estimate | None

    @property
    def relative(self) -> float | None:
        """The change as a share of the earlier value."""
        if not (self.before and self.after and self.before.value):
            return None
        return (self.after.value - self.before.value) / abs(self.before.value)

    @property
    def distance(self) -> float:
        """The difference over its own 95 % half-width, taking the two as independent."""
        if not (self.before and self.after):
            return math.nan
        low, high = sorted((self.before, self.after), key=lambda one: one.value)
        reach = math.hypot(low.high - low.value, high.value - high.low)
        gap = high.value - low.value
        return gap / reach if reach else math.inf if gap else 0.0

    @property
    def significant(self) -> bool | None:
        """Whether the change exceeds its 95 % half-width; None if a side is missing."""
        return self.distance > 1 if self.before and self.after else None


def changes(before: Calibration, after: Calibration) -> list[Change]:
    """Return every quantity that either has. Gain and drag are stated at the first one's `dt`."""
    found = []
    for name in {**before.axes, **after.axes}:
        sides = [one.axes.get(name) for one in (before, after)]
        old, new = (side.at(before.dt) if side and side.accepted else None for side in sides)
        for key in (*QUANTITIES, *OPTIONAL):
            change = Change(name, key, getattr(old, key, None), getattr(new, key, None))
            if change.before or change.after:
                found.append(change)
    for name in {**before.sections, **after.sections}:
        was, now = (_estimates(one.sections.get(name)) for one in (before, after))
        found += [Change(name, key, was.get(key), now.get(key)) for key in was | now]
    return found


def _estimates(section: CheckedSection | None) -> dict[str, Estimate]:
    values = vars(section) if section else {}
    return {key: one for key, one in values.items() if isinstance(one, Estimate) and is_closed(one)}
