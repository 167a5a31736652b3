"""The main job, on the built-in robot over real DDS."""

import json
import os
import signal
import sys
import time

import numpy as np
import pytest
from lab import ROOT, until
from released_graph import assert_released_graph

import sysid_ros

pytest.importorskip('rclpy', reason='rclpy is not installed')
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry
from rcl_interfaces.msg import Log, ParameterEvent
from rcl_interfaces.srv import GetParameters, SetParameters
from rclpy.logging import LoggingSeverity
from rclpy.parameter import Parameter, parameter_value_to_python
from std_srvs.srv import Trigger

from sysid_ros.nodes.common.messages import latched, reliable


def values_of(event):
    return {one.name: parameter_value_to_python(one.value) for one in event.new_parameters}


def without_dates(document):
    axes = {name: axis | {'created': None} for name, axis in document['axes'].items()}
    return document | {'axes': axes, 'created': None, 'revision': None}


def test_the_default_run_finds_the_reference_robot_and_publishes_it(lab, ros_home):
    estimates = lab.listen(ParameterEvent, '/sim/sysid/estimate')
    rosout = lab.listen(Log, '/rosout', latched(100))
    run = lab.sysid('calibrate', '--stay', '--confirm')
    run.says('Waiting for')
    assert_released_graph(
        lab,
        '/sim',
        nodes='calibrator recorder simulator',
        topics='parameters estimate status events diagnostics',
        services='start stop',
    )
    assert lab.call(Trigger, '/sim/sysid/start').success
    run.says('stays published')
    assert 'Verdict: pass' in run.stdout
    assert 'warn' not in run.output.lower()
    assert 'robot:=floor' in run.stdout

    late = lab.listen(ParameterEvent, '/sim/sysid/parameters', latched())
    published = values_of(until(lambda: late, 'the parameters')[0])
    for axis in 'xy':
        assert published[f'{axis}.gain'] == pytest.approx(2.2, rel=0.03)
        assert published[f'{axis}.drag'] == pytest.approx(3.4, rel=0.03)
        assert published[f'{axis}.gain_low'] < published[f'{axis}.gain']
    assert (published['verdict'], published['revision'], published['source']) == ('pass', 1, 'sim')
    assert values_of(estimates[-1])['x.drag'] == pytest.approx(3.4, rel=0.1)
    status = lab.listen(DiagnosticStatus, '/sim/sysid/status', latched())
    assert until(lambda: status, 'the status')[-1].message == 'done'
    manual = (ROOT / 'docs' / 'topics.md').read_text()
    keys = {key.split('.')[-1].removesuffix('_low').removesuffix('_high') for key in published}
    assert [key for key in keys if f'`{key}' not in manual] == []

    change = Parameter('x.gain', value=9.0).to_parameter_msg()
    answer = lab.call(SetParameters, '/sim/sysid/calibrator/set_parameters', parameters=[change])
    assert not answer.results[0].successful
    answer = lab.call(GetParameters, '/sim/sysid/calibrator/get_parameters', names=['x.gain'])
    assert answer.values[0].double_value == published['x.gain']

    script = ROOT / 'examples' / 'stopping_distance.py'
    example = lab.start(sys.executable, script, '--topic=/sim/sysid/parameters', '--speed=0.5')
    assert example.wait() == 0
    assert f'stops in {0.5 * published["x.response_time"]:.3f} m' in example.stdout

    stored = sysid_ros.load(ros_home / 'sysid' / 'sim' / 'calibration.simulated.yaml')
    assert stored.axes['x'].gain.value == published['x.gain']
    client = sysid_ros.Client(lab.node, '/sim/sysid/parameters')
    got, saved = until(lambda: client.calibration, 'the model').axes['x'], stored.axes['x']
    assert got.model == saved.model
    query = ([0], [0.5], [0.1, 1])
    assert (got.predict(*query)[1] == saved.predict(*query)[1]).all()
    assert [one.level for one in rosout if 'Verdict: pass' in one.msg] == [LoggingSeverity.INFO]
    outside = [t for t, _ in lab.node.get_topic_names_and_types() if not t.startswith('/sim/')]
    assert not {'/cmd_vel', '/odom', '/clock', '/diagnostics'} & set(outside)
    run.process.send_signal(signal.SIGINT)
    assert run.wait() == 0


