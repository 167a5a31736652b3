"""The compensator in the command path of a base with no timeout: real processes and signals."""

import cmath
import math
import os
import re
import signal
import time
from dataclasses import replace
from pathlib import Path

import pytest

pytest.importorskip('rclpy', reason='rclpy is not installed')
from exports import FAILED, axis, robot
from floor import DEADLINE, repeat, start_driving, waiting
from following import Follower
from geometry_msgs.msg import Twist, TwistStamped
from lab import alive, until
from nav_msgs.msg import Odometry
from rcl_interfaces.msg import ParameterEvent
from rclpy.parameter import Parameter
from rig import slow
from rosgraph_msgs.msg import Clock

from sysid_ros import load
from sysid_ros.motion.flat_parameters import flatten
from sysid_ros.nodes.common.messages import command_message, latched, odometry_of
from sysid_ros.store.files import save
from sysid_ros.store.robot import RobotStore

TRUE = robot('robot', x=axis(0.9, 0.35, 0.1), yaw=axis(0.9, 0.35, 0.1))  # the fixture base


class Driver:
    """Publishes `wanted` at 20 Hz, unless it is None."""

    def __init__(self, lab, kind=Twist, topic='/cmd_vel_wanted', wanted=(0.3, 0.0, 0.0)):
        self.wanted, name = wanted, f'geometry_msgs/msg/{kind.__name__}'
        self.publisher = repeat(
            lab,
            kind,
            topic,
            lambda: self.wanted and command_message(name, self.wanted, time.time_ns()),
        )


def compensating(lab, *words, calibration=TRUE, base=(), kind=Twist):
    """Return a base, its compensator and their driver, once the base moves."""
    if calibration:
        save(calibration, lab.folder / 'calibration.yaml')
    node = lab.sysid('compensate', *[lab.folder] * bool(calibration), *words)
    base, driver = lab.robot(*base), Driver(lab, kind)
    base.moving()
    node.nodes()
    return base, node, driver


def settles_at(base, speed, rel=0.05):
    def is_settled():
        last = [entry['command'][0] for entry in base.commands()[-10:]]
        return last == pytest.approx([speed] * 10, rel=rel)

    until(is_settled, f'commands of {speed}', 60)


def assert_stops_and_falls_silent(base, moment):
    until(lambda: not any(base.commands()[-1]['command']), 'a zero')
    assert 0 <= base.stopped_after(moment) < DEADLINE
    time.sleep(1.0)
    assert base.commands()[-1]['time'] < time.time() - 0.5
    assert not any(base.commands()[-1]['command'])


def watchdog_of(node):
    pid = node.nodes()['compensator']
    return int(Path(f'/proc/{pid}/task/{pid}/children').read_text())


@pytest.mark.parametrize(
    ('kind', 'flags'),
    [
        (Twist, ['--stamped']),
        slow(TwistStamped, []),
        slow(TwistStamped, ['--stamped']),
        slow(Twist, []),
    ],
)
def test_it_compensates_and_stops_at_zero_nan_and_silence(lab, kind, flags):
    base, node, driver = compensating(lab, base=flags, kind=kind)
    settles_at(base, 0.3 / 0.9)
    node.says('steady gain 0.90 to 1')
    for stop in ((0.0, 0.0, 0.0), (0.3, 0.0, math.nan)):
        driver.wanted, moment = stop, time.time()
        until(lambda: [any(e['command']) for e in base.commands()[-10:]] == [False] * 10, 'zeros')
        assert base.stopped_after(moment) < DEADLINE
        driver.wanted = (0.3, 0.0, 0.0)
        base.moving()
    speeds = [entry['command'][0] for entry in base.commands()]
    assert min(speeds) == 0
    assert 1.3 * 0.3 / 0.9 < max(speeds) <= 1  # lead, within the tested commands
    driver.wanted = (1.5, 0.0, 0.0)
    settles_at(base, 1.5, rel=0)
    node.says('x is wanted beyond -1 to 1')
    driver.wanted, moment = None, time.time()
    assert_stops_and_falls_silent(base, moment)
    assert max(abs(entry['age']) for entry in base.commands()) < DEADLINE
    node.process.send_signal(signal.SIGINT)
    assert node.wait() == 0
    assert node.stdout.endswith('sysid monitor\n')


