"""Act on the monitor's events: keep and store candidates, and save the data round each alarm."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from sysid_ros.bases import ALL_AXES
from sysid_ros.bases.car import STEER
from sysid_ros.bases.drives import ACKERMANN
from sysid_ros.data.log import Array
from sysid_ros.errors import InputError
from sysid_ros.monitoring.events import CHANGE, Alarm, Candidate
from sysid_ros.monitoring.monitor import Monitor
from sysid_ros.monitoring.steering_rows import SteeringRows
from sysid_ros.motion.calibration import AxisCalibration, Calibration, axes_by_pose, now
from sysid_ros.motion.compare import changes
from sysid_ros.motion.steering.geometry import SteeringGeometry
from sysid_ros.settings import Settings
from sysid_ros.store.alarms import AlarmRecorder
from sysid_ros.store.folders import check_space
from sysid_ros.store.robot import RobotStore, merged, with_axes
from sysid_ros.verdict import Verdict

_SAME = 0.03  # a candidate this near to the current calibration says that the robot is as before
_LEAST_SPEED = 0.15  # m/s at which a car with no calibration shows its steering angle


class MonitorService:
    """Runs the monitor, for the node and for a replay alike.

    `accept` and `close` may be called from another thread than the rest.

    Attributes:
        current: The accepted calibration.
        candidate: The calibration that `accept` would make current.
    """

    def __init__(
        self,
        settings: Settings,
        source: RobotStore | Calibration | None,
        recorder: AlarmRecorder | None,
        on_alarm: Callable[[Alarm, Path | None], None],
        on_note: Callable[[str], None],
    ) -> None:
        """With a store as `source`, what is accepted is stored, and others' results are taken."""
        self._settings, self._recorder = settings, recorder
        self._on_alarm, self._on_note = on_alarm, on_note
        self._store = source if isinstance(source, RobotStore) else None
        self._stamp = self._store_stamp()
        self._candidates: dict[str, AxisCalibration] = {}
        self._lock = threading.RLock()
        self.current = source.current() if isinstance(source, RobotStore) else source
        self.candidate: Calibration | None = None
        self._problems: dict[str, str] = {}
        self._steering, self._has_skipped_steering = SteeringRows(), False
        self._followed = _accepted(self.current)  # what each axis began from, or has offered
        self.monitor = Monitor(
            self._followed, self._baselines(), axes=settings.axes, forgetting=settings.forgetting
        )

    @property
    def dt(self) -> float:
        """The step of gain and drag. Subscribers count on that of the current calibration."""
        return self.current.dt if self.current else self._settings.dt

    @property
    def by_pose(self) -> frozenset[str]:
        """The axes that the current calibration fitted to the pose, and not to the twist."""
        return axes_by_pose(self.current) if self.current else frozenset()

    @property
    def geometry(self) -> SteeringGeometry | None:
        """How a car's steering is measured: as in its calibration, or else by `wheelbase`."""
        if (steer := _accepted(self.current).get(STEER)) and steer.geometry:
            return steer.geometry
        length, base = self._settings.wheelbase, self._settings.base
        is_car = length and base in ('auto', ACKERMANN)
        return SteeringGeometry(length, least_speed=_LEAST_SPEED) if length and is_car else None

    @property
    def offered(self) -> list[str]:
        """The axes in which the candidate is new."""
        return list(self._candidates)

    @property
    def problem(self) -> str:
        """What went wrong with the store, the disk or our own code, and has not recovered."""
        return ' '.join(list(self._problems.values()))

    def check_outputs(self, alarms: Path) -> None:
        """Say now, and not at the first change, if the store or the alarms cannot be written."""
        with self._guarded('store'):
            if self._store:
                self._store.check_writable()
        with self._guarded('alarms'):
            check_space(alarms, 'out')

    def take(self, commands: Array, measurements: Array) -> None:
        """Take new rows of the time and each axis, as `rows_of` makes them."""
        with self._guarded('store'):
            self._refresh()
        if (geometry := self.geometry) or commands[:, 1 + ALL_AXES.index(STEER)].any():
            commands, measurements = self._steering.convert(geometry, commands, measurements)
            if not geometry and not self._has_skipped_steering:
                self._has_skipped_steering = True
                self._on_note('The steering is not monitored. Give wheelbase, or calibrate first.')
        if self._recorder:
            with self._guarded('alarms'):
                saved = self._recorder.saved
                self._recorder.take(commands, measurements)
                if self._recorder.saved > saved:
                    self._problems.pop('alarms', None)
        for event in self.monitor.update(commands, measurements):
            with self._guarded('store'):
                if isinstance(event, Candidate):
                    self._offer(event)
                else:
                    self._alarm(event)

    def recover(self, trouble: str) -> None:
        """Begin every axis again from the current calibration, after a fault of our own."""
        self.restart()
        with self._lock:
            self._problems['bug'], baselines = trouble, self._baselines()
            self._followed = _accepted(self.current)
            self._withdraw(*self._candidates)
            for axis in self.monitor.axes:
                self.monitor.begin(axis, self._followed.get(axis), baselines.get(axis))

    def restart(self) -> None:
        """Go on after a break in time."""
        self.close()
        self.monitor.restart()

    def accept(self) -> Calibration:
        """Make the candidate current. Raise InputError if there is none, or the disk fails."""
        with self._lock:
            if not self._candidates:
                raise InputError('There is no candidate. One is offered after a change.')
            return self._accept(dict(self._candidates), first=False)

    def close(self) -> None:
        """Save the data of the alarms that still wait for theirs."""
        with self._guarded('alarms'):
            if self._recorder:
                self._recorder.close()

    def calibration_of(self, axes: dict[str, AxisCalibration]) -> Calibration:
        """Return a calibration of this robot with those axes."""
        settings, sources = self._settings, dict.fromkeys(sorted(self.by_pose), 'pose')
        blank = Calibration(
            name=settings.name,
            source=settings.robot if self._store else 'log',
            created=now(),
            verdict=Verdict.PASS,
            dt=self.dt,
            axes={},
            # Everyday driving does not measure these, nor change them.
            wheel_factors=self.current.wheel_factors if self.current else {},
            log={'origin': {'velocity_source': sources}} if sources else {},
        )
        if STEER in axes:
            blank = replace(blank, base=ACKERMANN)
            axes = axes | {STEER: replace(axes[STEER], geometry=self.geometry)}
        return with_axes(blank, axes)

    def _alarm(self, alarm: Alarm) -> None:
        if alarm.kind == CHANGE:
            self._withdraw(alarm.axis)
        elif alarm.after and alarm.axis in self._candidates:
            # The change that waits to be accepted says as much. The drift is raised after that.
            if drift := self.monitor.axes[alarm.axis].drift:
                drift.raised = False
            return
        self._on_alarm(alarm, self._recorder.begin(alarm) if self._recorder else None)

    def _offer(self, candidate: Candidate) -> None:
        self._refresh()  # the fit has taken a while
        axis, accepted = candidate.axis, _accepted(self.current)
        if self.monitor.axes[axis].result is not candidate.result:
            return
        if not candidate.first and axis in accepted and self._is_unchanged(axis, candidate.result):
            self._withdraw(axis)
            self._on_note(f'{axis}: The robot responds as its calibration says.')
            return
        self._candidates[axis] = candidate.result
        self._update_candidate()
        model = candidate.result.model
        figures = f'steady gain {model.steady_gain:.3g}, response time {model.response_time:.3g} s'
        if candidate.first or axis not in accepted or self._settings.update:
            self._accept({axis: candidate.result}, first=candidate.first or axis not in accepted)
            self._on_note(f'{axis}: {"Learned" if candidate.first else "Updated"}: {figures}.')
        else:
            self._on_note(f'{axis}: There is a candidate: {figures}.')

    def _is_unchanged(self, axis: str, result: AxisCalibration) -> bool:
        assert self.current
        if result.structure != self.current.axes[axis].structure:
            return False
        return not any(
            one.significant and abs(one.relative or 0.0) > _SAME
            for one in changes(self.current, self.calibration_of({axis: result}))
            if one.key not in ('time_constant', 'delay', 'gain', 'drag')
        )

    def _accept(self, axes: dict[str, AxisCalibration], *, first: bool) -> Calibration:
        result = self.calibration_of(axes)
        stored = self._store.accept(result, first=first) if self._store else None
        self.current = stored or merged(self.current, result)
        self._followed = self._followed | axes
        self._problems.pop('store', None)
        self._stamp = None  # somebody else may have stored a result just now
        self._withdraw(*axes)
        return self.current

    def _withdraw(self, *axes: str) -> None:
        self._candidates = {axis: one for axis, one in self._candidates.items() if axis not in axes}
        self._update_candidate()

    def _update_candidate(self) -> None:
        offered = self.calibration_of(self._candidates)
        self.candidate = merged(self.current, offered) if self._candidates else None

    def _refresh(self) -> None:
        """Take what a calibration run or `sysid history` has made current."""
        stamp, self._stamp = self._stamp, self._store_stamp()
        if not (self._store and stamp != self._stamp and (stored := self._store.current())):
            return
        self._problems.pop('store', None)
        new, baselines = _accepted(stored), self._baselines()
        for axis in self.monitor.axes:
            if _identity(self._followed.get(axis)) != _identity(new.get(axis)):
                self.monitor.begin(axis, new.get(axis), baselines.get(axis))
                self._candidates.pop(axis, None)
        self._followed = new
        if not self.current or stored.revision != self.current.revision:
            self.current = stored
            self._on_note(f'Revision {stored.revision} was stored, and is now followed.')
        self._update_candidate()

    def _baselines(self) -> dict[str, AxisCalibration]:
        self._problems.pop('baseline', None)
        with self._guarded('baseline'):
            return _accepted(self._store.baseline() if self._store else self.current)
        return {}

    def _store_stamp(self) -> tuple[int, int] | None:
        try:
            status = self._store.path.stat() if self._store else None
        except OSError:
            return None
        return (status.st_ino, status.st_mtime_ns) if status else None

    @contextmanager
    def _guarded(self, part: str) -> Iterator[None]:
        """Hold the lock, and record an InputError as a problem of `part`.

        A full disk or a damaged file must not end a service. A replay has a user to tell, so it
        raises.
        """
        with self._lock:
            try:
                yield
            except InputError as error:
                if not self._store:
                    raise
                self._problems[part] = str(error)
                self._on_note(str(error))


def _accepted(calibration: Calibration | None) -> dict[str, AxisCalibration]:
    axes = calibration.axes if calibration else {}
    return {name: axis for name, axis in axes.items() if axis.accepted}


def _identity(axis: AxisCalibration | None) -> object:
    return axis and (axis.created, axis.model)
