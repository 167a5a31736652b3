"""The corrections of a drive's wheel sizes that a calibration supports.

They come from its `odometry` section, as `Ratios`. A calibration without one has `wheel_factors`.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

from sysid_ros.data.estimate import UNKNOWN, half_width, is_supported
from sysid_ros.motion.calibration import AxisCalibration, Calibration, Estimate
from sysid_ros.sensors.result import OdometryCalibration

SEPARATION = 'wheel_separation_multiplier'
RADII = ('left_wheel_radius_multiplier', 'right_wheel_radius_multiplier')
_LARGE = 1.25
NEGLIGIBLE = 0.005  # of a ratio, and of a veer in rad/m


class Correction(NamedTuple):
    """A change of the odometry, in the terms of `Ratios`. The default changes nothing."""

    speed: float = 1.0
    turn: float = 1.0
    veer: float = 0.0

    @property
    def matters(self) -> bool:
        """Whether any part is large enough to be worth a change."""
        return max(abs(self.speed - 1), abs(self.turn - 1), abs(self.veer)) > NEGLIGIBLE

    def factors(self, separation: float) -> tuple[float, float, float]:
        """Return what to multiply the left radius, the right radius and the separation by.

        `separation` is the driver's present one, in m. Each part acts alone: a change of speed
        scales the separation with the radii, and so leaves the turning as it is.
        """
        wider = self.speed / self.turn
        apart = self.veer * separation * wider
        return self.speed - apart / 2, self.speed + apart / 2, wider


class Ratios(NamedTuple):
    """How the true motion follows from the odometry's. What was not measured is UNKNOWN.

    True distance = `speed` * distance, and true turn = `turn` * turn + `veer` * distance.
    """

    speed: Estimate = UNKNOWN
    turn: Estimate = UNKNOWN
    veer: Estimate = UNKNOWN

    def correction(self) -> Correction:
        """Return those parts whose interval is closed, and shows that they would help."""
        return Correction(
            *(
                one.value if is_closed(one) and is_supported(one, neutral) else neutral
                for one, neutral in zip(self, Correction(), strict=True)
            )
        )

    def errors(self, applied: Correction, unknown: float) -> list[float]:
        """Return the largest error of each that a correction leaves, or `unknown` if it is open."""
        units = (applied.speed, applied.turn, applied.speed)
        return [
            largest_error(one, value) / unit if is_closed(one) else unknown
            for one, value, unit in zip(self, applied, units, strict=True)
        ]


def is_closed(estimate: Estimate) -> bool:
    """Return whether both ends of an interval are finite."""
    return math.isfinite(half_width(estimate))


def largest_error(estimate: Estimate, assumed: float) -> float:
    """Return the distance from a value to the far end of an interval."""
    return max(estimate.high - assumed, assumed - estimate.low)


def odometry_ratios(odometry: OdometryCalibration) -> Ratios:
    """Return the ratios of the odometry as it was logged."""
    found = (odometry.speed_ratio, odometry.turn_ratio, odometry.veer)
    return Ratios(*(one or UNKNOWN for one in found))


def wheel_ratios(odometry: OdometryCalibration) -> Ratios:
    """Return those of the odometry's ratios that come from its wheels."""
    ratios = odometry_ratios(odometry)
    return Ratios(ratios.speed) if odometry.gyro_heading else ratios


def is_reversed(odometry: OdometryCalibration) -> bool:
    """Return whether the odometry runs or turns the wrong way."""
    if any(check.name == 'direction' for check in odometry.checks):  # a table has no ratios
        return True
    return any(is_closed(one) and one.value <= 0 for one in odometry_ratios(odometry)[:2])


def is_large(factor: float) -> bool:
    """Return whether a factor is over a quarter from one, either way."""
    return not 1 / _LARGE <= factor <= _LARGE


def misscaled(axes: Mapping[str, AxisCalibration]) -> list[str]:
    """Return the axes whose odometry is far off, while the robot obeys its commands better.

    A wrong wheel size scales the commands too, and so leaves the odometry's gain near one. Here a
    multiplier would give the robot the odometry's wrong gain.
    """

    def error(gain: float) -> float:
        return max(gain, 1 / gain)

    return [
        name
        for name, axis in axes.items()
        if axis.speed_ratio
        and is_large(axis.speed_ratio.value)
        and is_large(gain := axis.steady_gain.value)
        and error(gain * axis.speed_ratio.value) < error(gain)
    ]


def measured_factors(calibration: Calibration) -> dict[str, Estimate]:
    """Return the wheel factors that rest on an axis that passed, and on odometry of the wheels.

    There are none beside an accepted `odometry` section, which takes their place.
    """
    if calibration.odometry and calibration.odometry.accepted:
        return {}
    passed = {name for name, axis in calibration.axes.items() if axis.accepted}
    return {
        key: factor
        for key, factor in calibration.wheel_factors.items()
        if ('yaw' if key == SEPARATION else 'x') in passed and not misscaled(calibration.axes)
    }


def supported_veer(calibration: Calibration) -> Estimate | None:
    """Return the veer in rad/m, if it is supported and comes from the run of the wheel factors."""
    if SEPARATION not in measured_factors(calibration) or 'x' not in calibration.axes:
        return None
    x, yaw = calibration.axes['x'], calibration.axes['yaw']
    return x.veer if x.veer and x.created == yaw.created and is_supported(x.veer, 0.0) else None


def corrections(calibration: Calibration, separation: float | None = None) -> dict[str, float]:
    """Return what to multiply each multiplier by, for those whose correction is supported.

    `separation` is the controller's during the run, in m and with its multiplier. A veer is then
    taken out through the radii, which differ by veer * true separation.
    """
    factors = measured_factors(calibration)
    x, yaw = (
        calibration.axes[name].speed_ratio if key in factors else None
        for name, key in (('x', RADII[0]), ('yaw', SEPARATION))
    )
    found = {key: factor.value for key, factor in factors.items() if is_supported(factor)}
    mean = x.value if x and RADII[0] in found else 1.0
    if separation:
        # The stored intervals of the radii allow for a veer. With that taken out, they need not.
        if x and is_supported(x):
            mean = x.value
            found |= dict.fromkeys(RADII, mean)
        if veer := supported_veer(calibration):
            apart = veer.value * separation * factors[SEPARATION].value / (x.value if x else 1.0)
            if abs(apart) < _LARGE - 1:
                for key, sign in zip(RADII, (-1, 1), strict=True):
                    found[key] = found.get(key, 1.0) * (1 + sign * apart / 2)
    if yaw:
        # The rate of turn goes with radius over separation, so this follows the radius as written.
        found.pop(SEPARATION, None)
        lowest, highest = mean / yaw.high, mean / max(yaw.low, 1e-9)
        if is_supported(Estimate(mean / yaw.value, lowest, highest)):
            found[SEPARATION] = mean / yaw.value
    return found
