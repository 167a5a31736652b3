"""The exceptions by which a guard aborts a calibration run."""

from sysid_ros.errors import RunError


class Fault(RunError):
    """A reason to abort the run. The message says what was seen and what to do."""


class Takeover(Fault):
    """Somebody else commands the robot: we send zero briefly, then leave it to them."""


class RealRobotDetected(Fault):
    """A simulated run has found a real robot in its namespace."""


class Stall(Fault):
    """The robot stands still under a command that is known to move it."""

    def __init__(self, message: str, since: float) -> None:
        super().__init__(message)
        self.since = since
