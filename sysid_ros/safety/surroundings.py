"""The optional guards: a dead-man button and a laser scanner."""

import math
from collections.abc import Iterable, Sequence

from sysid_ros.settings import Settings

JOY_TIMEOUT = 0.5  # s
SCAN_TIMEOUT = 1.0  # s
CLEARANCE = 0.05  # m kept beyond the stopping distance


class Surroundings:
    """Holds the newest Joy and LaserScan messages, and says whether they forbid driving."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._held = False
        self._buttons = 0
        self._joy_at = self._scan_at = -math.inf
        self._gap = math.inf

    def take_joy(self, now: float, buttons: Sequence[int]) -> None:
        """Take the buttons of a Joy message."""
        index = self._settings.deadman_button or 0
        self._joy_at, self._buttons = now, len(buttons)
        self._held = index < len(buttons) and bool(buttons[index])

    def take_scan(self, now: float, ranges: Iterable[float], least: float) -> None:
        """Take a scan's ranges. Returns from within the footprint are the robot's own parts.

        The scanner's mounting angle is unknown to us, so every direction counts.
        """
        footprint = self._settings.footprint_radius or 0.0
        ranges = [value for value in ranges if not math.isnan(value)]
        if ranges:
            outside = (value for value in ranges if value >= max(least, footprint))
            self._scan_at, self._gap = now, min(outside, default=math.inf) - footprint

    def objection(self, now: float, stopping_distance: float, speed: float) -> str | None:
        """Return the reason not to drive, if there is one."""
        settings = self._settings
        if settings.deadman_topic:
            topic, button = settings.resolve(settings.deadman_topic), settings.deadman_button or 0
            if now - self._joy_at > JOY_TIMEOUT:
                return (
                    f'No Joy message on {topic}. Start joy_node, with autorepeat_rate 10 or more.'
                )
            if button >= self._buttons:
                return f'{topic} has {self._buttons} buttons, from 0. Correct deadman_button.'
            if not self._held:
                return f'The dead-man button {button} is released. Hold it for the whole run.'
        if settings.scan_topic:
            age = now - self._scan_at
            if age > SCAN_TIMEOUT:
                return f'No valid scan on {settings.resolve(settings.scan_topic)}. Start the laser.'
            if self._gap < stopping_distance + speed * age + CLEARANCE:
                return (
                    f'An obstacle is {self._gap:.2f} m from the footprint, and stopping may take '
                    f'{stopping_distance:.2f} m. Clear the area, or lower radius or max_speed.'
                )
        return None
