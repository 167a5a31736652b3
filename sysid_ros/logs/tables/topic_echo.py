"""Name the columns of `ros2 topic echo --csv`, which writes no header, by the shape of a row."""

import re
from functools import cache

from sysid_ros.messages import MessageType, Role, message_type, types_for

_FLOAT = r'(?:[-+]?(?:[\d.]+(?:[eE][-+]?\d+)?|nan|inf))'
_FRAME = r'(?!None$)(?:[A-Za-z_/][\w/.:-]*|<string length: <\d+>>|)'
_WHOLE = r'-?\d{1,10}'


@cache
def _cell_patterns(kind: MessageType, arrays: bool) -> list[tuple[str, str]]:
    """Return each cell's name and pattern. Without `arrays` (--no-arr), an array is one cell."""
    stamp = ('header.stamp.sec', 'header.stamp.nanosec') if kind.frames else ()
    cells = [(name, _WHOLE) for name in stamp] + [(name, _FRAME) for name in kind.frames]
    for name in kind.doubles:
        if not name.endswith(']'):
            cells.append((name, _FLOAT))
        elif arrays:
            cells.append(('', _FLOAT))
        elif name.endswith('[0]'):
            cells.append(('', '<array type: .*>'))
    return cells


def field_names(row: list[str]) -> list[str] | None:
    """Return the field name of each cell, if the row is a command or odometry of a known type."""
    cells = [cell.strip() for cell in row]
    kinds = map(message_type, dict.fromkeys(types_for(Role.ODOMETRY) + types_for(Role.COMMAND)))
    shapes = [_cell_patterns(k, arrays) for k in kinds if k.doubles for arrays in (True, False)]
    for fields in sorted(shapes, key=len, reverse=True):  # a short one fits the end of a long one
        extra = len(cells) - len(fields)
        if extra >= 0 and (before := _before(cells[:extra])) is not None:
            pairs = zip(fields, cells[extra:], strict=True)
            if all(re.fullmatch(pattern, cell) for (_, pattern), cell in pairs):
                return before + [name for name, _ in fields]
    return None


def _before(cells: list[str]) -> list[str] | None:
    """Name what stands before the message, or return None if it is nothing known."""
    if not cells:
        return []
    if len(cells) == 1:  # a shell has put the date before each line
        return ['time'] if re.fullmatch(r'\d{10,19}(?:[.,]\d+)?', cells[0]) else None
    # With --include-message-info: when it was sent, when received, then fields that vary with
    # the release. A middleware that lacks one of the two times writes 0.
    sent, received = (bool(re.fullmatch(r'\d{11,19}', cell)) for cell in cells[:2])
    if received and (sent or cells[0] == '0'):
        return ['', 'time [ns]', *[''] * (len(cells) - 2)]
    return ['time [ns]', *[''] * (len(cells) - 1)] if sent and cells[1] == '0' else None