def test_the_bag_holds_every_message_and_gives_the_same_result(lab, tmp_path):
    pytest.importorskip('rosbags')
    from rosbags.highlevel import AnyReader
    from rosbags.typesys import Stores, get_typestore

    odometry = lab.listen(Odometry, '/sim/odom', reliable(10_000))
    run = lab.sysid('calibrate', '--duration=20', '--json', '--out', tmp_path / 'run')
    assert run.wait() == 0, run.output
    result = json.loads(run.stdout)
    assert result == sysid_ros.load(tmp_path / 'run').to_dict()

    read = {}
    store = get_typestore(Stores.ROS2_HUMBLE)
    with AnyReader([tmp_path / 'run' / 'bag'], default_typestore=store) as bag:
        for connection, _, data in bag.messages():
            read.setdefault(connection.topic, []).append(bag.deserialize(data, connection.msgtype))
        assert sum(map(len, read.values())) == bag.message_count

    def by_stamp(messages):
        return {(m.header.stamp.sec, m.header.stamp.nanosec): m for m in messages}

    recorded = by_stamp(read['/sim/odom'])
    times = np.array(sorted(recorded)) @ [1, 1e-9]
    assert np.diff(times) == pytest.approx(0.02)
    assert times[-1] - times[0] > 22
    # The robot may step once more after the run has ended, and nothing answers that.
    events = [json.loads(message.data) for message in read['/sim/sysid/events']]
    (end,) = (divmod(event['time'], 10**9) for event in events if event['event'] == 'end')
    during = {stamp for stamp in recorded if stamp < end}
    assert len(during) > 22 * 50
    assert during <= set(by_stamp(read['/sim/cmd_vel']))
    received = {stamp: m for stamp, m in by_stamp(odometry).items() if stamp in recorded}
    assert len(received) > 100
    for stamp, message in received.items():
        assert recorded[stamp].twist.twist.linear.x == message.twist.twist.linear.x

    again = lab.sysid('fit', tmp_path / 'run' / 'bag', '--json')
    assert again.wait() == 0
    assert without_dates(json.loads(again.stdout)) == without_dates(result)


@pytest.mark.slow
def test_the_result_does_not_depend_on_how_fast_the_robot_is_simulated(lab):
    robot = '--sim-drive=differential --sim-delay=0.13 --sim-rate=20 --sim-time-constant=0.3'
    noise = '--sim-process-noise=0 --sim-sensor-noise=0.01 --duration=20 --json'
    runs = [
        lab.sysid('calibrate', *robot.split(), *noise.split(), f'sim_speed:={speed}', name)
        for speed, name in ((4, '--namespace=slow'), (1000, '--namespace=fast'))
    ]
    assert [run.wait() for run in runs] == [0, 0], runs[0].output + runs[1].output
    slow, fast = (without_dates(json.loads(run.stdout))['axes'] for run in runs)
    assert slow == fast
    assert list(fast) == ['x', 'yaw']
    assert fast['yaw']['delay']['value'] == pytest.approx(0.13, abs=0.01)
    assert fast['yaw']['time_constant']['value'] == pytest.approx(0.3, rel=0.05)


def test_a_failed_fit_publishes_and_stores_nothing(lab, ros_home):
    drowned = ('--sim-steady-gain=0.01', '--sim-process-noise=0.1', '--duration=10', '--stay')
    parameters = lab.listen(ParameterEvent, '/sim/sysid/parameters', latched())
    status = lab.listen(DiagnosticStatus, '/sim/sysid/status', latched())
    run = lab.sysid('calibrate', *drowned, '--sim-rate=20')
    assert run.wait() == 1, run.output
    assert 'Nothing was published' in run.stdout
    until(lambda: status and status[-1].message.startswith('failed: x'), 'the last status')
    assert parameters == []
    assert not list((ros_home / 'sysid' / 'sim').glob('calibration*'))


@pytest.mark.slow
@pytest.mark.parametrize('name', ['SIGINT', 'SIGTERM', 'SIGHUP'])
def test_after_a_run_with_stay_no_signal_publishes_a_command(lab, name):
    commands = lab.listen(TwistStamped, '/sim/cmd_vel', reliable(10_000))
    run = lab.sysid('calibrate', '--stay', '--duration=10', '--confirm')
    until(lambda: lab.call(Trigger, '/sim/sysid/start').success, 'the start to be taken')
    run.says('stays published')
    until(lambda: not lab.node.count_publishers('/sim/cmd_vel'), 'the publisher to go')
    count = -1
    while count != len(commands):
        count = len(commands)
        time.sleep(0.3)
    assert any(command.twist != Twist() for command in commands)
    assert commands[-1].twist == Twist()
    os.kill(run.nodes()['calibrator'], signal.Signals[name])
    run.process.send_signal(signal.Signals[name])
    assert run.wait() == 0
    assert len(commands) == count


@pytest.mark.slow
def test_an_axis_that_found_no_time_is_named_in_the_terminal_and_the_status(lab):
    slow = '--sim-time-constant=1.4 --sim-delay=0.5 --sim-process-noise=0 --sim-sensor-noise=0.01'
    run = lab.sysid('calibrate', *slow.split(), '--duration=10', '--stay')
    run.says('stays published')
    status = lab.listen(DiagnosticStatus, '/sim/sysid/status', latched())
    assert until(lambda: status, 'the status')[-1].level == DiagnosticStatus.WARN
    for text in (run.stdout, status[-1].message):
        assert 'y was not validated. Run again with duration:=60.' in text