@pytest.mark.parametrize(
    ('target', 'name'),
    [
        ('compensator', 'SIGKILL'),
        ('compensator', 'SIGSTOP'),
        slow('compensator', 'SIGTERM'),
        slow('compensator', 'SIGSEGV'),
        slow('group', 'SIGKILL'),
        slow('watchdog', 'SIGKILL'),
        slow('watchdog', 'SIGSTOP'),
        slow('watchdog', 'SIGTERM'),
        *(slow('command', name) for name in ('SIGINT', 'SIGHUP', 'SIGKILL', 'SIGSTOP')),
    ],
)
def test_the_robot_stops_whatever_ends_it(lab, target, name):
    base, node, _ = compensating(lab, base=['--stamped'])
    pids = {'compensator': node.nodes()['compensator'], 'watchdog': watchdog_of(node)}
    pid = (pids | {'command': node.process.pid, 'group': -pids['compensator']})[target]
    moment = time.time()
    os.kill(pid, getattr(signal, name))
    assert_stops_and_falls_silent(base, moment)
    assert abs(base.commands()[-1]['age']) < DEADLINE
    if (target, name) == ('compensator', 'SIGSTOP'):
        os.kill(pid, signal.SIGCONT)
        base.moving()
        node.process.send_signal(signal.SIGINT)
    until(lambda: not any(map(alive, pids.values())), 'both nodes to exit')
    assert 'Traceback' not in node.output


@pytest.mark.slow
def test_the_wait_is_a_setting_and_no_lead_is_held_through_it(lab):
    base, _, driver = compensating(lab, 'wanted_timeout:=2')
    driver.wanted = None
    until(lambda: not any(base.commands()[-1]['command']), 'a zero')
    time.sleep(2)
    count, moment = len(base.commands()), time.time()
    driver.publisher.publish(command_message('geometry_msgs/msg/Twist', (0.2, 0, 0), 0))
    until(
        lambda: len(base.commands()) > count + 2 and not any(base.commands()[-1]['command']),
        'a zero',
    )
    speeds = [entry['command'][0] for entry in base.commands()[count:] if any(entry['command'])]
    assert base.stopped_after(moment) == pytest.approx(2.2, abs=0.3)
    assert (speeds[0] > 0.5, speeds[-1]) == (True, pytest.approx(0.2 / 0.9, rel=0.1))


@pytest.mark.parametrize(
    ('calibration', 'words', 'reason'),
    [
        (replace(TRUE, source='sim'), (), 'is of a simulated robot'),
        slow(robot(x=axis(0.9), yaw=FAILED), (), 'yaw failed'),
        slow(TRUE, ('use_sim_time:=true',), '/clock is silent'),
        slow(None, (), 'There is no calibration'),
        slow(None, ('absent.yaml',), 'absent.yaml'),
        slow(robot(x=axis(0.45, 0.35)), (), 'does not match its model on x'),
    ],
)
def test_it_passes_commands_through_and_says_why(lab, calibration, words, reason):
    base, node, _ = compensating(lab, *words, calibration=calibration)
    node.says('Commands pass through unchanged.')
    node.says(reason)
    settles_at(base, 0.3, rel=0)
    assert 'match' in reason or {tuple(e['command']) for e in base.commands()} <= {
        (0.3, 0, 0),
        (0, 0, 0),
    }


@pytest.mark.slow
def test_a_base_that_restarts_with_the_other_type_gets_its_commands(lab):
    base, _, _ = compensating(lab)
    base.process.send_signal(signal.SIGINT)
    lab.robot('--stamped').moving()


@pytest.mark.slow
def test_an_input_that_is_too_slow_is_named(lab):
    _, node, driver = compensating(lab)
    driver.wanted, message = None, command_message('geometry_msgs/msg/Twist', (0.2, 0, 0), 0)
    lab.node.create_timer(0.6, lambda: driver.publisher.publish(message))
    node.says('raise wanted_timeout')


def test_input_wired_to_output_is_refused(lab):
    for run in (
        lab.sysid('compensate', 'wanted_topic:=/cmd_vel'),
        lab.executable('compensator', '-r', 'cmd_vel_wanted:=cmd_vel'),
        lab.sysid('compensate', 'odom_topic:=odom_predicted'),
    ):
        assert run.wait() == 2
        assert 'Give each its own topic' in run.output


@pytest.mark.slow
def test_it_starts_from_the_store_and_follows_the_parameters_topic_without_a_jump(lab):
    RobotStore('robot', simulated=False).accept(TRUE)
    base, node, _ = compensating(lab, calibration=None)
    node.says('By revision 1 of robot')
    settles_at(base, 0.3 / 0.9)
    count, event = len(base.commands()), ParameterEvent()
    newer = replace(robot('robot', x=axis(0.75, 0.35, 0.1)), revision=2)
    event.new_parameters = [
        Parameter(key, value=value).to_parameter_msg()
        for key, value in (flatten(newer) | {'reasons': ['']}).items()
    ]
    lab.node.create_publisher(ParameterEvent, '/sysid/parameters', latched()).publish(event)
    node.says('By revision 2 of robot. x: steady gain 0.75')
    until(lambda: max(e['command'][0] for e in base.commands()[count:]) > 0.38, 'the new gain')
    speeds = [entry['command'][0] for entry in base.commands()[count:]]
    assert max(b - a for a, b in zip(speeds, speeds[1:], strict=False)) < 0.02  # noqa: RUF007


