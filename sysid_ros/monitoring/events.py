"""The monitor's outputs: alarms, and candidate calibrations."""

from dataclasses import dataclass
from typing import Any

from sysid_ros.monitoring.baseline import QUANTITIES
from sysid_ros.motion.calibration import AxisCalibration
from sysid_ros.motion.model import AxisModel

CHANGE, DRIFT = 'change', 'drift'
STALL, LIFTED, PUSH = 'stall', 'lifted wheel', 'push'
_DISTURBANCES = {
    STALL: 'The robot hardly moves under commands that should move it: a stall or an emergency '
    'stop. If it has become that slow, run sysid calibrate.',
    LIFTED: 'The wheels follow far faster than they can under load, as when one is lifted. If the '
    'robot has become that light, run sysid calibrate.',
    PUSH: 'The robot moves in a way that its commands do not explain: a push, a slip, another '
    'source of commands, or a limit that the calibration never reached.',
}


@dataclass(frozen=True)
class Alarm:
    """A change, a drift or a disturbance of one axis.

    Attributes:
        time: When it was raised, on the clock of the data.
        since: When it seems to have begun.
        before: With `after`, the models of a change or a drift.
        extrapolating: The commands went beyond those of the calibration.
    """

    kind: str
    axis: str
    time: float
    since: float
    before: AxisModel | None = None
    after: AxisModel | None = None
    extrapolating: bool = False

    @property
    def detail(self) -> str:
        """The alarm's message for the user."""
        if not (self.before and self.after):
            return f'{_DISTURBANCES[self.kind]} Nothing is learned from it.'
        old, new = self.before, self.after
        figures = (
            f'steady gain {old.steady_gain:.3g} to {new.steady_gain:.3g} '
            f'({new.steady_gain / old.steady_gain - 1:+.0%}), response time '
            f'{old.response_time:.3g} to {new.response_time:.3g} s '
            f'({new.response_time / old.response_time - 1:+.0%})'
        ).replace('%', ' %')
        if self.kind == DRIFT:
            return (
                f'The robot has drifted since it was last calibrated by driving: {figures}. '
                'Unless its load explains that, check it for wear. Then run sysid calibrate.'
            )
        cause = ''
        if self.extrapolating:
            cause += ' It is driven beyond what it was calibrated on, which may be why.'
        if old.structure != new.structure:
            cause += f' Its structure is now {new.structure}.'
        return f'The response has changed: {figures}.{cause}'

    def to_dict(self) -> dict[str, Any]:
        """Return the alarm as plain values, for YAML and JSON."""
        document: dict[str, Any] = {
            'time': round(self.time, 3),
            'axis': self.axis,
            'kind': self.kind,
            'since': round(self.since, 3),
        }
        if self.before and self.after:
            for key in (*QUANTITIES, 'time_constant'):
                document[key] = {
                    'before': getattr(self.before, key),
                    'after': getattr(self.after, key),
                }
        return document | {'detail': self.detail}


@dataclass(frozen=True)
class Candidate:
    """A calibration of one axis that is precise and has passed its checks.

    Attributes:
        first: The robot had no calibration, and has not changed since the monitor met it.
    """

    axis: str
    time: float
    result: AxisCalibration
    first: bool


Event = Alarm | Candidate
