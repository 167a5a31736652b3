"""Several logs in one fit."""

import shutil

import bags
import numpy as np
import pytest
from bags import event
from sheets import TABLE, bagpy, drive, plain, refusal, save

from sysid_ros import read_log


def bag(folder, seed, *others):
    robot = bags.drive(4.0, rate=25, seed=seed)
    return bags.write(folder / f'bag{seed}', bags.merged(robot.sent(), robot.seen(), *others))


def run(folder, seed, *others, reference=None, **settings):
    topics = {'cmd_topic': '/cmd_vel', 'odom_topic': '/odom', 'reference_topic': reference}
    told = [
        event('start', 0, settings=settings, **topics),
        event('phase', 3, phase='validate'),
        event('end', 4, outcome='done'),
    ]
    return bag(folder, seed, told, *others)


def test_bags_tables_and_pairs_follow_each_other_in_the_order_given(tmp_path):
    pair = [save(tmp_path, bagpy(kind), f'{kind}.csv') for kind in ('Twist', 'Odometry')]
    groups = [[save(tmp_path, plain(1))], pair, [bag(tmp_path, 2)]]
    for order in (groups, groups[::-1]):
        log = read_log(*(path for group in order for path in group))
        end = -1.0
        for group, segment, origin in zip(order, log.segments, log.origin['logs'], strict=True):
            (alone,) = read_log(*group).segments
            assert origin['path'] == ' and '.join(map(str, group))
            assert origin['begins'] == pytest.approx(end + 1)
            np.testing.assert_array_equal(segment.times, alone.times + origin['begins'])
            np.testing.assert_array_equal(
                segment.command_times, alone.command_times + origin['begins']
            )
            np.testing.assert_array_equal(segment.velocities['x'], alone.velocities['x'])
            end = max(segment.times[-1], segment.command_times[-1])


def test_pairs_are_matched_in_their_order(tmp_path):
    sent, seen = [], []
    for seed in (1, 2):
        rows = [line.split(',') for line in plain(seed).splitlines()]
        sent.append(save(tmp_path, ''.join(f'{t},{u}\n' for t, u, _ in rows), f'u{seed}.csv'))
        seen.append(save(tmp_path, ''.join(f'{t},{v}\n' for t, _, v in rows), f'v{seed}.csv'))
    for paths in ([*sent, *seen], [seen[0], sent[0], sent[1], seen[1]]):
        for seed, segment in zip((1, 2), read_log(*paths).segments, strict=True):
            np.testing.assert_array_equal(segment.commands['x'], drive(seed)[1])
            np.testing.assert_array_equal(segment.velocities['x'], drive(seed)[2])
    assert 'v2.csv has no evident commands' in refusal(sent[0], *seen)


def test_options_apply_to_the_logs_that_can_use_them(tmp_path):
    table = save(tmp_path, plain(1).replace('cmd_x', 'u'))
    log = read_log(bag(tmp_path, 2), table, command='u', odom_topic='/odom')
    assert len(log.segments) == 2


def test_dropped_samples_add_up_and_findings_name_their_log(tmp_path):
    paths = [save(tmp_path, plain(n) + '9.0,1,\n' * n + '9' * (n == 2), f'{n}.csv') for n in (1, 2)]
    log = read_log(*paths)
    assert log.dropped == {'no velocity': 3, 'cut off': 1, 'duplicate command': 1}
    assert bags.details(log) == [
        ('warn', f'{paths[1]}: 2.csv is cut off in line 64, which is left out.')
    ]
    assert log.origin['format'] == 'table'


def test_data_given_twice_is_used_once_and_warned_of(tmp_path):
    table, folder = save(tmp_path, plain(1, 200)), bag(tmp_path, 2)
    short = save(tmp_path, TABLE, 'short.csv')
    for first, again in (
        (table, table),
        (short, shutil.copy(short, tmp_path / 'copy.csv')),
        (table, save(tmp_path, ''.join(plain(1, 200).splitlines(True)[:90]), 'part.csv')),
        (folder, bags.storage_file(folder)),
    ):
        for paths in ((first, again), (again, first)):
            log = read_log(*paths)
            (segment,) = log.segments
            np.testing.assert_array_equal(segment.times, read_log(first).segments[0].times)
            ((verdict, detail),) = bags.details(log)
            assert (verdict, 'so it is used once' in detail) == ('warn', True)


def test_only_the_last_logs_validation_is_held_out(tmp_path):
    first, last = run(tmp_path, 1, dt=0.1, seed_of=1), run(tmp_path, 2, dt=0.1, seed_of=2)
    log = read_log(first, last)
    assert log.held_out_from == read_log(last).held_out_from + log.origin['logs'][1]['begins']
    assert log.settings == {'dt': 0.1}
    log = read_log(first, bag(tmp_path, 3))
    assert (log.held_out_from, log.settings) == (None, {})


def test_runs_of_different_robots_are_warned_of(tmp_path):
    log = read_log(
        run(tmp_path, 1, name='a', robot='sim'), run(tmp_path, 2, name='b', robot='floor')
    )
    assert 'different robots: a (sim), b (floor)' in str(bags.details(log))


def test_the_reference_covers_the_logs_that_have_it(tmp_path):
    paths = [
        run(
            tmp_path,
            seed,
            bags.drive(4.0, rate=25, seed=seed).seen('/imu', bags.IMU),
            reference='/imu',
        )
        for seed in (1, 2)
    ]
    log = read_log(paths[0], run(tmp_path, 3, reference='/imu'), paths[1])
    spans = [part.times[[0, -1]] for part in log.reference.segments]
    np.testing.assert_allclose(spans, [part.times[[0, -1]] for part in log.segments[::2]])
    assert 'bag3: /imu has no readable message' in str(bags.details(log))
