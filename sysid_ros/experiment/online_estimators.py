"""The live estimate of each axis, and the velocity that it predicts."""

import math
from collections import deque

from sysid_ros.bases.planar import AXES, Twist
from sysid_ros.experiment.information_tracker import InformationTracker
from sysid_ros.motion.tracking import Tracked, Tracker, pooled
from sysid_ros.safety.state_estimator import WINDOW
from sysid_ros.safety.stopping_distance import StoppingDistance
from sysid_ros.settings import Settings

_BLOCK = 0.5  # s of data between two updates of the estimate
_SIGMAS = 3.0
_VAGUE = 0.25  # an estimate whose standard error is over this share of it is not used


def is_uncertain(known: Tracked) -> bool:
    """Tell whether an estimate is too uncertain to act on."""
    return not known.steady_gain_sd < _VAGUE * known.model.steady_gain


class OnlineEstimators:
    """Feeds the axis that is being driven to its recursive estimator.

    Attributes:
        expected: The velocity that the observer should show on that axis, or None.
        current: False while the estimate is too vague to keep `expected` up to date.
        surveys: By axis, the commands and readings from which its precision is judged.
    """

    def __init__(self, settings: Settings) -> None:
        self.expected: float | None = None
        self.current = False
        self.surveys = {axis: InformationTracker() for axis in AXES}
        self._settings = settings
        self._trackers = {axis: Tracker(settings.forgetting) for axis in AXES}
        self._axis = ''
        self._commands: tuple[list[float], list[float]] = ([], [])
        self._samples: tuple[list[float], list[float]] = ([], [])
        self._queued: deque[tuple[float, float]] = deque()
        self._now = self._updated_at = 0.0

    def measured(self, time: float, velocity: Twist) -> None:
        """Note a measurement."""
        if self._axis:
            self._samples[0].append(time)
            self._samples[1].append(velocity[AXES.index(self._axis)])
            self.surveys[self._axis].measured(time, self._samples[1][-1])

    def commanded(self, now: float, axis: str, command: float, *, in_doubt: bool) -> None:
        """Note a command. While the robot's obedience is `in_doubt`, the estimate waits."""
        if axis != self._axis:
            self._update(now)
            if self._axis:
                self.surveys[self._axis].commanded(now, 0.0)
            self._axis, self.expected = axis, None
            self._trackers[axis].restart()
            self._queued = deque([(-math.inf, 0.0)])
            self._commands = ([now - 1e-3], [0.0])
        if command != self._queued[-1][1]:
            self._commands[0].append(now)
            self._commands[1].append(command)
            self._queued.append((now, command))
            self.surveys[axis].commanded(now, command)
        if now - self._updated_at >= _BLOCK and not in_doubt:
            self._update(now)
        self._predict(now)

    def forget(self, axis: str) -> None:
        """Drop what was learned of an axis that has not obeyed."""
        self._trackers[axis] = Tracker(self._settings.forgetting)
        self.surveys[axis] = InformationTracker()
        self._axis, self.expected = '', None
        self._samples = ([], [])

    def estimate(self, axis: str) -> Tracked | None:
        """Return the estimate to show: pooled, if the axes are shared."""
        if self._settings.shared and axis in self._settings.axes:
            return pooled(self._trackers[name] for name in self._settings.axes)
        return self._trackers[axis].estimate()

    def inform(self, axis: str, braking: StoppingDistance) -> None:
        """Pass an axis's estimate and its uncertainty on, once they mean something."""
        known = self._trackers[axis].estimate()
        if known and not is_uncertain(known):
            model = known.model
            gain = model.steady_gain + _SIGMAS * known.steady_gain_sd
            doubt = _SIGMAS * known.response_time_sd
            braking.note_estimate(gain, model.time_constant, model.delay, doubt)

    def _update(self, now: float) -> None:
        if self._axis:
            self._trackers[self._axis].update(*self._commands, *self._samples)
        self._commands, self._samples, self._updated_at = ([], []), ([], []), now

    def _predict(self, now: float) -> None:
        step, self._now = now - self._now, now
        known = self._trackers[self._axis].estimate()
        self.current = known is not None and not is_uncertain(known)
        if not (known and self.current):
            return
        model = known.model
        while len(self._queued) > 1 and self._queued[1][0] <= now - model.delay - WINDOW * 0.7:
            self._queued.popleft()
        target = model.steady_gain * self._queued[0][1]
        kept = math.exp(-step / max(model.time_constant, 1e-3))
        self.expected = target + ((self.expected or 0.0) - target) * kept
