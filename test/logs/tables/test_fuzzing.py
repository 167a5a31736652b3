"""Whatever is done to a table, it gives a sound log or one line of error."""

import tracemalloc

import numpy as np
import pytest
from sheets import TABLE, as_saved, bagpy, plain, plotjuggler, ros2_echo, rostopic, save

from sysid_ros import read_log
from sysid_ros.errors import InputError

SCRAPS = [
    *(bytes([letter]) for letter in b',;\t\n\r"\' .-:e#*[(\0\xff'),
    *(b'nan', b'inf', b'1e308', b'-1e308', b'1e-320', b'9' * 19, b'9' * 30, b'9' * 5000, b'0'),
    *(
        b'time',
        b'cmd_x',
        b'[ns]',
        b' (days)',
        b'12:00:00',
        b'31.12.9999 ',
        b'PM',
        b'1,000',
        b'True',
    ),
    *('−'.encode(), '٣'.encode(), '²'.encode(), '\ufeff'.encode(), '\u2028'.encode(), b'\x1b[2J'),
]
EXPORTS = [
    [write(kind).encode()[:6000] for kind in kinds]
    for write in (rostopic, bagpy, lambda kind: ros2_echo(kind, lambda ns: (ns, ns)), ros2_echo)
    for kinds in (('Twist', 'Odometry'), ('TwistStamped', 'PoseStamped'))
] + [[plotjuggler(cmd='Twist', mocap='PoseStamped').encode()[:6000]], [TABLE.encode()]]


def damaged(content, random):
    for _ in range(random.choice([0, 1, 1, 2, 4, 12])):
        at = int(random.integers(min(len(content), random.choice([60, 10**6])) + 1))
        scrap, length = SCRAPS[random.integers(len(SCRAPS))], int(random.integers(30))
        way = random.integers(6)
        if way == 0:
            content = content[:at]
        elif way == 1:
            content = content.replace(content[at : at + 1 + length % 3] or b'0', scrap[:40])
        elif way == 2:
            content = content[:at] + content[at // 2 :]
        else:
            content = content[:at] + scrap + content[at + length * (way == 3) :]
    return content[:100_000]


def outcome(folder, seed):
    random = np.random.default_rng(seed)
    contents = EXPORTS[seed // 2 % len(EXPORTS)] if seed % 2 else [as_saved(seed // 2)]
    paths = [save(folder, damaged(c, random), f'{n}.csv') for n, c in enumerate(contents)]
    try:
        log = read_log(*paths)
    except InputError as error:
        return 'refused' if str(error).isprintable() and len(str(error)) < 8000 else repr(error)
    for part in log.segments:
        assert all((np.diff(times) > 0).all() for times in (part.times, part.command_times)), seed
        assert all(np.isfinite(values).all() for values in part.commands.values()), seed
        assert not any(np.isinf(values).any() for values in part.velocities.values()), seed
    return 'read'


@pytest.mark.filterwarnings('error')
@pytest.mark.parametrize('count', [120, pytest.param(10_000, marks=pytest.mark.slow)])
def test_a_damaged_table_is_read_or_refused(tmp_path, count):
    assert {outcome(tmp_path, seed) for seed in range(count)} == {'read', 'refused'}


def test_columns_that_are_not_chosen_take_no_memory(tmp_path):
    path = save(tmp_path, plain(0, 4000).replace('\n', f',{"x" * 5000}\n'))
    tracemalloc.start()
    try:
        assert len(read_log(path).segments[0].times) == 4000
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 4
    finally:
        tracemalloc.stop()
