"""The trial: follow a figure of eight by pure pursuit, with and then without compensation.

The figure is two circles that touch where the robot stands. The follower steers by the odometry,
and is the same in both passes. The model is a full fit of the run so far.
"""

import cmath
import math
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from sysid_ros.bases.planar import AXES, Pose, Twist
from sysid_ros.control.compensation import Compensator
from sysid_ros.control.eligibility import refusal
from sysid_ros.control.pure_pursuit import PurePursuit, path_of
from sysid_ros.data.log import Log, Segment
from sysid_ros.experiment.motion_primitives import MotionPrimitives, Steps
from sysid_ros.motion.calibration import Calibration
from sysid_ros.motion.fitting import fit
from sysid_ros.motion.model import AxisModel
from sysid_ros.motion.screening import screen
from sysid_ros.safety.stopping_distance import STEP_INTERVAL
from sysid_ros.settings import Settings

TRIAL_TIME = 180.0  # s that it may add to `duration`
_LONGEST_LAP = 55.0  # s at the wanted speed
_PATIENCE = 2.2  # laps, for a robot that is slower than it is told
_PERIOD = 0.05  # s between the follower's commands, as is usual in Nav2
_SPEED, _TURN = 0.6, 0.55  # of what the largest commands give; the rest is headroom
_LOOKAHEAD_TIME = 0.75  # s, unless the robot is too slow for that even when compensated
_RADII = (0.08, 0.75)  # m, of each circle
_WIDTH = 2.2  # radii from the figure's middle that the robot needs
_CRAWL, _CRAWL_TIME = 0.3, 2.0  # of the wanted speed, for that many s: the robot may have stalled
_HOME = 0.1  # of `radius`: near enough to the start
_POINTS = 400  # of each circle
_NO_ROOM = 'it did not fit the room. Give a larger radius or max_speed'


class _Figure(NamedTuple):
    radius: float
    speed: float
    lookahead: float
    limits: tuple[float, float]  # of the commands of x and yaw
    start_time: float  # s in which the robot alone gains most of its speed


