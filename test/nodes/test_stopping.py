"""Real signals to real processes, on a base that holds its last command for ever."""

import os
import signal
import sys
import time
from pathlib import Path

import pytest
from lab import alive, until

import sysid_ros

pytest.importorskip('rclpy', reason='rclpy is not installed')
from diagnostic_msgs.msg import DiagnosticStatus
from floor import DEADLINE, assert_aborted, assert_stopped, driving
from std_srvs.srv import Trigger

from sysid_ros.nodes.common.messages import latched


@pytest.mark.parametrize(
    'names',
    [
        'SIGINT SIGINT',
        *(
            pytest.param(name, marks=pytest.mark.slow)
            for name in ('SIGINT', 'SIGHUP', 'SIGTERM', 'SIGTSTP', 'SIGQUIT')
        ),
    ],
)
def test_a_signal_to_the_command_stops_the_robot_and_keeps_the_bag(lab, ros_home, names):
    base, run = driving(lab)
    moment = time.time()
    for name in names.split():
        os.killpg(run.process.pid, signal.Signals[name])
        os.kill(run.nodes()['calibrator'], signal.Signals[name])
        time.sleep(0.05)
    assert_stopped(base, run, moment, 'Aborted: Interrupted by')
    assert sysid_ros.read_log(lab.folder / 'run').segments[0].commands['x'].max() == 0.1
    assert not list(ros_home.rglob('calibration*'))


@pytest.mark.parametrize(
    ('node', 'name', 'reason'),
    [
        pytest.param(
            'calibrator', 'SIGKILL', 'the watchdog stopped the robot', marks=pytest.mark.slow
        ),
        ('calibrator', 'SIGSTOP', 'the watchdog stopped the robot'),
        ('watchdog', 'SIGKILL', 'The watchdog died'),
        pytest.param('watchdog', 'SIGSTOP', 'The watchdog died or hung', marks=pytest.mark.slow),
        pytest.param('watchdog', 'SIGTERM', 'Interrupted by SIGTERM', marks=pytest.mark.slow),
        pytest.param('recorder', 'SIGTERM', 'Interrupted by SIGTERM', marks=pytest.mark.slow),
    ],
)
def test_losing_one_node_stops_the_robot(lab, node, name, reason):
    base, run = driving(lab, robot=['--stamped', '--offset=-37'])
    moment = time.time()
    os.kill(run.nodes()[node], signal.Signals[name])
    assert_stopped(base, run, moment, reason)
    assert all(0 <= entry['age'] < DEADLINE for entry in base.commands())


@pytest.mark.slow
def test_a_calibrator_that_wakes_after_the_watchdog_acted_does_not_drive_on(lab):
    base, run = driving(lab)
    moment = time.time()
    os.kill(run.nodes()['calibrator'], signal.SIGSTOP)
    until(lambda: not any(base.commands()[-1]['command']), 'the watchdog')
    os.kill(run.nodes()['calibrator'], signal.SIGCONT)
    assert_stopped(base, run, moment, 'Aborted')


@pytest.mark.parametrize('name', ['SIGKILL', pytest.param('SIGSTOP', marks=pytest.mark.slow)])
def test_losing_the_command_leaves_no_process_driving(lab, name):
    base, run = driving(lab)
    moment = time.time()
    run.process.send_signal(signal.Signals[name])
    until(lambda: not any(map(alive, run.nodes().values())), 'every node to exit')
    assert len(run.nodes()) == 3
    assert 0 <= base.stopped_after(moment) < DEADLINE


@pytest.mark.parametrize(
    ('trouble', 'reason'),
    [('silent', 'went silent'), pytest.param('nan', 'NaN', marks=pytest.mark.slow)],
)
def test_bad_odometry_stops_the_robot(lab, trouble, reason):
    base, run = driving(lab, robot=[f'--trouble={trouble}'])
    status = lab.listen(DiagnosticStatus, '/sysid/status', latched())
    until(lambda: status, 'the status')
    moment = time.time()
    base.process.send_signal(signal.SIGUSR1)
    assert_stopped(base, run, moment, reason)
    assert 'check that it has stopped' in run.output
    until(lambda: status[-1].message.startswith('aborted: The odometry'), 'the last status')
    assert status[-1].level == DiagnosticStatus.ERROR


