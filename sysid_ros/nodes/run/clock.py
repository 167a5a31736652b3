"""The clock that a run is timed on."""

import math
import time

from sysid_ros.nodes.common.process import NodeProcess
from sysid_ros.safety.clock_sync import JUMP
from sysid_ros.safety.faults import Fault


class RunClock:
    """Steady time for a real robot, and simulation time for a simulated one.

    A simulator of ours is timed by its odometry stamps, which keeps the run in step with it.

    Attributes:
        received_at: Steady time at which new odometry last came.
    """

    def __init__(self, process: NodeProcess) -> None:
        settings = process.settings
        self.simulated = settings.use_sim_time
        self.by_odometry = settings.robot != 'floor'
        self.received_at = -math.inf
        self._clock = process.node.get_clock()
        self._stamp = 0
        self._epoch = time.time() - time.monotonic()

    def update(self, stamp: int) -> bool:
        """Note an odometry stamp. Return False for a simulator's repeat of its last message."""
        if self.by_odometry and stamp == self._stamp:
            return False
        self._stamp, self.received_at = stamp, time.monotonic()
        return True

    def now(self) -> float:
        """Return the run's time in seconds."""
        return self.ros_now() / 1e9 if self.simulated else time.monotonic()

    def ros_now(self) -> int:
        """Return the time on the bag's clock, in nanoseconds."""
        return self._stamp if self.by_odometry else int(self._clock.now().nanoseconds)

    def to_ros(self, seconds: float) -> int:
        """Return a time of the run on the bag's clock."""
        return round((seconds if self.simulated else seconds + self._epoch) * 1e9)

    def stamp_offset(self, lag: float | None) -> int:
        """Return the nanoseconds from our ROS clock to the robot's, given its odometry's lag.

        The lag includes the least transport time, so a stamp never lies in the robot's future,
        where it would switch off the base's command timeout.
        """
        if lag is None or self.by_odometry:
            return 0
        return round((self.now() - lag) * 1e9) - self.ros_now()

    def reset(self) -> None:
        """Take the computer's clock as it is now as the baseline for `check`."""
        self._epoch = time.time() - time.monotonic()

    def check(self) -> None:
        """Raise a Fault if the computer's clock was stepped: the bag is timed on it."""
        step = time.time() - time.monotonic() - self._epoch
        if not self.simulated and abs(step) > JUMP:
            raise Fault(f"This computer's clock jumped by {step:+.1f} s. Let it settle first.")
