"""Searches for controller parameters that do better, in simulation, than the present ones."""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import cache

from sysid_ros.control.manoeuvres import Performance
from sysid_ros.control.model_robot import ModelRobot
from sysid_ros.motion.calibration import Calibration

Values = Mapping[str, float]
Manoeuvre = Callable[[Values, ModelRobot], Performance]

_GAIN, _LEAST_GAIN = 0.75, 0.01  # a change must leave this share of the error, and save this much
_SLOWEST = 2.0  # times the present duration
_STEP = 1.2  # between two scales


class Tuner:
    """Judges values by their worse performance: on the robot as identified, and as drifted."""

    def __init__(self, calibration: Calibration, manoeuvre: Manoeuvre, compensated: bool) -> None:
        @cache
        def simulate(items: tuple[tuple[str, float], ...], compensated: bool) -> Performance:
            robots = (
                ModelRobot(calibration, compensated=compensated, drifted=d) for d in (False, True)
            )
            one, two = (manoeuvre(dict(items), robot) for robot in robots)
            return Performance._make(map(max, one, two))

        self._simulate, self._compensated = simulate, compensated

    def predict(self, values: Values, compensated: bool | None = None) -> Performance:
        """Return the performance of values, behind the compensator or not, or as set up."""
        compensated = self._compensated if compensated is None else compensated
        return self._simulate(tuple(values.items()), compensated)

    def best_scale(self, scaled: Callable[[float], Values], least: float, most: float) -> Values:
        """Return the values at the best scale within bounds, or at 1 if that gains too little."""
        best = 1.0
        for step in (_STEP, 1 / _STEP):
            scale = best
            while least <= (scale := scale * step) <= most or (scale < least and step > 1):
                found, known = self.predict(scaled(scale)), self.predict(scaled(best))
                if found[:2] < known[:2]:
                    best = scale
                elif step < 1 or not known.has_failed:
                    break
        return scaled(best if self._is_gain(scaled(1.0), scaled(best)) else 1.0)

    def quickest_within(
        self, present: Values, others: Iterable[Values], allowed: float, timeout: float = math.inf
    ) -> Values:
        """Return the present values if they err by `allowed` at most, or else the best others.

        Others may be slower than the present ones only up to `timeout` seconds.
        """
        now = self.predict(present)
        if not now.has_failed and now.error <= allowed:
            return present
        longest = min(_SLOWEST * now.seconds, max(timeout, now.seconds))

        def rank(values: Values) -> tuple[bool, float, float]:
            found = self.predict(values)
            is_useless = found.has_failed or found.seconds > longest
            return is_useless, max(found.error, allowed), found.seconds

        best = min((present, *others), key=rank)
        return (
            best if rank(best)[:2] == (False, allowed) or self._is_gain(present, best) else present
        )

    def _is_gain(self, present: Values, new: Values) -> bool:
        before, after = self.predict(present), self.predict(new)
        is_nearer = after.error < min(_GAIN * before.error, before.error - _LEAST_GAIN)
        return not after.has_failed and (before.has_failed or is_nearer)
