"""Saturation and rate limit, applied last to every command."""

import math

from sysid_ros.safety.stopping_distance import STEP_INTERVAL
from sysid_ros.settings import Settings


class CommandLimiter:
    """Holds one axis's commands within their limit and `max_command_step`."""

    def __init__(self, settings: Settings) -> None:
        self.command = 0.0
        self._settings = settings
        self._changed_at = -math.inf

    def follow(self, now: float, axis: str, wanted: float) -> float:
        """Return the allowed command that is nearest to `wanted`."""
        if wanted == self.command == 0:
            return self.command
        limit, step = self._settings.limit(axis), self._settings.max_command_step
        wanted = max(-limit, min(wanted, limit)) if math.isfinite(wanted) else 0.0
        if step and now - self._changed_at < STEP_INTERVAL - 1e-6:
            return self.command
        if step:
            wanted = max(self.command - step, min(wanted, self.command + step))
        if wanted != self.command:
            self.command, self._changed_at = wanted, now
        return self.command

    def cut(self, now: float) -> None:
        """Go to zero at once, ignoring the rate limit: stopping comes before sparing the robot."""
        self.command, self._changed_at = 0.0, now

    def ramp_down_time(self) -> float:
        """Return the seconds that the present command needs to reach zero."""
        step = self._settings.max_command_step
        return (abs(self.command) / step + 2) * (STEP_INTERVAL + 0.02) if step else 0.0
