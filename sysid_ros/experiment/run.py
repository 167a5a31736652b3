"""The state machine of a calibration run: time and odometry in, commands out, with no I/O."""

import math
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any

from sysid_ros.bases import UNITS
from sysid_ros.bases.car import STEER
from sysid_ros.bases.planar import AXES, ZERO, Odometry, Twist
from sysid_ros.experiment.car_steering import CarSteering
from sysid_ros.experiment.closed_loop import ClosedLoopTest
from sysid_ros.experiment.information_tracker import InformationTracker
from sysid_ros.experiment.limiter import CommandLimiter
from sysid_ros.experiment.motion_primitives import STILL, MotionPrimitives
from sysid_ros.experiment.online_estimators import OnlineEstimators
from sysid_ros.experiment.path_trial import TRIAL_TIME, PathTrial
from sysid_ros.experiment.precision_target import PrecisionTarget
from sysid_ros.experiment.script import Script
from sysid_ros.experiment.sequencer import Sequencer
from sysid_ros.experiment.time_budget import AxisTimeBudget
from sysid_ros.motion.calibration import Calibration
from sysid_ros.safety.clock_sync import Pauses
from sysid_ros.safety.consistency import SUSPECT, ConsistencyGuard
from sysid_ros.safety.external_guards import ExternalGuards
from sysid_ros.safety.faults import Fault, Stall, Takeover
from sysid_ros.safety.filtered_velocity import FilteredVelocity
from sysid_ros.safety.noise_floor import NoiseFloor, RestNoiseMeter
from sysid_ros.safety.response_guards import DirectionGuard, FreezeGuard, SpeedGuard
from sysid_ros.safety.state_estimator import StateEstimator
from sysid_ros.settings import Settings

SLOWEST_RATE = 5.0  # Hz of odometry
SILENCE = 1.5  # s without odometry that end the run; a shorter gap only pauses it
TIME_JUMP = 1.0  # s between two steps
_PATIENCE = 6.0  # s to wait for the robot to stand before the run
_STOP_LIMIT = 15.0  # s to wait for it after the run
_BLIND_STOP = 1.0  # s of zeros, at the least, when odometry cannot confirm the stop
_ROLLING = 1.5  # s of zeros after which a robot that has hardly slowed needs a person
_YIELD = 0.1  # s of zeros before the robot is left to an operator


class Phase(str, Enum):
    """The state of a run. Only those that `Run.driving` names give commands other than zero."""

    LISTENING = 'listening'
    READY = 'ready'
    IDENTIFY = 'identify'
    VALIDATE = 'validate'
    CLOSED_LOOP = 'closed_loop'
    TRIAL = 'trial'
    STOPPING = 'stopping'
    FINISHED = 'finished'


_DRIVING = (Phase.IDENTIFY, Phase.VALIDATE, Phase.CLOSED_LOOP, Phase.TRIAL)


@dataclass(frozen=True)
class RunEvent:
    """An event for the bag, such as a new phase or an excluded span, on the run's clock."""

    kind: str
    time: float
    fields: dict[str, Any] = field(default_factory=dict)


