"""The guards on stalls and direction hold where the odometry's noise is near the robot's speed."""

import pytest
from bases import Base
from campaign import with_fault
from rig import drive, floor, slow

from sysid_ros.bases.planar import rotate

NOISY = pytest.mark.parametrize(
    ('noise', 'pose_noise', 'every', 'speed'),
    [
        slow(0.01, 0.001, 1, 0.05),
        slow(0.01, 0.001, 5, 0.1),
        slow(0.05, 0.001, 1, 0.2),
        (0.05, 0.01, 1, 0.2),
    ],
)
SEEDS = pytest.mark.parametrize('seed', [0, *map(slow, range(1, 8))])


@NOISY
@SEEDS
@pytest.mark.parametrize(('gain', 'reason'), [(0, 'not moving'), (-0.9, 'wrong direction')])
def test_a_base_that_never_obeys_is_given_up(noise, pose_noise, every, speed, seed, gain, reason):
    base = Base(gain=gain, noise=noise, pose_noise=pose_noise, seed=seed)
    trace = drive(base, floor(max_speed=speed, axes='x'), every=every)
    assert reason in trace.run.reason
    assert trace.last_motion - trace.started < 10


@NOISY
@SEEDS
def test_only_a_base_that_will_not_reverse_is_finished_forwards(
    noise, pose_noise, every, speed, seed
):
    for refuses in (False, True):
        base = Base(noise=noise, pose_noise=pose_noise, seed=seed)
        base.reverse_limit = speed / 4 if refuses else base.reverse_limit
        run = drive(base, floor(max_speed=speed, axes='x', duration=30), every=every).run
        assert (run.outcome, run.forward_only) == ('done', refuses), run.reason


@SEEDS
def test_a_stall_in_mid_run_is_found_in_noise_as_large_as_the_speed(seed):
    trace = with_fault(Base(noise=0.05, seed=seed), floor(max_speed=0.05, axes='x'), 'stall', 15)
    assert 'not moving' in trace.run.reason
    assert trace.last_motion - trace.started < 35


def test_odometry_that_could_not_show_a_stall_is_refused_with_a_speed_that_works():
    trace = drive(Base(noise=0.1, pose_noise=0.01), floor(max_speed=0.05, axes='x'))
    assert (trace.run.outcome, trace.last_motion) == ('refused', None)
    speed = trace.run.reason.partition('Set max_speed to ')[2].split()[0]
    settings = floor(max_speed=speed, axes='x', duration=20)
    assert drive(Base(noise=0.1, pose_noise=0.01), settings).run.outcome == 'done'


def in_the_world_frame(_, odometry):
    x, y = rotate(*odometry.twist[:2], odometry.pose[2])
    return odometry._replace(twist=(x, y, odometry.twist[2]))


@SEEDS
@pytest.mark.parametrize('heading', [2.0, 3.1])
def test_a_twist_in_the_world_frame_is_no_wrong_direction(heading, seed):
    base = Base(heading=heading, pose_noise=0.004, seed=seed)
    run = drive(base, floor(axes='x', duration=10), spoil=in_the_world_frame).run
    assert run.outcome == 'done', run.reason


@SEEDS
@pytest.mark.parametrize(('gain', 'reason'), [(0.9, 'wrong sign'), (-0.9, 'wrong direction')])
def test_a_contrary_twist_is_blamed_on_the_odometry_unless_the_pose_agrees(gain, reason, seed):
    def contrary(_, odometry):
        return odometry._replace(twist=(-gain / 0.9 * odometry.twist[0], *odometry.twist[1:]))

    trace = drive(Base(gain=gain, heading=1.0, seed=seed), floor(axes='x'), spoil=contrary)
    assert reason in trace.run.reason
    assert trace.last_motion - trace.started < 1.0
