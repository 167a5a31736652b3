"""The twist, checked against the pose."""

from dataclasses import replace

import bags
import numpy as np
import pytest

from sysid_ros import fit, read_log
from sysid_ros.data.streams import Stream
from sysid_ros.errors import InputError
from sysid_ros.logs.odometry import body_velocities
from sysid_ros.logs.records import ReadReport

ROBOT = bags.drive()
AXES = ('x', 'y', 'yaw')


def noisy(values, deviation, seed=0):
    return values + np.random.default_rng(seed).normal(0, deviation, values.shape)


def in_world_frame(robot):
    world = robot.velocities[:, 0] * np.exp(1j * robot.poses[:, 2])
    return np.column_stack([world.real, world.imag, robot.velocities[:, 2]])


def commands_of(robot):
    return {
        axis: lambda times, levels=levels: np.interp(times, robot.command_times, levels)
        for axis, levels in zip(('x', 'yaw'), robot.commands.T[::2], strict=True)
    }


def read(tmp_path, robot=ROBOT, source=None, **faults):
    faults.setdefault('poses', noisy(robot.poses, 0.001, 1))
    messages = bags.merged(robot.sent(), robot.seen(**faults))
    return read_log(
        bags.write(tmp_path / 'bag', messages), odom_topic='odom', velocity_source=source
    )


@pytest.mark.parametrize('rate', [10, 50, 250])
@pytest.mark.parametrize('fault', [None, 'world frame', 'empty'])
def test_each_fault_is_told_from_a_healthy_robot_despite_noise_and_spikes(rate, fault):
    for seed in range(8):
        robot = bags.drive(rate=rate, seed=seed)
        twists = noisy(in_world_frame(robot) if fault else robot.velocities, 0.05, seed)
        twists *= fault != 'empty'
        twists[77] = 140
        poses, none = noisy(robot.poses, 0.001, seed + 100), np.zeros(len(twists), int)
        columns = (dict(zip(AXES, values.T, strict=True)) for values in (twists, poses))
        report = ReadReport()
        body_velocities(
            Stream('/odom', none, none, none, *columns), robot.times, commands_of(robot), report
        )
        assert set(report.findings) == {None: set(), 'empty': {'x', 'yaw'}}.get(fault, {'x'}), seed
        for (check,) in report.findings.values():
            assert check.verdict == 'pass'
            assert fault in check.detail


def test_a_world_frame_twist_is_rotated(tmp_path):
    (segment,) = read(tmp_path, twists=in_world_frame(ROBOT)).segments
    np.testing.assert_allclose(segment.velocities['x'], ROBOT.velocities[:, 0], atol=1e-5)
    np.testing.assert_allclose(segment.velocities['y'], 0, atol=2e-3)
    assert segment.positions == {}


@pytest.mark.parametrize('empty', [0, np.nan])
def test_an_empty_twist_gives_way_to_the_pose_axis_by_axis(tmp_path, empty):
    turned = ROBOT.poses.copy()
    place = (turned[:, 0] + 1j * turned[:, 1]) * np.exp(3j)  # the heading now wraps at pi
    turned = np.column_stack([place.real, place.imag, turned[:, 2] + 3])
    log = read(tmp_path, twists=ROBOT.velocities * [1, 1, empty], poses=turned)
    (segment,) = log.segments
    assert list(segment.positions) == list(log.findings) == ['yaw']
    np.testing.assert_allclose(segment.positions['yaw'], turned[:, 2], atol=1e-9)
    assert np.isnan(segment.velocities['yaw'][0])
    np.testing.assert_allclose(segment.velocities['yaw'][1:], np.diff(turned[:, 2]) * 50, atol=1e-5)
    np.testing.assert_array_equal(segment.velocities['x'], ROBOT.velocities[:, 0])
    assert log.dropped == {}


@pytest.mark.parametrize('kind', [bags.ODOMETRY, bags.POSE_STAMPED])
def test_travel_from_a_noisy_pose_does_not_wander(tmp_path, kind):
    (segment,) = read(tmp_path, kind=kind, twists=0 * ROBOT.velocities).segments
    speed = ROBOT.velocities[:, 0]
    travel = np.concatenate([[0], np.cumsum(speed[1:] + speed[:-1]) / 100])
    np.testing.assert_allclose(segment.positions['x'], travel, atol=0.007)


