"""Cars and mecanum bases over real topics. AckermannDrive needs ackermann_msgs installed."""

import json
import os
import signal
import time

import pytest

pytest.importorskip('rclpy', reason='rclpy is not installed')
from car_logs import drive
from cars import Car
from floor import DEADLINE, assert_stopped, driving, repeat
from lab import until

from sysid_ros import fit, load
from sysid_ros.nodes.common.messages import command_message, is_installed, message_class
from sysid_ros.store.files import save

STAMPED = 'ackermann_msgs/msg/AckermannDriveStamped'
needs_messages = pytest.mark.skipif(not is_installed(STAMPED), reason='ackermann_msgs is absent')


def simulated(lab, *words):
    run = lab.sysid('calibrate', '--json', 'sim_speed:=1000', *words)
    assert run.wait() == 0, run.output
    return json.loads(run.stdout)


def test_the_built_in_car_is_found(lab):
    result = simulated(lab, 'base:=ackermann', 'duration:=20')
    assert (result['base'], list(result['axes'])) == ('ackermann', ['x', 'steer'])
    assert result['odometry']['wheelbase']['value'] == pytest.approx(0.36, rel=0.02)
    assert result['odometry']['steering_offset']['value'] == pytest.approx(0.03, abs=0.004)


@pytest.mark.slow
def test_the_built_in_mecanum_base_is_found(lab):
    result = simulated(lab, 'base:=mecanum')
    assert (result['base'], list(result['axes'])) == ('mecanum', ['x', 'y', 'yaw'])
    found = [
        result['odometry'][key]['value'] for key in ('speed_ratio', 'side_ratio', 'turn_ratio')
    ]
    assert found == pytest.approx([0.985, 0.92, 0.985 / 1.06], rel=0.005)


@pytest.mark.slow
@pytest.mark.parametrize(
    'flags',
    [
        ['--car', '--cmd-topic=ackermann_steering_controller/reference'],
        pytest.param(['--drive', '--stamped', '--cmd-topic=drive'], marks=needs_messages),
    ],
)
def test_a_car_on_the_floor_is_known_by_its_topic(lab, flags):
    topic = flags[-1].partition('=')[2]
    base, run = driving(lab, f'cmd_topic:={topic}', 'wheelbase:=0.33', 'duration:=30', robot=flags)
    assert run.wait() == 0, run.output
    result = load(lab.folder / 'run')
    assert result.axes['steer'].response_time.value == pytest.approx(0.25, rel=0.15)
    assert result.odometry.steering_offset.value == pytest.approx(0.04, abs=0.004)
    assert not any(one['command'][2] and not one['command'][0] for one in base.commands())
    assert max(abs(complex(*one['at'])) for one in base.commands()) < 1


@pytest.mark.slow
@needs_messages
def test_the_watchdog_stops_a_car_in_its_own_type(lab):
    base, run = driving(lab, robot=['--drive'])
    moment = time.time()
    os.kill(run.nodes()['calibrator'], signal.SIGKILL)
    assert_stopped(base, run, moment, 'watchdog stopped the robot')


@pytest.mark.slow
@needs_messages
def test_a_radius_too_small_for_a_car_on_the_graph_is_refused(lab):
    base = lab.robot('--drive')
    run = lab.sysid('calibrate', 'robot:=floor', 'wheelbase:=1.0')
    assert run.wait() == 3
    assert 'too small for a car' in run.output
    assert base.commands() == []


@pytest.mark.slow
@needs_messages
def test_the_compensator_trims_a_cars_steering_and_stops_it(lab):
    save(fit(drive(Car(delay=0.1), 25).log(), wheelbase=0.33), lab.folder / 'calibration.yaml')
    node, base = lab.sysid('compensate', lab.folder), lab.robot('--drive', '--stamped')
    wanted = command_message(STAMPED, (0.9, 0.0, 0.0), time.time_ns())
    repeat(lab, message_class(STAMPED), '/cmd_vel_wanted', lambda: wanted)

    def settles_at(*command):
        def last():
            return [tuple(one['command']) for one in base.commands()[-10:]]

        until(lambda: last() == [pytest.approx(command, abs=0.02, rel=0.03)] * 10, command, 60)

    settles_at(1.0, 0.0, -0.04)
    wanted.drive.speed, wanted.drive.steering_angle = 0.0, 0.25
    settles_at(0.0, 0.0, 0.25)
    wanted.drive.speed, wanted.drive.steering_angle = 0.9, 0.0
    settles_at(1.0, 0.0, -0.04)
    moment = time.time()
    os.kill(node.nodes()['compensator'], signal.SIGKILL)
    until(lambda: not any(base.commands()[-1]['command']), 'a zero')
    assert base.stopped_after(moment) < DEADLINE


@pytest.mark.slow
@needs_messages
def test_the_recorder_and_the_monitor_take_steering_angles(lab):
    lab.robot('--drive', '--stamped')
    recorder = lab.sysid('record', '--out', lab.folder / 'run')
    monitor = lab.sysid('monitor', 'wheelbase:=0.33')
    run, began = drive(Car(), 400), time.monotonic()

    def command():
        row = int((time.monotonic() - began) * 20)
        return command_message(STAMPED, (run.speeds[row], 0.0, run.rates[row]), time.time_ns())

    repeat(lab, message_class(STAMPED), '/cmd_vel', command)
    monitor.says('steer: Learned: steady gain')
    recorder.process.send_signal(signal.SIGINT)
    assert recorder.wait() == 0
    fitted = lab.sysid('fit', lab.folder / 'run', '--wheelbase=0.33', '--json')
    assert fitted.wait() == 0
    assert json.loads(fitted.stdout)['axes']['steer']['steady_gain']['value'] == pytest.approx(
        1, 0.03
    )
