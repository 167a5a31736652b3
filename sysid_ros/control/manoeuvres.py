"""Simulated manoeuvres by which a controller's parameters are judged."""

import math
from collections.abc import Callable
from typing import NamedTuple

from sysid_ros.bases.planar import ZERO
from sysid_ros.control.model_robot import ModelRobot
from sysid_ros.control.pure_pursuit import PurePursuit, path_of

_BENDS = ((0.5, 0.0), (math.pi / 4, 2.0), (0.5, 0.0), (0.7 * math.pi, -1 / 0.7), (1.5, 0.0))
_SETTLING = 20.0  # lookaheads of straight after the bends
_LOST = 2.0  # m from the path
_DECAY = 0.6  # of the weaving, from the first half of that straight to the second
_CALM = 0.004  # m; a smaller error at the end of it has settled
_PATIENCE = 40.0  # s


class Performance(NamedTuple):
    """How a manoeuvre went.

    Attributes:
        has_failed: The robot kept weaving, or never reached its goal.
        error: The RMS distance from the path, or the distance from the goal once at rest. It is
            infinite if the robot left the path.
    """

    has_failed: bool
    error: float
    seconds: float


def follow_bends(
    robot: ModelRobot, speed: float, lookahead: Callable[[float], float], period: float
) -> Performance:
    """Follow two bends by pure pursuit, and see whether the weaving dies down after them.

    The bends are a quarter turn of radius 0.5 m and a half turn of 0.7 m. `lookahead` takes the
    measured speed.
    """
    length, reach = sum(size for size, _ in _BENDS), lookahead(speed)
    follower = PurePursuit(path_of(*_BENDS, (6 * _SETTLING * reach, 0.0), spacing=0.005))

    def step() -> float:
        curvature = follower.curvature(robot.pose, lookahead(abs(robot.twist[0])))
        robot.drive((speed, 0.0, speed * curvature), period)
        return follower.error

    errors = [0.0]
    while follower.progress < length and robot.time < _PATIENCE + 2 * length / speed:
        errors.append(step())
        if follower.error > _LOST:
            return Performance(True, math.inf, robot.time)
    error, seconds = math.sqrt(sum(one**2 for one in errors) / len(errors)), robot.time
    count = math.ceil(_SETTLING * reach / speed / period / 2)
    calm = _CALM + robot.least_turn * reach**2 / speed  # within it, the robot is not steered

    def settles(offset: float) -> bool:
        x, y, heading = robot.pose
        robot.pose = (x + offset, y, heading)  # the straight runs along y
        early, late = (max(step() for _ in range(count)) for _ in range(2))
        return late <= max(_DECAY * early, calm)

    # A limit on acceleration makes a loop weave only after a large error, as from a new plan.
    has_settled = follower.progress >= length and settles(0.0) and settles(reach / 2)
    return Performance(not has_settled, error, seconds)


def move_to_goal(
    robot: ModelRobot,
    index: int,
    law: Callable[[float, float], float],
    goal: float,
    tolerance: float,
    period: float,
) -> Performance:
    """Move along one axis until the goal is within `tolerance`, and then stop.

    `law` gives the command from the distance that is left and the measured velocity.
    """
    while (left := goal - robot.pose[index]) > tolerance and robot.time < _PATIENCE:
        command = law(left, robot.twist[index])
        robot.drive((command * (index == 0), 0.0, command * (index == 2)), period)
    seconds = robot.time
    while abs(robot.twist[index]) > 1e-3 and robot.time < seconds + _PATIENCE / 4:
        robot.drive(ZERO, period)
    return Performance(left > tolerance, abs(goal - robot.pose[index]), seconds)
