"""Predict the precision that a script will reach, before the robot moves."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from sysid_ros.data.log import Array
from sysid_ros.experiment.closed_loop import closed_loop_time
from sysid_ros.experiment.design import Designer, InputLimits
from sysid_ros.experiment.information import DesignModel
from sysid_ros.experiment.information_tracker import AxisInformation, InformationTracker
from sysid_ros.experiment.limiter import CommandLimiter
from sysid_ros.experiment.motion_primitives import STILL
from sysid_ros.experiment.moves import ARC_AXES, Arcs, Design, Move, Rest
from sysid_ros.experiment.precision_target import AIM, LEAST_MOVES, LEAST_RESPONSES
from sysid_ros.experiment.script import Script
from sysid_ros.experiment.sequencer import PAUSE, VALIDATION_SHARE, validation_time
from sysid_ros.motion.calibration import AxisCalibration, Calibration
from sysid_ros.motion.dynamics.lag import ZeroOrderHold
from sysid_ros.motion.model import AxisModel
from sysid_ros.safety.state_estimator import WINDOW
from sysid_ros.safety.stopping_distance import STEP_INTERVAL, StoppingDistance
from sysid_ros.settings import Settings

ASSUMED = AxisModel(1.0, 0.3, 0.1)
ASSUMED_NOISE = 0.02  # m/s or rad/s
_SILENT = 1e-3  # of the largest command; odometry that is quieter at rest says nothing of its noise
_TICK = 0.02  # s between two commands
_PULSE = 1.2  # s of a gentle first move, once it shows
_WAY = 1.35  # radii from one end of the geofence to the other
# A part is previewed no further than this. The rest is taken to be as informative.
_MOST_SECONDS, _MOST_PLANS = 90.0, 12


@dataclass(frozen=True)
class AxisForecast:
    """One axis's predicted relative half-widths of steady gain and response time.

    Attributes:
        is_cramped: The robot will have to look for room, which the widths leave out.
    """

    half_widths: tuple[float, float]
    plant: DesignModel
    model_source: str
    noise_source: str
    is_cramped: bool = False


@dataclass(frozen=True)
class PrecisionForecast:
    """The predicted precision and duration of a run.

    Attributes:
        axes: By each set of axes that is fitted as one.
        seconds: How long it will drive. Over `duration`, the duration that `precision` needs.
    """

    axes: Mapping[tuple[str, ...], AxisForecast]
    seconds: float


def forecast(
    settings: Settings,
    script: Script,
    stored: Calibration | None,
    readings: Mapping[str, InformationTracker],
) -> PrecisionForecast:
    """Predict a run's precision from the last calibration, or else from the `readings` at rest."""
    groups = [settings.axes] if settings.shared else [(axis,) for axis in settings.axes]
    scripted = settings.duration - closed_loop_time(settings)
    budget, count = scripted * (1 - VALIDATION_SHARE), len(settings.axes)
    growths = {}
    for group in groups:
        last = stored.axes.get(group[0]) if stored else None
        last = last if last and last.accepted else None
        growths[group] = _InformationGrowth(
            settings, script, group, last, readings[group[0]], budget / count
        )

    needs = {group: one.need(settings.precision) for group, one in growths.items()}
    times, left, waiting = {}, budget, count
    for group in sorted(groups, key=needs.__getitem__):
        times[group] = min(needs[group], left / waiting)
        left, waiting = left - times[group] * len(group), waiting - len(group)
    needed = sum(needs[group] * len(group) for group in groups)
    validation = min(validation_time(settings, needed), scripted - min(needed, budget))
    if needed <= budget:
        seconds = needed + validation + closed_loop_time(settings)
    elif settings.precision:
        seconds = needed / (1 - VALIDATION_SHARE) + closed_loop_time(settings)
    else:
        seconds = settings.duration
    axes = {group: growths[group].after(times[group], validation / count) for group in groups}
    return PrecisionForecast(axes, seconds)


