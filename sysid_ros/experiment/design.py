"""Optimal input design: choose the moves that narrow the confidence intervals fastest."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from sysid_ros.data.log import Array
from sysid_ros.effects import EFFECTS
from sysid_ros.experiment.information_tracker import AxisInformation
from sysid_ros.experiment.moves import Move
from sysid_ros.motion.model import AxisModel
from sysid_ros.safety.stopping_distance import STEP_INTERVAL, StoppingDistance

# What each criterion makes small, of covariance matrices.
_COSTS: dict[str, Callable[[Array], Array]] = {
    'A': lambda matrices: np.asarray(np.trace(matrices, axis1=-2, axis2=-1)),
    'D': lambda matrices: np.asarray(np.linalg.det(matrices)),
    'E': lambda matrices: np.asarray(np.linalg.eigvalsh(matrices)[..., -1]),
}

SHORTEST_HOLD, LONGEST_HOLD = 0.2, 8.0  # s
VARIETY = 0.2  # share of the time for swings that the criterion would never choose
_HOLDS = 10  # candidates
_JITTER = 0.2  # of a hold; a strict rhythm fits as well with a delay of one more beat
_SETTLED = 3.0  # time constants
_VARIED_LEVELS = ((1.0, 0.15), (0.35, 1.0), (1.0, 0.0), (0.2, 1.0), (1.0, 0.7))  # there, and back
_SHRINK = 0.8  # of a wave's size, until it fits the room


@dataclass(frozen=True)
class InputLimits:
    """The constraints on one axis's designed input: size, rate, room and direction.

    Attributes:
        top: The command that a level of 1 stands for.
        room: Metres from one end of its way to the other.
        step: `max_command_step`.
        one_way: It must not reverse.
        stored_model: Its last calibrated model, whose limits of speed and acceleration are kept to.
    """

    top: float
    stopping: StoppingDistance
    room: float = math.inf
    step: float | None = None
    one_way: bool = False
    stored_model: AxisModel | None = None

    @property
    def slope(self) -> float:
        """The fastest change of the level, per second."""
        rate = self.step / STEP_INTERVAL if self.step else math.inf
        return min(rate, self._command_for('acceleration', 'braking')) / self.top

    @property
    def size(self) -> float:
        """The highest level that the robot still follows."""
        return min(self._command_for('speed') / self.top, 1.0)

    def fitting(self, size: float, hold: float, gain: float) -> float:
        """Return the size, made smaller until a wave and a stop at each end fit the room."""
        while math.isfinite(self.room) and not self.one_way and size > 0.3:
            speed = gain * size * self.top
            if speed * hold + 2 * self.stopping.distance(speed, size * self.top) <= self.room:
                break
            size *= _SHRINK
        return size

    def _command_for(self, *kinds: str) -> float:
        """Return the command at which the stored model reaches the least of those limits."""
        if not self.stored_model:
            return math.inf
        effects = self.stored_model.effects
        limits = [value for name, value in effects.items() if EFFECTS[name].limit in kinds]
        return min(limits, default=math.inf) / self.stored_model.steady_gain


class Designer:
    """Plans one axis's designed moves, one period of a square or trapezoid wave at a time."""

    def __init__(self, seed: str) -> None:
        self._draw = random.Random(seed)
        self._varied_levels = cycle(_VARIED_LEVELS)
        self._planned = self._varied = 0.0  # s

    def plan(
        self,
        criterion: str,
        gathered: AxisInformation | None,
        limits: InputLimits,
        level: float,
        sign: float,
    ) -> list[Move]:
        """Return the moves that follow `level`. The first goes in the direction of `sign`."""
        lag = gathered.plant.lag if gathered else limits.stopping.coast or 0.5
        hold, size = best_wave(criterion, gathered, limits) if gathered else (0.0, 0.0)
        if gathered is None or self._varied < VARIETY * self._planned:
            moves = self._vary(max(hold, _SETTLED * lag), limits, sign)
            self._varied += sum(move.seconds for move in moves)
        else:
            moves = self._swing(hold, size, limits, level, sign)
        self._planned += sum(move.seconds for move in moves)
        return moves

    def _swing(
        self, hold: float, size: float, limits: InputLimits, level: float, sign: float
    ) -> list[Move]:
        moves = []
        low = 0.0 if limits.one_way else -size
        for goal in (size, low) if sign > 0 else (low, size):
            seconds = max(hold * self._draw.uniform(1 - _JITTER, 1 + _JITTER), SHORTEST_HOLD)
            if ramp := abs(goal - level) / limits.slope:
                moves.append(Move('designed', level, goal, ramp))
            if seconds > ramp + 0.01:
                moves.append(Move('designed', goal, goal, seconds - ramp))
            level = goal
        return moves

    def _vary(self, hold: float, limits: InputLimits, sign: float) -> list[Move]:
        """Jump to full size and to a part of it, for effects such as a dead-band or a limit."""
        crossing = 2 * limits.top * STEP_INTERVAL / limits.step if limits.step else 0.0
        seconds = min(max(hold, SHORTEST_HOLD + crossing), LONGEST_HOLD)
        first, second = next(self._varied_levels)
        levels = (first, second) if limits.one_way else (sign * first, -sign * second)
        return [Move('varying', one, one, seconds) for one in levels]


def best_wave(
    criterion: str, gathered: AxisInformation, limits: InputLimits
) -> tuple[float, float]:
    """Return the hold time and the size of the wave that improves the criterion most."""
    plant = gathered.plant
    shortest = max(SHORTEST_HOLD, 2 * plant.period, plant.model.delay / 2, plant.lag / 2)
    crossing = 2 * limits.size / limits.slope
    ends = np.minimum((shortest, max(10 * plant.lag, 3 * shortest) + crossing), LONGEST_HOLD)
    holds = np.geomspace(ends[0], ends[1], _HOLDS)
    span = 1 if limits.one_way else 2  # from the lowest level to the highest, in sizes
    sizes = np.array(
        [
            limits.fitting(
                min(limits.size, limits.slope * hold / span), hold, plant.model.steady_gain
            )
            for hold in holds
        ]
    )
    commands = sizes * limits.top
    rates = plant.rates(
        holds, span * sizes / limits.slope, commands * span / 2, commands * (1 - span / 2)
    )
    ahead = max(1.0, 2 * (_SETTLED * plant.lag + crossing))
    best = int(np.argmin(_COSTS[criterion](plant.covariance(gathered.information + ahead * rates))))
    return float(holds[best]), float(sizes[best])
