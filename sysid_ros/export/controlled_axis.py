"""Simulated check that a controller's new parameters make no start or stop worse."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sysid_ros.export.start_stop import ControllerLimiter, NotModelledError, start_and_stop
from sysid_ros.export.text import Value, is_number, to_yaml
from sysid_ros.motion.calibration import AxisCalibration

Parameters = Mapping[str, Any]

# What still counts as no worse.
_STOP = 1.001  # times the distance
_START = 1.02  # times the time
_SPEED = 0.95  # of the speed reached, which a speed limit cuts by its own uncertainty
_STILL = 1e-4  # of the greatest speed
_PERIODS = (0.002, 2.0)  # s


def number(parameters: Parameters, key: str, default: float) -> float:
    """Return a parameter that the simulation needs."""
    value = parameters.get(key, default)
    if not is_number(value):
        raise NotModelledError(f'its effect depends on {key}, which is not a plain number')
    return float(value)


def size(parameters: Parameters, key: str, default: float) -> float:
    """Return the size of a limit. NaN stands for no limit."""
    value = number(parameters, key, default)
    return math.inf if math.isnan(value) else abs(value)


def period(parameters: Parameters, key: str) -> float:
    """Return the seconds between commands, from a frequency that is 20 Hz by default."""
    frequency = number(parameters, key, 20.0)
    if not 1 / _PERIODS[1] <= frequency <= 1 / _PERIODS[0]:
        raise NotModelledError(f'its effect cannot be simulated at a {key} of {frequency:g}')
    return 1 / frequency


@dataclass(frozen=True)
class ControlledAxis:
    """One axis of a controller that takes our parameters, and the robot that it commands.

    Attributes:
        limiters: Given the parameters, each way in which the controller may then clamp commands.
        switches: Settings to propose, under which it clamps less.
    """

    axis: AxisCalibration
    limiters: Callable[[Parameters], list[ControllerLimiter]]
    switches: Mapping[str, Value] = field(default_factory=dict)

    def predicted_harm(self, present: Parameters, new: Parameters) -> str | None:
        """Return a clause on the harm that the new values would do, or None if they do none."""
        try:
            before = self.limiters(present)
            harm = self._harm(zip(before, self.limiters({**present, **new}), strict=True))
            if harm and (switches := self.switches):
                switched = self.limiters({**present, **new, **switches})
                if not self._harm((old, one) for old in before for one in switched):
                    named = ' and '.join(f'{key}: {to_yaml(v)}' for key, v in switches.items())
                    return f'{harm}. With {named} it would not: set that, and export with --merge'
        except NotModelledError as error:
            return str(error)
        return harm

    def top_speed(self, parameters: Parameters) -> float:
        """Return the greatest speed at which the robot may then drive, or infinity if unknown."""
        try:
            command = max(self.limiters(parameters)[0].speeds)
        except NotModelledError:
            return math.inf
        return command * max(1.0, self.axis.steady_gain.value)

    def _harm(self, pairs: Iterable[tuple[ControllerLimiter, ControllerLimiter]]) -> str | None:
        return next(filter(None, (self._compare(*pair) for pair in pairs)), None)

    def _compare(self, old: ControllerLimiter, new: ControllerLimiter) -> str | None:
        if new.scales_axes and any(a < b for a, b in zip(new.rates, old.rates, strict=True)):
            return 'it would slow the starts and stops of the other axes too'
        if old == new or not (goals := self._goals(old, new)):
            return None
        before, after = (start_and_stop(self.axis, one, goals) for one in (old, new))
        unit, still = self.axis.unit, _STILL * before.speed.max()
        moved = before.speed > max(still, 0.0)
        for excess, name, clause in (
            (_SPEED * before.speed - after.speed, 'speed', 'the speed reached would fall'),
            (after.stop - _STOP * before.stop - still, 'stop', 'a stop would grow'),
            (after.start - _START * before.start, 'start', 'a start would grow'),
        ):
            run = int(np.argmax(np.where(moved, excess, -math.inf)))
            if moved[run] and excess[run] > 0:
                was, now = (abs(getattr(runs, name)[run]) for runs in (before, after))
                if name == 'speed' and now <= max(still, 0.01 * was):
                    return 'the robot would not start'
                label = {'speed': unit, 'stop': unit.removesuffix('/s'), 'start': 's'}[name]
                at = '' if name == 'speed' else f' at {before.speed[run]:.2g} {unit}'
                return f'{clause} from {was:.3g} to {now:.3g} {label}{at}'
        return None

    def _goals(self, old: ControllerLimiter, new: ControllerLimiter) -> tuple[float, ...]:
        """Return commands to try: the greatest of each limiter, and some that were tested."""
        envelope, goals = self.axis.envelope, set()
        tested = max(envelope.command.high, -envelope.command.low) if envelope else 1.0
        for sign, top, new_top in zip((1, -1), old.speeds, new.speeds, strict=True):
            sizes = (top, new_top, *(share * min(top, tested) for share in (1.0, 0.5, 0.15)))
            goals |= {sign * one for one in sizes if 0 < one < math.inf}
        return tuple(sorted(goals))