def test_the_predicted_odometry_is_one_delay_ahead(lab):
    _, _, driver = compensating(lab)
    driver.wanted = (0.3, 0.0, 0.5)
    time.sleep(2)
    measured, predicted = (lab.listen(Odometry, f'/odom{end}') for end in ('', '_predicted'))
    until(lambda: len(predicted) > 30, 'predictions')
    by_stamp = {one.stamp: one for one in map(odometry_of, list(measured))}
    pairs = [
        (by_stamp[p.stamp], p) for p in map(odometry_of, list(predicted)) if p.stamp in by_stamp
    ]
    travel = sum(math.dist(a.pose[:2], b.pose[:2]) for a, b in pairs) / len(pairs)
    turn = sum(math.remainder(b.pose[2] - a.pose[2], math.tau) for a, b in pairs) / len(pairs)
    assert (travel, turn) == pytest.approx((0.03, 0.05), rel=0.15)


@pytest.mark.slow
def test_a_calibration_sees_the_base_itself_and_the_monitor_does_not_learn_from_the_input(lab):
    base, node, driver = compensating(lab, calibration=robot(x=axis(0.7, 0.35, 0.1)))
    driver.wanted = None
    lab.node.destroy_publisher(driver.publisher)
    until(lambda: not any(base.commands()[-1]['command']), 'a zero')
    lab.sysid('monitor', 'cmd_topic:=cmd_vel_wanted').says("is a compensator's input")
    run = waiting(lab, 'cmd_topic:=cmd_vel_wanted', 'duration:=20', 'axes:=x')
    base.log.write_text('')
    start_driving(lab, run, base)
    node.says('A calibration is running')
    assert run.wait() == 0, run.output
    assert load(lab.folder / 'run').axes['x'].steady_gain.value == pytest.approx(0.9, rel=0.03)


def path_error(lab, topic):
    """Follow the figure from where the robot stands, and stop."""
    follower, seen, start = Follower(0.3), lab.listen(Odometry, '/odom', 1), []

    def steer():
        if not seen or follower.is_done:
            return None
        x, y, heading = odometry_of(seen[-1]).pose
        start[:] = start or (complex(x, y), Follower.heading - heading)
        place = (complex(x, y) - start[0]) * cmath.rect(1, start[1])
        wanted = follower.wanted(place.real, place.imag, heading + start[1])
        return command_message(
            'geometry_msgs/msg/Twist', (0, 0, 0) if follower.is_done else wanted, 0
        )

    repeat(lab, Twist, topic, steer)
    until(lambda: follower.is_done, 'a lap')
    until(lambda: max(map(abs, odometry_of(seen[-1]).twist)) < 0.002, 'rest')
    return follower.error


@pytest.mark.slow
@pytest.mark.parametrize(('physics', 'share'), [('model', 0.25), ('mujoco', 0.5)])
def test_a_follower_errs_far_less_through_it(lab, physics, share):
    if physics == 'mujoco':
        pytest.importorskip('mujoco', reason='mujoco is not installed')
    lab.fixture('sluggish_base', physics)
    run = lab.sysid('calibrate', 'robot:=floor', 'max_speed:=1', 'max_turn_rate:=2.5', 'radius:=4')
    assert run.wait() == 0, run.output
    alone = path_error(lab, '/cmd_vel')
    node = lab.sysid('compensate')
    node.says('Compensating.')
    compensated = path_error(lab, '/cmd_vel_wanted')
    print(f'{node.output}{alone:.4f} m alone, {compensated:.4f} m compensated')
    assert compensated <= share * alone


@pytest.mark.slow
def test_memory_stays_flat_for_a_simulated_day(lab):
    save(TRUE, lab.folder / 'calibration.yaml')
    node = lab.sysid('compensate', lab.folder, 'use_sim_time:=true')
    publishers = [
        lab.node.create_publisher(*one, 1)
        for one in ((Clock, '/clock'), (Odometry, '/odom'), (Twist, '/cmd_vel_wanted'))
    ]
    answers = lab.listen(Twist, '/cmd_vel')
    lab.node.create_subscription(Odometry, '/odom_predicted', lambda _: None, 1, raw=True)
    node.says('/clock is silent')
    messages, sizes = (Clock(), Odometry(), Twist()), []
    for second in range(24 * 3600):  # one step a second, since ROS cannot carry 20 Hz so fast
        messages[0].clock.sec = second
        messages[1].twist.twist.linear.x = messages[2].linear.x = 0.3 * math.sin(second / 30)
        for publisher, message in zip(publishers, messages, strict=True):
            publisher.publish(message)
        time.sleep(0.001)
        if second % 3600 == 3599:
            status = Path(f'/proc/{node.nodes()["compensator"]}/status').read_text()
            sizes.append(int(re.search(r'VmRSS:\s+(\d+)', status)[1]) / 1000)
            assert len(answers) > 1000
            answers.clear()
    print(sizes)
    assert max(sizes[-6:]) < max(sizes[2:8]) + 1
