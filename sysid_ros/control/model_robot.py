"""A calibration's models as a robot on a floor, to try a controller on."""

from dataclasses import replace

from sysid_ros.bases.planar import AXES, ZERO, Pose, Twist, moved
from sysid_ros.control.compensation import Compensator
from sysid_ros.motion.calibration import Calibration
from sysid_ros.motion.dynamics.stepping import SteppedAxis

DRIFT = 1.25  # on gains, lags and delays: what a change of load, floor or battery can do


class ModelRobot:
    """Starts at rest at the origin. It has no noise and no coupling.

    With `drifted`, it is faster and later than its calibration, which costs a loop most margin.

    Attributes:
        least_turn: The least wanted turn rate that turns it.
    """

    def __init__(self, calibration: Calibration, *, compensated: bool, drifted: bool) -> None:
        self.time = 0.0
        self.pose: Pose = ZERO
        self.twist: Twist = ZERO
        self._compensator = Compensator(calibration, simulated=True) if compensated else None
        deadband = None if compensated else calibration.axes['yaw'].deadband
        self.least_turn = deadband.value if deadband else 0.0
        self._axes, factor = {}, DRIFT if drifted else 1.0
        for name in ('x', 'yaw'):
            model = calibration.axes[name].model
            scaled = ('steady_gain', 'time_constant', 'delay')
            model = replace(model, **{key: factor * getattr(model, key) for key in scaled})
            self._axes[AXES.index(name)] = SteppedAxis(model)

    def drive(self, wanted: Twist, seconds: float) -> None:
        """Hold a controller's command for one of its periods."""
        if self._compensator:
            self._compensator.observe(self.time, self.pose, self.twist)
            wanted = self._compensator.command(self.time, wanted)
        self.time += seconds
        for index, axis in self._axes.items():
            axis.hold(wanted[index])
            axis.advance(self.time)
        x, yaw = (axis.velocity_at(self.time) for axis in self._axes.values())
        mean = ((self.twist[0] + x) / 2, 0.0, (self.twist[2] + yaw) / 2)
        self.pose, self.twist = moved(self.pose, mean, seconds), (x, 0.0, yaw)
