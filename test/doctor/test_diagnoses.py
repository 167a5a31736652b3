"""The doctor on robots with planted faults, driven by a path follower.

With `-rP`, the slow tests print the figures of docs/doctor.md.
"""

import random
import subprocess
from dataclasses import replace

import pytest
from navigation import FAULTS, Navigator, faulty
from slow_variants import mostly_slow

BASES = ('differential', 'skid', 'mecanum', 'ackermann')
SENSORS = ((), ('imu',), ('imu', 'scan'), ('mocap',))
OF_WHEELS = {'encoder_reversed', 'wheel_radius', 'wheel_separation', 'veer', 'zero_covariance'}


@pytest.mark.parametrize('base', mostly_slow(BASES, 'differential'))
def test_a_healthy_robot_has_no_finding(examine, base):
    assert examine(Navigator.healthy(0, base, ('imu', 'scan'))) == {}


@pytest.mark.parametrize(
    'name', mostly_slow(FAULTS, 'encoder_reversed', 'lost_commands', 'gyro_bias', 'clock_offset')
)
def test_a_fault_is_named_first_and_has_its_chart(examine, tmp_path, name):
    found = examine(faulty(0, name), None, f'--out={tmp_path / "out"}')
    assert next(iter(found)) == name
    assert all(found[name][key] for key in ('detail', 'cause', 'remedy', 'effect'))
    assert (tmp_path / 'out' / 'doctor.html').read_text().count('<figure') == len(found)


@pytest.mark.slow
def test_both_of_two_faults_are_named(examine):
    missed = {}
    for seed in range(200):
        draw = random.Random(seed)
        pair = draw.sample(sorted(FAULTS), 2)
        while 'steering_offset' in pair and OF_WHEELS & set(pair):  # a car has other wheels
            pair = draw.sample(sorted(FAULTS), 2)
        if lacking := set(pair) - examine(faulty(seed, *pair)).keys():
            missed[seed] = pair, lacking
    print(200 - len(missed), missed)
    assert len(missed) <= 40


@pytest.mark.slow
@pytest.mark.parametrize('base', BASES)
def test_healthy_robots_seldom_get_a_finding(examine, base):
    robots = (Navigator.healthy(seed, base, SENSORS[seed % 4]) for seed in range(100))
    false = {robot.seed: list(found) for robot in robots if (found := examine(robot))}
    print(false)
    assert len(false) <= 5


@pytest.mark.parametrize(
    ('name', 'changes'),
    mostly_slow(
        [
            ('wheel_radius', {}),
            ('wheel_separation', {}),
            ('veer', {}),
            ('zero_covariance', {}),
            ('scan_mounting', {}),
            ('command_timeout', {}),
            ('command_timeout', {'driver': 'cmd_vel_timeout: 0.0', 'silence': (4, 8)}),
            ('command_timeout', {'driver': 'cmd_vel_timeout: 10.0', 'silence': (4, 8)}),
            ('twist_lag', {'driver': 'velocity_rolling_window_size: 30'}),
            ('steering_offset', {}),
            ('steering_gain', {'base': 'ackermann', 'gains': (1.0, 1.0), 'servo': 0.85}),
            ('oscillation', {}),
            ('limits_mismatch', {'top_speed': 0.2, 'top_accel': 9}),
            ('stopping_distance', {}),
        ],
        ('wheel_separation', {}),
        ('stopping_distance', {}),
    ),
)
def test_the_printed_diff_removes_the_finding(examine, tmp_path, name, changes):
    robot = replace(Navigator.healthy(0), **changes) if changes else faulty(0, name)
    files = robot.write_files(tmp_path / 'mine')
    before = [one.read_text() for one in files]
    diff = examine(robot, files)[name]['diff']
    assert [one.read_text() for one in files] == before
    (file,) = (one for one in files if f'+++ {one}' in diff)
    subprocess.run(['patch', '--quiet', str(file)], input=diff, text=True, check=True)
    assert name not in examine(robot, files)


def test_a_cause_comes_before_its_symptom(examine):
    assert list(examine(replace(Navigator.healthy(0), floor=(0, 0.6)))) == [
        'command_floor',
        'oscillation',
    ]
