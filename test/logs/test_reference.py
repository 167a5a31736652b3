"""A reference in a bag: its types, its own clock, and its choice."""

import json
from dataclasses import replace

import bags
import numpy as np
import pytest
from bags import IMU, ODOMETRY, POSE_STAMPED, TWIST_STAMPED

from sysid_ros import InputError, fit, read_log
from sysid_ros.cli.main import main

GRIP = 0.8
WHEELS = bags.drive()
TRUE = bags.drive(rate=125, gain=0.9 * GRIP)


def robot(odom_topic='/odom'):
    noise = np.random.default_rng(0).normal(0, 0.005, WHEELS.velocities.shape)
    return bags.merged(WHEELS.sent(), WHEELS.seen(odom_topic, twists=WHEELS.velocities + noise))


def sensor(kind, topic='/truth', *, twist=True, offset=-1234.5):
    """At 31 Hz, on a clock of its own, with a bias, in a turned frame, over a jittery network."""
    rng = np.random.default_rng(1)
    true = replace(TRUE, **{k: getattr(TRUE, k)[::4] for k in ('times', 'velocities', 'poses')})
    place = (true.poses[:, 0] + 1j * true.poses[:, 1]) * np.exp(2j) + 5
    poses = np.column_stack([place.real, place.imag, true.poses[:, 2] + 2])
    twists = true.velocities + rng.normal((0, 0, 0.04), 0.005, poses.shape)
    return true.seen(
        topic,
        kind,
        received=np.maximum.accumulate(true.times + rng.exponential(0.03, len(place))),
        stamps=true.times + offset,
        twists=twists * twist,
        poses=poses + rng.normal(0, 0.0005, poses.shape),
    )


def run(*streams, **fields):
    start = bags.event('start', 0, cmd_topic='/cmd_vel', odom_topic='/odom', **fields)
    return bags.merged([start], *streams, [bags.event('end', 20, outcome='done')])


def assert_found(axis):
    assert axis.speed_ratio.value == pytest.approx(GRIP, abs=0.01)
    assert axis.reference_steady_gain.value == pytest.approx(0.9 * GRIP, abs=0.01)
    assert axis.reference_response_time.value == pytest.approx(0.45, abs=0.015)
    assert axis.steady_gain.value == pytest.approx(0.9, abs=0.01)


@pytest.mark.parametrize(
    ('kind', 'twist'),
    [
        (IMU, True),
        pytest.param(IMU, False, marks=pytest.mark.slow),
        (ODOMETRY, True),
        pytest.param(ODOMETRY, False, marks=pytest.mark.slow),
        (POSE_STAMPED, False),
        (TWIST_STAMPED, True),
    ],
)
def test_the_reference_of_a_run_is_put_on_its_clock(tmp_path, kind, twist):
    messages = run(robot(), sensor(kind, twist=twist), reference_topic='/truth')
    log = read_log(bags.write(tmp_path / 'bag', messages))
    assert log.origin['reference_topic'] == '/truth'
    assert log.origin['clock_offset'] == pytest.approx(0, abs=0.001)
    axes = fit(log).axes
    for name in ['yaw'] if kind == IMU else axes:
        assert_found(axes[name])


@pytest.mark.parametrize('offset', [0, 1e6])
def test_on_simulated_time_the_sensor_may_follow_either_clock(tmp_path, offset):
    messages = run(robot(), sensor(IMU, offset=offset), reference_topic='/truth', sim_time=True)
    assert_found(fit(read_log(bags.write(tmp_path / 'bag', messages)), axes=['yaw']).axes['yaw'])


def test_the_reference_follows_a_jump_of_time(tmp_path):
    once = bags.merged(robot(), sensor(IMU))
    log = read_log(bags.write(tmp_path / 'bag', once + once), reference_topic='truth')
    for own, outside in zip(log.segments, log.reference.segments, strict=True):
        assert outside.times[[0, -1]] == pytest.approx(own.times[[0, -1]], abs=0.1)
    assert len(log.segments) == 2


def test_the_command_takes_it_and_never_mistakes_it_for_the_odometry(tmp_path, capsys):
    messages = bags.merged(robot('/wheels'), sensor(ODOMETRY, '/odom'))
    bag = bags.write(tmp_path / 'bag', messages)
    assert main(['fit', str(bag), '--reference-topic', 'odom', '--json']) == 0
    captured = capsys.readouterr()
    document = json.loads(captured.out)
    assert document['log']['origin']['odom_topic'] == '/wheels'
    factors = [one['value'] for one in document['wheel_factors'].values()]
    assert factors == pytest.approx([1, GRIP, GRIP], abs=0.015)
    assert document['odometry']['speed_ratio']['value'] == pytest.approx(GRIP, abs=0.015)
    assert 'less than its odometry says' in captured.err


@pytest.mark.parametrize('messages', [[], [bags.Message('/truth', IMU, bags.ns(1), b'junk')]])
def test_a_run_whose_reference_is_missing_still_gets_its_fit(tmp_path, messages):
    bag = bags.write(tmp_path / 'bag', run(robot(), messages, reference_topic='/truth'))
    result = fit(read_log(bag), axes=['x'])
    assert result.axes['x'].steady_gain.value == pytest.approx(0.9, abs=0.01)
    (reason,) = result.reasons
    assert '/truth has no readable message' in reason


def test_a_wrong_choice_is_refused(tmp_path):
    others = [*sensor(IMU, '/a/imu')[:3], *sensor(IMU, '/b/imu')[:3]]
    bag = bags.write(tmp_path / 'bag', run(robot(), others, reference_topic='/a/imu'))
    for name, message in (
        ('mocap', 'has no topic mocap'),
        (
            'cmd_vel',
            'a topic of Imu or Odometry or PoseStamped or PoseWithCovarianceStamped or Twist',
        ),
        ('odom', 'no outside measure'),
        ('imu', 'several topics'),
    ):
        with pytest.raises(InputError, match=message):
            read_log(bag, reference_topic=name)
    (tmp_path / 'log.csv').write_text('time,cmd_x,vel_x\n')
    with pytest.raises(InputError, match='--reference-topic does not apply'):
        read_log(tmp_path / 'log.csv', reference_topic='imu')


def test_the_reference_of_a_run_may_be_fitted_as_its_odometry(tmp_path):
    messages = run(robot(), sensor(POSE_STAMPED), reference_topic='/truth')
    assert read_log(bags.write(tmp_path / 'bag', messages), odom_topic='/truth').reference is None
