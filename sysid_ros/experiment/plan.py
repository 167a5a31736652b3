"""What a run is about to do, in words."""

from sysid_ros.axes import UNITS
from sysid_ros.settings import Settings


def describe(settings: Settings) -> list[str]:
    """Return the plan: speeds, space and time."""
    speeds = ', '.join(
        f'{axis} up to {settings.limit(axis):g} {UNITS[axis]}' for axis in settings.axes
    )
    lines = [
        f'Plan: {speeds}, starting gently; within {settings.radius:g} m of the start; '
        f'for {settings.duration:g} s at most.'
    ]
    if settings.forward_only:
        lines.append(
            'It will not reverse: it turns round on the spot instead, at up to '
            f'{settings.max_turn_rate:g} rad/s.'
        )
    if settings.robot == 'floor':
        lines.append(
            f"Keep a circle of {settings.radius:g} m plus the robot's own size clear, with no "
            'stairs or edges near. Ctrl-C stops the robot.'
        )
    else:
        lines.append(
            f'This robot is simulated, under /{settings.namespace}. '
            'To calibrate a real one, add robot:=floor.'
        )
    return lines
