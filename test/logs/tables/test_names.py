"""Everyday names of columns, poses, and tables with no header."""

import json
import shlex

import bags
import numpy as np
import pytest
from loggers import ARC, POSE, check_arc, long_rows, wide
from sheets import FORWARD, HEADING, TURN, refusal, save, text

from sysid_ros import read_log
from sysid_ros.cli import parser
from sysid_ros.cli.log_options import log_options
from sysid_ros.cli.main import main
from sysid_ros.workflows.fleet.fitting import jobs_for

X, Y = POSE['x'], POSE['y']


@pytest.mark.parametrize(
    'names',
    [
        'cmd_v,cmd_omega,v,omega',
        'v_cmd,w_cmd,v,w',
        'cmd_x,cmd_yaw,vel_x,yaw_rate',
        'cmd_x,cmd_w,vel_x,vel_yaw',
        'cmd_x,cmd_yaw,vel_x,angular_z',
        'cmd_v,cmd_omega,linear_x,angular_z',
        'cmd_linear_x,cmd_angular_z,v,omega',
        'Target Speed,Target Yaw Rate (rad/s),Speed,Yaw Rate (rad/s)',
        'cmd_linear,cmd_angular,odom_linear,odom_angular',
    ],
)
def test_everyday_names_give_both_axes(tmp_path, names):
    check_arc(read_log(save(tmp_path, wide(f'time,{names}', *ARC.values()))))


def test_files_of_v_and_omega_are_told_apart_by_their_names(tmp_path):
    seen = save(tmp_path, wide('t,v,omega', 0.9 * FORWARD, 0.9 * TURN), 'b.csv')
    log = read_log(seen, save(tmp_path, wide('t,v,omega', FORWARD, TURN), 'cmd.csv'))
    check_arc(log)
    assert 'The commands are taken from v and omega' in str(bags.details(log))
    sent = save(tmp_path, wide('t,v,omega', FORWARD, TURN), 'a.csv')
    assert 'Nothing tells whether' in refusal(sent, seen)


def test_everyday_names_never_replace_evident_ones(tmp_path):
    seen = save(
        tmp_path, wide('t,target_speed,v,vel_x,vel_yaw', X, Y, ARC['vel_x'], ARC['vel_yaw'])
    )
    check_arc(read_log(seen, save(tmp_path, wide('t,cmd_x,cmd_yaw', FORWARD, TURN), 'a.csv')))


@pytest.mark.parametrize('names', ['z,w', 'n,omega [rpm]', 'omega,yaw_rate'])
def test_an_unclear_turn_rate_is_left_out_with_a_warning(tmp_path, names):
    log = read_log(save(tmp_path, wide(f'time,cmd_x,cmd_yaw,vel_x,{names}', *ARC.values(), X)))
    assert 'yaw is left out' in str(bags.details(log))


@pytest.mark.parametrize(
    ('names', 'columns'),
    [
        ('x,y,yaw', (X, Y, HEADING)),
        ('pos_x,pos_y,theta', (X, Y, HEADING + 2 * np.pi * (HEADING < 0.5))),
        ('X [mm],Y [mm],Heading [deg]', (1000 * X, 1000 * Y, np.degrees(HEADING))),
        ('x_mm,y_mm,yaw_deg', (1000 * X, 1000 * Y, np.degrees(HEADING))),
        ('x,y,qz,qw', (X, Y, np.sin(HEADING / 2), np.cos(HEADING / 2))),
    ],
)
def test_a_pose_stands_in_for_the_velocities(tmp_path, names, columns):
    both = wide(f'time,cmd_x,cmd_yaw,{names}', FORWARD, TURN, *columns)
    check_arc(read_log(save(tmp_path, both)), 1)
    sent = save(tmp_path, wide('time,v,omega', FORWARD, TURN), 'a.csv')
    check_arc(read_log(save(tmp_path, wide(f'time,{names}', *columns)), sent), 1)


@pytest.mark.parametrize(('name', 'values'), [('cmd_w [rpm]', TURN), ('cmd_w', ['1 rad/s'] * 80)])
def test_a_command_that_cannot_be_used_is_reported(tmp_path, name, values):
    content = wide(f'time,cmd_v,{name},v,w', FORWARD, values, FORWARD, TURN)
    assert f'{name} is left out' in str(bags.details(read_log(save(tmp_path, content))))


def test_a_heading_alone_gives_the_turn_rate(tmp_path):
    content = wide('time,cmd_x,cmd_yaw,vel_x,theta', FORWARD, TURN, FORWARD, HEADING)
    (segment,) = read_log(save(tmp_path, content)).segments
    np.testing.assert_allclose(segment.velocities['yaw'][[10, 60]], [0.5, -0.3])


