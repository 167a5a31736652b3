"""Whatever is done to a table, it gives a sound log or one line of error."""

import tracemalloc

import numpy as np
import pytest
from loggers import ARC, POSE, echo, long_rows, motor_tests, sysid_json, wide, wpilog
from sheets import (
    FORWARD,
    TABLE,
    TURN,
    as_saved,
    bagpy,
    plain,
    plotjuggler,
    ros2_echo,
    rostopic,
    save,
    text,
)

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
OTHER_FORMS = [
    [text([('time', 'name', 'value'), *long_rows(ARC | POSE)[:150]])],
    [text([('time', 'name', 'value'), *long_rows({'cmd_v': FORWARD} | POSE, 1e-5)[:150]])],
    [wide('cmd_time,cmd_x,vel_time,vel_x', FORWARD, np.arange(80) / 25, FORWARD)],
    [wide('t,v,w', FORWARD, TURN), '# t x y theta\n' + wide('', *POSE.values())],
    [wide('t,cmd_v,cmd_w,v,theta', FORWARD, TURN, FORWARD, 9 * POSE['yaw'] / 2 + 5)],
    [echo('TwistStamped')[:3000], echo('Odometry')[:9000]],
    [echo('Twist', True, True)[:3000], echo('PoseStamped', None)[:3000]],
    [sysid_json(motor_tests(0, 0.3))],
    [wpilog({'left': motor_tests(0, 0.3)})],
]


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


def table(seed):
    return EXPORTS[seed // 2 % len(EXPORTS)] if seed % 2 else [as_saved(seed // 2)]


def other_form(seed):
    contents = OTHER_FORMS[seed % len(OTHER_FORMS)]
    return [one if isinstance(one, bytes) else one.encode() for one in contents]


def outcome(folder, seed, form):
    random, contents = np.random.default_rng(seed), form(seed)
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
@pytest.mark.parametrize('form', [table, other_form])
def test_a_damaged_table_is_read_or_refused(tmp_path, count, form):
    assert {outcome(tmp_path, seed, form) for seed in range(count)} == {'read', 'refused'}


def test_columns_that_are_not_chosen_take_no_memory(tmp_path):
    path = save(tmp_path, plain(0, 4000).replace('\n', f',{"x" * 5000}\n'))
    tracemalloc.start()
    try:
        assert len(read_log(path).segments[0].times) == 4000
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 4
    finally:
        tracemalloc.stop()
