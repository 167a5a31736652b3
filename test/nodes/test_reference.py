"""`reference_topic` over real DDS."""

import signal

import pytest
from lab import until
from manual import page

import sysid_ros

pytest.importorskip('rclpy', reason='rclpy is not installed')
from rcl_interfaces.msg import ParameterEvent
from rclpy.parameter import parameter_value_to_python

from sysid_ros.nodes.common.messages import latched

FLOOR = ('calibrate', 'robot:=floor', 'reference_topic:=mocap')


@pytest.mark.slow
def test_a_run_measures_slip_and_publishes_the_wheel_factors(lab, tmp_path):
    lab.robot()
    lab.fixture('tracker', '--travel=0.9', '--turn=0.75')
    run = lab.sysid(*FLOOR, '--duration=16', '--stay', '--out', tmp_path / 'run')
    run.says('stays published')
    assert 'true / odometry speed' in run.stdout
    events = lab.listen(ParameterEvent, '/sysid/parameters', latched())
    parameters = until(lambda: events, 'the parameters')[0].new_parameters
    published = {one.name: parameter_value_to_python(one.value) for one in parameters}
    for key, truth in {
        'x.speed_ratio': 0.9,
        'yaw.speed_ratio': 0.75,
        'yaw.reference_steady_gain': 0.9 * 0.75,
        'odometry.turn_ratio': 0.75,
        'wheel_factors.wheel_separation_multiplier': 0.9 / 0.75,
        'wheel_factors.left_wheel_radius_multiplier': 0.9,
        'wheel_factors.right_wheel_radius_multiplier': 0.9,
    }.items():
        assert published[key] == pytest.approx(truth, rel=0.04), key
        assert published[f'{key}_low'] < published[key] < published[f'{key}_high']
    assert published['yaw.reference_response_time'] == pytest.approx(0.45, rel=0.1)
    manual = page('topics.md') + page('odometry.md')
    keys = {key.split('.')[-1].removesuffix('_low').removesuffix('_high') for key in published}
    assert [key for key in keys if f'`{key}' not in manual] == []
    again = sysid_ros.fit(sysid_ros.read_log(tmp_path / 'run'))
    assert again.wheel_factors == sysid_ros.load(tmp_path / 'run').wheel_factors


@pytest.mark.slow
@pytest.mark.parametrize(
    ('silent', 'cause'), [(True, 'nothing on /mocap'), (False, '/mocap is published by')]
)
def test_a_silent_or_foreign_reference_is_refused_before_moving(lab, silent, cause):
    from std_msgs.msg import String

    robot = lab.robot()
    if silent:
        lab.fixture('tracker', '--silent')
    else:
        lab.node.create_publisher(String, '/mocap', 1)
    run = lab.sysid(*FLOOR)
    assert run.wait() == 3
    assert 'Refused' in run.output
    assert cause in run.output
    assert not any(any(entry['command']) for entry in robot.commands())


def test_the_recorder_alone_finds_its_type_and_says_how_to_fit_it(lab, tmp_path):
    lab.robot('--stamped')
    lab.fixture('tracker')
    lab.fixture('driver', '/cmd_vel')
    recorder = lab.sysid('record', '--reference-topic=mocap', '--out', tmp_path / 'run')

    def recorded():
        try:
            log = sysid_ros.read_log(tmp_path / 'run', reference_topic='mocap')
        except sysid_ros.InputError:
            return None
        # Until the first command is written, it is a log of the odometry and the poses alone.
        return log.segments and log.reference.segments and log.segments[0].commands['x'].any()

    until(recorded, 'commands and poses in the bag')
    recorder.process.send_signal(signal.SIGINT)
    assert recorder.wait() == 0
    assert '--reference-topic /mocap' in recorder.stdout
