"""The motions of a run (move, arc, rest, turn, return), as generators of one command a step."""

import math
from collections.abc import Callable, Generator
from typing import TypeVar

from sysid_ros.bases import UNITS
from sysid_ros.bases.planar import AXES, wrap
from sysid_ros.experiment.moves import Move
from sysid_ros.experiment.online_estimators import OnlineEstimators
from sysid_ros.safety.faults import Fault
from sysid_ros.safety.filtered_velocity import USABLE, FilteredVelocity, MovingAverage
from sysid_ros.safety.geofence import Geofence
from sysid_ros.safety.noise_floor import NoiseFloor
from sysid_ros.safety.response_guards import (
    FirstResponse,
    ProgressGuard,
    not_moving,
    wrong_direction,
)
from sysid_ros.safety.state_estimator import WINDOW, StateEstimator
from sysid_ros.settings import Settings

_T = TypeVar('_T')
Steps = Generator[float, None, _T]

STILL = 0.3  # s within the noise band that count as rest
_PROBE_WAIT = 2.5  # s for a first move to show
_PROBE_HOLD = 1.2  # s that it goes on once it shows
_FRAME_WAIT = 2.0  # s for the state estimator to find that a twist is in the world frame
_COAST_LIMIT = 10.0  # s for a robot to lose most of its speed
_LATE_STEP = 0.3  # s between two commands, in which no controller was at work
_EXTENSION = 4.0  # s that a move may be held to see whether the robot follows
# Fractions of the radius. The rest is for a base whose origin swings sideways as it turns.
_ARC_ROOM = 0.7  # within which a stop from an arc must end, whichever way it leads
_ARC_STOP = 0.3  # that such a stop may take


