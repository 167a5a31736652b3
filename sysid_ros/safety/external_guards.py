"""Optional guards that stop the robot: a dead-man button, and obstacles in a laser scan."""

import math
from collections.abc import Iterable, Sequence

from sysid_ros.settings import Settings

JOY_TIMEOUT = 0.5  # s
SCAN_TIMEOUT = 1.0  # s
CLEARANCE = 0.05  # m kept beyond the stopping distance
_LEAST_VALID = 0.1  # of its beams must see past the footprint, or a scanner is blind
_BEAM_MARGIN = 2  # beams by which the edge of one of the robot's own parts may wander


class ExternalGuards:
    """Holds the newest Joy and LaserScan messages, and says whether they forbid driving."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._held = False
        self._buttons = 0
        self._joy_at = self._scan_at = -math.inf
        self._gap = math.inf
        self._blind = self._driving = False
        self._own_beams: set[int] = set()

    def begin(self) -> None:
        """Stop learning which beams hit the robot itself: from now on, they are obstacles."""
        self._driving = True

    def take_joy(self, now: float, buttons: Sequence[int]) -> None:
        """Take the buttons of a Joy message."""
        index = self._settings.deadman_button or 0
        self._joy_at, self._buttons = now, len(buttons)
        self._held = index < len(buttons) and bool(buttons[index])

    def take_scan(self, now: float, ranges: Iterable[float], least: float) -> None:
        """Take a scan's ranges. Returns from within the footprint are the robot's own parts.

        The scanner's mounting angle is unknown to us, so every direction counts. As in REP 117,
        +inf is open space, and -inf is something nearer than `least`. NaN and zero are no reading.
        """
        footprint = self._settings.footprint_radius or 0.0
        ranges = list(ranges)
        if not self._driving and least <= footprint:
            for beam, value in enumerate(ranges):
                if value < footprint and value != 0:
                    self._own_beams.update(range(beam - _BEAM_MARGIN, beam + _BEAM_MARGIN + 1))
        outside = [value for value in ranges if value >= footprint]
        touching = any(
            value == -math.inf and beam not in self._own_beams for beam, value in enumerate(ranges)
        )
        self._blind = not touching and len(outside) <= _LEAST_VALID * len(ranges)
        gap = 0.0 if touching else min(outside, default=math.inf) - footprint
        if self._blind:
            self._gap = min(self._gap, gap)
        else:
            self._scan_at, self._gap = now, gap

    def stop_reason(self, now: float, stopping_distance: float, speed: float) -> str | None:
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
        if settings.scan_topic and settings.footprint_radius:
            topic, age = settings.resolve(settings.scan_topic), now - self._scan_at
            if age > SCAN_TIMEOUT and self._blind:
                return (
                    f'The scanner on {topic} is blind: nine beams in ten are zero, NaN or within '
                    'footprint_radius. Uncover it, check its driver, or move nearer to walls.'
                )
            if age > SCAN_TIMEOUT:
                return f'No scan on {topic}. Start the laser.'
            if self._gap < stopping_distance + speed * age + CLEARANCE:
                return (
                    f'An obstacle is {self._gap:.2f} m from the footprint, and stopping may take '
                    f'{stopping_distance:.2f} m. Clear the area, or lower radius or max_speed.'
                )
        return None
