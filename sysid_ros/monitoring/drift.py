"""How far a robot has come from its last driven calibration, whatever was accepted since."""

import numpy as np

from sysid_ros.data.log import Array
from sysid_ros.monitoring.baseline import CONTRAST, Baseline
from sysid_ros.monitoring.change_detector import KEPT, ChangeDetector, ParameterShift
from sysid_ros.monitoring.events import DRIFT, Alarm
from sysid_ros.motion.calibration import AxisCalibration

LEAST_DRIFT = np.array((0.04, 0.075))  # below a change, so that wear is called by its name
_FIRST = 15  # informative blocks after a start


class DriftCheck:
    """Looks soon after a start, and then each time that the kept blocks are all new.

    Attributes:
        alarm: Set while the robot is that far from the baseline.
        told: The alarm has been raised.
    """

    def __init__(self, axis: str, baseline: AxisCalibration, result: AxisCalibration) -> None:
        self.baseline, self.told = baseline, False
        self.alarm: Alarm | None = None
        self._reference, self._due_in = Baseline.of(axis, baseline), _FIRST
        self._put_off = False
        # The updates that were stored show their drift before the robot has moved.
        stored = Baseline.of(axis, result)
        shift = ParameterShift(self._reference.point(stored.model), stored.doubt, 0)
        if shift.beyond(LEAST_DRIFT, self._reference.doubt).max() > 0:
            self.alarm = Alarm(DRIFT, axis, 0.0, 0.0, baseline.model, stored.model)

    def note_change(self) -> None:
        """Give a load time to go again, but only once: many loads must hide nothing."""
        if not self._put_off:
            self._put_off, self._due_in = True, max(self._due_in, KEPT // 2)

    def note_result(self, result: AxisCalibration) -> None:
        """End the alarm if a new fit is back at the baseline."""
        self._clear_if_back(CONTRAST @ self._reference.point(result.model))

    def take(self, estimator: ChangeDetector, settled: bool) -> Alarm | None:
        """Count an informative block. Return an alarm that is new."""
        self._due_in -= 1
        if self._due_in > 0 or not settled:
            return None
        self._due_in, self._put_off, reference = KEPT, False, self._reference
        shift = estimator.shift_from(reference)
        beyond = shift.beyond(LEAST_DRIFT, reference.doubt) > 0
        if estimator.model.structure != reference.model.structure:
            # An effect that the baseline never reached would pass for drift.
            direct = ParameterShift(reference.point(estimator.model), shift.doubt, 0)
            beyond &= np.abs(direct.relative) > LEAST_DRIFT
        if not beyond.any():
            self._clear_if_back(shift.relative)
            return None
        start, end = estimator.kept[0].block.start, estimator.kept[-1].block.end
        self.alarm = Alarm(
            DRIFT, reference.axis, end, start, reference.model, reference.at(shift.x)
        )
        told, self.told = self.told, True
        return None if told else self.alarm

    def _clear_if_back(self, relative: Array) -> None:
        if (np.abs(relative) < LEAST_DRIFT / 2).all():
            self.alarm, self.told = None, False
