"""What robot_localization is told to fuse."""

from dataclasses import replace

import pytest
from exports import export, flat, imu, merge, near, odometry, parameters, sensed, undetermined

from sysid_ros.data.sensor_log import Mounting

GOOD = sensed(odometry(), imu=imu())
UPRIGHT = Mounting((0.0,) * 6, 'base_link', (0.0,) * 6)


def config(*entries):
    return [index in entries for index in range(15)]


def test_a_file_of_its_own_fuses_the_velocities_and_names_the_covariances(tmp_path, capsys):
    assert flat(export(tmp_path, GOOD, 'ekf')) == {
        'two_d_mode': True,
        'odom_frame': 'odom',
        'world_frame': 'odom',
        'base_link_frame': 'base_footprint',
        'odom0': '/base/odom',
        'odom0_config': config(6, 7, 11),
        'imu0': '/imu',
        'imu0_config': config(11),
    }
    err = capsys.readouterr().err
    assert 'needs [0.00013, 0.00013, 1.0, 1.0, 1.0, 0.0013]' in err
    assert 'need 0.00011 on the diagonal of angular_velocity_covariance' in err
    assert 'enable_odom_tf' in err


def test_a_gyro_on_its_side_is_fused_in_its_own_frame_and_its_topic_stays_text(tmp_path):
    topic = '/imu"\nx: $(command id)'
    out = export(tmp_path, sensed(imu=imu(axis='y', topic=topic, frame=topic)), 'ekf')
    assert (flat(out)['imu0'], flat(out)['imu0_config']) == (topic, config(10))
    assert '$(' not in out.read_text()


@pytest.mark.parametrize(
    ('calibration', 'words'),
    [
        (sensed(odometry(), imu=imu(gyro_bias=near(0.01))), 'subtract 0.01000 rad/s'),
        (sensed(odometry(turn=1.1), imu=imu(gyro_scale=near(1.05))), 'divide by 1.0500'),
        (sensed(odometry(), imu=imu(gyro_scale=undetermined(57.3))), 'degrees and radians'),
        (sensed(odometry(), imu=imu(gyro_bias=undetermined(0.0))), 'not determined'),
        (sensed(odometry(), imu=imu(upside_down=True, logged=UPRIGHT)), 'which way up'),
        (sensed(odometry(gyro_heading=True), imu=imu()), 'hold this gyro already'),
    ],
)
def test_a_gyro_that_could_spoil_the_heading_is_not_fused(tmp_path, capsys, calibration, words):
    assert 'imu0' not in flat(export(tmp_path, calibration, 'ekf'))
    assert words in capsys.readouterr().err


def test_a_biased_gyro_is_fused_where_the_wheels_slip_more(tmp_path):
    calibration = sensed(odometry(turn_noise=0.1), imu=imu(gyro_bias=near(0.01)))
    assert flat(export(tmp_path, calibration, 'ekf'))['imu0'] == '/imu'


def test_a_merge_adds_only_what_the_filter_lacks(tmp_path):
    camera = {'odom0': '/camera/odom', 'odom0_config': config(0, 1), 'world_frame': 'map'}
    mine = parameters('filter', **camera, odom1='odom', odom1_config=config(5, 6))
    other = parameters('navsat_transform', delay=3.0)
    out = merge(tmp_path, GOOD, 'ekf', 'jazzy', mine + other)
    added = {'odom1_config': config(5, 6, 7), 'imu0': '/imu', 'imu0_config': config(11)}
    assert flat(out) == flat(tmp_path / 'mine.yaml') | added
    assert out.read_text().endswith(other)
    assert merge(tmp_path, GOOD, 'ekf', 'jazzy', out.read_text()).read_text() == out.read_text()
    values = flat(merge(tmp_path, GOOD, 'ekf', 'jazzy', parameters('filter', **camera)))
    assert (values['odom1'], values['odom1_config']) == ('/base/odom', config(6, 7, 11))


@pytest.mark.parametrize(
    ('more', 'words'),
    [
        ({'imu0': 'imu/data', 'imu0_config': config(5)}, 'imu0 is kept, but'),
        ({'imu0': 'imu', 'imu0_config': '$(var fields)'}, 'not 15 switches'),
        ({'odom0': 'remapped'}, 'may be the same odometry'),
        ({'odom0': 'other', 'odom0_config': config(0), 'odom2': 'idle'}, 'not in use'),
    ],
)
def test_a_working_filter_is_left_as_it_is(tmp_path, capsys, more, words):
    biased = sensed(odometry(), imu=imu(gyro_bias=near(0.01)))
    mine = parameters('ekf', **{'odom0': '/base/odom', 'odom0_config': config(6, 7, 11)} | more)
    assert merge(tmp_path, biased, 'ekf', 'jazzy', mine).read_text() == mine
    assert words in capsys.readouterr().err


def test_a_file_without_a_filter_and_a_filters_own_output_are_refused(tmp_path, capsys):
    merge(tmp_path, GOOD, 'ekf', 'jazzy', parameters('amcl', alpha1=0.2), status=2)
    assert 'no node for ekf' in capsys.readouterr().err
    filtered = replace(GOOD, log={'origin': {'odom_topic': '/odometry/filtered'}})
    export(tmp_path, filtered, 'ekf', status=2)
    assert "filter's own output" in capsys.readouterr().err
