"""The odometry's and the sensors' estimates against the truth of seeded robots in rooms.

With `-rP`, the slow tests print the figures of docs/odometry.md.
"""

import math
from dataclasses import replace

import numpy as np
import pytest
from room_logs import SCANS, SENSORS, SIZES, Tally, calibrate, checks, errors, without_transform
from rooms import Truth, drive
from slow_variants import mostly_slow, seeds

LIMITS = {
    **{f'odometry.{key}': 0.003 for key in SIZES},
    **{f'sensors.scan.{key}': 0.005 for key in ('x', 'y', 'yaw')},
    'sensors.scan.time_offset': 0.003,
    'sensors.imu.gyro_bias': 0.0005,
    'sensors.imu.gyro_scale': 0.003,
}


def assert_accurate(calibration, truth, *sections):
    found = errors(calibration, truth)
    wanted = {name: most for name, most in LIMITS.items() if name.startswith(sections)}
    assert {name: found[name] for name, most in wanted.items() if abs(found[name]) > most} == {}


@seeds(1, 200)
@pytest.mark.parametrize('tracks', [SENSORS, SCANS], ids=['all', 'scans'])
def test_a_minute_in_a_furnished_room_gives_wheels_and_sensors(tracks, count):
    tally = Tally()
    for seed in range(count):
        truth = Truth.drawn(seed)
        result = calibrate(drive(seed, truth).only(*tracks))
        assert_accurate(result, truth, *result.sections)
        assert 'drift' in checks(result.odometry, 'pass')
        assert result.sensors.scan.error_after < result.sensors.scan.error_before
        tally.add(result, truth)
    print(tally)
    if count > 1:
        assert 0.9 <= tally.overall <= 0.99
        assert min(map(np.mean, tally.held.values())) >= 0.9


@seeds(1, 200)
def test_a_healthy_robot_passes(count):
    results = [calibrate(drive(seed, Truth()).only(*SENSORS)) for seed in range(count)]
    passed = np.mean([{one.verdict for one in r.sections.values()} == {'pass'} for r in results])
    print(f'{passed:.1%} pass')
    assert passed >= 0.95


@seeds(3, 200)
def test_motion_capture_gives_the_wheels_though_its_marker_and_clock_are_off(count):
    tally = Tally()
    for seed in range(count):
        truth = Truth.drawn(seed)
        run = drive(seed, truth, beams=4)
        tally.add(calibrate(run.only('joints', 'reference')), truth)
    print(tally)
    assert max(max(tally.errors[f'odometry.{key}']) for key in SIZES) < 0.005
    assert count < 200 or 0.9 <= tally.overall <= 0.99


@pytest.mark.parametrize(
    ('change', 'options'),
    mostly_slow(
        [
            ({'upside_down': True, 'yaw': 3.0, 'time_offset': -0.35}, {'rate': 5}),
            ({'yaw': -1.6, 'time_offset': 0.9}, {}),
            ({}, {'sweep': -1}),
            ({}, {'sweep': 0}),
            ({}, {'room': 'round'}),
            ({}, {'speed': 1.0, 'turn_rate': 2.5}),
        ],
        ({'upside_down': True, 'yaw': 3.0, 'time_offset': -0.35}, {'rate': 5}),
        ({}, {'room': 'round'}),
    ),
    ids=str,
)
def test_a_lidar_is_found_however_it_is_mounted_and_swept(change, options):
    truth = replace(Truth.drawn(1), **change)
    result = calibrate(without_transform(drive(1, truth, **options).only(*SCANS)))
    assert_accurate(result, truth, 'odometry', 'sensors.scan')
    assert result.sensors.scan.upside_down == truth.upside_down
    assert ('sweep' in checks(result.sensors.scan, 'pass')) == ('sweep' in options)


@pytest.mark.parametrize(
    ('factor', 'up', 'scale', 'words'),
    [
        (-1, -1, 1, ''),
        (-1, 1, -1, 'turns against'),
        (math.degrees(1), 1, math.degrees(1), 'Degrees'),
    ],
)
def test_a_gyro_may_be_upside_down_reversed_or_in_degrees(factor, up, scale, words):
    truth = Truth(gyro_bias=0.001)
    log = drive(2, truth, beams=4, slip=0).only('odometry', 'gyro', 'reference')
    gyro = replace(log.gyro, rates=factor * log.gyro.rates, up=up)
    imu = calibrate(replace(log, gyro=gyro)).sensors.imu
    assert imu.gyro_scale.value == pytest.approx(scale, rel=0.003)
    assert imu.gyro_bias.value / factor == pytest.approx(0.001, abs=5e-4)
    assert imu.gyro_noise.value / abs(factor) == pytest.approx(0.005, rel=0.1)
    assert imu.upside_down == (up < 0)
    assert words in checks(imu).get('gyro_scale', '')
    assert bool(checks(imu)) == bool(words)


