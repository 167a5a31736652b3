"""Accumulate the Fisher information in the commands and readings of a run so far."""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import median_filter

from sysid_ros.data.log import Array
from sysid_ros.experiment.information import DesignModel
from sysid_ros.motion.dynamics.lag import ZeroOrderHold
from sysid_ros.motion.model import AxisModel

_WINDOW = 2500  # readings that are worked through again; older ones keep the worth they had
_FEWEST = 20
_BIN = 0.015  # s within which readings are averaged, so that fast odometry costs no more
_MEMORY = 20.0  # s for which a command still shows in the readings
_SPIKE = 9.0  # median deviations, or 6 robust standard deviations


@dataclass(frozen=True, eq=False)
class AxisInformation:
    """An axis's present model and noise, and the Fisher information gathered on it."""

    plant: DesignModel
    information: Array

    @property
    def half_width(self) -> float:
        """The wider of the relative 95 % half-widths of steady gain and response time."""
        return float(self.plant.half_widths(self.information).max())


class InformationTracker:
    """Holds one axis's commands and readings, and computes their information at bounded cost."""

    def __init__(self) -> None:
        self._sent_at: list[float] = []
        self._sent: list[float] = []
        self._times: list[float] = []
        self._values: list[float] = []
        self._bin_times: list[float] = []
        self._bin_values: list[float] = []
        self._earlier: Array = np.zeros((3, 3))

    def commanded(self, now: float, command: float) -> None:
        """Note a change of the command."""
        self._sent_at.append(now)
        self._sent.append(command)

    def measured(self, time: float, velocity: float) -> None:
        """Note a reading."""
        if self._bin_times and time - self._bin_times[0] > _BIN:
            self._times.append(sum(self._bin_times) / len(self._bin_times))
            self._values.append(sum(self._bin_values) / len(self._bin_values))
            self._bin_times, self._bin_values = [], []
            if len(self._times) > 2 * _WINDOW:
                self._drop(_WINDOW // 2)
        self._bin_times.append(time)
        self._bin_values.append(velocity)

    def assess(self, model: AxisModel) -> AxisInformation | None:
        """Return the information so far, linearised at `model`, with the noise as measured."""
        if len(self._times) < _FEWEST or not self._sent:
            return None
        times = np.array(self._times)
        commands = ZeroOrderHold(np.array(self._sent_at), np.array(self._sent))
        plant = DesignModel(model, 0.0, 1.0, _period(times))
        jacobian = plant.sensitivities(commands, times)
        errors = _without_spikes(np.array(self._values) - model.steady_gain * jacobian[:, 0])
        # What a slightly better model would explain is not noise.
        rows = plant.with_noise_of(errors).whiten(np.column_stack((jacobian, errors)))
        gram = rows.T @ rows
        shift = np.linalg.lstsq(gram[:3, :3], gram[:3, 3], rcond=1e-10)[0]
        plant = plant.with_noise_of(errors - jacobian @ shift)
        gathered = AxisInformation(plant, self._earlier + plant.information_of(jacobian))
        if (surplus := len(times) - _WINDOW) > _WINDOW // 10:
            self._earlier = self._earlier + plant.information_of(jacobian[:surplus])
            self._drop(surplus)
        return gathered

    def at_rest(self, model: AxisModel) -> DesignModel | None:
        """Return the model with the noise and the rate of readings that no command has moved."""
        if len(self._times) < _FEWEST // 4:
            return None
        plant = DesignModel(model, 0.0, 1.0, _period(np.array(self._times)))
        errors = _without_spikes(np.array(self._values))
        return plant.with_noise_of(errors, evidence=4.0)

    def _drop(self, count: int) -> None:
        del self._times[:count], self._values[:count]
        old = max(0, bisect_left(self._sent_at, self._times[0] - _MEMORY) - 1)
        del self._sent_at[:old], self._sent[:old]


def _period(times: Array) -> float:
    return max(float(np.median(np.diff(times))), 1e-3)


def _without_spikes(errors: Array) -> Array:
    middle = median_filter(errors, 5, mode='mirror')
    limit = _SPIKE * np.median(np.abs(np.diff(errors)))
    return np.where(np.abs(errors - middle) > limit, middle, errors) if limit else errors