class PathTrial:
    """Drives both passes, and records each as a `figure` event.

    Attributes:
        skip_reason: Why a pass is missing, should the run end now. Empty once both are driven.
        is_fitting: The robot stands while a thread fits its model.
    """

    def __init__(
        self, settings: Settings, motion: MotionPrimitives, note: Callable[..., Any]
    ) -> None:
        self.skip_reason = (
            'the time ran out. Allow a higher max_turn_rate' if settings.trial else ''
        )
        self.is_fitting = False
        self._settings, self._motion, self._note = settings, motion, note
        self._state = motion.observed[0]
        self._sent: list[tuple[float, ...]] = []
        self._measured: list[tuple[float, ...]] = []

    def commanded(self, time: float, command: Twist) -> None:
        """Keep a command of the run, for the fit."""
        if self._settings.trial and (not self._sent or time > self._sent[-1][0]):
            self._sent.append((time, *command))

    def measured(self, time: float, velocity: Twist) -> None:
        """Keep a velocity, likewise."""
        if self._settings.trial and (not self._measured or time > self._measured[-1][0]):
            self._measured.append((time, *velocity))

    def generate(self, may_reverse: bool) -> Steps[None]:
        """Yield the commands of x. Those of yaw go with them, as on an arc."""
        motion = self._motion
        yield from motion.slow_down()
        if not {'x', 'yaw'} <= motion.probed:
            self.skip_reason = 'x and yaw were not both driven. Give a longer duration'
            return
        calibration = yield from self._fit()
        if reason := refusal(calibration, simulated=True):
            self.skip_reason = reason[0].lower() + reason[1:].rstrip('.')
            return
        if not (figure := self._choose_figure(calibration)):
            return
        for is_compensated in (True, False):
            yield from self._go_home(figure, may_reverse)
            compensator = Compensator(
                calibration if is_compensated else None,
                max_speed=figure.limits[0],
                max_turn_rate=figure.limits[1],
                target_time_constant=self._settings.target_time_constant,
            )
            motion.activity = f'figure of eight, with{"" if is_compensated else "out"} compensation'
            poses: list[list[float]] = []
            if (is_complete := (yield from self._pass(figure, compensator, poses))) is None:
                return
            fields = {'radius': figure.radius, 'speed': figure.speed, 'lookahead': figure.lookahead}
            self._note(
                'figure', compensated=is_compensated, complete=is_complete, poses=poses, **fields
            )
            self.skip_reason = self.skip_reason if is_compensated else ''
            yield from motion.slow_down()

    def _fit(self) -> Steps[Calibration]:
        """Fit in a thread, since the guards and the heartbeat must go on."""
        sent, seen = np.array(self._sent), np.array(self._measured)
        axes = self._settings.axes
        commands, velocities = (
            {a: rows[:, 1 + AXES.index(a)] for a in axes} for rows in (sent, seen)
        )
        log = Log((Segment(sent[:, 0], commands, seen[:, 0], velocities),))
        pool = ThreadPoolExecutor(1, 'trial_fit')
        work: Future[Calibration] = pool.submit(
            lambda: fit(screen(log), structure=self._settings.structure)
        )
        pool.shutdown(wait=False)
        self.is_fitting = True
        while not work.done():
            yield from self._motion.rest(_PERIOD)
            self._motion.activity = 'fitting the model'
        self.is_fitting = False
        return work.result()

    def _choose_figure(self, calibration: Calibration) -> _Figure | None:
        """Return the largest figure that the room and the commands allow."""
        limits = self._motion.geofence.top_level('x'), self._motion.geofence.top_level('yaw')
        x, yaw = models = [calibration.axes[name].model for name in ('x', 'yaw')]
        top_speed, top_turn = (
            min(float(model.simulate([0.0], [limit], [60.0])[0]), limit)
            for model, limit in zip(models, limits, strict=True)
        )
        turn = _TURN * top_turn
        if turn * _LONGEST_LAP < 2 * math.tau:
            self.skip_reason = 'the robot turns too slowly for it. Allow a higher max_turn_rate'
            return None
        radius = min(_SPEED * top_speed / turn, _RADII[1])
        seconds = max(_LOOKAHEAD_TIME, 0.7 * yaw.time_constant + 3 * yaw.delay)
        if step := self._settings.max_command_step:  # it acts after the compensator
            seconds += 2 * turn * STEP_INTERVAL / step
        while radius >= _RADII[0]:
            turn = min(turn, 0.8 / seconds)  # a lookahead near the radius would cut the circles
            speed = radius * turn
            most = min(abs(x.command_for(speed)) / _SPEED, limits[0]) if speed < top_speed else 0.0
            start_time = _start_time(x, speed) + (speed * STEP_INTERVAL / step if step else 0.0)
            own_limits = (max(most, speed), limits[1])
            figure = _Figure(radius, speed, speed * seconds, own_limits, start_time)
            if self._fits(figure, _HOME * self._settings.radius):
                return figure
            radius *= 0.95
        self.skip_reason = _NO_ROOM
        return None

    def _fits(self, figure: _Figure, distance: float) -> bool:
        stop = self._motion.geofence.stopping['x'].distance(figure.speed, figure.limits[0])
        return distance + _WIDTH * figure.radius + stop <= self._motion.arc_room

    def _go_home(self, figure: _Figure, may_reverse: bool) -> Steps[None]:
        motion = self._motion
        for _ in range(3):
            if self._fits(figure, motion.geofence.distance):
                break
            yield from motion.face_start(either_end=may_reverse)
            yield from motion.go_back(may_reverse=may_reverse)
        yield from motion.switch_to('x')
        yield from motion.slow_down()

    def _pass(
        self, figure: _Figure, compensator: Compensator, poses: list[list[float]]
    ) -> Steps[bool | None]:
        """Fill `poses`. Return whether the robot kept to the figure, or None if that is open."""
        motion, (x, y, heading) = self._motion, self._pose()
        length, bend = math.tau * figure.radius, 1 / figure.radius
        path = path_of((length, bend), (length, -bend), (length, -bend), spacing=length / _POINTS)
        follower = PurePursuit(complex(x, y) + path * cmath.exp(1j * heading))
        end = motion.now + _PATIENCE * 2 * length / figure.speed
        started, recent = motion.now + figure.start_time, deque[tuple[float, Pose]]()
        while follower.progress < 2 * length:
            if motion.now > end or follower.error > figure.radius:
                return False
            pose = self._pose()
            poses.append([round(value, 6) for value in pose])
            if motion.now >= started:
                recent.append((motion.now, pose))
            if _speed_over(recent, _CRAWL_TIME) < _CRAWL * figure.speed:
                # The figure's commands may be too small for the guard to tell a stall by.
                yield from motion.slow_down()
                yield from motion.verify_response(1)
                return False
            time, vx, vy, rate = self._measured[-1]
            compensator.observe(time, pose, (vx, vy, rate))
            turn = figure.speed * follower.curvature(pose, figure.lookahead)
            wanted = (figure.speed, 0.0, max(-figure.limits[1], min(turn, figure.limits[1])))
            forward, _, turn = compensator.command(motion.now, wanted)
            due, paused = motion.now + 0.9 * _PERIOD, motion.paused
            while motion.now < due:
                if not (yield from motion.steer(forward, turn)):
                    if follower.error > (_WIDTH - 2) * figure.radius:
                        return False
                    self.skip_reason = _NO_ROOM
                    return None
            if motion.paused - paused > 2 * _PERIOD:
                self.skip_reason = 'a gap in the odometry broke it off. Lower the network load'
                return None
        return True

    def _pose(self) -> Pose:
        state = self._state
        return state.pose if state.has_pose else (*state.position, state.heading)


def _start_time(model: AxisModel, command: float) -> float:
    """Return the seconds in which a step of the command gives 63 % of its final speed."""
    times = np.arange(0.0, 20.0, _PERIOD)
    speeds = model.simulate([0.0], [command], times)
    return float(times[np.argmax(speeds >= 0.63 * speeds[-1])])


def _speed_over(recent: deque[tuple[float, Pose]], seconds: float) -> float:
    """Return the mean speed of the last `seconds`, or infinity before. Drop older poses."""
    while len(recent) > 1 and recent[-1][0] - recent[1][0] >= seconds:
        recent.popleft()
    if not recent or (span := recent[-1][0] - recent[0][0]) < seconds:
        return math.inf
    return math.dist(recent[0][1][:2], recent[-1][1][:2]) / span
