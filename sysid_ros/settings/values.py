"""Parsers of single settings. Each takes text or a YAML value, or says what it expected."""

import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sysid_ros import effects
from sysid_ros.bases import ALL_AXES

Reader = Callable[[Any], Any]

_NUMBER = re.compile(r'[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?')
_ROS_NAME = re.compile(r'/?[A-Za-z_][A-Za-z0-9_]*(/[A-Za-z_][A-Za-z0-9_]*)*')


def number(low: float, high: float) -> Reader:
    """Read a number from `low` to `high`."""

    def read(value: Any) -> float:
        written = str(value).strip()
        if not _NUMBER.fullmatch(written):
            raise ValueError('a plain number with a decimal point and no unit, such as 0.5')
        if not (math.isfinite(float(written)) and low <= float(written) <= high):
            raise ValueError(f'a number from {low:g} to {high:g}')
        return float(written)

    return read


def whole(value: Any) -> int:
    """Read a whole number that fits a ROS parameter."""
    if not re.fullmatch(r'[0-9]{1,18}', str(value).strip()):
        raise ValueError('a whole number, 0 or more')
    return int(value)


def size(value: Any) -> int:
    """Read a number of bytes, such as 500MB or 2 GiB."""
    found = re.fullmatch(r'(\d+\.?\d*|\.\d+) *(?:([kmgt])(i?)b?|b)?', str(value).strip().lower())
    if found:
        amount, prefix, binary = found.groups()
        total = float(amount) * (1024 if binary else 1000) ** ' kmgt'.index(prefix or ' ')
        if 1e6 <= total <= 1e18:
            return round(float(total))
    raise ValueError('a size of 1MB or more, with its unit, such as 500MB or 2GB')


def switch(value: Any) -> bool:
    """Read true or false."""
    word = str(value).strip().lower()
    if word not in ('true', 'false', 'yes', 'no', 'on', 'off', '1', '0'):
        raise ValueError('true or false')
    return word in ('true', 'yes', 'on', '1')


def choice(*options: str) -> Reader:
    """Read one of `options`, in any letter case."""

    def read(value: Any) -> str:
        for option in options:
            if str(value).strip().lower() == option.lower():
                return option
        raise ValueError(f'one of {", ".join(options)}')

    return read


def text(value: Any) -> str:
    """Read one line of text."""
    if isinstance(value, bool) or not isinstance(value, str | int | Path):
        raise ValueError('text; put it in quotes')
    if not str(value).strip() or not str(value).isprintable():
        raise ValueError('one line of text')
    return str(value)


def label(value: Any) -> str:
    """Read text that is short enough to name a folder."""
    if len(text(value).encode()) > 80:
        raise ValueError('at most 80 characters')
    return text(value).strip()


def path(value: Any) -> str:
    """Read a path, and make it absolute."""
    try:
        return str(Path(text(value)).expanduser().absolute())
    except RuntimeError:
        raise ValueError('a path; no user has that home folder') from None


def topic(value: Any) -> str:
    """Read the name of a topic."""
    name = text(value).strip()
    if not _ROS_NAME.fullmatch(name) or len(name) > 200:
        raise ValueError('a ROS name of letters, digits, _ and /, such as /robot1/odom')
    return name


def namespace(value: Any) -> str:
    """Read a namespace, without its outer slashes. `/` is the root."""
    name = text(value).strip().strip('/')
    return topic(name) if name else ''


def structure(value: Any) -> str:
    """Read `auto`, or effects from a list or from text such as `friction+offset`."""
    written = '+'.join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    return 'auto' if written.strip().lower() == 'auto' else effects.describe(effects.parse(written))


def axes(value: Any) -> tuple[str, ...]:
    """Read axes from a list, or from text such as `x,yaw`."""
    written = ','.join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    names = re.findall(r'[^\s,\[\]\'"]+', written.lower())
    if not names or not set(names) <= set(ALL_AXES):
        raise ValueError(f'some of {", ".join(ALL_AXES)}, such as x,yaw')
    return tuple(axis for axis in ALL_AXES if axis in names)