class _InformationGrowth:
    """How the information on a set of axes grows with the time that each of them is driven."""

    def __init__(
        self,
        settings: Settings,
        script: Script,
        group: tuple[str, ...],
        last: AxisCalibration | None,
        readings: InformationTracker,
        seconds: float,
    ) -> None:
        self._assumptions = _assumptions(settings, group[0], last, readings)
        self._plant, self._count = self._assumptions.plant, len(group)
        preview = _CommandPreview(settings, group[0], self._plant, last.model if last else None)
        self._start, self._first = preview.start_gently()
        self._assumptions = replace(self._assumptions, is_cramped=preview.is_cramped)
        self._stop = min(preview.stop_time(settings.limit(group[0])), PAUSE)
        self._rate = preview.rate(script, 'identify', seconds - self._start)
        self._later = preview.rate(script, 'validate', seconds / 3)

    def need(self, precision: float | None) -> float:
        """Return the seconds after which a run would find that precision reached."""
        least = max(LEAST_MOVES, LEAST_RESPONSES * self._plant.model.response_time)
        if not precision:
            return math.inf
        times = np.geomspace(least, 1e6, 400)
        gathered = self._count * (self._first + times[:, None, None] * self._rate)
        enough = self._plant.half_widths(gathered).max(axis=1) <= AIM * precision
        return self._start + times[enough].min() + self._stop if enough.any() else math.inf

    def after(self, identifying: float, validating: float) -> AxisForecast:
        """Return the forecast after those seconds of identification and of validation."""
        moving = max(identifying - self._start - self._stop, 0.0)
        total = self._first + moving * self._rate + validating * self._later
        gain, time = self._plant.half_widths(self._count * total).tolist()
        return replace(self._assumptions, half_widths=(gain, time))


def _assumptions(
    settings: Settings, axis: str, last: AxisCalibration | None, readings: InformationTracker
) -> AxisForecast:
    """Return a forecast with no widths yet: the model and the noise that it will assume."""
    if last:
        model, source = last.model.linear, 'the stored calibration'
        if last.model.effects:
            source += ' without its effects'
    elif settings.nominal_gain and settings.nominal_drag:
        model = AxisModel.from_gain_drag(settings.nominal_gain, settings.nominal_drag, settings.dt)
        source = 'the nominal values'
    else:
        model, source = ASSUMED, 'an assumed robot'
    plant = readings.at_rest(model) or DesignModel(model, 0.0, 0.0, _TICK)
    origin = 'as heard at rest'
    if last and last.noise and not last.noise.pose:
        plant = replace(plant, process=last.noise.process, sensor=last.noise.sensor)
        origin = 'as stored'
    if math.hypot(plant.process, plant.sensor) < _SILENT * settings.limit(axis):
        plant, origin = replace(plant, process=0.0, sensor=ASSUMED_NOISE), 'assumed'
    return AxisForecast((math.inf, math.inf), plant, source, origin)