class MotionPrimitives:
    """Generates guarded commands for one axis, or for an arc.

    The run keeps `now`, `paused`, `sent` and `turn_sent` up to date.

    Attributes:
        axis: The axis that the yielded commands are for.
        activity: A word for what is going on.
        paused: Seconds that the run has waited for odometry so far.
        sent: The last command that went out, after limits and pauses.
        turn: The command of yaw that goes with those of x, on an arc.
        turn_sent: As `sent`, for `turn`.
        arc_room: The distance from the start within which a stop from an arc must end.
        is_lagging: The robot is far slower than its estimate predicts, or has long shown no motion.
    """

    def __init__(
        self,
        settings: Settings,
        state: StateEstimator,
        noise_floor: NoiseFloor,
        estimators: OnlineEstimators,
    ) -> None:
        self.geofence = Geofence(settings, state, noise_floor)
        self.axis = settings.axes[0]
        self.activity = ''
        self.now = self.paused = self.sent = self._step = 0.0
        self.turn = self.turn_sent = 0.0
        self.arc_room = _ARC_ROOM * settings.radius
        self.is_lagging = False
        self.probed: set[str] = set()
        self._settings = settings
        self._state = state
        self._noise_floor = noise_floor
        self._estimators = estimators
        self._guards: dict[str, ProgressGuard] = {}
        self._filters = {
            axis: FilteredVelocity(settings, state, noise_floor, axis) for axis in AXES
        }
        self._expected = MovingAverage(self._filtered.span)
        self._motionless = 0.0  # s of firm commands since the axis was seen to move
        self._steered = False  # yaw may still be moving, after an arc
        self._steady = (0.0, 0.0)  # the last nonzero command, and since when it was that

    @property
    def driven(self) -> float:
        """The time on a clock that stands while the run is paused."""
        return self.now - self.paused

    @property
    def observed(self) -> tuple[StateEstimator, int]:
        """The state estimator, and the present axis's index in its velocities."""
        return self._state, AXES.index(self.axis)

    @property
    def period(self) -> float:
        """The usual seconds between two odometry messages."""
        return self._state.clock_sync.period

    @property
    def noise(self) -> float:
        """The speed below which the axis cannot be seen to move."""
        return self._filtered.band

    @property
    def has_responded(self) -> bool:
        """Whether the present axis has answered a first move."""
        return self.axis in self._guards

    @property
    def is_contrary(self) -> bool:
        """Whether the guard suspects the axis of running against its commands."""
        return self.axis in self._guards and self._guards[self.axis].is_suspicious

    @property
    def _moving_axes(self) -> tuple[str, ...]:
        return (self.axis, 'yaw') if self._steered else (self.axis,)

    @property
    def _velocity(self) -> float:
        return self._state.velocity[AXES.index(self.axis)]

    @property
    def _band(self) -> float:
        return self._noise_floor.velocity[AXES.index(self.axis)]

    @property
    def _filtered(self) -> FilteredVelocity:
        return self._filters[self.axis]

    def top_level(self) -> float:
        """Return the command that a script's level of 1 stands for just now."""
        self._estimators.update_stopping(self.axis, self.geofence.stopping[self.axis])
        return self.geofence.top_level(self.axis)

    def switch_to(self, axis: str) -> Steps[None]:
        """Let the present axis lose its speed, then take up another and try it gently."""
        if axis != self.axis:
            yield from self.slow_down()
            self.axis, self._steady, self._motionless = axis, (0.0, 0.0), 0.0
            self._expected = MovingAverage(self._filtered.span)
        if axis not in self.probed:
            self.probed.add(axis)
            yield from self._probe()

    def move(
        self,
        move: Move,
        scale: float,
        floor: float = -math.inf,
        enough: Callable[[], bool] = lambda: False,
    ) -> Steps[bool]:
        """Run a script's move, unless it is `enough`. Return False if the radius cut it short."""
        self.activity = move.kind
        start, command = self.now, 0.0
        while (elapsed := self.now - start) < move.seconds - 1e-6 and not enough():
            command = max(scale * move.level(elapsed), floor)
            if not self._is_allowed(command):
                return False
            yield from self._send(command)
        # A robot that seems not to follow gets a firm command until it does, or is found stalled.
        end = start + move.seconds + _EXTENSION + 2 * self._filtered.span
        while self.is_lagging and command and self.now < end:
            firm = math.copysign(max(abs(command), self._guards[self.axis].response.level), command)
            if not self._is_allowed(firm):
                return False
            yield from self._send(firm)
        return True

    def arc(self, forward: float, turn: float, seconds: float) -> Steps[bool]:
        """Hold levels of x and yaw together. Return False if the radius cut that short.

        The present axis must be x. Follow the last arc with `slow_down`.
        """
        stopping, top = self.geofence.stopping['x'], self.top_level()
        command, room = abs(forward) * top, _ARC_STOP * self._settings.radius
        while stopping.distance(stopping.gain * command, command) > room and command > top / 100:
            command *= 0.95
        self.turn, self._steered = turn * self.geofence.top_level('yaw'), True
        try:
            move = Move('arcs', 1, 1, seconds)
            return (yield from self.move(move, math.copysign(command, forward)))
        finally:
            self.turn = 0.0

    def steer(self, forward: float, turn: float) -> Steps[bool]:
        """Send x and yaw together for one step, as on an arc. Return False if there is no room."""
        self._steered = True
        if not self._is_allowed(forward):
            return False
        self.turn = turn
        try:
            yield from self._send(forward)
        finally:
            self.turn = 0.0
        return True

    def rest(self, limit: float, *, after_pulse: bool = False) -> Steps[None]:
        """Command zero until the robot stands, or for `limit` seconds, and measure the stop."""
        self.activity = 'rest'
        level, since = self._steady
        # Soon after a change, other commands are still on their way, and could shorten the stop.
        clean = after_pulse or (level != 0 and self.sent == level and self.now - since >= 0.8)
        clean &= not self._steered  # a curved stop is longer than the distance between its ends
        start, where, peak = self.now, self._where(), abs(self._velocity)
        guard = self._guards.get(self.axis)
        wait = max(STILL, guard.response.onset if guard else 0.0)
        moved_at = self.now
        while self.now - start < limit:
            yield from self._send(0.0)
            peak = max(peak, abs(self._velocity))
            if self._speed_over(0.0) or self.sent or self.turn_sent:
                moved_at = self.now
            elif self.now - moved_at >= STILL and self.now - start >= wait:
                self._steered = False
                break
        shed = peak - max(abs(self._velocity) - self._band / 2, 0)
        if clean and guard and peak > 1.5 * self._band and shed > peak / 2:
            coast = math.dist(self._where(), where) / shed
            self.geofence.stopping[self.axis].note_stop(abs(level), peak, coast)

    def slow_down(self, patience: float = 2.0) -> Steps[None]:
        """Command zero until rest, or after `patience` s until the robot cannot coast far."""
        start = self.now
        yield from self.rest(patience)
        while (speed := self._speed_over(0.2)) or self.turn_sent:
            if self.now - start > _COAST_LIMIT and not (self.sent or self.turn_sent):
                raise Fault(
                    f'The robot still moves at {speed} after {_COAST_LIMIT:g} s of zero commands. '
                    'Check its brakes and its odometry.'
                )
            yield from self._send(0.0)
        self._steered = False

    def face_start(self, *, either_end: bool) -> Steps[None]:
        """Turn until the robot's front, or with `either_end` its back, points at the start."""
        yield from self.switch_to('yaw')
        for _ in range(3):
            error = self._bearing(either_end)
            if abs(error) < 0.4:
                return
            self.activity = 'turning round'
            command = math.copysign(self.top_level(), error)
            if not self.geofence.is_allowed('yaw', command):
                return
            stopping, goal = self.geofence.stopping['yaw'], self._state.heading + error
            while (goal - self._state.heading) / command > 0 and (
                abs(goal - self._state.heading) > abs(self._velocity) * (stopping.coast or 1.0)
                and self.geofence.is_allowed('yaw', command)
            ):
                yield from self._send(command)
            yield from self.slow_down()

    def go_back(
        self, *, may_reverse: bool, axis: str = 'x', until: Callable[[], bool] = lambda: False
    ) -> Steps[None]:
        """Drive along x or y to the point that is nearest to the start, or `until` is true."""
        yield from self.switch_to(axis)
        command = -math.copysign(self.top_level(), self.geofence.outward(axis))
        self.activity = 'returning'
        while (command > 0 or may_reverse) and self.geofence.is_allowed(axis, command):
            ahead = -self.geofence.outward(axis) * math.copysign(1, command)
            if ahead <= abs(self._velocity) * self.geofence.stopping[axis].coast or until():
                break
            yield from self._send(command)
        yield from self.slow_down()

    def verify_response(self, sign: float, least: float = 0.0) -> Steps[bool]:
        """Drive for as long as the guard needs to find a stall. Return whether there was room."""
        if not (guard := self._guards.get(self.axis)):
            return False
        move = Move('trying gently', sign, sign, guard.wait + self._filtered.span + 0.2)
        return (yield from self.move(move, max(guard.response.level, least)))

    def send_unbroken(self, command: float) -> Steps[bool]:
        """Send one command. Return False if a pause or a late step came before the next."""
        paused = self.paused
        yield from self._send(command)
        return self.paused == paused and self._step <= _LATE_STEP

    def _is_allowed(self, command: float) -> bool:
        """Whether a stop would end within the radius. On an arc it may lead in any direction."""
        geofence = self.geofence
        if not self._steered:
            return geofence.is_allowed(self.axis, command)
        reach = geofence.distance + geofence.stopping_distance(self.axis, command)
        return reach <= self.arc_room

    def _speed_over(self, share: float) -> str:
        """Describe a driven axis's speed, if it is over the noise and that share of its limit."""
        for axis in self._moving_axes:
            index = AXES.index(axis)
            velocity, band = self._state.velocity[index], self._noise_floor.velocity[index]
            if abs(velocity) > max(band, share * self._settings.limit(axis)):
                return f'{velocity:+.2f} {UNITS[axis]}'
        return ''

    def _probe(self) -> Steps[None]:
        """Make short moves of rising size, and measure each stop, until the room sets the size."""
        axis, limit = self.axis, self._settings.limit(self.axis)
        stopping = self.geofence.stopping[axis]
        level = stopping.first_level()
        while True:
            self.activity = 'trying gently'
            command = -level if axis == 'y' and self.geofence.outward(axis) > 0 else level
            start = self.now
            response = yield from self._pulse(command)
            if not response and axis in self._guards:
                return  # the room ended the pulse; a stall is the guard's to find
            if response and axis not in self._guards:
                self._guards[axis] = ProgressGuard(axis, response, self._filtered.band)
            elif not response and level >= limit and self._filtered.band < USABLE * limit:
                raise not_moving(axis, command, start)
            yield from self.rest(_COAST_LIMIT / 2 if response else 0.0, after_pulse=True)
            larger = min(2 * level, limit)
            if stopping.level >= level:
                larger = self.top_level()
                if larger >= limit or larger < 1.5 * level:
                    return
            elif level >= limit:
                return
            level = larger

    def _pulse(self, command: float) -> Steps[FirstResponse | None]:
        """Hold a command until the robot has clearly answered it, or clearly not."""
        sign, start = math.copysign(1, command), self.now
        reached, onset, speed = None, None, 0.0
        filtered, origin, contrary_since = self._filtered, self._state.position, math.inf
        against = max(1.5 * filtered.band, abs(command) / 5) + abs(filtered.velocity)
        while self.geofence.is_allowed(self.axis, command):
            yield from self._send(command)
            if reached is None and self.sent == command:
                reached = self.now
            if sign * filtered.velocity < -against:
                contrary_since = min(contrary_since, self.now)
                if self.now - contrary_since > _FRAME_WAIT or self._has_gone_back(origin, sign):
                    raise wrong_direction(self.axis, command, filtered.velocity)
                continue
            # An average, so that noise does not pass for speed.
            speed += (sign * filtered.velocity - speed) * min(self._step / WINDOW, 1)
            if onset is None and sign * filtered.velocity > filtered.band:
                onset = self.now - start
            wait = _PROBE_WAIT + filtered.span
            if onset is not None:
                wait = onset + max(_PROBE_HOLD, 2 * onset - filtered.span)
            if reached is not None and self.now >= max(start + wait, reached + _PROBE_HOLD):
                break
        else:
            if sign * filtered.velocity < -against:
                raise wrong_direction(self.axis, command, filtered.velocity)
            if onset is None and self.axis not in self._guards:
                # An axis that ran the wrong way may have used up the room.
                suspicions = (guard.suspicion for guard in self._guards.values())
                raise next(filter(None, suspicions), None) or Fault(
                    f'There is no room to try {self.axis} at {abs(command):.2f} '
                    f'{UNITS[self.axis]}, and less does not move the robot. Give a larger radius, '
                    'or check the scale of its odometry.'
                )
            speed = sign * filtered.velocity
        if onset is None or speed < filtered.band:
            return None
        return FirstResponse(abs(command), speed, onset)

    def _has_gone_back(self, origin: tuple[float, float], sign: float) -> bool:
        """Whether the pose bears out a contrary twist, which may else be in the world frame."""
        if self.axis == 'yaw':
            return True
        (x, y), (dx, dy) = self._state.position, self.geofence.direction(self.axis, sign)
        noise = self._noise_floor.pose_velocity[AXES.index(self.axis)] * WINDOW
        return (x - origin[0]) * dx + (y - origin[1]) * dy < -noise

    def _send(self, command: float) -> Steps[None]:
        """Yield one command, then update the filters and check the robot's response to it."""
        before = self.now
        if command and command != self._steady[0]:
            self._steady = (command, self.now)
        yield command
        self._step = self.now - before
        guard, expected = self._guards.get(self.axis), self._estimators.expected or 0.0
        for filtered in self._filters.values():
            filtered.update()
        filtered, time = self._filtered, self._state.seen_at
        on_average = self._expected.take(time, expected)
        self.is_lagging = False
        for axis, sent in zip(self._moving_axes, (self.sent, self.turn_sent), strict=False):
            own = self._filters[axis]
            # Only the built-in robot is driven in noise that would hide a stall.
            clear = own.band < USABLE * self._settings.limit(axis) or self._settings.robot != 'sim'
            if clear and axis in self._guards:
                self._guards[axis].check(time, sent, own.velocity)
        if guard:
            if abs(filtered.velocity) > filtered.band:
                self._motionless = 0.0
            elif abs(self.sent) >= guard.response.level:
                self._motionless += self._step
            self.is_lagging = (
                self._motionless > guard.wait + filtered.span
                or self._is_short_of(expected, self._velocity, self._band)
                or self._is_short_of(on_average, filtered.velocity, filtered.band)
                or self._is_slower_than_at_first(guard.response)
            )

    def _is_slower_than_at_first(self, first: FirstResponse) -> bool:
        """Tell whether a held command gives far less speed than the first move predicts.

        In heavy noise the estimate stays uncertain for long, so the first move stands in for it.
        """
        filtered = self._filtered
        if not filtered.span:
            return False
        held = self.sent == self._steady[0] and self.now - self._steady[1] > first.onset + STILL
        expected = first.speed * self.sent / first.level
        return held and self._is_short_of(expected, filtered.velocity, filtered.band)

    def _is_short_of(self, expected: float, velocity: float, band: float) -> bool:
        if not expected * self.sent > 0:
            return False
        shortfall = abs(expected) - math.copysign(1, expected) * velocity
        return shortfall > max(0.35 * abs(expected), 1.5 * band)

    def _where(self) -> tuple[float, ...]:
        return (self._state.heading,) if self.axis == 'yaw' else self._state.position

    def _bearing(self, either_end: bool) -> float:
        """Return the angle from the robot's front, or its nearer end, to the start."""
        x, y = self._state.position
        error = wrap(math.atan2(-y, -x) - self._state.heading)
        return math.remainder(error, math.pi) if either_end else error
