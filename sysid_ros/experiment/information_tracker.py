"""How well a run knows an axis so far: the information in what it has sent and measured."""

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
    """An axis as it seems now, and the information that has been gathered on it."""

    plant: DesignModel
    information: Array

    @property
    def half_width(self) -> float:
        """The wider of the relative 95 % half-widths of steady gain and response time."""
        return float(self.plant.half_widths(self.information).max())


class InformationTracker:
    """One axis's commands and readings. The work of `assess` does not grow with the run."""

    def __init__(self) -> None:
        self._sent_at: list[float] = []
        self._sent: list[float] = []
        self._times: list[float] = []
        self._values: list[float] = []
        self._bin: list[tuple[float, float]] = []
        self._earlier: Array = np.zeros((3, 3))

    def commanded(self, now: float, command: float) -> None:
        """Note a change of the command."""
        self._sent_at.append(now)
        self._sent.append(command)

    def measured(self, time: float, velocity: float) -> None:
        """Note a reading."""
        if self._bin and time - self._bin[0][0] > _BIN:
            times, values = zip(*self._bin, strict=True)
            self._times.append(sum(times) / len(times))
            self._values.append(sum(values) / len(values))
            self._bin = []
            if len(self._times) > 2 * _WINDOW:
                self._drop(_WINDOW // 2)
        self._bin.append((time, velocity))

    def assess(self, model: AxisModel) -> AxisInformation | None:
        """Return what is known, if the axis is about like `model`. The noise is measured."""
        if len(self._times) < _FEWEST or not self._sent:
            return None
        times, commands = (
            np.array(self._times),
            ZeroOrderHold(np.array(self._sent_at), np.array(self._sent)),
        )
        plant = DesignModel(model, 0.0, 1.0, _period(times))
        slopes = plant.sensitivities(commands, times)
        errors = _without_spikes(np.array(self._values) - model.steady_gain * slopes[:, 0])
        # What a slightly better model would explain is not noise.
        rows = plant.with_noise_of(errors).whiten(np.column_stack((slopes, errors)))
        gram = rows.T @ rows
        shift = np.linalg.lstsq(gram[:3, :3], gram[:3, 3], rcond=1e-10)[0]
        plant = plant.with_noise_of(errors - slopes @ shift)
        known = AxisInformation(plant, self._earlier + plant.information_of(slopes))
        if (surplus := len(times) - _WINDOW) > _WINDOW // 10:
            self._earlier = self._earlier + plant.information_of(slopes[:surplus])
            self._drop(surplus)
        return known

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
