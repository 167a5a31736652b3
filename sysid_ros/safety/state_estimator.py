"""Estimate the robot's position and body velocity from odometry that may be partly wrong."""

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
_ALL_PARTS = PARTS['x'] + PARTS['yaw']
_BAD_IN_A_ROW = 3  # fewer bad messages than this are a spike


class _Totals(NamedTuple):
    """Travel along the body axes so far, by the twist and by the pose."""

    time: float
    twist: Twist
    pose: Twist


class StateEstimator:
    """Estimates position and velocity from odometry, and raises a Fault if it is unusable.

    A twist that is left at zero is replaced by the pose's motion, a twist in the world frame is
    turned into the body frame, and a pose that is never filled in is replaced by the twist's.

    Attributes:
        seen_at: The time of the newest message that could be used.
        distance: The length of `position`.
        strict: False until the robot drives. Till then, jumps only move the starting point.
        position: Metres from the start, along the axes of the odometry frame.
        heading: Radians, unwrapped.
        velocity: Body-frame mean over the last WINDOW, without lone spikes.
        pose_velocity: The same from the pose alone.
        has_pose: The pose has been seen to change.
        has_twist: By axis, the twist has been seen to differ from zero.
        twist: The newest, in the publisher's own frame, without lone spikes.
    """

    def __init__(self, settings: Settings) -> None:
        self.clock_sync = ClockSync()
        self.strict = False
        self.seen_at = -math.inf
        self.position, self.distance = (0.0, 0.0), 0.0
        self.heading = 0.0
        self.velocity = ZERO
        self.pose_velocity = self.twist = ZERO
        self._settings = settings
        self._origin = (0.0, 0.0)
        self._pose: Pose | None = None
        self.has_pose = False
        self.has_twist = [False, False, False]
        self._twists: deque[Twist] = deque([ZERO, ZERO], maxlen=3)
        self._totals: deque[_Totals] = deque()
        self._frame = _TwistFrameDetector()
        self._bad = 0
        self._values: dict[str, object] = {}  # by part of a message
        self._changed_at: dict[str, float] = {}

    def begin(self) -> None:
        """Measure distances from here, and from now on take jumps for faults."""
        self.strict = True
        if self._pose:
            self._origin = self._pose[:2]
        self.position, self.distance = (0.0, 0.0), 0.0

    @property
    def pose(self) -> Pose:
        """The newest pose, as published."""
        return self._pose or ZERO

    def unchanged_for(self, part: str) -> float:
        """Return the seconds for which one of PARTS has been exactly the same."""
        return self.seen_at - self._changed_at[part]

    def take(self, now: float, odometry: Odometry) -> Twist | None:
        """Take a message. Return its unsmoothed body velocity, or None if it was passed over."""
        time = self.clock_sync.local_time(now, odometry.stamp, strict=self.strict)
        if time is None:
            return None
        pose, twist = odometry.pose, odometry.twist
        if not math.isfinite(sum(pose) + sum(twist)):
            self._count_bad('The odometry holds NaN or infinity. Restart its publisher.')
            return None
        if self._pose is None:
            self._restart(time, pose)
            return None
        step = time - self.seen_at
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
        for part, value in zip(_ALL_PARTS, (pose[:2], twist[:2], pose[2], twist[2]), strict=True):
            if value != self._values.get(part):
                self._values[part], self._changed_at[part] = value, time
        self._pose, self.seen_at = pose, time
        self.has_pose |= moved

        self._twists.append(twist)
        first, second, third = map(_median, *self._twists)
        self.twist = (first, second, third)
        middle = self.heading + turn / 2
        if moved:
            self._frame.update((dx, dy), (first, second), middle, step)
        if self._frame.world:
            first, second = rotate(first, second, -middle)
            twist = (*rotate(twist[0], twist[1], -pose[2]), twist[2])
        by_pose = (*rotate(dx, dy, -middle), turn)
        by_twist = (first * step, second * step, third * step)
        self._average(time, by_twist, by_pose)
        self._locate(moved, by_twist)

        if all(self.has_twist):
            return twist
        measured = list(twist)
        for index in range(3):
            self.has_twist[index] |= twist[index] != 0
            if not self.has_twist[index]:
                measured[index] = by_pose[index] / step if step > 1e-4 else math.nan
        return measured[0], measured[1], measured[2]

    def _restart(self, time: float, pose: Pose) -> None:
        self._pose, self.seen_at = pose, time
        self._origin, self.heading = pose[:2], pose[2]
        self._totals = deque([_Totals(time, ZERO, ZERO)])

    def _count_bad(self, reason: str) -> None:
        self._bad += 1
        if self._bad >= _BAD_IN_A_ROW:
            raise Fault(reason)

    def _jump(self, distance: float, turn: float, step: float) -> str | None:
        """Return a message if a step of the pose is larger than the robot could make."""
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
        """Add a step's travel, and update the mean velocities over the last WINDOW."""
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
        """Update position and heading: from the pose if it changed, or else by the twist."""
        assert self._pose is not None
        if moved:
            self.position = (self._pose[0] - self._origin[0], self._pose[1] - self._origin[1])
            self.heading += wrap(self._pose[2] - self.heading)
        else:
            dx, dy = rotate(by_twist[0], by_twist[1], self.heading)
            self.position = (self.position[0] + dx, self.position[1] + dy)
            self.heading += by_twist[2]
        self.distance = math.hypot(*self.position)


class _TwistFrameDetector:
    """Detects a twist given in the world frame, by which of the two frames follows the pose."""

    def __init__(self) -> None:
        self.world = False
        self._body_gap = self._world_gap = 0j  # recent pose travel that each leaves unexplained
        self._body_cost = self._world_cost = 0.0

    def update(
        self, travel: tuple[float, float], twist: tuple[float, float], heading: float, step: float
    ) -> None:
        if self.world:
            return
        kept, moved = math.exp(-step), complex(*travel)
        self._body_gap = kept * self._body_gap + moved - complex(*rotate(*twist, heading)) * step
        self._world_gap = kept * self._world_gap + moved - complex(*twist) * step
        self._body_cost = kept * self._body_cost + abs(self._body_gap) ** 2 * step
        self._world_cost = kept * self._world_cost + abs(self._world_gap) ** 2 * step
        self.world = self._body_cost > 2e-5 and self._world_cost < self._body_cost / 10


def _median(first: float, second: float, third: float) -> float:
    low, high = (second, first) if second < first else (first, second)
    return low if third < low else third if third < high else high


def _add(first: Twist, second: Twist) -> Twist:
    return first[0] + second[0], first[1] + second[1], first[2] + second[2]


def _rate(new: Twist, old: Twist, span: float) -> Twist:
    return (new[0] - old[0]) / span, (new[1] - old[1]) / span, (new[2] - old[2]) / span
