"""Sequence a script: share its time among the axes, and find room for each move.

An `arcs` block runs in the turn of x, and half of its time counts toward each axis's share. A stop
in any direction must end within 0.7 of the radius. If not, the robot drives back to its start, and
tries the rest of that arc once more. x shrinks until a stop takes at most 0.3 of the radius. If the
first arc would lead outward, every level of the block changes sign. When driving forward only, x is
forward in each pair.
"""

import math
from collections.abc import Callable, Iterator

from sysid_ros.experiment.closed_loop import ClosedLoopTest, closed_loop_time
from sysid_ros.experiment.motion_primitives import MotionPrimitives, Steps
from sysid_ros.experiment.moves import ARC_AXES, Arcs, Design, Move, Rest
from sysid_ros.experiment.online_estimators import OnlineEstimators
from sysid_ros.experiment.path_trial import PathTrial
from sysid_ros.experiment.precision_target import PrecisionTarget
from sysid_ros.experiment.script import Entry, Script
from sysid_ros.safety.faults import Fault, Stall
from sysid_ros.settings import Settings

VALIDATION_SHARE = 0.25
PAUSE = 1.5  # s of rest before the validation, at most
_LEAST_VALIDATION = 4.0  # s for each axis, in a run that ends early
_FAR = 0.3  # of the radius; from here it pays to head back
_SHORTEST_ARC = 0.02  # s
_TAPE_LEVEL = 0.8

Exclude = Callable[[float, float, str], None]


def validation_time(settings: Settings, identified: float) -> float:
    """Return the seconds of validation, in a run that reached its precision after that long."""
    usual = identified * VALIDATION_SHARE / (1 - VALIDATION_SHARE)
    return max(usual, _LEAST_VALIDATION * len(settings.axes))


def tape_distance(settings: Settings) -> float:
    """Return how far a tape run drives, in m. It leaves room to stop and to spin."""
    return min(0.75 * settings.radius, 4.5)


