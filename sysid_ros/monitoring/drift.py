"""Detect slow drift from the last driven calibration, whatever updates were accepted since."""

import numpy as np

from sysid_ros.data.log import Array
from sysid_ros.monitoring.baseline import CONTRAST, Baseline
from sysid_ros.monitoring.change_detector import KEPT, ChangeDetector, ParameterShift
from sysid_ros.monitoring.events import DRIFT, Alarm
from sysid_ros.motion.calibration import AxisCalibration

LEAST_DRIFT = np.array((0.04, 0.075))  # below a change, so that wear is called by its name
_FIRST = 15  # informative blocks after a start


class DriftCheck:
    """Tests for drift soon after a start, and then each time that the kept blocks are all new.

    Attributes:
        driven: The last calibration by driving, which is the baseline here.
        alarm: Set while the robot is that far from the baseline.
        raised: The alarm has been raised.
    """

    def __init__(self, axis: str, driven: AxisCalibration, result: AxisCalibration) -> None:
        self.driven, self.raised = driven, False
        self.alarm: Alarm | None = None
        self._baseline, self._due_in = Baseline.of(axis, driven), _FIRST
        self._postponed = False
        # The updates that were stored show their drift before the robot has moved.
        stored = Baseline.of(axis, result)
        shift = ParameterShift(self._baseline.point(stored.model), stored.std, 0)
        if shift.margin(LEAST_DRIFT, self._baseline.std).max() > 0:
            self.alarm = Alarm(DRIFT, axis, 0.0, 0.0, driven.model, stored.model)

    def note_change(self) -> None:
        """Postpone the test so that a load can go again, but only once: loads must hide nothing."""
        if not self._postponed:
            self._postponed, self._due_in = True, max(self._due_in, KEPT // 2)

    def note_result(self, result: AxisCalibration) -> None:
        """End the alarm if a new fit is back at the baseline."""
        self._clear_if_back(CONTRAST @ self._baseline.point(result.model))

    def take(self, detector: ChangeDetector, settled: bool) -> Alarm | None:
        """Count an informative block. Return an alarm that is new."""
        self._due_in -= 1
        if self._due_in > 0 or not settled:
            return None
        self._due_in, self._postponed, baseline = KEPT, False, self._baseline
        shift = detector.shift_from(baseline)
        beyond = shift.margin(LEAST_DRIFT, baseline.std) > 0
        if detector.model.structure != baseline.model.structure:
            # An effect that the baseline never reached would pass for drift.
            direct = ParameterShift(baseline.point(detector.model), shift.std, 0)
            beyond &= np.abs(direct.relative) > LEAST_DRIFT
        if not beyond.any():
            self._clear_if_back(shift.relative)
            return None
        start, end = detector.kept[0].block.start, detector.kept[-1].block.end
        self.alarm = Alarm(DRIFT, baseline.axis, end, start, baseline.model, baseline.at(shift.x))
        raised, self.raised = self.raised, True
        return None if raised else self.alarm

    def _clear_if_back(self, relative: Array) -> None:
        if (np.abs(relative) < LEAST_DRIFT / 2).all():
            self.alarm, self.raised = None, False