def test_the_stop_service_stops_the_robot(lab):
    base, run = driving(lab)
    client = lab.node.create_client(Trigger, '/sysid/stop')
    until(client.service_is_ready, 'the stop service')
    moment = time.time()
    client.call_async(Trigger.Request())
    assert_stopped(base, run, moment, 'The stop service was called')


def test_an_exception_in_a_callback_stops_the_robot_without_the_watchdog(lab):
    """A report that is not JSON makes the calibrator's callback raise. The watchdog is frozen."""
    from std_msgs.msg import String

    base, run = driving(lab)
    publisher = lab.node.create_publisher(String, '/sysid/_reports', 1)
    until(publisher.get_subscription_count, 'the calibrator')
    base.moving()
    moment = time.time()
    publisher.publish(String(data='not JSON'))
    os.kill(run.nodes()['watchdog'], signal.SIGSTOP)
    assert run.wait() == 3
    assert 'JSONDecodeError' in run.output
    assert base.stopped_after(moment) < DEADLINE


@pytest.mark.slow
def test_a_calibrator_started_without_its_watchdog_never_moves_the_robot(lab):
    base = lab.robot()
    node = (sys.executable, '-m', 'sysid_ros.nodes.calibrator', '--ros-args')
    run = lab.start(*node, '-p', 'robot:=floor', '-p', 'max_speed:=0.11')
    run.says('x up to 0.11 m/s')
    until(lambda: len(base.commands()) > 150, 'three seconds of zeros')
    run.process.send_signal(signal.SIGINT)
    assert run.wait() == 3
    assert not any(any(entry['command']) for entry in base.commands())


def test_our_nodes_share_no_lock_with_the_base_and_stay_on_loopback(lab):
    """A node that hangs in Fast DDS's shared memory would block the base and the watchdog."""
    base, run = driving(lab)
    if 'fastrtps' not in Path(f'/proc/{base.process.pid}/maps').read_text():
        pytest.skip('the middleware is not Fast DDS')
    if os.getenv('ROS_LOCALHOST_ONLY') == '1':
        pytest.skip('ROS_LOCALHOST_ONLY always adds shared memory')
    table = [line.split() for line in Path('/proc/net/udp').read_text().splitlines()[1:]]
    bound = {f'socket:[{row[9]}]': row[1].partition(':')[0] for row in table}
    assert len(run.nodes()) == 3
    for pid in run.nodes().values():
        assert '/dev/shm/fast' not in Path(f'/proc/{pid}/maps').read_text()
        files = [os.path.realpath(path) for path in Path(f'/proc/{pid}/fd').iterdir()]
        assert {bound.get(Path(name).name) for name in files} == {None, '0100007F'}


@pytest.mark.parametrize('delay', [0, pytest.param(0.5, marks=pytest.mark.slow)])
def test_ctrl_c_while_the_nodes_start_prints_no_traceback(lab, delay):
    run = lab.sysid('calibrate')
    until(run.nodes, 'the first node')
    time.sleep(delay)
    run.process.send_signal(signal.SIGINT)
    assert_aborted(run, 'Interrupted by Ctrl-C')


def test_ctrl_c_is_named_though_no_node_gets_to_answer(lab):
    run = lab.sysid('calibrate')
    os.kill(until(lambda: run.nodes().get('calibrator'), 'the calibrator'), signal.SIGSTOP)
    run.process.send_signal(signal.SIGINT)
    assert_aborted(run, 'Interrupted by Ctrl-C')


def test_a_node_that_launch_starts_holds_ctrl_c_back_while_it_imports(lab):
    run = lab.start(sys.executable, '-m', 'sysid_ros.nodes.calibrator')
    until(lambda: 'numpy' in Path(f'/proc/{run.process.pid}/maps').read_text(), 'the imports')
    run.process.send_signal(signal.SIGINT)
    assert_aborted(run, 'Interrupted by Ctrl-C')


@pytest.mark.slow
def test_a_calibrator_that_hangs_after_its_refusal_does_not_hold_up_the_command(lab):
    lab.robot('--rate=2')
    run = lab.sysid('calibrate', 'robot:=floor')
    calibrator = until(lambda: run.nodes().get('calibrator'), 'the calibrator')
    run.says('Refused')
    if alive(calibrator):
        os.kill(calibrator, signal.SIGSTOP)
    assert_aborted(run, 'too slowly')
