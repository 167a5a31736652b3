"""The steering of a car's run: random steps, whose signs keep the car in line with its start.

The script drives x, and reverses where the radius is near. That needs a line of travel that passes
near the start. If the start lies `ahead` and to the `left`, a curvature κ changes `left` by
-κ * ahead for each metre driven, so the sign of the steering can always bring it back.
"""

import math
import random

from sysid_ros.bases.car import turn_rate
from sysid_ros.safety.faults import Fault
from sysid_ros.safety.geofence import Geofence
from sysid_ros.safety.state_estimator import StateEstimator
from sysid_ros.settings import Settings

_HOLD = (0.4, 1.4)  # s
_SIZE = (0.1, 1.3)  # of the largest angle; what is over 1 is cut to it
_SHORTEST = 0.3  # s that a step is held
# Of the radius: the start's distance to the side, from which a new step, or any, must lessen it.
_ASIDE, _FAR_ASIDE = 0.1, 0.2
_INTERVAL = 0.5  # s over which commanded and measured turns are compared
_ENOUGH = 0.4  # rad of commanded turning, for a verdict on the steering
_FOLLOWS = 0.1  # of that, which the heading must show


class CarSteering:
    """Gives the turn rate that goes with each command of speed, and checks that the car turns."""

    def __init__(self, settings: Settings, state: StateEstimator, geofence: Geofence) -> None:
        self._settings, self._state, self._geofence = settings, state, geofence
        self._random = random.Random(f'{settings.seed} steer')
        self._angle = self._held = self._hold = 0.0
        self._interval, self._asked, self._heading = 0.0, 0.0, state.heading
        self._all_asked = self._all_turned = 0.0

    def turn_rate(self, seconds: float, speed: float) -> float:
        """Return the command of yaw, `seconds` after the last. It is zero with no speed."""
        settings = self._settings
        self._check(seconds, self._angle if speed else 0.0)
        if not speed:
            return 0.0
        self._held += seconds
        ahead, left = (-self._geofence.outward(axis) / settings.radius for axis in ('x', 'y'))
        inward = math.copysign(1, left * ahead * (self._state.velocity[0] + speed / 4))
        strays = abs(left) > _FAR_ASIDE and self._angle * inward < 0 and self._held > _SHORTEST
        if strays or self._held >= self._hold:
            sign = inward if abs(left) > _ASIDE else self._random.choice((-1, 1))
            size = min(self._random.uniform(*_SIZE) + abs(left), 1.0)
            self._angle = sign * size * settings.max_steering_angle
            self._held, self._hold = 0.0, self._random.uniform(*_HOLD)
        rate = turn_rate(speed, self._angle, settings.driver_wheelbase)
        return max(-settings.max_turn_rate, min(rate, settings.max_turn_rate))

    def _check(self, seconds: float, angle: float) -> None:
        """Raise a Fault if the heading shows no steering: the position then rests on nothing."""
        state = self._state
        self._interval += seconds
        rate = turn_rate(state.velocity[0], angle, self._settings.driver_wheelbase)
        self._asked += seconds * max(
            -self._settings.max_turn_rate, min(rate, self._settings.max_turn_rate)
        )
        if self._interval < _INTERVAL:
            return
        kept = math.exp(-abs(self._asked) / (2 * _ENOUGH))
        self._all_asked = self._all_asked * kept + abs(self._asked)
        self._all_turned = self._all_turned * kept + abs(state.heading - self._heading)
        self._interval, self._asked, self._heading = 0.0, 0.0, state.heading
        if self._all_asked > _ENOUGH and self._all_turned < _FOLLOWS * self._all_asked:
            raise Fault(
                'The car does not turn under its steering commands, or its odometry does not show '
                'that. Check the steering and the odometry, and give the true wheelbase.'
            )
