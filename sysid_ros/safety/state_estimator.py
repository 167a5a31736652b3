"""Where the robot is and how fast it moves, from odometry that may be partly wrong."""

import math
from collections import deque
from typing import NamedTuple

from sysid_ros.bases.planar import ZERO, Odometry, Pose, Twist, rotate, wrap
from sysid_ros.safety.clock_sync import ClockSync
from sysid_ros.safety.faults import Fault
from sysid_ros.settings import Settings

WINDOW = 0.2  # s over which velocity is averaged
LEVER = 0.5  # m from the centre of turning at which a base's origin may sit
# By axis, the parts of a message's pose and twist that show its motion.
PARTS = {
    'x': ('position', 'linear twist'),
    'y': ('position', 'linear twist'),
    'yaw': ('heading', 'turn rate'),
}
_BAD_IN_A_ROW = 3  # fewer bad messages than this are a spike


class _Totals(NamedTuple):
    """Travel along the body axes so far, by the twist and by the pose."""

    time: float
    twist: Twist
    pose: Twist


class StateEstimator:
    """Follows odometry, and raises a Fault once it cannot be trusted.

    A twist that is left at zero is replaced by the pose's motion, a twist in the world frame is
    turned into the body frame, and a pose that is never filled in is replaced by the twist's.

    Attributes:
        strict: False until the robot drives. Till then, jumps only move the starting point.
        position: Metres from the start, along the axes of the odometry frame.
        heading: Radians, unwrapped.
        velocity: Body-frame mean over the last WINDOW, without lone spikes.
        pose_velocity: The same from the pose alone.
        pose_lives: The pose has been seen to change.
        twist_lives: By axis, the twist has been seen to differ from zero.
        twist: The newest, in the publisher's own frame, without lone spikes.
    """

    def __init__(self, settings: Settings) -> None:
        self.timing = ClockSync()
        self.strict = False
        self.position = (0.0, 0.0)
        self.heading = 0.0
        self.velocity = ZERO
        self.pose_velocity = self.twist = ZERO
        self._settings = settings
        self._origin = (0.0, 0.0)
        self._pose: Pose | None = None
        self._time = 0.0
        self.pose_lives = False
        self.twist_lives = [False, False, False]
        self._twists: deque[Twist] = deque([ZERO, ZERO], maxlen=3)
        self._totals: deque[_Totals] = deque()
        self._frame = _FrameTest()
        self._bad = 0
        self._values: dict[str, tuple[object, float]] = {}  # and since when, by part of a message

    def begin(self) -> None:
        """Measure distances from here, and from now on take jumps for faults."""
        self.strict = True
        if self._pose:
            self._origin = self._pose[:2]
        self.position = (0.0, 0.0)

    @property
    def seen_at(self) -> float:
        """The time of the newest message that could be used."""
        return self._time if self._pose else -math.inf

    @property
    def distance(self) -> float:
        """Metres from the start."""
        return math.hypot(*self.position)

    @property
    def pose(self) -> Pose:
        """The newest pose, as published."""
        return self._pose or ZERO

    def unchanged(self, part: str) -> float:
        """Return the seconds for which one of PARTS has been exactly the same."""
        return self._time - self._values[part][1]

    def take(self, now: float, odometry: Odometry) -> Twist | None:
        """Take a message. Return its unsmoothed body velocity, or None if it was passed over."""
        time = self.timing.place(now, odometry.stamp, strict=self.strict)
        if time is None:
            return None
        pose, twist = odometry.pose, odometry.twist
        if not math.isfinite(sum(pose) + sum(twist)):
            self._count_bad('The odometry holds NaN or infinity. Restart its publisher.')
            return None
        if self._pose is None:
            self._restart(time, pose)
            return None
        step = time - self._time
        dx, dy, turn = pose[0] - self._pose[0], pose[1] - self._pose[1], pose[2] - self._pose[2]
        turn = wrap(turn)
        if jump := self._jump(math.hypot(dx, dy), abs(turn), step):
            if self.strict:
                self._count_bad(jump)
            else:
                self._restart(time, pose)
            return None
        self._bad = 0
        moved = pose != self._pose
        values = (pose[:2], twist[:2], pose[2], twist[2])
        for part, value in zip(PARTS['x'] + PARTS['yaw'], values, strict=True):
            if part not in self._values or value != self._values[part][0]:
                self._values[part] = (value, time)
        self._pose, self._time = pose, time
        self.pose_lives |= moved

        self._twists.append(twist)
        first, second, third = (sorted(values)[1] for values in zip(*self._twists, strict=True))
        self.twist = (first, second, third)
        middle = self.heading + turn / 2
        if moved:
            self._frame.update((dx, dy), (first, second), middle, step)
        if self._frame.world:
            first, second = rotate(first, second, -middle)
            twist = (*rotate(twist[0], twist[1], -pose[2]), twist[2])
        by_pose = (*rotate(dx, dy, -middle), turn)
        self._average(time, (first * step, second * step, third * step), by_pose)
        self._locate(moved, (first * step, second * step, third * step))

        measured = list(twist)
        for index in range(3):
            self.twist_lives[index] |= twist[index] != 0
            if not self.twist_lives[index]:
                measured[index] = by_pose[index] / step if step > 1e-4 else math.nan
        return measured[0], measured[1], measured[2]

    def _restart(self, time: float, pose: Pose) -> None:
        self._pose, self._time = pose, time
        self._origin, self.heading = pose[:2], pose[2]
        self._totals = deque([_Totals(time, ZERO, ZERO)])

    def _count_bad(self, reason: str) -> None:
        self._bad += 1
        if self._bad >= _BAD_IN_A_ROW:
            raise Fault(reason)

    def _jump(self, distance: float, turn: float, step: float) -> str | None:
        # An unstamped message can arrive early, so the step that it covers may be longer.
        step += 0.05
        if distance > 0.1 + 3 * self._settings.max_speed * step:
            size = f'{distance:.2f} m'
        elif turn > 0.3 + 3 * self._settings.max_turn_rate * step:
            size = f'{turn:.2f} rad'
        else:
            return None
        return (
            f'The odometry pose jumped by {size}. '
            'Use continuous wheel odometry, not a pose on the map, and do not reset it in a run.'
        )

    def _average(self, time: float, by_twist: Twist, by_pose: Twist) -> None:
        last = self._totals[-1]
        new = _Totals(time, _add(last.twist, by_twist), _add(last.pose, by_pose))
        self._totals.append(new)
        while time - self._totals[1].time >= WINDOW - 1e-9:
            self._totals.popleft()
        old = self._totals[0]
        span = max(time - old.time, WINDOW)
        pose = _rate(new.pose, old.pose, span)
        twist = _rate(new.twist, old.twist, span)
        self.pose_velocity = pose
        self.velocity = (twist[0] or pose[0], twist[1] or pose[1], twist[2] or pose[2])

    def _locate(self, moved: bool, by_twist: Twist) -> None:
        assert self._pose is not None
        if moved:
            self.position = (self._pose[0] - self._origin[0], self._pose[1] - self._origin[1])
            self.heading += wrap(self._pose[2] - self.heading)
        else:
            dx, dy = rotate(by_twist[0], by_twist[1], self.heading)
            self.position = (self.position[0] + dx, self.position[1] + dy)
            self.heading += by_twist[2]


class _FrameTest:
    """Finds a twist in the world frame, by which reading of it follows the pose."""

    def __init__(self) -> None:
        self.world = False
        self._gaps = [0j, 0j]  # recent pose travel that each reading leaves unexplained
        self._costs = [0.0, 0.0]

    def update(
        self, travel: tuple[float, float], twist: tuple[float, float], heading: float, step: float
    ) -> None:
        if self.world:
            return
        kept = math.exp(-step)
        for index, velocity in enumerate((rotate(*twist, heading), twist)):
            gap = kept * self._gaps[index] + complex(*travel) - complex(*velocity) * step
            self._gaps[index] = gap
            self._costs[index] = kept * self._costs[index] + abs(gap) ** 2 * step
        body, world = self._costs
        self.world = body > 2e-5 and world < body / 10


def _add(first: Twist, second: Twist) -> Twist:
    return first[0] + second[0], first[1] + second[1], first[2] + second[2]


def _rate(new: Twist, old: Twist, span: float) -> Twist:
    return (new[0] - old[0]) / span, (new[1] - old[1]) / span, (new[2] - old[2]) / span
