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
_UNCERTAIN = 0.25  # an estimate whose standard error is over this share of it is not used


def is_uncertain(estimate: Tracked) -> bool:
    """Tell whether an estimate is too uncertain to act on."""
    return not estimate.steady_gain_sd < _UNCERTAIN * estimate.model.steady_gain


class OnlineEstimators:
    """Feeds the axis that is being driven to its recursive estimator.

    Attributes:
        expected: The velocity that the state estimator should show on that axis, or None.
        is_current: False while the estimate is too uncertain to keep `expected` up to date.
        information: By axis, the commands and readings from which its precision is judged.
    """

    def __init__(self, settings: Settings) -> None:
        self.expected: float | None = None
        self.is_current = False
        self.information = {axis: InformationTracker() for axis in AXES}
        self._settings = settings
        self._trackers = {axis: Tracker(settings.forgetting) for axis in AXES}
        self._axis = ''
        self._commands: tuple[list[float], list[float]] = ([], [])
        self._samples: tuple[list[float], list[float]] = ([], [])
        self._queued: deque[tuple[float, float]] = deque()
        self._now = self._updated_at = 0.0

    def measured(self, time: float, velocity: Twist) -> None:
        """Note a measured body velocity, of which the driven axis's part is used."""
        if self._axis:
            self._samples[0].append(time)
            self._samples[1].append(velocity[AXES.index(self._axis)])
            self.information[self._axis].measured(time, self._samples[1][-1])

    def commanded(self, now: float, axis: str, command: float, *, is_lagging: bool) -> None:
        """Note a command. While the robot `is_lagging` behind its commands, the estimate waits."""
        if axis != self._axis:
            self._update(now)
            if self._axis:
                self.information[self._axis].commanded(now, 0.0)
            self._axis, self.expected = axis, None
            self._trackers[axis].restart()
            self._queued = deque([(-math.inf, 0.0)])
            self._commands = ([now - 1e-3], [0.0])
        if command != self._queued[-1][1]:
            self._commands[0].append(now)
            self._commands[1].append(command)
            self._queued.append((now, command))
            self.information[axis].commanded(now, command)
        if now - self._updated_at >= _BLOCK and not is_lagging:
            self._update(now)
        self._predict(now)

    def forget(self, axis: str) -> None:
        """Drop what was learned of an axis that has not obeyed."""
        self._trackers[axis] = Tracker(self._settings.forgetting)
        self.information[axis] = InformationTracker()
        self._axis, self.expected = '', None
        self._samples = ([], [])

    def estimate(self, axis: str) -> Tracked | None:
        """Return the estimate to show: pooled, if the axes are shared."""
        if self._settings.shared and axis in self._settings.axes:
            return pooled(self._trackers[name] for name in self._settings.axes)
        return self._trackers[axis].estimate()

    def update_stopping(self, axis: str, stopping: StoppingDistance) -> None:
        """Tighten a stopping distance with the axis's estimate, once that is certain enough."""
        estimate = self._trackers[axis].estimate()
        if estimate and not is_uncertain(estimate):
            model = estimate.model
            gain = model.steady_gain + _SIGMAS * estimate.steady_gain_sd
            uncertainty = _SIGMAS * estimate.response_time_sd
            stopping.note_estimate(gain, model.time_constant, model.delay, uncertainty)

    def _update(self, now: float) -> None:
        if self._axis:
            self._trackers[self._axis].update(*self._commands, *self._samples)
        self._commands, self._samples, self._updated_at = ([], []), ([], []), now

    def _predict(self, now: float) -> None:
        """Advance `expected` by one step of the estimated model."""
        step, self._now = now - self._now, now
        estimate = self._trackers[self._axis].estimate()
        self.is_current = estimate is not None and not is_uncertain(estimate)
        if not (estimate and self.is_current):
            return
        model = estimate.model
        while len(self._queued) > 1 and self._queued[1][0] <= now - model.delay - WINDOW * 0.7:
            self._queued.popleft()
        target = model.steady_gain * self._queued[0][1]
        kept = math.exp(-step / max(model.time_constant, 1e-3))
        self.expected = target + ((self.expected or 0.0) - target) * kept
