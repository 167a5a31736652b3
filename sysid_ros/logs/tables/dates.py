"""A column of dates or times of day, as nanoseconds."""

import re
from datetime import date

import numpy as np

from sysid_ros.logs.clock import SECOND
from sysid_ros.logs.records import Integers, Mask
from sysid_ros.logs.tables.cells import MAX_CELL, CellKind, Column, kind

_DAY = 86_400
_MONTHS = ('jan', 'feb', 'mar', 'apr', 'may', 'jun', 'jul', 'aug', 'sep', 'oct', 'nov', 'dec')
_MOMENT = re.compile(
    rf"^[ \t']*(?:(?:([\w ,./-]{{1,{MAX_CELL}}}?)[ T_]+)?"
    r'(?:(\d{1,3}):)?(\d{1,3}):(\d\d)(?:[.,:](\d{1,9})\d*)?'
    r' ?([AP]M)? ?(?:Z|UTC|GMT)?([-+]\d\d(?::?\d\d)?)?[ \t]*|(.*))$',
    re.MULTILINE | re.IGNORECASE | re.ASCII,
)
_REMEDY = 'Give a time such as 2026-12-25 10:00:00.125, or a number of seconds.'


def are_dates(column: Column) -> bool:
    """Whether a column of time holds dates or times of day, and not numbers."""
    return bool(column.blocks) and bool(
        re.search(r'\d:\d|\d[-/.]\d+[-/.]\d\d(?:\d\d)?\b', column.blocks[0])
    )


def read_dates(column: Column) -> tuple[Integers, Mask]:
    """Return the times, and which cells have one. Without a zone, a date is taken as UTC."""
    days: dict[str, int] = {'': 0}  # each spelling of a day, numbered
    parts, short = [], True
    for first, block in column:
        found = _MOMENT.findall(block)
        for row, fields in enumerate(found):
            if fields[7] and kind(fields[7]) is not CellKind.BLANK:
                raise column.fault(first + row, _REMEDY)
        day, hour, minute, second, fraction, noon, zone, _ = zip(*found, strict=True)
        hours, minutes, seconds = (_whole(cells) for cells in (hour, minute, second))
        half = np.array([text.upper() for text in noon])
        hours = np.where(half == '', hours, hours % 12 + 12 * (half == 'PM'))
        offsets = {text: _offset(text) for text in set(zone)}
        seconds += 3600 * hours + 60 * minutes - np.array([offsets[text] for text in zone])
        within = seconds * SECOND + _whole(tuple(text.ljust(9, '0') for text in fraction))
        numbers = [days.setdefault(text, len(days)) for text in day]
        parts.append(np.array([within, numbers, list(map(bool, second))], np.int64))
        short &= not any(hour)
    times, spelling, filled = np.concatenate(parts, axis=1)
    timed = filled > 0
    if len(days) == 1:
        # A time of day starts again at midnight, and minutes with seconds at the hour.
        period = (3600 if short else _DAY) * SECOND
        steps = np.diff(times[timed], prepend=times[timed][:1])
        times[timed] -= period * np.cumsum(np.sign(steps) * (np.abs(steps) > 0.9 * period))
        return times, timed
    if (undated := timed & (spelling == 0)).any():
        raise column.fault(int(undated.argmax()), 'Other rows have a date. Give each row one.')
    # 01/02 may be January or February. A log is short, so the right reading spans the least.
    readings = [[_day(text, order) for text in days][1:] for order in ('dmy', 'mdy', 'ymd')]
    whole = [[n for n in reading if n is not None] for reading in readings if None not in reading]
    if not whole:
        unread = max(reading.index(None) for reading in readings) + 1
        raise column.fault(int((spelling == unread).argmax()), _REMEDY)
    return times + np.array([0, *min(whole, key=np.ptp)])[spelling] * _DAY * SECOND, timed


def _whole(cells: tuple[str, ...]) -> Integers:
    return np.fromiter((int(cell or 0) for cell in cells), np.int64, len(cells))


def _offset(zone: str) -> int:
    """Seconds by which a zone such as +01:00 is ahead of UTC."""
    digits = zone[1:].replace(':', '').ljust(4, '0')
    return (3600 * int(digits[:2]) + 60 * int(digits[2:])) * (-1 if zone[:1] == '-' else 1)


def _day(text: str, order: str) -> int | None:
    """Days since 1970. `order` is how to read three numbers that do not start with the year."""
    text = text.lower()
    if match := re.fullmatch(r'(\d{1,4}) days?,?', text):
        return int(match[1])
    numbers = re.findall(r'\d+', text)
    if len(numbers) == 1 and len(numbers[0]) == 8:
        numbers = [numbers[0][:4], numbers[0][4:6], numbers[0][6:]]
    if numbers and len(numbers[0]) == 4:
        order = 'ymd'
    if months := [str(place + 1) for place, name in enumerate(_MONTHS) if name in text]:
        numbers.insert(1, months[0])
        order = order.replace('mdy', 'dmy')
    if len(numbers) != 3:
        return None
    year, month, day = (int(numbers[order.index(part)]) for part in 'ymd')
    year += 2000 * (year < 100)
    try:
        return (date(year, month, day) - date(1970, 1, 1)).days if 1899 <= year <= 2100 else None
    except (ValueError, OverflowError):
        return None