class Run:
    """A calibration run: measures the noise at rest, drives a script after `start`, and stops.

    Call `step` at least 20 times a second, and send what it returns.

    Attributes:
        outcome: None, then `done`, `refused` (it never moved) or `aborted`.
        reason: Why it was refused or aborted.
        at_rest: Once finished, whether odometry showed the robot standing.
        yielded: Somebody else took over, so the run ends without waiting for rest.
        events: For the bag, in order.
        alarm: Set while the run is stopping, once zeros have failed to slow the robot.
        stored: The robot's last calibration, whose limits the designed moves keep to.
        observer: The robot's pose and velocity, from its odometry.
        learning: The live estimate of each axis's model.
        coverage: The time for which each axis was driven.
        surroundings: The guards on the dead-man button and the laser scanner.
        settings: Those given, without the axis steer. The script drives the others.
        steers: A car's steering is driven along with x.
        heard: By axis, the readings from before the start.
    """

    def __init__(self, settings: Settings, script: Script) -> None:
        self.stored: Calibration | None = None
        self.phase = Phase.LISTENING
        self.outcome: str | None = None
        self.reason = self.alarm = ''
        self.at_rest = False
        self.yielded = False
        self.paused = False
        self.events: list[RunEvent] = []
        self.configure(settings, script)
        self.observer = StateEstimator(settings)
        self.surroundings = ExternalGuards(settings)
        self._duration = settings.duration + (TRIAL_TIME if settings.trial else 0.0)
        self._pauses = Pauses(settings.resolve(settings.odom_topic), self.observer.clock_sync)
        self._noise_meter = RestNoiseMeter(settings)
        self._limiter = CommandLimiter(settings)
        self._steering = CommandLimiter(settings)  # of yaw, on an arc
        self._parts: _DrivingParts | None = None
        self._now: float | None = None
        self._in_phase = self._driven = self._still = 0.0
        self._gap_limit = 0.25
        self._sent = ZERO
        self._fastest = [0.0, 0.0, 0.0]  # since the run began to stop

    def configure(self, settings: Settings, script: Script) -> None:
        """Take the axes and the base of these settings. Call it before any odometry is taken."""
        self.script, self.steers = script, STEER in settings.axes
        axes = tuple(axis for axis in settings.axes if axis != STEER)
        self.settings = settings = replace(settings, axes=axes)
        self.heard = {axis: InformationTracker() for axis in axes}
        self.learning = OnlineEstimators(settings)
        self.coverage = AxisTimeBudget(settings)

    @property
    def started(self) -> bool:
        """Whether the robot has been, or is about to be, moved."""
        return self._parts is not None

    @property
    def driving(self) -> bool:
        """Whether the script, the closed-loop test or the trial is running."""
        return self.phase in _DRIVING

    @property
    def progress(self) -> float:
        """The share of the driving time that has passed, or of the way to `precision`."""
        if self.outcome == 'done':
            return 1.0
        gathered = self._parts.sequencer.progress if self._parts else 0.0
        return min(max(self._driven / self._duration, gathered), 1.0)

    @property
    def activity(self) -> str:
        """What the robot is doing, in a few words."""
        if not (self._parts and self.driving):
            return ''
        motion = self._parts.primitives
        return 'waiting for odometry' if self.paused else f'{motion.axis}: {motion.activity}'

    @property
    def forward_only(self) -> bool:
        """Whether the robot is not reversed, by setting or because it refused."""
        return self._parts.sequencer.forward_only if self._parts else self.settings.forward_only

    def unrest(self) -> str:
        """Once finished, return a warning unless the robot was seen to stand."""
        if self.at_rest:
            return ''
        if not (movement := self._motion()):
            unconfirmed = 'Odometry does not show the robot at rest: check that it has stopped.'
            return '' if self.yielded else unconfirmed
        if self.yielded:
            return f'It moved at {movement} when we let go: check that somebody has it in hand.'
        return f'The robot still moves at {movement}: use its emergency stop.'

    def objection(self) -> str | None:
        """Return the reason, if any, why the dead-man button or the scanner forbids driving."""
        distance = speed = 0.0
        if self._parts and self.settings.footprint_radius:
            motion = self._parts.primitives
            distance = motion.geofence.stopping_distance(motion.axis, self._limiter.command)
            speed = math.hypot(*self.observer.velocity[:2])
        return self.surroundings.stop_reason(self._now or 0.0, distance, speed)

    def start(self) -> None:
        """Begin to drive. The phase must be `ready`."""
        if self.phase is not Phase.READY or self._now is None:
            raise RuntimeError(f'a run cannot start while it is {self.phase.value}')
        if movement := self._noise_meter.describe_motion():
            self.abort(_moving(movement))
            return
        try:
            self._parts = _DrivingParts(
                self, self.settings, self.script, self._noise_meter.noise_floor()
            )
        except Fault as fault:
            self.abort(fault)
            return
        self.observer.begin()
        self.surroundings.begin()
        self.note('start')
        self._enter(Phase.IDENTIFY)

    def abort(self, fault: Fault) -> None:
        """Stop for good. From the next step on, every command is zero."""
        if self.phase is Phase.FINISHED:
            return
        self.yielded |= isinstance(fault, Takeover)
        if self.outcome:
            return
        self.reason = str(fault)
        if self._parts is None:
            self.outcome, self.at_rest = 'refused', True
            self._enter(Phase.FINISHED)
            return
        if isinstance(fault, Stall):
            self.exclude(fault.since - 1.0, self._now or 0.0, 'the robot stalled')
        self._stop('aborted')

    def exclude(self, start: float, end: float, reason: str) -> None:
        """Keep a span in which the base did not obey out of the fit."""
        self.note('exclude', start=start, end=end, reason=reason)

    def step(self, now: float, odometry: Odometry | None = None) -> Twist:
        """Take the time and any new odometry, and return the command to send."""
        passed = 0.0 if self._now is None else now - self._now
        if self.driving and not 0 <= passed <= TIME_JUMP:
            self.abort(
                Fault(
                    f'Time jumped by {passed:+.2f} s. Do not reset a simulator or suspend the '
                    'computer during a run.'
                )
            )
        self._now, passed = now, min(max(passed, 0.0), TIME_JUMP)
        self._in_phase += passed
        try:
            if odometry is not None:
                self.take(now, odometry)
            if self.driving:
                self._sent = self._step_driving(now, passed)
                assert self._parts is not None
                self._parts.trial.commanded(now, self._sent)
                return self._sent
            if self.phase is Phase.STOPPING:
                self._await_rest(now, passed)
            elif self.phase is not Phase.FINISHED:
                self._listen(now)
        except Fault as fault:
            self.abort(fault)
        return ZERO

    def take(self, now: float, odometry: Odometry) -> None:
        """Take odometry that arrives between two steps."""
        try:
            velocity = self.observer.take(now, odometry)
        except Fault as fault:
            self.abort(fault)
            return
        if velocity is not None and self._parts is None:
            self._noise_meter.take(self.observer)
            for axis, tracker in self.heard.items():
                tracker.measured(self.observer.seen_at, velocity[AXES.index(axis)])
        elif velocity is not None and self._parts and self.driving:
            self._parts.consistency.update()
            self._parts.trial.measured(self.observer.seen_at, velocity)
            self.learning.measured(self.observer.seen_at, velocity)

    def _listen(self, now: float) -> None:
        """Become ready once the odometry is fast and quiet enough, or raise a Fault."""
        topic = self.settings.resolve(self.settings.odom_topic)
        if self.phase is Phase.READY:
            if now - self.observer.seen_at > SILENCE:
                raise _silence(topic)
            return
        period, enough = self.observer.clock_sync.period, self._noise_meter.has_enough
        late = self._in_phase > _PATIENCE
        if period > 1.05 / SLOWEST_RATE and (late or (enough and math.isfinite(period))):
            rate = f'{1 / period:.2g} Hz' if math.isfinite(period) else 'under 0.5 Hz'
            raise Fault(
                f'Odometry on {topic} comes at {rate}, too slowly to drive by. Raise its rate to '
                f'{SLOWEST_RATE:g} Hz at least, better 50 (in Gazebo: <odom_publish_frequency>).'
            )
        movement = self._noise_meter.describe_motion() if enough else None
        if enough and not movement and math.isfinite(period):
            self._gap_limit = min(max(2.2 * period, 0.25), 0.4)
            noise_floor = self._noise_meter.noise_floor()
            for axis in self.settings.axes:  # too much noise is better refused now
                FilteredVelocity(self.settings, self.observer, noise_floor, axis)
            self._enter(Phase.READY)
        elif late:
            raise _moving(movement) if movement else _silence(topic)

    def _step_driving(self, now: float, passed: float) -> Twist:
        """Run every guard, then return the sequencer's next command, after the limits."""
        parts, limiter, steering = self._parts, self._limiter, self._steering
        assert parts is not None
        motion = parts.primitives
        self._driven += 0.0 if self.paused or parts.trial.is_fitting else passed
        if limiter.command:
            self.coverage.count(self.phase.value, motion.axis, passed)
        self._pauses.count(passed, paused=self.paused)
        age = now - self.observer.seen_at
        if age > SILENCE:
            raise _silence(self.settings.resolve(self.settings.odom_topic))
        parts.check_odometry(passed, self._sent)
        try:
            motion.geofence.check()
            parts.speed_guard.check('yaw', steering.command)
            parts.speed_guard.check(motion.axis, limiter.command)
            expected = self.learning.expected
            if self.learning.is_current and expected and not self.paused:
                parts.direction_guard.check(passed, motion.axis, limiter.command, expected)
        except Fault as fault:
            raise parts.root_cause(fault, self._sent) from None
        if objection := self.objection():
            raise Fault(objection)

        self.paused = age > self._gap_limit
        left = self._duration - self._driven - passed
        parts.ending |= left <= max(limiter.ramp_down_time(), steering.ramp_down_time())
        if self.paused or left <= 0:
            limiter.cut(now)
            steering.cut(now)
        else:
            motion.now, motion.paused, motion.sent = now, self._pauses.total, limiter.command
            motion.turn_sent = steering.command
            try:
                wanted = None if parts.ending else next(parts.commands, None)
            except Fault as fault:
                raise parts.root_cause(fault, self._sent) from None
            parts.ending |= wanted is None
            limiter.follow(now, motion.axis, wanted or 0.0)
            if parts.car and motion.has_responded:
                steering.command = parts.car.turn_rate(passed, limiter.command)
            else:
                steering.follow(now, 'yaw', 0.0 if parts.ending else motion.turn)
        self.learning.commanded(now, motion.axis, limiter.command, is_lagging=motion.is_lagging)
        if parts.ending and not (limiter.command or steering.command):
            if parts.sequencer.open_stall and not self._motion():
                raise parts.sequencer.open_stall
            if (closed_loop := parts.closed_loop).missing:
                self.note(
                    'untested',
                    axis=closed_loop.axis,
                    models=closed_loop.missing,
                    reason=closed_loop.skip_reason,
                )
            if parts.trial.skip_reason:
                self.note('no_figure', reason=parts.trial.skip_reason)
            self._stop('done')
        elif parts.sequencer.part != self.phase:
            if self.phase is Phase.IDENTIFY and self.settings.precision:
                self.note('precision', reached=parts.sequencer.is_precise)
            self._enter(Phase(parts.sequencer.part))
        x, y, yaw = [limiter.command if axis == motion.axis else 0.0 for axis in AXES]
        return x, y, yaw or steering.command

    def _await_rest(self, now: float, passed: float) -> None:
        """Finish once the robot stands, and set `alarm` if zero commands do not slow it."""
        assert self._parts is not None
        age = abs(now - self.observer.seen_at)  # negative after a jump back in time
        quiet = self._parts.noise_floor.is_at_rest(self.observer.velocity)
        standing = age <= self._gap_limit and quiet
        self._still = self._still + passed if standing else 0.0
        # A command may still be on its way to the wheels.
        self.at_rest = self._still >= STILL and self._in_phase >= _BLIND_STOP
        speeds = [abs(velocity) for velocity in self.observer.velocity]
        self._fastest = list(map(max, self._fastest, speeds))
        if self._in_phase >= _ROLLING and (movement := self._motion(0.8)) and not self.alarm:
            self.alarm = (
                f'The robot still moves at {movement} after {_ROLLING:g} s of zero commands. '
                f'Use its emergency stop. {self.reason}'
            ).strip()
        blind = age > SILENCE and self._in_phase >= _BLIND_STOP
        if self.at_rest or blind or self._in_phase >= (_YIELD if self.yielded else _STOP_LIMIT):
            self.finish()

    def _motion(self, share: float = 0.0) -> str | None:
        """Describe a speed that is over the noise, and over `share` of the fastest in the stop."""
        if not self._parts or abs((self._now or 0.0) - self.observer.seen_at) > self._gap_limit:
            return None
        rows = zip(AXES, self.observer.velocity, self._parts.noise_floor.velocity, strict=True)
        for (axis, velocity, band), fastest in zip(rows, self._fastest, strict=True):
            if abs(velocity) > max(1.5 * band, share * fastest):
                return f'{abs(velocity):.2f} {UNITS[axis]} on {axis}'
        return None

    def finish(self) -> None:
        """End the stopping phase, whether or not the robot stands."""
        if self.phase is Phase.STOPPING:
            if self.outcome == 'done':
                self.note('end', outcome='done', reason='')
            self._enter(Phase.FINISHED)

    def _stop(self, outcome: str) -> None:
        self.outcome, self.paused = outcome, False
        if outcome == 'aborted':
            self.note('end', outcome=outcome, reason=self.reason)
        self._enter(Phase.STOPPING)

    def _enter(self, phase: Phase) -> None:
        self.phase, self._in_phase = phase, 0.0
        if self.driving:
            self.note('phase', phase=phase.value)

    def note(self, kind: str, **fields: Any) -> None:
        """Add an event for the bag."""
        self.events.append(RunEvent(kind, self._now or 0.0, fields))