class Sequencer:
    """Turns a script into calls of the motion primitives.

    Attributes:
        part: The part of the script that is running, or after both `closed_loop` or `trial`.
        forward_only: True if set so, or once the base has refused to reverse.
        open_stall: A stall in reverse, until a move forwards has shown it to be such a refusal.
    """

    def __init__(
        self,
        settings: Settings,
        script: Script,
        motion: MotionPrimitives,
        estimators: OnlineEstimators,
        exclude: Exclude,
        closed_loop: ClosedLoopTest,
        target: PrecisionTarget,
        trial: PathTrial,
    ) -> None:
        self.part = 'identify'
        self.forward_only = settings.forward_only
        self.open_stall: Stall | None = None
        self._settings = settings
        self._script = script
        self._motion = motion
        self._estimators = estimators
        self._exclude = exclude
        self._closed_loop = closed_loop
        self._target = target
        self._trial = trial
        self._early: tuple[float, float] | None = None  # the span of a validation that is early
        self._mirror = dict.fromkeys(settings.axes, 1.0)
        self._used = dict.fromkeys(settings.axes, 0.0)
        self._reversed: list[list[float]] = []  # spans in which x was commanded backwards

    @property
    def is_precise(self) -> bool:
        """Whether `precision` has been reached on every axis."""
        return len(self._target.reached) == len(self._settings.axes)

    @property
    def progress(self) -> float:
        """The share of the work that is done, going by `precision` alone."""
        done = (1 - VALIDATION_SHARE) * self._target.progress
        if self._early:
            start, end = self._early
            done += VALIDATION_SHARE * min((self._motion.driven - start) / max(end - start, 1), 1)
        return done * (1 - closed_loop_time(self._settings) / self._settings.duration)

    def generate(self, seconds: float) -> Steps[None]:
        """Yield the commands of the whole run, which is to take `seconds`."""
        motion = self._motion
        course = self._tape_course if self._settings.tape else self._all_parts
        for command in course(motion.driven, seconds):
            axis, before, driven = motion.axis, motion.now, motion.driven
            yield command
            if axis in self._used:
                self._used[axis] += motion.driven - driven
            if axis == 'x' and motion.sent < 0:
                if not self._reversed or before - self._reversed[-1][1] > 2:
                    self._reversed.append([before, before])
                self._reversed[-1][1] = motion.now

    def _all_parts(self, start: float, seconds: float) -> Steps[None]:
        scripted = seconds - closed_loop_time(self._settings)
        yield from self._part(start + scripted * (1 - VALIDATION_SHARE))
        yield from self._motion.rest(PAUSE)
        self.part = 'validate'
        now, end = self._motion.driven, start + scripted
        if self.is_precise:
            end = min(end, now + validation_time(self._settings, now - start))
            self._early = (now, end)
        yield from self._part(end)
        if scripted < seconds:
            self.part = 'closed_loop'
            yield from self._close_loop(start + seconds)
        while self._settings.trial:  # again, if the base refuses to reverse to its start
            self.part = 'trial'
            try:
                return (yield from self._trial.generate(not self.forward_only))
            except Stall as stall:
                yield from self._handle_stall(stall)

    def _tape_course(self, start: float, seconds: float) -> Steps[None]:
        """Drive straight ahead, and then spin once round to the left."""
        motion, far = self._motion, tape_distance(self._settings)
        state, end = motion.observed[0], start + seconds / 2
        heading = state.heading
        yield from motion.switch_to('x')
        yield from motion.move(
            Move('straight', 1, 1, seconds),
            _TAPE_LEVEL * motion.top_level(),
            enough=lambda: motion.geofence.distance >= far or motion.driven >= end,
        )
        yield from motion.switch_to('yaw')
        yield from motion.move(
            Move('spin', 1, 1, seconds),
            _TAPE_LEVEL * motion.top_level(),
            enough=lambda: state.heading - heading >= math.tau,
        )

    def _close_loop(self, end: float) -> Steps[None]:
        closed_loop = self._closed_loop
        one_way = closed_loop.axis == 'x' and self.forward_only
        try:
            yield from closed_loop.generate(end, lambda: self._find_room(closed_loop.axis), one_way)
        except Stall as stall:
            closed_loop.skip_reason = 'the base refused to reverse. Set forward_only:=true'
            yield from self._handle_stall(stall)

    def _part(self, deadline: float) -> Steps[None]:
        """Drive the present part of the script until `deadline`, the least driven axis first."""
        motion, axes = self._motion, self._settings.axes
        seed = f'{self._settings.seed} {self.part}'
        moves = {
            axis: self._planned(axis, self._script.moves(self.part, f'{seed} {axis}'))
            for axis in axes
        }
        self._used = dict.fromkeys(axes, 0.0)
        identifying, seconds = self.part == 'identify', deadline - motion.driven
        done = self._target.reached if identifying else set()
        while motion.driven < deadline - 0.1 and len(done) < len(axes):
            axis = min((one for one in axes if one not in done), key=self._used.__getitem__)
            # The time that an axis did not need goes to the others.
            spare = seconds - sum(self._used[one] for one in axes if one in done)
            share, before = spare / (len(axes) - len(done)), motion.now
            try:
                yield from motion.switch_to(axis)
                for move in moves[axis]:
                    if isinstance(move, Rest):
                        yield from motion.rest(min(move.limit, deadline - motion.driven))
                        break
                    left = min(share - self._used[axis], deadline - motion.driven)
                    if left < 0.1:
                        break
                    if isinstance(move, Arcs):
                        # x and yaw each pay for half of the time.
                        yield from self._arcs(move, min(motion.driven + 2 * left, deadline))
                    else:
                        yield from self._move(axis, move.until(left))
                    if axis in done:
                        break
            except Stall as stall:
                yield from self._handle_stall(stall)
            if motion.now == before:
                yield 0.0

    def _planned(self, axis: str, entries: Iterator[Entry]) -> Iterator[Move | Rest | Arcs]:
        """Yield a script's entries, with moves in the place of each design. Arcs fall to x."""
        arcs = axis == 'x' and self._script.drives_arcs(self._settings.axes)
        for entry in entries:
            if isinstance(entry, Arcs) and not arcs:
                continue
            if not isinstance(entry, Design):
                yield entry
                continue
            for plan in self._target.plans(axis, entry, lambda: axis == 'x' and self.forward_only):
                self._mirror[axis] = 1.0  # a plan knows where the room is
                yield from plan

    def _move(self, axis: str, move: Move) -> Steps[None]:
        """Run a move, or where the radius is near, its mirror image."""
        motion = self._motion
        one_way = axis == 'x' and self.forward_only
        for _ in range(1 if one_way else 2):
            start = motion.now
            scale = motion.top_level() * (1 if one_way else self._mirror[axis])
            floor = 0.0 if one_way else -math.inf
            if (yield from motion.move(move, scale, floor, self._is_precise_enough)):
                return
            self._mirror[axis] *= -1
            move = move.after(motion.now - start)
            if move.seconds < 0.3 and not one_way and motion.now > start:
                return
        yield from self._find_room(axis)

    def _arcs(self, arcs: Arcs, end: float) -> Steps[None]:
        """Drive each arc until `end`. One that finds no room goes on from near the start."""
        motion = self._motion
        if 'yaw' not in motion.probed:
            yield from motion.switch_to('yaw')
            yield from motion.switch_to('x')
        begun, used = motion.driven, dict(self._used)
        # The first arc leads inward. Its mirror image lies on the same circle.
        mirror = -1 if arcs.levels[0][0] * motion.geofence.outward('x') > 0 else 1
        for forward, turn in arcs.levels:
            levels = (
                (abs(forward), turn) if self.forward_only else (mirror * forward, mirror * turn)
            )
            left = arcs.hold
            for again in (True, False):
                start, left = motion.driven, min(left, end - motion.driven)
                if left < _SHORTEST_ARC or (yield from motion.arc(*levels, left)):
                    break
                left -= motion.driven - start
                yield from motion.slow_down()
                if again and motion.driven < end:
                    yield from motion.face_start(either_end=not self.forward_only)
                    yield from motion.go_back(may_reverse=not self.forward_only)
        yield from motion.slow_down()
        for axis in ARC_AXES:
            self._used[axis] = used[axis] + (motion.driven - begun) / 2

    def _is_precise_enough(self) -> bool:
        return self.part == 'identify' and self._target.step()

    def _find_room(self, axis: str) -> Steps[None]:
        """Stop, then turn or drive towards the start, so that the axis can move again."""
        motion = self._motion
        yield from motion.slow_down()
        if self._settings.is_car and motion.geofence.is_cornered(motion.top_level()):
            raise Fault(
                'The car has no room left, ahead or behind. Check that a positive command steers '
                'left, and give a larger radius or a lower max_speed.'
            )
        if motion.geofence.distance < _FAR * self._settings.radius and not self.forward_only:
            return
        if axis == 'yaw':
            yield from motion.go_back(may_reverse=not self.forward_only)
        elif self.forward_only or 'yaw' in self._settings.axes:
            yield from motion.face_start(either_end=not self.forward_only)
            if axis == 'y':
                yield from motion.go_back(may_reverse=not self.forward_only)
        elif axis == 'y' and 'x' in self._settings.axes:
            yield from motion.go_back(may_reverse=True)
        elif axis == 'x' and 'y' in self._settings.axes:
            yield from motion.go_back(may_reverse=True, axis='y')
        yield from motion.switch_to(axis)

    def _handle_stall(self, stall: Stall) -> Steps[None]:
        """Go on forwards if the stall is a refusal to reverse. Any other ends the run."""
        motion = self._motion
        if motion.axis == 'yaw' and 'yaw' not in self._settings.axes:
            raise Fault(
                'The robot has used up its room going forwards, and cannot turn on the spot. '
                'Give a larger radius or a shorter duration.'
            )
        if motion.axis != 'x' or motion.sent >= 0:
            raise stall
        if self._settings.is_car:
            raise Stall(
                f'{stall} A car must be able to reverse, to stay in its radius.', stall.since
            )
        self.forward_only, self.open_stall = True, stall
        yield from motion.rest(2.0)
        rested = motion.now
        self._exclude(stall.since, rested, 'the base did not move in reverse')
        self._estimators.forget('x')
        yield from motion.verify_response(1)
        self.open_stall = None
        # It moves forwards, so any earlier reversing may have been cut short too, unnoticed.
        for start, end in self._reversed:
            self._exclude(start, min(end + 1, rested), 'the base refused to reverse')
