"""Parse a column of dates or times of day into nanoseconds.

`strptime` parses each distinct day once, and a pattern takes the time of day. For each row,
`dateutil.parser.parse` would be over ten times slower, drop nanoseconds, and refuse `59:58.2`.
"""

import re
from contextlib import suppress
from datetime import datetime
from itertools import product

import numpy as np

from sysid_ros.data.streams import Integers, Mask
from sysid_ros.logs.clock import SECOND
from sysid_ros.logs.tables.cells import MAX_CELL, CellKind, Column, kind

_DAY = 86_400
# How a date that does not begin with a four-digit year may be meant. A month's name is put first.
_DATE_ORDERS = (
    ('%d %m %Y', '%d %m %y', '%b %d %Y', '%b %d %y'),
    ('%m %d %Y', '%m %d %y', '%b %d %Y', '%b %d %y'),
    ('%y %m %d', '%b %y %d'),
)
_DATE_TIME = re.compile(
    rf"^[ \t']*(?:(?:([\w ,./-]{{1,{MAX_CELL}}}?)[ T_]+)?"
    r'(?:(\d{1,3}):)?(\d{1,3}):(\d\d)(?:[.,:](\d{1,9})\d*)?'
    r' ?([AP]M)? ?(?:Z|UTC|GMT)?([-+]\d\d(?::?\d\d)?)?[ \t]*|(.*))$',
    re.MULTILINE | re.IGNORECASE | re.ASCII,
)
_REMEDY = 'Give a time such as 2026-12-25 10:00:00.125, or a number of seconds.'


def has_dates(column: Column) -> bool:
    """Whether a column of time holds dates or times of day, and not numbers."""
    return bool(column.blocks) and bool(
        re.search(r'\d:\d|\d[-/.]\d+[-/.]\d\d(?:\d\d)?\b', column.blocks[0])
    )


def read_dates(column: Column) -> tuple[Integers, Mask]:
    """Return the times, and which cells have one. Without a zone, a date is taken as UTC."""
    days: dict[str, int] = {'': 0}  # each spelling of a day, numbered
    parts, short = [], True
    for first, block in column:
        found = _DATE_TIME.findall(block)
        for row, fields in enumerate(found):
            if fields[7] and kind(fields[7]) is not CellKind.BLANK:
                raise column.cell_error(first + row, _REMEDY)
        day, hour, minute, second, fraction, noon, zone, _ = zip(*found, strict=True)
        hours, minutes, seconds = (_whole(cells) for cells in (hour, minute, second))
        meridiem = np.array([text.upper() for text in noon])
        hours = np.where(meridiem == '', hours, hours % 12 + 12 * (meridiem == 'PM'))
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
        raise column.cell_error(int(undated.argmax()), 'Other rows have a date. Give each row one.')
    # 01/02 may be January or February. A log is short, so the right reading spans the least.
    readings = [[_parse_day(text, order) for text in days][1:] for order in _DATE_ORDERS]
    whole = [[n for n in reading if n is not None] for reading in readings if None not in reading]
    if not whole:
        unread = max(reading.index(None) for reading in readings) + 1
        raise column.cell_error(int((spelling == unread).argmax()), _REMEDY)
    return times + np.array([0, *min(whole, key=np.ptp)])[spelling] * _DAY * SECOND, timed


def _whole(cells: tuple[str, ...]) -> Integers:
    return np.fromiter((int(cell or 0) for cell in cells), np.int64, len(cells))


def _offset(zone: str) -> int:
    """Seconds by which a zone such as +01:00 is ahead of UTC."""
    digits = zone[1:].replace(':', '').ljust(4, '0')
    return (3600 * int(digits[:2]) + 60 * int(digits[2:])) * (-1 if zone[:1] == '-' else 1)


def _parse_day(text: str, formats: tuple[str, ...]) -> int | None:
    """Return days since 1970 by the first format that fits, or a duration's count of days."""
    if match := re.fullmatch(r'(\d{1,4}) days?,?', text.lower()):
        return int(match[1])
    text = re.sub(r'(?<!\d)(\d{4})(\d\d)(\d\d)(?!\d)', r'\1 \2 \3', text)
    numbers = ' '.join(number.zfill(2) for number in re.findall(r'\d+', text))
    # Any word may be the month. The others, such as a weekday, are passed over.
    spellings = [f'{word[:3]} {numbers}' for word in re.findall('[A-Za-z]+', text)]
    for spelling, form in product([*spellings, numbers], ('%Y %m %d', '%b %Y %d', *formats)):
        with suppress(ValueError):
            day = datetime.strptime(spelling, form)
            day = day.replace(year=2000 + day.year % 100) if '%y' in form else day
            return (day - datetime(1970, 1, 1)).days if 1899 <= day.year <= 2100 else None
    return None
