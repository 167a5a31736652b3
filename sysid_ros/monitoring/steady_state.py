"""Steady commands teach nothing of the lag, but they do show a wrong speed."""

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
        self, estimator: ChangeDetector, block: DataBlock, ratio: float, speed: float
    ) -> Alarm | None:
        """Take measured over predicted speed, at a predicted `speed`. Return a new alarm."""
        self._ratios.append((block.start, ratio * (1 + estimator.x[0]) - 1, speed))
        if len(self._ratios) < _BLOCKS:
            return None
        reference, (starts, changes, speeds) = estimator.reference, np.array(self._ratios).T
        doubt = changes.std(ddof=1) / np.sqrt(_BLOCKS)
        shift = ParameterShift(
            np.array((changes.mean(), 0.0, 0.0)), np.array((doubt, 0.0)), _BLOCKS
        )
        # Where the model has faults of its own, they last as long as the command does.
        fault = 2 * reference.stray / speeds.mean() if reference.coloured else 0.0
        if abs(changes.mean()) < _LEAST[0] / 2:
            self.alarm = None
        elif not self.alarm and shift.beyond(np.maximum(_LEAST, fault), reference.doubt)[0] > 0:
            after = reference.at(np.array((np.median(changes[-_BLOCKS // 3 :]), 0.0, 0.0)))
            self.alarm = Alarm(CHANGE, reference.axis, block.end, starts[0], reference.model, after)
            return self.alarm
        return None
