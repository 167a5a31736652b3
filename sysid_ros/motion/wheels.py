"""The corrections of a differential drive's wheel multipliers that a calibration supports."""

from collections.abc import Mapping

from sysid_ros.data.estimate import is_supported
from sysid_ros.motion.calibration import AxisCalibration, Calibration, Estimate

SEPARATION = 'wheel_separation_multiplier'
RADII = ('left_wheel_radius_multiplier', 'right_wheel_radius_multiplier')
_LARGE = 1.25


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
    """Return the wheel factors that rest on an axis that passed, and on odometry of the wheels."""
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
