"""Chooses the next moves, as those that narrow the intervals fastest. See docs/design.md."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from sysid_ros.data.log import Array
from sysid_ros.effects import KEYS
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
_VARIETIES = ((1.0, 0.15), (0.35, 1.0), (1.0, 0.0), (0.2, 1.0), (1.0, 0.7))  # there, and back
_SHRINK = 0.8  # of a wave's size, until it fits the room


@dataclass(frozen=True)
class InputLimits:
    """What an axis may do just now.

    Attributes:
        top: The command that a level of 1 stands for.
        room: Metres from one end of its way to the other.
        step: `max_command_step`.
        one_way: It must not reverse.
        earlier: Its last calibrated model, whose limits of speed and acceleration are kept to.
    """

    top: float
    braking: StoppingDistance
    room: float = math.inf
    step: float | None = None
    one_way: bool = False
    earlier: AxisModel | None = None

    @property
    def slope(self) -> float:
        """The fastest change of the level, per second."""
        rate = self.step / STEP_INTERVAL if self.step else math.inf
        return min(rate, self._command_for('accel', 'brake')) / self.top

    @property
    def size(self) -> float:
        """The highest level that the robot still follows."""
        return min(self._command_for('speed') / self.top, 1.0)

    def fitting(self, size: float, hold: float, gain: float) -> float:
        """Return the size, made smaller until a wave and a stop at each end fit the room."""
        while math.isfinite(self.room) and not self.one_way and size > 0.3:
            speed = gain * size * self.top
            if speed * hold + 2 * self.braking.distance(speed, size * self.top) <= self.room:
                break
            size *= _SHRINK
        return size

    def _command_for(self, *kinds: str) -> float:
        if not self.earlier:
            return math.inf
        keys = [f'{kind}_limit' for kind in kinds]
        limits = [value for name, value in self.earlier.effects.items() if KEYS[name] in keys]
        return min(limits, default=math.inf) / self.earlier.steady_gain


class Designer:
    """Plans one axis's moves, a swing there and back at a time."""

    def __init__(self, seed: str) -> None:
        self._draw = random.Random(seed)
        self._varieties = cycle(_VARIETIES)
        self._planned = self._varied = 0.0  # s

    def plan(
        self,
        criterion: str,
        known: AxisInformation | None,
        scope: InputLimits,
        level: float,
        sign: float,
    ) -> list[Move]:
        """Return the moves that follow `level`. The first goes in the direction of `sign`."""
        lag = known.plant.lag if known else scope.braking.coast or 0.5
        hold, size = best_wave(criterion, known, scope) if known else (0.0, 0.0)
        if known is None or self._varied < VARIETY * self._planned:
            moves = self._vary(max(hold, _SETTLED * lag), scope, sign)
            self._varied += sum(move.seconds for move in moves)
        else:
            moves = self._swing(hold, size, scope, level, sign)
        self._planned += sum(move.seconds for move in moves)
        return moves

    def _swing(
        self, hold: float, size: float, scope: InputLimits, level: float, sign: float
    ) -> list[Move]:
        moves = []
        low = 0.0 if scope.one_way else -size
        for goal in (size, low) if sign > 0 else (low, size):
            seconds = max(hold * self._draw.uniform(1 - _JITTER, 1 + _JITTER), SHORTEST_HOLD)
            if ramp := abs(goal - level) / scope.slope:
                moves.append(Move('designed', level, goal, ramp))
            if seconds > ramp + 0.01:
                moves.append(Move('designed', goal, goal, seconds - ramp))
            level = goal
        return moves

    def _vary(self, hold: float, scope: InputLimits, sign: float) -> list[Move]:
        """Jump to full size and to a part of it, for effects such as a dead-band or a limit."""
        crossing = 2 * scope.top * STEP_INTERVAL / scope.step if scope.step else 0.0
        seconds = min(max(hold, SHORTEST_HOLD + crossing), LONGEST_HOLD)
        first, second = next(self._varieties)
        levels = (first, second) if scope.one_way else (sign * first, -sign * second)
        return [Move('varying', one, one, seconds) for one in levels]


def best_wave(criterion: str, known: AxisInformation, scope: InputLimits) -> tuple[float, float]:
    """Return the hold and the size of the wave that adds most to what is known."""
    plant = known.plant
    shortest = max(SHORTEST_HOLD, 2 * plant.period, plant.model.delay / 2, plant.lag / 2)
    crossing = 2 * scope.size / scope.slope
    ends = np.minimum((shortest, max(10 * plant.lag, 3 * shortest) + crossing), LONGEST_HOLD)
    holds = np.geomspace(ends[0], ends[1], _HOLDS)
    span = 1 if scope.one_way else 2  # from the lowest level to the highest, in sizes
    sizes = np.array(
        [
            scope.fitting(min(scope.size, scope.slope * hold / span), hold, plant.model.steady_gain)
            for hold in holds
        ]
    )
    commands = sizes * scope.top
    rates = plant.rates(
        holds, span * sizes / scope.slope, commands * span / 2, commands * (1 - span / 2)
    )
    ahead = max(1.0, 2 * (_SETTLED * plant.lag + crossing))
    best = int(np.argmin(_COSTS[criterion](plant.covariance(known.information + ahead * rates))))
    return float(holds[best]), float(sizes[best])