def test_a_heading_in_degrees_must_say_so(tmp_path):
    for names in ('x,y,heading', 'vel_x,n,heading'):
        content = wide(f'time,cmd_x,cmd_yaw,{names}', FORWARD, TURN, X, Y, np.degrees(HEADING))
        assert "as in 'heading [deg]'" in refusal(save(tmp_path, content))


def test_positions_without_a_heading_are_no_pose(tmp_path):
    assert 'no evident velocities' in refusal(save(tmp_path, wide('t,cmd_x,x,y', FORWARD, X, Y)))


def pair(folder, above=('', ''), delimiter=' \t '):
    contents = (wide('', *own, delimiter=delimiter) for own in ((FORWARD, TURN), POSE.values()))
    return [save(folder, a + b, f'{n}.dat') for a, b, n in zip(above, contents, 'ab', strict=True)]


def test_the_refusal_of_tables_with_no_header_has_options_to_paste(tmp_path):
    whole = save(tmp_path, wide('', FORWARD, TURN, *POSE.values()))
    long = save(tmp_path, text(long_rows({'cmd_x': FORWARD, 'cmd_yaw': TURN} | POSE)), 'long.csv')
    for paths in (pair(tmp_path), [whole], [long]):
        words = shlex.split(refusal(*paths).rpartition(': ')[2])
        check_arc(read_log(*paths, columns=words[1::2]), 1)


def test_columns_are_named_in_any_form(tmp_path):
    path, names = save(tmp_path, wide('', X, *ARC.values())), ['time', '_', *ARC]
    for columns in (', '.join(names), names, [names], [','.join(names)]):
        check_arc(read_log(path, columns=columns))
    check_arc(read_log(save(tmp_path, wide('a,b,c,d,e,f', X, *ARC.values())), columns=names))


def test_names_go_to_the_tables_that_lack_them(tmp_path):
    check_arc(read_log(*pair(tmp_path, ('t,cmd_x,cmd_yaw\n', ''), ','), columns='t,x,y,yaw'), 1)


def test_wrong_names_are_refused(tmp_path):
    paths = pair(tmp_path)
    assert 'b.dat has 4 columns, and --columns t,v,w names 3' in refusal(*paths, columns='t,v,w')
    assert 'given 3 times for 2 tables' in refusal(*paths, columns=['t,v,w'] * 3)
    assert 'holds no names' in refusal(*paths, columns=[1, 2])
    assert '--columns does not apply' in refusal(tmp_path, columns='t,v,w')


@pytest.mark.parametrize('delimiter', [' ', ' \t ', ','])
def test_a_comment_above_the_rows_may_name_them(tmp_path, delimiter):
    title = '# The log of one robot\n'
    above = ('# time [s]  v [m/s]  omega [rad/s]\n', '# Time [s] x [m] y [m] heading [rad]\n')
    paths = pair(tmp_path, [title + line for line in above], delimiter)
    check_arc(read_log(*paths), 1)


def test_columns_keep_their_numbers_under_a_comment(tmp_path):
    path = save(tmp_path, '# time u y\n' + wide('', FORWARD, TURN))
    (segment,) = read_log(path, time='1', command='2', velocity='3').segments
    np.testing.assert_array_equal(segment.velocities['x'], TURN)


@pytest.mark.parametrize('verb', ['fit', 'validate', 'monitor', 'identify'])
def test_every_command_that_reads_logs_takes_columns(verb):
    words = [verb, 'a', 'b', '--columns', 't,v', '--columns', 't,x']
    options, given = parser.parse(parser.build('sysid', verb), words)
    assert log_options(options, given)['columns'] == ['t,v', 't,x']


def test_each_log_of_a_fleet_gets_its_own_names():
    for columns, expected in ((['t,v', 't,x'], [['t,v'], ['t,x']]), (['t,v'], [['t,v']] * 2)):
        jobs = jobs_for(['a', 'b'], {'columns': columns}, {})
        assert [job.sources['columns'] for job in jobs] == expected


def test_identify_takes_columns_for_any_plant(tmp_path, capsys):
    u = np.random.default_rng(0).normal(size=400)
    path = save(tmp_path, text(zip(np.arange(400) / 10, u, np.roll(u, 1), strict=True)))
    flags = shlex.split('--columns t,a,b --input a --output b --methods arx --json')
    assert main(['identify', str(path), *flags]) == 0
    assert json.loads(capsys.readouterr().out)['verdict'] != 'fail'
