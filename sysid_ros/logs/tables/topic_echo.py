"""`ros2 topic echo --csv` writes no header, so a message is known by the shape of its row."""

import re

_FLOAT = r'(?:[-+]?(?:[\d.]+(?:[eE][-+]?\d+)?|nan|inf))'
_FRAME = r'(?!None$)(?:[A-Za-z_/][\w/.:-]*|<string length: <\d+>>|)'
_WHOLE = r'-?\d{1,10}'


def _floats(prefix: str, parts: str) -> list[tuple[str, str]]:
    return [(prefix + part, _FLOAT) for part in parts]


def _twist(prefix: str) -> list[tuple[str, str]]:
    return _floats(f'{prefix}linear.', 'xyz') + _floats(f'{prefix}angular.', 'xyz')


def _pose(prefix: str) -> list[tuple[str, str]]:
    return _floats(f'{prefix}position.', 'xyz') + _floats(f'{prefix}orientation.', 'xyzw')


_HEADER = [('header.stamp.sec', _WHOLE), ('header.stamp.nanosec', _WHOLE), ('frame_id', _FRAME)]
_ODOMETRY = [
    [
        *_HEADER,
        ('child_frame_id', _FRAME),
        *_pose('pose.pose.'),
        *gap,
        *_twist('twist.twist.'),
        *gap,
    ]
    for gap in ([('', _FLOAT)] * 36, [('', '<array type: .*>')])  # the second is with --no-arr
]
_MESSAGES = [*_ODOMETRY, _HEADER + _pose('pose.'), _HEADER + _twist('twist.'), _twist('')]


def field_names(row: list[str]) -> list[str] | None:
    """Name the cells of an Odometry, a PoseStamped, a TwistStamped or a Twist."""
    cells = [cell.strip() for cell in row]
    for fields in _MESSAGES:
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