class _CommandPreview:
    """One axis's commands, as the sequencer would send them if the room never ran out."""

    def __init__(
        self, settings: Settings, axis: str, plant: DesignModel, stored_model: AxisModel | None
    ) -> None:
        self._settings, self._axis, self._plant = settings, axis, plant
        self._limits = InputLimits(
            settings.limit(axis),
            StoppingDistance(settings, axis),
            math.inf if axis == 'yaw' else _WAY * settings.radius,
            settings.max_command_step,
            axis == 'x' and settings.forward_only,
            stored_model,
        )
        self._gathered: Array = np.zeros((3, 3))
        self._begin()

    @property
    def is_cramped(self) -> bool:
        """Whether the room holds the robot back."""
        return self._limits.one_way or self._limits.top < self._settings.limit(self._axis)

    def start_gently(self) -> tuple[float, Array]:
        """Return the seconds and the information of the first moves, which set the top level."""
        model, stopping, limit = self._plant.model, self._limits.stopping, self._limits.top
        stopping.note_estimate(model.steady_gain, model.time_constant, model.delay, 0.0)
        level = stopping.first_level()
        while True:
            onset = max(model.delay + WINDOW, self._ramp(level))
            self._send(Move('', 1, 1, onset + _PULSE), level)
            self._rest(5.0)
            stopping.note_stop(level, model.steady_gain * level, model.response_time)
            top = stopping.top_level()
            if top >= limit or top < 1.5 * level:
                break
            level = top
        self._limits, self._gathered = replace(self._limits, top=top), self._information()
        return self._now, self._gathered

    def rate(self, script: Script, part: str, seconds: float) -> Array:
        """Return the information per second in the first `seconds` of a part."""
        self._begin()
        seconds = min(max(seconds, 1.0), _MOST_SECONDS)
        free = 0.0  # s of arcs that the other axis pays for
        for move in self._moves(script, part):
            if isinstance(move, Rest):
                self._rest(move.limit)
            elif isinstance(move, Arcs):
                if self._axis in ARC_AXES and script.drives_arcs(self._settings.axes):
                    free += self._arcs(move, 2 * (seconds + free - self._now)) / 2
            else:
                self._send(move.until(seconds + free - self._now), self._limits.top)
            if self._now > seconds + free - _TICK:
                break
        return self._information() / (self._now - free)

    def _arcs(self, arcs: Arcs, most: float) -> float:
        """Send this axis's part of the arcs, for `most` seconds at most. Return their time."""
        start = self._now
        for forward, turn in arcs.levels:
            level = (
                turn if self._axis == 'yaw' else abs(forward) if self._limits.one_way else forward
            )
            if (left := start + most - self._now) > 0:
                self._send(Move('', level, level, min(arcs.hold, left)), self._limits.top)
        self._rest(2.0)
        return self._now - start

    def _moves(self, script: Script, part: str) -> Iterator[Move | Rest | Arcs]:
        designer, plans = Designer(f'{self._settings.seed} {self._axis}'), 0
        for entry in script.moves(part, f'{self._settings.seed} {part} {self._axis}'):
            if not isinstance(entry, Design):
                yield entry
                continue
            end = self._now + entry.seconds
            while self._now < end:
                if (plans := plans + 1) > _MOST_PLANS:
                    return
                information = AxisInformation(self._plant, self._gathered + self._information())
                level = self._levels[-1] / self._limits.top
                sign = -1.0 if level > 0 else 1.0
                yield from designer.plan(entry.criterion, information, self._limits, level, sign)

    def _begin(self) -> None:
        self._now, self._times, self._levels = 0.0, [0.0], [0.0]
        self._limiter = CommandLimiter(self._settings)

    def _information(self) -> Array:
        return self._plant.information(
            ZeroOrderHold(np.array(self._times), np.array(self._levels)), self._now
        )

    def stop_time(self, command: float) -> float:
        """Return the seconds from holding a command until the robot is seen to rest."""
        model, plant = self._plant.model, self._plant
        noise = math.hypot(plant.process, plant.sensor * math.sqrt(plant.period / WINDOW))
        band = max(4 * noise, 0.04 * self._settings.limit(self._axis))
        speed = max(model.steady_gain * abs(command), band)
        slowing = model.delay + plant.lag * math.log(speed / band) + WINDOW / 2
        return self._ramp(command) + slowing + STILL

    def _ramp(self, command: float) -> float:
        return abs(command) / (self._settings.max_command_step or math.inf) * STEP_INTERVAL

    def _rest(self, limit: float) -> None:
        self._send(Move('', 0, 0, min(self.stop_time(self._levels[-1]), limit)), 0.0)

    def _send(self, move: Move, scale: float) -> None:
        start, floor = self._now, 0.0 if self._limits.one_way else -math.inf
        for tick in range(max(1, math.ceil(move.seconds / _TICK - 1e-4))):
            wanted = max(scale * move.level(tick * _TICK), floor)
            if wanted != self._levels[-1]:
                self._times.append(self._now)
                self._levels.append(self._limiter.follow(self._now, self._axis, wanted))
            self._now = start + (tick + 1) * _TICK
