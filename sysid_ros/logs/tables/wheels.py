"""Read a table's wheel angles and reference poses as `SensorLog`s."""

from dataclasses import dataclass

import numpy as np

from sysid_ros.data.sensor_log import JointTrack, PoseTrack, SensorLog
from sysid_ros.errors import InputError
from sysid_ros.logs.records import ReadReport, SensorSamples
from sysid_ros.logs.sensors import stretches
from sysid_ros.logs.sensors.poses import without_repeats
from sysid_ros.logs.sensors.timeline import Timeline, timelines
from sysid_ros.logs.tables.columns import ColumnGroup, ColumnProduct, ColumnRole, Table
from sysid_ros.logs.tables.units import ANGLES, LENGTHS
from sysid_ros.logs.tables.values import TableValues
from sysid_ros.text import join_words, shortened

_DRIVES = (('wheel_left', 'wheel_right'), ('wheel', 'steer'))
_POSE = ('ref_x', 'ref_y', 'ref_yaw')


@dataclass(frozen=True, eq=False)
class WheelColumns:
    """The columns of wheel angles and of a reference pose that a table has.

    Attributes:
        wheels: The names of the two angles of its kind of drive.
        found: For each column that is there, the unit that ends its name, or ''.
    """

    table: Table
    wheels: tuple[str, ...]
    found: dict[str, str]

    @classmethod
    def of(cls, table: Table) -> 'WheelColumns':
        """Find the columns, under any spelling and with any unit after their names."""
        found: dict[str, str] = {}
        for name in (*_DRIVES[0], *_DRIVES[1], *_POSE):
            for unit in ('', *_units(name)):
                if table.has(name + unit):
                    found.setdefault(name, unit)
        return cls(table, max(_DRIVES, key=lambda names: len(found.keys() & names)), found)

    @property
    def missing(self) -> list[str]:
        """The names of the columns that it lacks."""
        return [name for name in (*self.wheels, *_POSE) if name not in self.found]

    def _missing_error(self) -> InputError:
        dynamics = ' For the dynamics, choose columns with --command and --velocity.'
        return InputError(
            f'{self.table.path} has {join_words(self.found)}, but no '
            f'{join_words(self.missing, "or")}. To calibrate the wheels, give it '
            f'{", or ".join(map(join_words, _DRIVES))}, with {join_words(_POSE)}.'
            f'{"" if self.table.groups else dynamics}'
        )

    def read(self, time: str | None, report: ReadReport) -> tuple[SensorLog, ...]:
        """Return the stretches of the table. `time` names its column of time, if not evident."""
        if self.missing:
            raise self._missing_error()
        names = (*self.wheels, *_POSE)
        group = ColumnGroup(ColumnRole.VELOCITY, {name: self._term(name) for name in names})
        values = TableValues(self.table, [group], time, report)
        rows = values.measurements(group)
        report.origin.update(format='table', time=shortened(self.table.names[values.clock(group)]))
        columns = np.column_stack([rows.twist[name] for name in names])
        samples, notes = (
            SensorSamples(rows.order, rows.received, rows.received, columns),
            ReadReport(),
        )
        logs, paths = [], []
        for log in map(self._log, timelines(samples, rows.name, notes)):
            if log.reference and len(log.reference.times):
                logs.append(log)
                paths.append(log.reference)
        spans = stretches.choose_spans(paths, stretches.WITHOUT_SCANS, notes)
        found = stretches.with_findings([stretches.cut(logs[s.number], s) for s in spans], notes)
        if not found:
            raise InputError(
                f'{self.table.path} has under {stretches.FEWEST_SAMPLES} different reference poses '
                'beside its wheel angles. Log both while the robot drives.'
            )
        return found

    def _term(self, name: str) -> ColumnProduct:
        place, factors = self.table.find(name + self.found[name]), _units(name)
        assert place is not None
        unit = self.found[name] or self.table.units[place]
        if unit not in ('', '-', *factors):
            raise InputError(
                f'{name} in {self.table.path} is in {shortened(unit)}. Give it in '
                f'{join_words(factors, "or")}.'
            )
        return ColumnProduct((place,), factors.get(unit, 1.0))

    def _log(self, timeline: Timeline) -> SensorLog:
        times, (angles, poses) = timeline.times, np.hsplit(timeline.samples.values, [2])
        turned, posed = np.isfinite(angles).all(axis=1), np.isfinite(poses).all(axis=1)
        by_name = dict(zip(self.wheels, angles[turned].T, strict=True))
        reference = PoseTrack(name=', '.join(_POSE), times=times[posed], poses=poses[posed])
        return SensorLog(
            joints=JointTrack(name=', '.join(self.wheels), times=times[turned], angles=by_name),
            reference=without_repeats(reference),
        )


def _units(name: str) -> dict[str, float]:
    return LENGTHS if name in _POSE[:2] else ANGLES
