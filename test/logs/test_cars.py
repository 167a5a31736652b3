"""A car's commands and steering in bags and tables."""

import bags
import numpy as np
import pytest
import sensor_messages as sm
from car_logs import DRIVE, STAMPED, drive
from cars import Car

from sysid_ros import fit, read_log
from sysid_ros.logs.bags import cdr
from sysid_ros.logs.records import Batch, Topic


@pytest.fixture(scope='module')
def run():
    return drive(Car(wheelbase=0.4, steering_gain=0.9), 30)


def quick_fit(path, **arguments):
    return fit(read_log(path), structure='offset', **arguments)


@pytest.mark.parametrize('big', [False, True])
@pytest.mark.parametrize('kind', [DRIVE, STAMPED])
def test_both_types_are_decoded_as_rosbags_decodes_them(run, kind, big):
    typesys = bags.optional('rosbags.typesys')
    store = typesys.get_typestore(typesys.Stores.ROS2_JAZZY)
    fields = ['steering_angle', 'steering_angle_velocity', 'speed', 'acceleration', 'jerk']
    store.register(typesys.get_types_from_msg('\n'.join(f'float32 {f}' for f in fields), DRIVE))
    store.register(typesys.get_types_from_msg('std_msgs/Header h\nAckermannDrive drive', STAMPED))
    sent = run.sent(kind=kind, big=big)[::50]
    ours = cdr.decode(Batch.join(Topic('', kind), [(0, 0, one.data) for one in sent]))
    theirs = [getattr(m := store.deserialize_cdr(one.data, kind), 'drive', m) for one in sent]
    assert ours.twist['x'].tolist() == [one.speed for one in theirs]
    assert ours.twist['steer'].tolist() == [one.steering_angle for one in theirs]


def test_of_a_racecars_topics_the_muxs_output_is_the_command(run, tmp_path):
    others = (run.sent('/drive')[:40], run.sent('/teleop')[:40], run.sent('/cmd_vel', bags.TWIST))
    bags.write(tmp_path / 'bag', bags.merged(run.sent('/ackermann_cmd'), *others, run.seen()))
    assert read_log(tmp_path / 'bag').origin['cmd_topic'] == '/ackermann_cmd'


def test_the_steering_is_read_from_a_pose_alone(run, tmp_path):
    bags.write(tmp_path / 'bag', bags.merged(run.sent(), run.seen(has_twist=False)))
    result = quick_fit(tmp_path / 'bag', wheelbase=0.4)
    assert result.axes['steer'].steady_gain.value == pytest.approx(0.9, rel=0.02)
    assert result.axes['steer'].response_time.value == pytest.approx(0.15, rel=0.1)


def test_a_controllers_name_shows_a_car(run, tmp_path):
    sent = run.sent('/ackermann_steering_controller/reference', bags.TWIST_STAMPED)
    bags.write(tmp_path / 'bag', bags.merged(sent, run.seen()))
    assert list(quick_fit(tmp_path / 'bag').axes) == ['x', 'steer']


@pytest.mark.parametrize('kind', [STAMPED, bags.TWIST])
def test_steering_joints_tell_the_wheelbase_from_the_gain(run, tmp_path, kind):
    bend = np.tan(run.joint)
    left, right = (np.arctan(bend / (1 + side * 0.3 * bend)) for side in (-1, 1))
    joints = [
        sm.joints(t, ['left_steering', 'right_steering', 'rear'], [a, b, t])
        for t, a, b in zip(run.times, left, right, strict=True)
    ]
    bags.write(tmp_path / 'bag', bags.merged(run.sent('/cmd', kind), run.seen(), joints))
    result = quick_fit(tmp_path / 'bag', wheelbase=0.33)
    assert result.base == 'ackermann'
    assert result.axes['steer'].steady_gain.value == pytest.approx(0.9, rel=0.005)
    assert result.odometry.wheelbase.value == pytest.approx(0.4, rel=0.005)
    assert result.odometry.steering_offset.value == pytest.approx(0.04, abs=0.001)


def test_an_outside_measure_shows_the_steering_that_a_vescs_odometry_hides(tmp_path):
    run = drive(Car(reports_command=True, steering_gain=0.85, steering_lag=0.02), speeds=(0.3, 0.8))
    bags.write(tmp_path / 'bag', bags.merged(run.sent(), run.seen(), run.tracked()))
    found = fit(read_log(tmp_path / 'bag', reference_topic='mocap'), wheelbase=0.33).odometry
    assert found.curvature_ratio.value == pytest.approx(0.85, rel=0.02)
    assert found.steering_offset.value == pytest.approx(0.04, abs=0.004)


@pytest.mark.parametrize(
    ('header', 'steering', 'turn', 'has_scale'),
    [
        ('time,cmd_x,cmd_steer,vel_x,vel_yaw', 1, 'rate', True),
        ('Time,cmd_x,Steering (deg),vel_x,yaw rate', 180 / np.pi, 'rate', True),
        ('Time,cmd_x,Steering [radians],vel_x,yaw rate', 1, 'rate', True),
        (
            't,/d/drive/speed,/d/drive/steering_angle,/odom/linear/x,/odom/angular/z',
            1,
            'rate',
            True,
        ),
        ('time,cmd_x,steering_servo,speed,heading', -2.5, 'heading', False),
    ],
)
def test_a_tables_columns_of_steering_are_found(run, tmp_path, header, steering, turn, has_scale):
    turning = run.twists[:, 2] if turn == 'rate' else run.poses[:, 2]
    columns = (run.times, run.speeds, steering * run.angles, run.twists[:, 0], turning)
    np.savetxt(
        tmp_path / 'car.csv', np.column_stack(columns), '%.5f', ',', header=header, comments=''
    )
    result = quick_fit(tmp_path / 'car.csv', wheelbase=0.4)
    gain = 0.9 if has_scale else 0.9 / abs(steering)
    assert result.axes['steer'].steady_gain.value == pytest.approx(gain, rel=0.03)
    assert bool(result.odometry.curvature_ratio) == has_scale


def test_a_guessed_column_of_steering_cannot_fail_the_fit_of_x(run, tmp_path):
    columns = (run.times, run.speeds, run.angles[::-1], run.twists[:, 0], run.twists[:, 1])
    header = 'time,cmd_x,steering,vel_x,omega'
    np.savetxt(
        tmp_path / 'car.csv', np.column_stack(columns), '%.5f', ',', header=header, comments=''
    )
    result = fit(read_log(tmp_path / 'car.csv'), structure='first-order')
    assert (list(result.axes), result.verdict) == (['x'], 'pass')