def test_a_pose_that_jumps_or_is_missing_is_not_differenced(tmp_path):
    poses = noisy(ROBOT.poses, 0.001)
    poses[600:, 0] += 2
    poses[200:203] = np.nan
    log = read(tmp_path, twists=0 * ROBOT.velocities, poses=poses)
    assert [len(segment.times) for segment in log.segments] == [597, 400]
    assert log.dropped == {'non-finite pose': 3}
    assert all(np.abs(segment.velocities['x'][1:]).max() < 0.6 for segment in log.segments)


@pytest.mark.parametrize('pose', [(0, 0, 0), (0, 0, None), (np.nan, np.nan, np.nan)])
@pytest.mark.filterwarnings('error')
def test_without_a_pose_the_twist_stands(tmp_path, pose):
    log = read(tmp_path, poses=[pose] * 1000)
    np.testing.assert_array_equal(log.segments[0].velocities['x'], ROBOT.velocities[:, 0])
    assert (log.dropped, log.findings) == ({}, {})


def test_pose_noise_is_not_taken_for_motion(tmp_path):
    log = read(tmp_path, twists=0 * ROBOT.velocities, poses=noisy(0 * ROBOT.poses, 0.001))
    assert (log.segments[0].positions, log.findings) == ({}, {})


@pytest.mark.parametrize(
    ('factor', 'said'),
    [
        (-1, 'is -1 times the rate of its pose: one of them has the wrong sign.'),
        (57.3, 'is 57.3 times the rate of its pose: the twist seems to be in degrees'),
        (-57.3, 'wrong sign, and the twist seems to be in degrees'),
        (1 / 57.3, 'its pose: the twist seems to be turned into radians twice'),
        (2, 'is 2 times the rate of its pose: a unit, a scale or a frame is wrong'),
    ],
)
def test_a_twist_that_contradicts_the_pose_gives_a_warning(tmp_path, factor, said):
    log = read(tmp_path, twists=ROBOT.velocities * [1, 1, factor], poses=ROBOT.poses)
    ((verdict, detail),) = bags.details(log, 'yaw')
    assert verdict == 'warn'
    assert said in detail
    assert 'The pose is used' in detail
    assert list(log.segments[0].positions) == ['yaw']


@pytest.mark.parametrize(
    ('twist', 'pose', 'source', 'gain', 'said'),
    [
        (0.05, 1, None, 0.9, 'The pose is used, as it is nearer'),
        (0.05, 1, 'twist', 0.045, 'The twist is used, as velocity_source asks'),
        (1, 20, None, 0.9, 'The twist is used, as it is nearer'),
        pytest.param(
            1, -1, None, 0.9, 'The twist is used, as it is nearer', marks=pytest.mark.slow
        ),
        pytest.param(
            1, 20, 'pose', 18, 'The pose is used, as velocity_source asks', marks=pytest.mark.slow
        ),
        (1.2, 1, None, 1.08, 'either may be right'),
    ],
)
def test_the_evidence_or_the_user_chooses_between_twist_and_pose(
    tmp_path, twist, pose, source, gain, said
):
    twists, poses = noisy(ROBOT.velocities, 0.01) * [twist, 1, 1], noisy(ROBOT.poses, 1e-4)
    result = fit(read(tmp_path, source=source, twists=twists, poses=poses * [pose, pose, 1]))
    assert result.axes['x'].steady_gain.value == pytest.approx(gain, rel=0.02)
    assert (result.axes['x'].verdict, result.axes['yaw'].verdict) == ('warn', 'pass')
    assert said in result.reasons[0]


@pytest.mark.parametrize(
    ('source', 'faults', 'said'),
    [
        ('pose', {'kind': bags.TWIST_STAMPED}, 'has no pose'),
        ('twist', {'twists': 0 * ROBOT.velocities}, 'has no twist of x'),
        ('wheels', {}, 'Give auto, twist or pose'),
    ],
)
def test_a_source_that_the_log_lacks_is_refused(tmp_path, source, faults, said):
    with pytest.raises(InputError, match=said):
        read(tmp_path, source=source, **faults)


