"""Whether a calibration may be used to change a robot's commands."""

from sysid_ros.bases.planar import AXES
from sysid_ros.motion.calibration import AxisCalibration, Calibration
from sysid_ros.motion.wheels import is_large
from sysid_ros.text import join_words
from sysid_ros.verdict import Verdict

_FARTHEST_GAIN = 3.0  # times or over one; beyond it, a wrong unit is the likelier cause


def is_simulated(calibration: Calibration) -> bool:
    """Tell whether a calibration is that of a simulated robot."""
    return calibration.source in ('sim', 'gazebo') or calibration.log.get('simulated') is True


def refusal(calibration: Calibration | None, *, simulated: bool) -> str:
    """Return why commands must not be compensated by this calibration, with the remedy, or ''."""
    if calibration is None or not calibration.axes.keys() & set(AXES):
        return 'There is no calibration of x, y or yaw. Run `sysid calibrate` first.'
    if failed := [name for name, axis in calibration.axes.items() if not axis.accepted]:
        return f'The calibration of {join_words(failed)} failed. Calibrate again.'
    if is_simulated(calibration) and not simulated:
        return (
            'The calibration is of a simulated robot. Calibrate this one, or if it is simulated '
            'too, set use_sim_time:=true.'
        )
    for name, axis in calibration.axes.items():
        if _is_odometry_doubted(axis):
            return (
                f'The steady gain of {name}, {axis.steady_gain.value:.3g}, may come from wrong '
                'odometry. Correct that, or calibrate with reference_topic.'
            )
    return ''


def _is_odometry_doubted(axis: AxisCalibration) -> bool:
    """A twist in a wrong unit looks like a weak robot, which compensation would make too fast."""
    if axis.speed_ratio:
        return is_large(axis.speed_ratio.value)
    gain = axis.steady_gain.value
    is_contradicted = any(c.name == 'odometry' and c.verdict != Verdict.PASS for c in axis.checks)
    return not 1 / _FARTHEST_GAIN <= gain <= _FARTHEST_GAIN or (is_contradicted and is_large(gain))