@pytest.mark.parametrize(
    ('driving', 'unknown', 'words'),
    mostly_slow(
        [('straight', 'turn_ratio', 'turns as well'), ('spins', 'speed_ratio', 'Drive straight')],
        ('straight', 'turn_ratio', 'turns as well'),
    ),
)
def test_what_was_not_driven_stays_open_and_the_check_says_what_to_drive(driving, unknown, words):
    result = calibrate(drive(0, Truth.drawn(0), driving=driving, seconds=20).only(*SENSORS))
    assert math.isinf(getattr(result.odometry, unknown).high)
    assert math.isinf(result.odometry.separation.high)
    assert words in checks(result.odometry)['coverage']


def test_in_open_space_the_gyro_gives_the_turns_and_the_scans_say_why_they_do_not():
    run = drive(0, Truth(separation=0.33), room='open', seconds=30)
    result = calibrate(run.only(*SENSORS))
    assert result.odometry.turn_ratio.value == pytest.approx(0.3 / 0.33, rel=0.003)
    assert math.isinf(result.odometry.speed_ratio.high)
    assert 'radius was not checked' in checks(result.odometry, 'pass')['distance']
    assert 'within range of walls' in checks(result.sensors.scan, 'fail')['measure']
    assert calibrate(run.only(*SCANS)).verdict == 'fail'


def test_the_twists_variance_is_that_of_its_noise_or_of_its_slip():
    def variance(slip):
        runs = (drive(seed, Truth(), beams=4, slip=slip) for seed in range(6))
        results = (calibrate(run.only('odometry', 'reference')).odometry for run in runs)
        return np.mean([one.twist_variance_yaw.value for one in results])

    # Each wheel's angle is rounded to 1/650 rad, and differenced over 0.02 s.
    rounding = 4 / 12 * (0.05 / 650 / 0.3 / 0.02) ** 2
    assert rounding < variance(0.0) < 3 * rounding
    # Two wheels slip by 0.01 m per root metre, at about 0.12 m/s each.
    assert variance(0.01) == pytest.approx(2 * 0.01**2 * 0.12 / 0.3**2 / 0.02, rel=0.35)


def test_a_measure_of_another_robot_is_refused_and_spares_the_others():
    log = drive(0, Truth(), beams=4).only('odometry', 'gyro', 'reference')
    result = calibrate(replace(log, reference=drive(1, Truth(), beams=4).log.reference))
    assert result.odometry.sources == ('/imu',)
    assert '/mocap does not follow the odometry' in checks(result.odometry)['measure']


@pytest.mark.parametrize('x', [0.0, 0.03])
def test_spins_in_the_middle_of_a_round_room_leave_the_turns_to_the_gyro(x):
    run = drive(0, Truth(separation=0.33, x=x), room='centred', driving='spins', seconds=20)
    alone = calibrate(run.only(*SCANS)).odometry
    assert alone.verdict == 'fail'
    assert 'round room' in checks(alone, 'fail')['coverage']
    found = calibrate(run.only(*SENSORS)).odometry.turn_ratio
    assert (found.value, found.high - found.value) == pytest.approx((0.3 / 0.33, 0.018), abs=0.005)


def test_the_robots_own_body_in_the_scan_is_not_taken_for_the_room():
    truth = Truth.drawn(3)
    log = drive(3, truth, rate=5).only(*SCANS)
    ranges, random = log.scans.ranges.copy(), np.random.default_rng(0)
    body = np.arange(360) % 120 < 58
    ranges[:, body] = random.normal(0.17, 0.002, ranges[:, body].shape)
    ranges[random.random(ranges.shape) < 0.3] = np.nan
    result = calibrate(replace(log, scans=replace(log.scans, ranges=ranges)))
    assert_accurate(result, truth, 'odometry', 'sensors.scan')


def test_wheel_angles_that_come_once_a_second_are_not_used():
    log = drive(0, Truth(), beams=4).only('odometry', 'joints', 'reference')
    angles = {name: one[::50] for name, one in log.joints.angles.items()}
    log = replace(log, joints=replace(log.joints, times=log.joints.times[::50], angles=angles))
    odometry = calibrate(log).odometry
    assert not odometry.from_wheel_angles
    assert odometry.left_radius.value == pytest.approx(0.05, rel=0.003)
    assert 'too slowly' in calibrate(replace(log, odometry=None)).reasons[0]
