"""Monitor one axis: calibrate it from everyday driving, track it, and detect changes."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import attrgetter

import numpy as np

from sysid_ros.bases import ALL_AXES
from sysid_ros.monitoring.baseline import QUANTITIES, Baseline
from sysid_ros.monitoring.blocks import DataBlock
from sysid_ros.monitoring.change_detector import KEPT, LEAST_CHANGE, ChangeDetector, ParameterShift
from sysid_ros.monitoring.command_range import has_range_changed, is_extrapolating
from sysid_ros.monitoring.disturbances import (
    BlockAssessment,
    assess_block,
    classify_disturbance,
    is_excited,
    without_stalls,
)
from sysid_ros.monitoring.drift import DriftCheck
from sysid_ros.monitoring.events import CHANGE, Alarm, Candidate, Event
from sysid_ros.monitoring.refitting import (
    refit,
    rejection_reason,
    relative_half_width,
    with_slip_of,
)
from sysid_ros.monitoring.steady_state import SteadyStateCheck
from sysid_ros.motion.calibration import AxisCalibration
from sysid_ros.motion.model import AxisModel

MORE_DRIVING = 'It needs more driving with changes of speed.'
PRECISE = 0.05  # relative half-width of a candidate
_USABLE = 0.15  # the same, for a robot that long driving does not show better
_ROUGH = 0.3  # the same, to follow the robot with
_FIRST_FIT = 8  # blocks
_SETTLING = 3.0  # s after an informative block
_MISFIT = 2.5  # times the variance that the model leaves at its best
_UNEXPLAINED = 12  # unexplained blocks after which the model is suspected


class AxisMonitor:
    """Learns from one axis's undisturbed blocks, and yields alarms and candidate calibrations.

    Attributes:
        result: The latest full calibration, stored or offered.
        settled: `result` holds for the robot as it is now.
        waiting_for: Why there is no candidate yet.
        change: The latest alarm of a change.
        learned: How many informative blocks it has had.
    """

    def __init__(
        self,
        axis: str,
        result: AxisCalibration | None,
        driven: AxisCalibration | None,
        forgetting: float,
    ) -> None:
        self.axis, self.result = axis, result
        self.settled = result is not None
        self.waiting_for = MORE_DRIVING
        self.change: Alarm | None = None
        self.drift = DriftCheck(axis, driven or result, result) if result else None
        self.steady_state, self.learned = SteadyStateCheck(), 0
        self.detector = ChangeDetector(Baseline.of(axis, result), forgetting) if result else None
        self._forgetting = forgetting
        self._first = result is None
        self._blocks: deque[DataBlock] = deque(maxlen=KEPT)  # informative, since the last change
        self._settling: deque[DataBlock] = deque(maxlen=KEPT)
        self._unexplained: deque[DataBlock] = deque(maxlen=KEPT // 3)
        self._count = self._unexplained_count = self._deferrals = 0
        self._fit_at = np.inf if result else _FIRST_FIT
        self._suspect_at = _UNEXPLAINED

    @property
    def model(self) -> AxisModel | None:
        """The recursive estimate."""
        return self.detector.model if self.detector else None

    def assess(self, block: DataBlock) -> BlockAssessment:
        """Assess a block for excitation and disturbances, without learning from it."""
        commands = block.commands[:, ALL_AXES.index(self.axis)]
        if not self.detector:
            return BlockAssessment(excited=bool(commands.any()) and is_excited(block, commands))
        excited = is_excited(block, commands, self.detector.baseline.model)
        return assess_block(self.detector, block, excited, self._least_lag)

    def learn(self, block: DataBlock, assessment: BlockAssessment) -> Iterator[Event]:
        """Take a block that neither it nor its neighbours show a disturbance in."""
        detector, equations = self.detector, assessment.equations
        if not assessment.excited or (detector and not equations):
            # Where the response settles, a full fit finds the steady gain.
            if self._blocks and 0 < block.start - self._blocks[-1].end < _SETTLING:
                self._settling.append(block)
            steady = self.settled and assessment.steady_speed
            if detector and steady and (alarm := self.steady_state.take(detector, block, *steady)):
                yield alarm
            return
        self._blocks.append(block)
        self._count += 1
        self.learned += 1
        if detector and equations:
            detector.learn(equations)
            # Early on, blocks that fit badly may yet turn out to be an effect.
            sure = self.settled and not (self._unexplained and self.learned < KEPT // 2)
            if self.drift and (alarm := self.drift.take(detector, sure)):
                yield alarm
            if self.result and (shift := detector.changed()):
                yield from self._change(detector, shift)
            elif equations.variance > _MISFIT * detector.least_variance:
                yield from self.take_unexplained(block)
        if self._count >= self._fit_at and self._blocks:
            yield from self._refit()

    def take_unexplained(self, block: DataBlock) -> Iterator[Event]:
        """Take a block that the model fits badly. If many come, try other effects."""
        self._unexplained.append(block)
        self._unexplained_count += 1
        if self._unexplained_count < self._suspect_at or not (self.result and self.detector):
            return
        self._suspect_at = self._unexplained_count + min(self._unexplained_count, 4 * KEPT)
        before, unexplained = self.detector.model, list(self._unexplained)
        blocks = sorted({*self._blocks, *unexplained}, key=attrgetter('number'))[-KEPT:]
        result = self._fit(blocks)
        if not (result and self._is_good_enough(result, _USABLE) and self._is_explained_by(result)):
            return
        earlier = [one for one in blocks if one.number < unexplained[0].number]
        beyond = is_extrapolating(self.axis, self.result, unexplained)
        if self.settled and not (beyond or has_range_changed(self.axis, earlier, unexplained)):
            self.change = Alarm(
                CHANGE, self.axis, block.end, unexplained[0].start, before, result.model
            )
            yield self.change
        self._restart(blocks)
        yield from self._offer(result)

    def final(self) -> AxisCalibration | None:
        """Return the best calibration of the robot as it is now, offered or not."""
        if self.settled or not self._blocks:
            return self.result
        found = self._fit(self._blocks, self.result)
        return found if not self.result or (found and found.accepted) else self.result

    @property
    def _least_lag(self) -> float:
        """The shortest time constant in the latest and in the last driven calibration."""
        previous = (self.result, self.drift and self.drift.driven)
        return min((one.time_constant.value for one in previous if one), default=0.0)

    def _change(self, detector: ChangeDetector, shift: ParameterShift) -> Iterator[Event]:
        """Handle a detected shift as a disturbance, a newly reached effect or a change."""
        baseline, blocks = detector.baseline, [equations.block for equations in detector.kept]
        earlier, later = blocks[: -shift.count - 1], blocks[-shift.count :]
        shift, time = detector.fitted(later, baseline, shift.x), later[-1].end
        if kind := classify_disturbance(baseline, shift.x, self._least_lag):
            detector.forget(len(earlier))
            self._blocks = deque(earlier, maxlen=KEPT)
            yield Alarm(kind, self.axis, time, later[0].start)
            return
        # Wear lets a few blocks pass the limit by chance before all of them do. That is drift.
        sure = shift.margin(LEAST_CHANGE / 2, baseline.std, 3.0) > 0
        if not (sure & (np.abs(shift.relative) > LEAST_CHANGE)).any():
            return
        beyond = is_extrapolating(self.axis, self.result, later)
        novel = len(earlier) >= _FIRST_FIT and has_range_changed(self.axis, earlier, later)
        if self.settled and (novel or (beyond and self._unexplained)):
            self._deferrals += 1
            if self._deferrals < _FIRST_FIT:  # an effect needs more data to show than a change
                return
            if result := self._common_model(detector, earlier, later):
                yield from self._offer(result)
                return
        after = baseline.at(shift.x)
        self.change = Alarm(CHANGE, self.axis, time, later[0].start, baseline.model, after, beyond)
        if not self.steady_state.alarm:  # which has said so already
            yield self.change
        self._restart(later)
        self._follow(replace(baseline, model=after, std=shift.std / (1 + shift.relative)))

    def _common_model(
        self, detector: ChangeDetector, earlier: list[DataBlock], later: list[DataBlock]
    ) -> AxisCalibration | None:
        """Return a model with other effects that fits both sets of blocks, if there is one.

        New commands can bring out an effect that was always there.
        """
        result = self._fit([*earlier, *later])
        if not (result and self._is_good_enough(result, _USABLE)):
            return None
        if result.structure == detector.baseline.model.structure:
            return None
        baseline = Baseline.of(self.axis, result)
        new = detector.fitted(later, baseline)
        old = ParameterShift(baseline.point(detector.baseline.model), detector.baseline.std, 0)
        if len(earlier) >= _FIRST_FIT:
            old = detector.fitted(earlier, baseline)
        apart = ParameterShift(new.x - old.x, new.std, new.count)
        return None if apart.margin(LEAST_CHANGE, old.std, 3.0).max() > 0 else result

    def _is_explained_by(self, result: AxisCalibration) -> bool:
        """Tell whether other effects remove most of the error, in most unexplained blocks."""
        assert self.detector
        old, new = self.detector, Baseline.of(self.axis, result)
        if result.structure == old.model.structure:
            return False
        ratios = []
        for block in self._unexplained:
            pairs = ((old.baseline.series(block), old.model), (new.series(block), new.model))
            before, after = (np.std(one.errors(model)) for one, model in pairs if one)
            ratios.append(after / (before + 1e-12))
        return bool(np.quantile(ratios, 0.7) < 0.7)

    def _restart(self, blocks: Sequence[DataBlock]) -> None:
        """Forget at once what came before a change."""
        self._blocks = deque(blocks, maxlen=KEPT)
        self._unexplained.clear()
        self._count, self._unexplained_count = len(blocks), 0
        self._fit_at, self._suspect_at = max(_FIRST_FIT, len(blocks)), _UNEXPLAINED
        self.settled = self._first = False
        if self.drift:
            self.drift.note_change()
        self.waiting_for = MORE_DRIVING

    def _follow(self, baseline: Baseline) -> None:
        """Move to another baseline, and learn the kept blocks again about it."""
        old, new = self.detector, ChangeDetector(baseline, self._forgetting)
        if old and old.baseline.autocorrelated == baseline.autocorrelated:
            new.scatter = old.scatter
        for block in self._blocks:
            if series := baseline.series(block):
                new.learn(baseline.linearise(block, series, new.x, new.variance))
        self.detector, self.steady_state, self._deferrals = new, SteadyStateCheck(), 0

    def _refit(self) -> Iterator[Event]:
        """Fit the kept blocks in full, and offer the result if it is precise enough."""
        full = self._count >= KEPT
        self._fit_at = self._count + KEPT if full else min(self._count * 3 // 2, KEPT)
        wanted = float(np.interp(self._count, (KEPT // 10, KEPT // 3), (PRECISE, _USABLE)))
        if self.detector and not full and self.detector.std.max() > 2 * wanted:
            return
        previous = None if self._first else self.result
        result = self._fit(self._blocks, previous)
        if self._first and result and result.accepted:
            # Until now there was no model to tell a stall by.
            kept, alarms = without_stalls(Baseline.of(self.axis, result), self._blocks)
            if alarms:
                self._settling.clear()
                self._blocks = deque(kept, maxlen=KEPT)
                yield from alarms
                result = self._fit(kept) if len(kept) >= _FIRST_FIT else None
        if previous and _error(result) > 1.15 * _error(previous):
            other = self._fit(self._blocks)
            if other and other.accepted and _error(other) < 0.9 * _error(result):
                result = other
        if result and self._is_good_enough(result, wanted):
            yield from self._offer(result)
        elif result:
            self.waiting_for = rejection_reason(result) or (
                f'It is known to {100 * relative_half_width(result):.0f} %, '
                f'and {100 * wanted:.0f} % is wanted.'
            )
            if not self.result and result.accepted and relative_half_width(result) < _ROUGH:
                self._follow(Baseline.of(self.axis, result))
        if self.settled and full:
            self._fit_at = np.inf

    def _fit(
        self, blocks: Sequence[DataBlock], previous: AxisCalibration | None = None
    ) -> AxisCalibration | None:
        settling = [one for one in self._settling if one.number > blocks[0].number]
        result = refit(self.axis, sorted((*blocks, *settling), key=attrgetter('number')), previous)
        return result and with_slip_of(self.result, result)

    def _is_good_enough(self, result: AxisCalibration, wanted: float) -> bool:
        return (
            result.accepted
            and relative_half_width(result) <= wanted
            and not rejection_reason(result)
        )

    def _offer(self, result: AxisCalibration) -> Iterator[Event]:
        """Make a result the baseline, and yield it as a candidate if it says something new."""
        old, settled = self.result, self.settled
        self.result, self.settled = result, True
        self._follow(Baseline.of(self.axis, result))
        # More data sharpen it, and can show a new robot's effects.
        again = self._count < KEPT and (self._first or relative_half_width(result) > PRECISE / 2)
        self._fit_at = min(4 * self._count, KEPT) if again else np.inf
        if self._first:
            self.drift = DriftCheck(self.axis, result, result)
        elif self.drift:
            self.drift.note_result(result)
        complete = self._first and self._count >= KEPT
        if not (settled and old) or _is_worth_offering(old, result) or complete:
            yield Candidate(self.axis, self._blocks[-1].end, result, self._first)


def _error(result: AxisCalibration | None) -> float:
    return result.residual_std or 0.0 if result and result.accepted else np.inf


def _is_worth_offering(old: AxisCalibration, new: AxisCalibration) -> bool:
    """Tell whether a sharper fit differs enough to become another candidate."""
    moved = (getattr(new, key).value / getattr(old, key).value - 1 for key in QUANTITIES)
    return old.structure != new.structure or max(map(abs, moved)) > 0.02
