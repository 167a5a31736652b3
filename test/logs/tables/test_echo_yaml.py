"""The YAML that `ros2 topic echo` and `rostopic echo` print."""

import re

import bags
import numpy as np
import pytest
from loggers import LOST, check_arc, dump, echo, nested
from sheets import FORWARD, TABLE, TURN, refusal, save

from sysid_ros import read_log
from sysid_ros.logs.tables import echo_yaml

SENT, SEEN = echo('TwistStamped'), echo('Odometry')
NOTICE = 'me@robot:~$ ros2 topic echo /odom\nWARNING: topic [/odom] is not published yet\n'


def ros1(kind):
    content = echo(kind, None, stamp=('secs', 'nsecs')).replace('header:\n', 'header: \n  seq: 5\n')
    return re.sub(r'nsecs: (\d+)', lambda found: f'nsecs: {found[1]:>9}', content)


FORMS = {
    'plain': lambda: (SENT, SEEN),
    'flow': lambda: (echo('TwistStamped', True), echo('Odometry', True)),
    'ROS 1': lambda: (ros1('TwistStamped'), ros1('Odometry')),
    'message info': lambda: (echo('Twist', timed=True), echo('Odometry', timed=True)),
    'truncated': lambda: (SENT, SEEN.replace('  - 0.0\n' * 34, "  - '...'\n")),
    'no arrays': lambda: (SENT, SEEN.replace('\n' + '  - 0.0\n' * 36, " '<array type: d[36]>'\n")),
    'notices': lambda: (SENT + '^C', NOTICE + SEEN.replace('---\n', '---\n' + LOST, 3) + LOST),
    'Windows': lambda: (SENT.replace('\n', '\r\n').encode('utf-16'), '\ufeff' + SEEN),
    'no last mark': lambda: (SENT.removesuffix('\n'), '---\n' + SEEN.removesuffix('---\n')),
}


@pytest.mark.parametrize('form', FORMS)
def test_echoed_messages_give_the_log(tmp_path, monkeypatch, form):
    monkeypatch.setattr(echo_yaml, 'BLOCK', 500)
    sent, seen = FORMS[form]()
    log = read_log(save(tmp_path, seen, 'b.txt'), save(tmp_path, sent, 'a.yaml'))
    check_arc(log)
    assert log.dropped == {}


def test_a_message_that_is_cut_off_gives_no_wrong_number(tmp_path):
    sent = save(tmp_path, SENT, 'a.yaml')
    last = SEEN.rindex('z: -0.27')
    for size in (last - 700, last - 30, last + 4, last + 7):
        log = read_log(sent, save(tmp_path, SEEN[:size]))
        np.testing.assert_allclose(log.segments[0].velocities['yaw'], 0.9 * TURN[:-1])
        assert log.dropped == {'cut off': 1}


def test_damaged_messages_are_counted(tmp_path):
    seen = SEEN[100:].replace('x: 0.36000000000000004', 'x: [', 5).replace('z: 0.45', 'z: .nan', 1)
    log = read_log(save(tmp_path, SENT, 'a.yaml'), save(tmp_path, seen))
    assert log.dropped['malformed'] == 6
    assert 'line 1: a message is damaged or of another type (6 in all)' in str(bags.details(log))


def test_steering_commands_are_read(tmp_path):
    def drive(row):
        fields = {'steering_angle': float(TURN[row] / 2), 'speed': float(FORWARD[row]), 'jerk': 0.0}
        return dump({'header': nested('TwistStamped', row)['header'], 'drive': fields}) + '---\n'

    log = read_log(save(tmp_path, ''.join(map(drive, range(80))), 'a.yaml'), save(tmp_path, SEEN))
    np.testing.assert_array_equal(log.segments[0].commands['steer'], TURN / 2)
    np.testing.assert_array_equal(log.segments[0].commands['x'], FORWARD)


def test_bare_twists_say_how_to_record_them(tmp_path):
    paths = save(tmp_path, echo('Twist'), 'cmd.yaml'), save(tmp_path, SEEN)
    assert 'no time. Record them with `ros2 topic echo --include-message-info`' in refusal(*paths)


def test_the_yaml_parser_runs_once_for_a_topic(tmp_path, monkeypatch):
    calls, parse = [], echo_yaml.parse_yaml
    monkeypatch.setattr(echo_yaml, 'parse_yaml', lambda *own: calls.append(0) or parse(*own))
    read_log(save(tmp_path, SENT, 'a.yaml'), save(tmp_path, SEEN))
    assert len(calls) == 2


def test_a_table_under_a_few_lines_of_yaml_is_still_a_table(tmp_path):
    content = '---\ndata: today\n---\n' + TABLE
    assert len(read_log(save(tmp_path, content)).segments[0].times) == 4


def test_the_limits_are_kept(tmp_path, monkeypatch):
    aliases = ''.join(f'a{n + 1}: &a{n + 1} [{f"*a{n}, " * 9}]\n' for n in range(9))
    for content, said in (
        (f'header: &a0 [1]\n{aliases}---\n', 'no message with numbers'),
        (f'header: {"[" * 5000}\n---\n', 'nested more than 32 deep'),
        ('header: !!python/name:os.getpid\n---\n', 'is not read'),
        ('header: 1\n' * 120_000, 'a message of over 1 MB'),
        ('header: {}\n---\n', 'no message with numbers'),
    ):
        assert said in refusal(save(tmp_path, content))
    monkeypatch.setattr(echo_yaml, 'MAX_TEMPLATES', 2000)
    varied = ''.join(f'data: a{n}\n---\n' for n in range(99))
    assert 'differ in more than their numbers' in refusal(save(tmp_path, varied))
