"""Track each axis's Fisher information, and tell the sequencer when `precision` is reached.

An axis is done when both half-widths are under 0.95 times `precision`, and the script has moved it
for 1.5 s and four response times. Shared axes add up their information. `identify` ends when every
axis is done, or when it has used its share of `duration`.
"""

import math
from collections.abc import Callable, Iterator, Mapping

from sysid_ros.experiment.design import Designer, InputLimits
from sysid_ros.experiment.information_tracker import AxisInformation
from sysid_ros.experiment.motion_primitives import MotionPrimitives
from sysid_ros.experiment.moves import Design, Move
from sysid_ros.experiment.online_estimators import OnlineEstimators, is_uncertain
from sysid_ros.motion.model import AxisModel
from sysid_ros.settings import Settings

AIM = 0.95  # of `precision`; the final fit measures the noise anew, and may find a little more
LEAST_MOVES = 1.5  # s of the script on an axis, after its gentle start
LEAST_RESPONSES = 4.0  # and as many response times
_FRESH = 0.2  # s for which an assessment holds,
_FRESH_SHARE = 0.02  # or this share of the script's time on that axis
_LONGEST_WAIT = 10.0  # s between two assessments
_LONGEST_STEP = 0.25  # s; in a longer one, the robot did something else


class PrecisionTarget:
    """Plans the designed moves of each axis, and measures its progress towards `precision`.

    Attributes:
        reached: The axes that are known to `precision`.
    """

    def __init__(
        self,
        settings: Settings,
        motion: MotionPrimitives,
        estimators: OnlineEstimators,
        stored_models: Mapping[str, AxisModel],
    ) -> None:
        self.reached: set[str] = set()
        self._settings = settings
        self._motion = motion
        self._estimators = estimators
        self._stored_models = stored_models
        self._designers = {axis: Designer(f'{settings.seed} {axis}') for axis in settings.axes}
        self._gathered: dict[str, AxisInformation | None] = {}
        self._stale_at = dict.fromkeys(settings.axes, -math.inf)
        self._due = dict.fromkeys(settings.axes, -math.inf)
        self._stepped = -math.inf
        self._moved = dict.fromkeys(settings.axes, 0.0)
        self._shares = dict.fromkeys(settings.axes, 0.0)

    @property
    def progress(self) -> float:
        """The share of the wanted information that has been gathered. It never falls."""
        return sum(self._shares.values()) / len(self._shares)

    def plans(self, axis: str, design: Design, one_way: Callable[[], bool]) -> Iterator[list[Move]]:
        """Yield one plan after another, each from what is known once the last has been driven."""
        motion, geofence = self._motion, self._motion.geofence
        end = motion.driven + design.seconds
        while motion.driven < end:
            ahead, behind = geofence.room(axis, 1), geofence.room(axis, -1)
            limits = InputLimits(
                motion.top_level(),
                geofence.stopping[axis],
                ahead + behind,
                self._settings.max_command_step,
                one_way(),
                self._stored_models.get(axis),
            )
            back = motion.sent > 0 if motion.sent or limits.one_way else behind > ahead
            level = max(-1.0, min(motion.sent / limits.top, 1.0))
            yield self._designers[axis].plan(
                design.criterion, self._information(axis), limits, level, -1.0 if back else 1.0
            )

    def step(self) -> bool:
        """Count a step of a script's move, and tell whether the axis is now known well enough."""
        motion, wanted = self._motion, self._settings.precision
        axis, passed, self._stepped = (motion.axis, motion.driven - self._stepped, motion.driven)
        self._moved[axis] += passed if passed < _LONGEST_STEP else 0.0
        if not wanted or motion.is_lagging or motion.now < self._due[axis]:
            return axis in self.reached
        if gathered := self._information(axis):
            least = max(LEAST_MOVES, LEAST_RESPONSES * gathered.plant.model.response_time)
            share = min((AIM * wanted / gathered.half_width) ** 2, self._moved[axis] / least, 1.0)
            self._shares[axis] = max(self._shares[axis], share)
        if self._shares[axis] == 1:
            self.reached.add(axis)
        # There is no hurry to look again while much is missing.
        patience = self._moved[axis] * (1 - self._shares[axis]) / 4
        self._due[axis] = max(self._stale_at[axis], motion.now + min(patience, _LONGEST_WAIT))
        return axis in self.reached

    def _information(self, axis: str) -> AxisInformation | None:
        if self._motion.now >= self._stale_at[axis]:
            self._stale_at[axis] = self._motion.now + max(
                _FRESH, min(_FRESH_SHARE * self._moved[axis], _LONGEST_WAIT)
            )
            tracked = self._estimators.estimate(axis)
            usable = tracked and not is_uncertain(tracked)
            tracker = self._estimators.information[axis]
            self._gathered[axis] = tracker.assess(tracked.model) if tracked and usable else None
        gathered = self._gathered[axis]
        if gathered and self._settings.shared:
            parts = [one.information for one in self._gathered.values() if one]
            return AxisInformation(gathered.plant, sum(parts[1:], parts[0]))
        return gathered