@pytest.mark.filterwarnings('error')
def test_non_finite_values_are_counted_and_spikes_are_kept(tmp_path):
    twists, commands = ROBOT.velocities.copy(), ROBOT.commands.copy()
    twists[[10, 20, 30, 40], [0, 0, 2, 2]] = np.nan, np.inf, 1e300, 140
    commands[5, 0] = np.nan
    log = read(tmp_path, replace(ROBOT, commands=commands), twists=twists)
    (segment,) = log.segments
    assert log.dropped == {'non-finite velocity': 3, 'non-finite command': 1}
    assert np.flatnonzero(np.isnan(segment.velocities['x'])).tolist() == [10, 20]
    assert segment.velocities['yaw'][40] == 140
    assert log.findings == {}


@pytest.mark.parametrize(('rate', 'window'), [(50, 1), (50, 10), (10, 1), (10, 10), (250, 20)])
def test_the_lag_of_a_rolling_mean_behind_the_pose_is_measured(rate, window):
    for seed in range(4):
        robot = bags.drive(rate=rate, seed=seed)
        kernel, none = np.ones(window) / window, np.zeros(len(robot.times), int)
        twists = noisy(robot.velocities, 0.02, seed)
        twists = np.array([np.convolve(column, kernel)[: len(none)] for column in twists.T])
        twists[2, 77] = 140
        poses = noisy(robot.poses, 0.001, seed + 100).T
        columns = (dict(zip(AXES, values, strict=True)) for values in (twists, poses))
        report = ReadReport()
        body_velocities(
            Stream('/odom', none, none, none, *columns), robot.times, commands_of(robot), report
        )
        if window == 1:
            assert (report.findings, report.origin) == ({}, {'has_twist_and_pose': True})
            continue
        lag = pytest.approx((window - 1) / 2 / rate, rel=0.1, abs=0.012)
        assert report.origin['twist_lag'] == {'x': lag, 'yaw': lag}
        for axis, (check,) in report.findings.items():
            assert check.verdict == 'pass'
            assert f'{report.origin["twist_lag"][axis]:.3f} s behind its pose' in check.detail


def tracked(tmp_path, names, **faults):
    """A short drive on these topics, which are PoseStamped unless they end in `twist` or `odom`."""
    robot, kinds = bags.drive(6.0, rate=10), {'twist': bags.TWIST_STAMPED, 'odom': bags.ODOMETRY}
    streams = [
        robot.seen(name, kinds.get(name.split('/')[-1], bags.POSE_STAMPED), **faults)
        for name in names.split()
    ]
    return read_log(bags.write(tmp_path / 'bag', bags.merged(robot.sent(), *streams)))


@pytest.mark.parametrize(
    ('names', 'chosen'),
    [
        ('/mocap/pose /goal_pose', '/mocap/pose'),
        ('/mocap/twist', '/mocap/twist'),
        ('/mocap/twist /mocap/pose', '/mocap/pose'),
        ('/mocap/pose /odom', '/odom'),
    ],
)
def test_motion_capture_is_chosen_where_it_is_clear(tmp_path, names, chosen):
    log = tracked(tmp_path, names)
    assert log.origin['odom_topic'] == chosen
    (segment,) = log.segments
    assert set(segment.positions) == ({'x', 'yaw'} if 'pose' in chosen else set())
    true = bags.drive(6.0, rate=10).velocities[:, 0]
    true = (true[1:] + true[:-1]) / 2 if 'pose' in chosen else true[1:]
    np.testing.assert_allclose(segment.velocities['x'][1:], true, atol=0.01)
    assert all(verdict == 'pass' for verdict, _ in bags.details(log, 'x'))


@pytest.mark.parametrize(
    ('names', 'said'),
    [('/a/pose /b/pose', '/a/pose, /b/pose. Choose one'), ('/goal_pose', 'no odometry topic')],
)
def test_motion_capture_is_not_guessed(tmp_path, names, said):
    with pytest.raises(InputError, match=said):
        tracked(tmp_path, names)


def test_a_world_frame_twist_with_no_pose_gives_a_warning(tmp_path):
    robot = bags.drive(6.0, rate=10)
    turned = replace(robot, poses=robot.poses + 1)
    ((verdict, detail),) = bags.details(
        tracked(tmp_path, '/mocap/twist', twists=in_world_frame(turned)), 'x'
    )
    assert (verdict, 'may be in the world frame' in detail) == ('warn', True)
