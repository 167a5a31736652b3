"""All axes of one robot: data in, alarms and offers out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from sysid_ros.bases.planar import AXES
from sysid_ros.data.log import Array
from sysid_ros.monitoring.axis_monitor import AxisMonitor
from sysid_ros.monitoring.blocks import SHORTEST, BlockSplitter, DataBlock
from sysid_ros.monitoring.disturbances import BlockAssessment
from sysid_ros.monitoring.events import PUSH, Alarm, Event
from sysid_ros.motion.calibration import AxisCalibration

_CALM = 10.0  # s without a disturbance, after which it is over

Results = Mapping[str, AxisCalibration]


class Monitor:
    """Its events depend on the data alone, and not on the portions that they come in.

    Attributes:
        disturbance: The latest, until it is over.
    """

    def __init__(
        self,
        results: Results | None = None,
        baselines: Results | None = None,
        *,
        axes: Sequence[str] = AXES,
        forgetting: float = 0.98,
    ) -> None:
        self.watches: dict[str, AxisMonitor] = {}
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
        self.watches[axis] = AxisMonitor(axis, result, baseline, self._forgetting)
        self._waiting: DataBlock | None = None

    def restart(self) -> None:
        """Go on after a break in time, which may go backwards. What was learned is kept."""
        self._cutter = BlockSplitter()
        self._waiting = self.disturbance = None
        self._readings: dict[str, BlockAssessment] = {}
        self._unnamed: Alarm | None = None
        self._clean = True
        self._disturbed_at = 0.0

    def update(self, commands: Array, measurements: Array) -> Iterator[Event]:
        """Take new rows of time, x, y and yaw, and yield what follows from them."""
        self._cutter.add(commands, measurements)
        self._fit_blocks_to_robot()
        for block in self._cutter.blocks():
            yield from self._take(block)
            self._fit_blocks_to_robot()

    def _fit_blocks_to_robot(self) -> None:
        """A block must outlast the response, and its history must outlast any ramp."""
        times, ramps = [0.0], [0.0]
        for watch in self.watches.values():
            if watch.estimator:
                reference = watch.estimator.reference
                times.append(reference.model.response_time)
                ramps += [
                    3 * reference.top_speed / rate
                    for name, rate in reference.model.effects.items()
                    if name.endswith(('-ramp', 'accel-limit', 'brake-limit'))
                ]
        self._cutter.length = min(max(SHORTEST, 2 * max(times)), 10.0)
        self._cutter.history = min(max(3.0, 6 * max(times) + max(ramps)), 30.0)

    def _take(self, block: DataBlock) -> Iterator[Event]:
        """A disturbance shows late and fades slowly, so its neighbours are not learned either."""
        readings = self._read(block) if block.certain else {}
        found = {axis: one.disturbance for axis, one in readings.items() if one.disturbance}
        clean = block.certain and not found
        if self._waiting and clean and block.follows:
            references = self._references()
            waiting, watches = self._waiting, dict(self.watches)
            for axis, reading in self._readings.items():
                for event in watches[axis].learn(waiting, reading):
                    yield from self._told(event, block)
            if references != self._references():
                readings = self._read(block)
        lingering = self.disturbance and self.disturbance.kind != PUSH
        self._waiting = block if clean and self._clean and not lingering else None
        self._readings, self._clean = readings, clean or not block.certain
        # Its first block may not show what kind it is, as when a stop begins with braking.
        if first := self._unnamed:
            kind = found.get(first.axis, PUSH)
            if not lingering:
                kind = first.kind if kind == PUSH else kind
            elif kind != first.kind:  # nor may its last, so another kind takes two blocks
                kind = PUSH
            yield from self._told(replace(first, kind=kind), block)
        self._unnamed = None
        for axis, kind in found.items():
            self._unnamed = self._unnamed or Alarm(kind, axis, block.end, block.start)
            if kind == PUSH and readings[axis].varied:
                yield from self.watches[axis].puzzle_over(block)
        if block.end - self._disturbed_at > _CALM:
            self.disturbance = None

    def _read(self, block: DataBlock) -> dict[str, BlockAssessment]:
        return {axis: watch.read(block) for axis, watch in self.watches.items()}

    def _references(self) -> list[object]:
        return [watch.estimator for watch in self.watches.values()]

    def _told(self, event: Event, block: DataBlock) -> Iterator[Event]:
        """Date an event by the newest data, and tell a disturbance once."""
        if isinstance(event, Alarm) and not event.after:
            self._disturbed_at = block.end
            if self.disturbance and event.kind in (PUSH, self.disturbance.kind):
                return
            self.disturbance = event
        yield replace(event, time=block.end)