class _DrivingParts:
    """The guards and command generators of a run, which need the noise floor to be built."""

    def __init__(
        self, run: Run, settings: Settings, script: Script, noise_floor: NoiseFloor
    ) -> None:
        self.noise_floor = noise_floor
        self.ending = False
        self.speed_guard = SpeedGuard(settings, run.observer, noise_floor)
        self.direction_guard = DirectionGuard(run.observer, noise_floor)
        self.consistency = ConsistencyGuard(settings, run.observer, noise_floor)
        self._freeze_guards = [
            FreezeGuard(settings, run.observer, noise_floor, axis) for axis in AXES
        ]
        self.primitives = MotionPrimitives(settings, run.observer, noise_floor, run.learning)
        geofence = self.primitives.geofence
        self.car = CarSteering(settings, run.observer, geofence) if run.steers else None
        self.closed_loop = ClosedLoopTest(settings, self.primitives, run.learning, run.note)
        self.trial = PathTrial(settings, self.primitives, run.note)
        axes = run.stored.axes if run.stored else {}
        stored_models = {name: axis.model for name, axis in axes.items() if axis.accepted}
        target = PrecisionTarget(settings, self.primitives, run.learning, stored_models)
        self.sequencer = Sequencer(
            settings,
            script,
            self.primitives,
            run.learning,
            run.exclude,
            self.closed_loop,
            target,
            self.trial,
        )
        self.commands = self.sequencer.generate(settings.duration)

    def check_odometry(self, seconds: float, command: Twist) -> None:
        """Check pose, twist and the command of the last `seconds` against each other."""
        self.primitives.geofence.reckoning.update(seconds, command, self.consistency.stretch)
        if fault := self.consistency.fault(command):
            raise fault
        for guard in self._freeze_guards:
            guard.check(command)

    def root_cause(self, fault: Fault, command: Twist) -> Fault:
        """Return the odometry's fault if that is suspect, or else the fault of the motion."""
        return self.consistency.fault(command, SUSPECT) or fault


def _silence(topic: str) -> Fault:
    return Fault(
        f'The odometry on {topic} went silent, or its stamps froze. '
        "Check the network and the base's driver."
    )


def _moving(movement: str) -> Fault:
    return Fault(
        f'The robot is not at rest: odometry shows {movement}. Stop it, then run again. If it does '
        'stand, correct or restart the publisher of its odometry.'
    )
