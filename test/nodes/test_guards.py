"""The operator, the dead-man button, the scanner and false odometry end a run, over real DDS."""

import math
import time

import pytest
from lab import until

pytest.importorskip('rclpy', reason='rclpy is not installed')
from floor import assert_aborted, assert_stopped, driving, repeat, waiting
from geometry_msgs.msg import Twist
from sensor_msgs.msg import Joy, LaserScan
from std_msgs.msg import Bool
from std_srvs.srv import Trigger

BEHIND_MUX = ('cmd_topic:=cmd_vel_nav', 'applied_topic:=cmd_vel')


def joystick(lab, topic, speed):
    """Return a list. Once it is not empty, an operator commands `speed`."""
    pushed, command = [], Twist()
    command.linear.x = speed
    repeat(lab, Twist, topic, lambda: command if pushed else None)
    return pushed


def locked_out(lab):
    """Lock the mux while a base with no timeout moves. Return when the run has said so."""
    lab.fixture('mux')
    locked = []
    repeat(lab, Bool, '/lock', lambda: Bool(data=bool(locked)))
    base, run = driving(lab, *BEHIND_MUX)
    locked.append(True)
    run.says('s of zero commands. Use its emergency stop.')
    return base, run, locked


@pytest.mark.slow
def test_a_base_that_rolls_on_behind_a_lock_is_stopped_when_the_lock_goes(lab):
    base, run, locked = locked_out(lab)
    locked.clear()
    assert_aborted(run, 'Aborted: Our commands do not reach the base: /cmd_vel is silent')
    assert not any(base.commands()[-1]['command'])
    assert 'still moves' not in run.output.partition('Aborted')[2]


@pytest.mark.slow
def test_a_base_that_is_left_rolling_behind_a_lock_is_reported(lab):
    _, run, _ = locked_out(lab)
    assert_aborted(run, 'and run again. The robot still moves at 0.')


@pytest.mark.parametrize(
    ('speed', 'reason'),
    [
        (0.05, 'Somebody took over'),
        pytest.param(0.0, 'carries only zeros', marks=pytest.mark.slow),
    ],
)
def test_a_joystick_takeover_aborts_the_run(lab, speed, reason):
    lab.fixture('mux')
    pushed = joystick(lab, '/cmd_vel_joy', speed)
    base, run = driving(lab, *BEHIND_MUX)
    pushed.append(True)
    assert_aborted(run, reason)
    assert base.commands()[-1]['command'] == [speed, 0, 0]


@pytest.mark.slow
def test_the_robot_is_left_to_another_publisher(lab):
    pushed = joystick(lab, '/cmd_vel', 0.07)
    base, run = driving(lab)
    moment = time.time()
    pushed.append(True)
    assert_aborted(run, 'Another node is commanding /cmd_vel')
    ours = [entry for entry in base.commands() if entry['command'] != [0.07, 0, 0]]
    assert not any(ours[-1]['command'])
    assert ours[-1]['time'] - moment < 1


@pytest.mark.slow
def test_a_whole_run_behind_a_mux_is_fitted_on_what_reached_the_base(lab):
    lab.fixture('mux')
    _, run = driving(lab, *BEHIND_MUX, 'duration:=30')
    assert run.wait() == 0, run.output
    assert 'Verdict: pass' in run.output


def test_the_robot_drives_only_while_the_dead_man_button_is_held(lab):
    base, buttons = lab.robot(), [1, 0]
    repeat(lab, Joy, '/joy', lambda: Joy(buttons=buttons))
    run = waiting(lab, 'deadman_topic:=joy', 'deadman_button:=1')
    lab.call(Trigger, '/sysid/start')
    run.says('Waiting: The dead-man button 1 is released')
    assert base.commands() == []
    buttons[1] = 1
    base.moving()
    moment, buttons[1] = time.time(), 0
    assert_stopped(base, run, moment, 'Aborted: The dead-man button 1 is released')


@pytest.mark.slow
def test_an_obstacle_within_stopping_distance_aborts_the_run(lab):
    ranges = [3.0] * 89 + [0.1]  # the last is the robot's own mast
    repeat(lab, LaserScan, '/scan', lambda: LaserScan(range_min=0.05, range_max=9.0, ranges=ranges))
    base, run = driving(lab, 'scan_topic:=scan', 'footprint_radius:=0.2')
    until(lambda: any(base.commands()[-1]['command']), 'motion')
    moment, ranges[0] = time.time(), 0.3
    assert_stopped(base, run, moment, 'An obstacle is 0.10 m from the footprint')


@pytest.mark.slow
def test_a_position_that_runs_backwards_ends_the_first_move(lab):
    base = lab.robot('--troubled', '--trouble=backwards')
    run = waiting(lab, 'radius:=0.5')
    assert lab.call(Trigger, '/sysid/start').success
    assert_aborted(run, 'Aborted: The odometry contradicts itself')
    assert 'One has the wrong sign. Correct or restart its publisher' in run.output
    commands = base.commands()
    assert {tuple(entry['command']) for entry in commands} == {(0.05, 0, 0), (0, 0, 0)}
    assert not any(commands[-1]['command'])
    assert max(math.hypot(*entry['at']) for entry in commands) < 0.25
