"""The monitor of one robot: commands and measurements in, alarms and candidates out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from sysid_ros.bases import ALL_AXES
from sysid_ros.data.log import Array
from sysid_ros.effects import EFFECTS
from sysid_ros.monitoring.axis_monitor import AxisMonitor
from sysid_ros.monitoring.blocks import SHORTEST, BlockSplitter, DataBlock
from sysid_ros.monitoring.disturbances import BlockAssessment
from sysid_ros.monitoring.events import PUSH, Alarm, Event
from sysid_ros.motion.calibration import AxisCalibration

_CLEAR_AFTER = 10.0  # s without a disturbance, after which it is over

Results = Mapping[str, AxisCalibration]


class Monitor:
    """Monitors each axis of a robot for changes, drift and disturbances.

    Its events depend on the data alone, and not on the portions that they come in.

    Attributes:
        disturbance: The latest, until it is over.
    """

    def __init__(
        self,
        results: Results | None = None,
        baselines: Results | None = None,
        *,
        axes: Sequence[str] = ALL_AXES,
        forgetting: float = 0.98,
    ) -> None:
        self.axes: dict[str, AxisMonitor] = {}
        self.disturbance: Alarm | None = None
        self._forgetting = forgetting
        for axis in axes:
            result = (results or {}).get(axis)
            self.begin(axis, result, (baselines or {}).get(axis, result))
        self.restart()

    def begin(
        self, axis: str, result: AxisCalibration | None, baseline: AxisCalibration | None
    ) -> None:
        """Start an axis afresh, from a calibration if there is one."""
        self.axes[axis] = AxisMonitor(axis, result, baseline, self._forgetting)
        self._waiting: DataBlock | None = None

    def restart(self) -> None:
        """Go on after a break in time, which may go backwards. What was learned is kept."""
        self._splitter = BlockSplitter()
        self._waiting = self.disturbance = None
        self._assessments: dict[str, BlockAssessment] = {}
        self._unclassified: Alarm | None = None
        self._clean = True
        self._disturbed_at = 0.0

    def update(self, commands: Array, measurements: Array) -> Iterator[Event]:
        """Take new rows of time, x, y and yaw, and yield what follows from them."""
        self._splitter.add(commands, measurements)
        self._size_blocks()
        for block in self._splitter.blocks():
            yield from self._take(block)
            self._size_blocks()

    def _size_blocks(self) -> None:
        """Make a block outlast the response, and its history outlast any ramp."""
        times, ramps = [0.0], [0.0]
        for monitor in self.axes.values():
            if monitor.detector:
                baseline = monitor.detector.baseline
                times.append(baseline.model.response_time)
                ramps += [
                    3 * baseline.top_speed / rate
                    for name, rate in baseline.model.effects.items()
                    if EFFECTS[name].is_rate_limit
                ]
        self._splitter.length = min(max(SHORTEST, 2 * max(times)), 10.0)
        self._splitter.history = min(max(3.0, 6 * max(times) + max(ramps)), 30.0)

    def _take(self, block: DataBlock) -> Iterator[Event]:
        """Assess a block, and learn from the one before if both its neighbours are undisturbed.

        A disturbance shows late and fades slowly, so its neighbours are not learned either.
        """
        assessments = self._assess(block) if block.certain else {}
        found = {axis: one.disturbance for axis, one in assessments.items() if one.disturbance}
        clean = block.certain and not found
        if self._waiting and clean and block.follows:
            detectors = self._detectors()
            waiting, watches = self._waiting, dict(self.axes)
            for axis, assessment in self._assessments.items():
                for event in watches[axis].learn(waiting, assessment):
                    yield from self._emit(event, block)
            if detectors != self._detectors():
                assessments = self._assess(block)
        lingering = self.disturbance and self.disturbance.kind != PUSH
        self._waiting = block if clean and self._clean and not lingering else None
        self._assessments, self._clean = assessments, clean or not block.certain
        # Its first block may not show what kind it is, as when a stop begins with braking.
        if first := self._unclassified:
            kind = found.get(first.axis, PUSH)
            if not lingering:
                kind = first.kind if kind == PUSH else kind
            elif kind != first.kind:  # nor may its last, so another kind takes two blocks
                kind = PUSH
            yield from self._emit(replace(first, kind=kind), block)
        self._unclassified = None
        for axis, kind in found.items():
            self._unclassified = self._unclassified or Alarm(kind, axis, block.end, block.start)
            if kind == PUSH and assessments[axis].excited:
                yield from self.axes[axis].take_unexplained(block)
        if block.end - self._disturbed_at > _CLEAR_AFTER:
            self.disturbance = None

    def _assess(self, block: DataBlock) -> dict[str, BlockAssessment]:
        return {axis: monitor.assess(block) for axis, monitor in self.axes.items()}

    def _detectors(self) -> list[object]:
        return [monitor.detector for monitor in self.axes.values()]

    def _emit(self, event: Event, block: DataBlock) -> Iterator[Event]:
        """Date an event by the newest data, and yield it unless it repeats a disturbance."""
        if isinstance(event, Alarm) and not event.after:
            self._disturbed_at = block.end
            if self.disturbance and event.kind in (PUSH, self.disturbance.kind):
                return
            self.disturbance = event
        yield replace(event, time=block.end)
