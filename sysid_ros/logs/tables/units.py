"""The units of time and velocity that a table's header may state, with their factors."""

import math
import re

NANOSECONDS = {
    **dict.fromkeys(('s', 'sec', 'secs', 'second', 'seconds'), 10**9),
    **dict.fromkeys(('ms', 'msec', 'millis', 'millisec', 'milliseconds'), 10**6),
    **dict.fromkeys(('us', 'µs', 'μs', 'usec', 'micros', 'microsec', 'microseconds'), 10**3),
    **dict.fromkeys(('ns', 'nsec', 'nsecs', 'nanos', 'nanosec', 'nanoseconds'), 1),
    **dict.fromkeys(('min', 'minutes'), 60 * 10**9),
    **dict.fromkeys(('h', 'hours'), 3600 * 10**9),
    **dict.fromkeys(('d', 'days'), 86400 * 10**9),
}
TO_SI = {
    **dict.fromkeys(('m/s', 'mps', 'rad/s', 'radps'), 1.0),
    **dict.fromkeys(('km/h', 'kmh', 'kph'), 1 / 3.6),
    **dict.fromkeys(('deg/s', '°/s', 'dps'), math.pi / 180),
    'cm/s': 0.01,
    'mm/s': 0.001,
    'ft/s': 0.3048,
    'mph': 0.44704,
}
LENGTHS = {'m': 1.0, 'cm': 0.01, 'mm': 0.001}
ANGLES = {
    **dict.fromkeys(('rad', 'radians'), 1.0),
    **dict.fromkeys(('deg', 'degrees', '°'), math.pi / 180),
}
_OTHERS = ('m', 'cm', 'mm', 'rad', 'deg', '°', '%', 'rpm', 'm/s^2')

_BRACKETED = re.compile(r'(.*?) ?[(\[]([^()\[\]]{1,20})[)\]]')
_PART = re.compile(r'\d+|[xyz]|yaw', re.IGNORECASE)  # an index or an axis
_TRAILING = re.compile(r'(.+?)(?: in | / |[ _/])([^ _]{1,12})')


def strip_brackets(cell: str) -> str:
    """A unit without its brackets."""
    return cell.strip().strip('()[] ').lower()


def is_unit(cell: str) -> bool:
    """Whether a cell is a unit and nothing else."""
    unit = strip_brackets(cell)
    return unit in NANOSECONDS or unit in TO_SI or unit in _OTHERS


def split_unit(name: str) -> tuple[str, str]:
    """A column's name without its unit, and the unit, or '' if it states none."""
    if len(name) < 200:
        if (match := _BRACKETED.fullmatch(name)) and not _PART.fullmatch(match[2]):
            return match[1], strip_brackets(match[2])
        match = _TRAILING.fullmatch(name)
        # As a suffix, one letter other than s is more likely part of the name.
        if match and match[2].lower() not in ('d', 'h', 'min'):
            unit = match[2].lower()
            if unit in NANOSECONDS or unit in TO_SI:
                return match[1], unit
    return name, ''
