"""The velocity controller of the closed-loop test: inverse-model feedforward plus PI feedback."""

import math
from dataclasses import dataclass

from sysid_ros.control.profile import Profile
from sysid_ros.motion.model import AxisModel
from sysid_ros.motion.tracking import Tracked
from sysid_ros.safety.state_estimator import WINDOW, StateEstimator
from sysid_ros.safety.stopping_distance import STEP_INTERVAL
from sysid_ros.settings import Settings

_SLOWNESS = 3.0  # the loop's time scale in dead times, which leaves a gain margin of over 4
_MOST_GAIN = 2.0  # round the loop; more would pass the noise on to the wheels
_SHORTEST_STEP = 0.02  # s


@dataclass(frozen=True)
class PIGains:
    """PI gains. Every pass has those of the identified model, so no nominal value can upset it."""

    proportional: float
    integral: float
    period: float  # s between two odometry messages

    @classmethod
    def tuned(cls, estimate: Tracked, settings: Settings, period: float) -> 'PIGains':
        """Return the gains for an estimated model and an odometry period.

        Cancel the lag, and stay well short of what the dead time allows.
        """
        model = estimate.model
        dead = model.delay + 2 * estimate.response_time_sd + WINDOW / 2 + period + _SHORTEST_STEP
        dead += STEP_INTERVAL if settings.max_command_step else 0.0
        rate = min(1 / (_SLOWNESS * dead), _MOST_GAIN / model.time_constant) / model.steady_gain
        return cls(rate * model.time_constant, rate, period)


class FeedforwardPI:
    """A velocity controller that follows a profile from `start`, with commands within `bounds`."""

    def __init__(
        self,
        model: AxisModel,
        gains: PIGains,
        profile: Profile,
        start: float,
        bounds: tuple[float, float],
    ) -> None:
        self.start, self.end = start, start + profile.seconds
        self._model = model
        self._gains = gains
        self._profile = profile
        self._bounds = bounds
        self._sum = 0.0
        self._now: float | None = None

    def command(self, now: float, state: StateEstimator, index: int) -> float:
        """Return the command for the axis at `index`."""
        passed, self._now = 0.0 if self._now is None else now - self._now, now
        error = self._delayed_profile(state) - state.velocity[index]
        wanted = self._feedforward(now, max(passed, _SHORTEST_STEP))
        wanted += self._gains.proportional * error + self._sum
        low, high = self._bounds
        if not (wanted >= high if error > 0 else wanted <= low):  # no wind-up against a bound
            self._sum += self._gains.integral * error * passed
            self._sum = max(-high, min(self._sum, high))
        return max(low, min(wanted, high))

    def _feedforward(self, now: float, step: float) -> float:
        """Return the command that takes the model along the profile in the step when it acts."""
        model, ahead = self._model, now - self.start + self._model.delay
        first, last = self._profile.at(ahead), self._profile.at(ahead + step)
        share = -math.expm1(-step / model.time_constant)
        return (first + (last - first) / share) / model.steady_gain

    def _delayed_profile(self, state: StateEstimator) -> float:
        """Return the wanted speed, delayed and smoothed as the state estimator would show it."""
        middle = state.seen_at - self.start - (WINDOW + self._gains.period) / 2
        return sum(self._profile.at(middle + side * WINDOW / 3) for side in (-1, 0, 1)) / 3
