"""A small drive, written out as each tool and each spreadsheet would."""

from datetime import datetime, timedelta

import numpy as np
import pytest

from sysid_ros import read_log
from sysid_ros.errors import InputError

TABLE = 'time,cmd_x,vel_x\n10.0,1,0\n10.1,1,0.5\n10.2,-1,0.75\n10.3,-1,0.25\n'
EPOCH = 1_800_000_000  # s


def save(folder, content, name='log.csv'):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def refusal(*paths, **options):
    with pytest.raises(InputError) as caught:
        read_log(*paths, **options)
    assert str(caught.value).isprintable()
    return str(caught.value)


def text(rows, delimiter=','):
    return ''.join(delimiter.join(map(str, row)) + '\n' for row in rows)


def drive(seed, count=60, step=20):
    """Whole milliseconds, commands and velocities."""
    random = np.random.default_rng(seed)
    commands = np.repeat(random.uniform(-2, 2, count // 5 + 1), 5)[:count].round(3)
    return np.arange(count) * step, commands, random.normal(commands, 0.1).round(4)


def plain(seed, count=60):
    times, commands, velocities = drive(seed, count)
    return text([('time', 'cmd_x', 'vel_x'), *zip(times / 1000, commands, velocities, strict=True)])


def _dated(form, start=datetime(2026, 1, 31, 23, 59, 59, 500_000)):
    def write(ms):
        moment = start + timedelta(milliseconds=ms)
        return moment.strftime(form.replace('%f', f'{moment.microsecond // 1000:03}'))

    return write


# How a time in ms may be written, under which name. The dates run over midnight.
CLOCKS = [
    ('time', lambda ms: ms / 1000),
    ('Time (s)', lambda ms: f'{ms / 1000:.6e}'),
    ('timestamp', lambda ms: f'{EPOCH + ms / 1000:.3f}'),
    ('t', lambda ms: ms),
    ('time_ms', lambda ms: ms),
    ('Time [µs]', lambda ms: ms * 1000),
    ('time', lambda ms: 5_000_000 + ms * 1000),
    ('time', lambda ms: 10**9 + ms * 10**6),
    ('TIME', lambda ms: EPOCH * 1000 + ms),
    ('time', lambda ms: EPOCH * 10**6 + ms * 1000),
    ('stamp', lambda ms: EPOCH * 10**9 + 123 + ms * 10**6),
    ('time (min)', lambda ms: ms / 60_000),
    ('time', lambda ms: 46_381.5 + ms / 86_400_000),
    ('time', _dated('%Y-%m-%dT%H:%M:%S.%fZ')),
    ('time', _dated('%Y-%m-%d %H:%M:%S.%f+05:30')),
    ('Date', _dated('%d.%m.%Y %H:%M:%S.%f')),
    ('time', _dated('%m/%d/%Y %I:%M:%S.%f %p')),
    ('time', _dated('%m/%d/%y %H:%M:%S.%f', datetime(2026, 3, 4, 23, 59, 59, 500_000))),
    ('time', _dated('%d/%m/%Y %H:%M:%S.%f', datetime(2026, 3, 4, 23, 59, 59, 500_000))),
    ('time', _dated('%d-%b-%Y %H:%M:%S.%f')),
    ('time', _dated('%H:%M:%S.%f')),
    ('time', _dated('%M:%S.%f')),
]


def as_saved(seed):
    """The drive of this seed in a random mixture of the forms that people save."""
    random = np.random.default_rng([seed, 1])

    def pick(*choices):
        return choices[random.integers(len(choices))]

    name, clock = CLOCKS[seed % len(CLOCKS)]
    delimiter, comma, quoted = (
        pick(',', ';', '\t', '|'),
        pick(False, True),
        pick(False, False, True),
    )
    names = [
        name,
        *pick(('cmd_x', 'vel_x'), ('CMD X', 'Vel-X (m/s)'), ('command', 'speed')),
        'note',
    ]
    times, commands, velocities = (column.tolist() for column in drive(seed))
    note = pick('', 'ok', 'left, then right', 'two\nlines', 'a 5" wheel')
    rows = []
    for ms, command, velocity in zip(times, commands, velocities, strict=True):
        cells = [str(clock(ms)), str(command), str(velocity)]
        if comma:
            cells = [','.join(cell.rsplit('.', 1)) for cell in cells]
        rows.append([*cells, note])
    rows = pick(rows, rows, rows[::-1])
    order = random.permutation(4)
    rows = [[row[place] for place in order] for row in (names, *rows)]
    for _ in range(pick(0, 0, 3)):
        rows.insert(random.integers(1, len(rows)), pick([], [''] * 4, rows[0], ['# a remark']))
    above = pick([], [['Run 7']], [['Robot', 'Husky', '', ''], ['Rate', '50', '', ''], []])
    below = pick([], [[], ['Exported by hand']])

    def quote(cell):
        needed = quoted or any(mark in cell for mark in (delimiter, '"', '\n'))
        return '"' + cell.replace('"', '""') + '"' if needed else cell

    content = text([map(quote, row) for row in (*above, *rows, *below)], delimiter)
    content = pick(content, content.rstrip('\n')).replace('\n', pick('\n', '\r\n', '\r'))
    return content.encode(pick('utf-8', 'utf-8-sig', 'utf-16', 'cp1252', 'utf-32'))


# A robot on an arc, at 20 Hz. Messages are pairs of a field's path and its value.
NS = EPOCH * 10**9 + np.arange(80) * 50_000_000
FORWARD = np.repeat([0.2, 0.4, 0.1, 0.3], 20)
TURN = np.repeat([0.5, -0.3], 40)
HEADING = np.cumsum(TURN) * 0.05
PLACE = np.cumsum(FORWARD * np.exp(1j * (HEADING - TURN * 0.025))) * 0.05


def _fields(prefix, parts, values):
    return [(f'{prefix}.{part}', float(value)) for part, value in zip(parts, values, strict=True)]


def message(kind, row):
    """The fields of a message in their order. Odometry measures 0.9 of what is commanded."""
    scale = 0.9 if kind == 'Odometry' else 1
    twist = _fields('linear', 'xyz', (scale * FORWARD[row], 0, 0))
    twist += _fields('angular', 'xyz', (0, 0, scale * TURN[row]))
    half = HEADING[row] / 2
    pose = _fields('position', 'xyz', (PLACE[row].real, PLACE[row].imag, 0))
    pose += _fields('orientation', 'xyzw', (0, 0, np.sin(half), np.cos(half)))
    header = [('header.stamp', int(NS[row])), ('header.frame_id', 'odom')]

    def under(prefix, fields):
        return [(f'{prefix}.{name}', value) for name, value in fields]

    covariance = [(f'covariance{place}', 0.0) for place in range(36)]
    return {
        'Twist': twist,
        'TwistStamped': header + under('twist', twist),
        'PoseStamped': header + under('pose', pose),
        'Odometry': [
            *header,
            ('child_frame_id', 'base_link'),
            *under('pose', under('pose', pose) + covariance),
            *under('twist', under('twist', twist) + covariance),
        ],
    }[kind]


def _split_stamp(fields, seconds, fraction):
    if fields[0][0] != 'header.stamp':
        return fields
    whole, part = divmod(fields[0][1], 10**9)
    return [(f'header.stamp.{seconds}', whole), (f'header.stamp.{fraction}', part), *fields[1:]]


def _headed(rows):
    return text([[name for name, _ in rows[0]], *([value for _, value in row] for row in rows)])


def rostopic(kind):
    return _headed(
        [
            [('%time', ns), *((f'field.{name}', value) for name, value in message(kind, row))]
            for row, ns in enumerate(NS)
        ]
    )


def bagpy(kind):
    return _headed(
        [
            [('Time', ns / 1e9), *_split_stamp(message(kind, row), 'secs', 'nsecs')]
            for row, ns in enumerate(NS)
        ]
    )


def ros2_echo(kind, before=lambda ns: ()):
    return text(
        [*before(ns), *(value for _, value in _split_stamp(message(kind, row), 'sec', 'nanosec'))]
        for row, ns in enumerate(NS)
    )


def plotjuggler(**kinds):
    """One row for each message, with the cells of the other topics empty."""
    rows = [
        {'__time': f'{ns / 1e9:.6f}'}
        | {
            f'/{topic}/{name.replace(".", "/")}': value
            for name, value in _split_stamp(message(kind, row), 'sec', 'nanosec')
            if not isinstance(value, str)
        }
        for row, ns in enumerate(NS)
        for topic, kind in kinds.items()
    ]
    names = ['__time', *sorted({name for row in rows for name in row} - {'__time'})]
    return text([names, *([row.get(name, '') for name in names] for row in rows)])
