"""Detect a changed steady gain under constant commands, which show nothing of the lag."""

from collections import deque

import numpy as np

from sysid_ros.monitoring.blocks import DataBlock
from sysid_ros.monitoring.change_detector import ChangeDetector, ParameterShift
from sysid_ros.monitoring.events import CHANGE, Alarm

_BLOCKS = 15
_LEAST = np.array((0.07, np.inf))  # of the steady gain; the response time does not show


class SteadyStateCheck:
    """Compares the measured speed with the predicted, in blocks that are not learned from.

    Attributes:
        alarm: Set while the speed is off.
    """

    def __init__(self) -> None:
        self.alarm: Alarm | None = None
        self._ratios: deque[tuple[float, float, float]] = deque(maxlen=_BLOCKS)

    def take(
        self, detector: ChangeDetector, block: DataBlock, ratio: float, speed: float
    ) -> Alarm | None:
        """Take measured over predicted speed, at a predicted `speed`. Return a new alarm."""
        self._ratios.append((block.start, ratio * (1 + detector.x[0]) - 1, speed))
        if len(self._ratios) < _BLOCKS:
            return None
        baseline, (starts, changes, speeds) = detector.baseline, np.array(self._ratios).T
        std = changes.std(ddof=1) / np.sqrt(_BLOCKS)
        shift = ParameterShift(np.array((changes.mean(), 0.0, 0.0)), np.array((std, 0.0)), _BLOCKS)
        # Where the model has faults of its own, they last as long as the command does.
        fault = 2 * baseline.model_error / speeds.mean() if baseline.autocorrelated else 0.0
        if abs(changes.mean()) < _LEAST[0] / 2:
            self.alarm = None
        elif not self.alarm and shift.margin(np.maximum(_LEAST, fault), baseline.std)[0] > 0:
            after = baseline.at(np.array((np.median(changes[-_BLOCKS // 3 :]), 0.0, 0.0)))
            self.alarm = Alarm(CHANGE, baseline.axis, block.end, starts[0], baseline.model, after)
            return self.alarm
        return None
