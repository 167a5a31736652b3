"""The calibration that the compensator node uses: a file's, or the store's and each newer one."""

import math
from dataclasses import replace

from sysid_ros.bases import UNITS
from sysid_ros.control.compensation import Compensator
from sysid_ros.control.eligibility import refusal
from sysid_ros.effects import PLAIN
from sysid_ros.errors import InputError
from sysid_ros.motion.calibration import AxisCalibration, Calibration
from sysid_ros.motion.wheels import is_large
from sysid_ros.settings import Settings
from sysid_ros.store.files import load
from sysid_ros.store.robot import RobotStore


class CalibrationSource:
    """Keeps a `Compensator` on the right calibration.

    The node is in the command path, so a calibration that cannot be read does not end it.

    Attributes:
        error: Why none could be read, until another comes.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings, self.error = settings, ''
        self.calibration: Calibration | None = None
        try:
            self.calibration = self._read()
        except InputError as error:
            self.error = str(error)
        speed, turn = (v if v < math.inf else None for v in map(settings.limit, ('x', 'yaw')))
        self.compensator = Compensator(
            self.calibration,
            max_speed=speed,
            max_turn_rate=turn,
            target_time_constant=settings.target_time_constant,
            simulated=settings.use_sim_time,
        )

    def offer(self, new: Calibration) -> str:
        """Take a published calibration if it is newer. Return why not, if it is unusable."""
        old = self.calibration
        if old and old.name == new.name and new.revision <= old.revision:
            return ''
        if reason := refusal(new, simulated=self._settings.use_sim_time):
            return f'Revision {new.revision} of {new.name} is not used. {reason}'
        self.calibration, self.error = new, ''
        self.compensator.update(new)
        return ''

    def describe(self) -> str:
        """Return what the compensator does to each axis."""
        assert self.calibration
        axes, limits, parts = self.calibration.axes, self.compensator.limits, []
        for name, lag in self.compensator.time_constants.items():
            axis, (low, high) = axes[name], limits[name]
            parts.append(
                f'{name}: steady gain {axis.steady_gain.value:.2f} to 1, response time '
                f'{axis.response_time.value:.2f} to {axis.delay.value + lag:.2f} s, within '
                f'{low:.3g} to {high:.3g} {UNITS[name]}'
            )
        origin = self._settings.calibration
        origin = origin or f'revision {self.calibration.revision} of {self.calibration.name}'
        return f'By {origin}. {"; ".join(parts)}. {self._advice(self.calibration)}'

    def _advice(self, calibration: Calibration) -> str:
        axes = calibration.axes.values()
        if all(map(_is_nearly_ideal, axes)):
            return 'This robot follows its commands well, so compensation is not worth running.'
        advice = (
            'It now reaches the wanted speeds, and stops from them no sooner: retune Nav2 with '
            '`sysid export --to nav2 --compensated`.'
        )
        if any(is_large(axis.steady_gain.value) and not axis.speed_ratio for axis in axes):
            advice += ' Only the odometry shows these gains, so check the true speed.'
        return advice

    def _read(self) -> Calibration | None:
        settings = self._settings
        if not (path := settings.calibration):
            return RobotStore(settings.name, simulated=settings.use_sim_time).current()
        found = load(path)
        is_simulated = path.endswith('.simulated.yaml')  # the store's name for one
        return replace(found, log={**found.log, 'simulated': True}) if is_simulated else found


def _is_nearly_ideal(axis: AxisCalibration) -> bool:
    is_quick = axis.time_constant.value < 0.1 and abs(axis.steady_gain.value - 1) < 0.1
    return is_quick and axis.structure == PLAIN
