"""The run as a pure function, on each kind of base."""

import math
from collections import deque

import numpy as np
import pytest
from bases import Base
from campaign import FAULTS, with_fault
from rig import STEP, drive, floor, slow

from sysid_ros import fit
from sysid_ros.safety.faults import Fault


@pytest.fixture(params=[30, slow(60)])
def duration(request):
    return request.param


def assert_found(trace, axes=('x', 'yaw'), radius=1.0):
    assert trace.run.outcome == 'done', trace.run.reason
    assert trace.run.alarm == trace.run.unrest() == trace.run.coverage.shortfall() == ''
    assert trace.farthest < radius
    found = fit(trace.log(axes)).axes
    assert tuple(found) == axes
    for axis in found.values():
        assert axis.steady_gain.value == pytest.approx(0.9, rel=0.03)
        assert axis.response_time.value == pytest.approx(0.45, rel=0.1)


def test_it_starts_gently_and_uses_both_directions_of_each_axis():
    trace = drive(Base())
    commands = np.array(trace.commands)
    assert commands[commands.any(axis=1)][0].tolist() == [0.1, 0, 0]
    assert commands.min(axis=0).tolist() == [-0.2, 0, -1]
    assert commands.max(axis=0).tolist() == [0.2, 0, 1]
    kinds = [(event.kind, event.fields.get('phase')) for event in trace.run.events]
    assert kinds == [('start', None), ('phase', 'identify'), ('phase', 'validate'), ('end', None)]
    assert_found(trace)


def test_a_holonomic_base_is_calibrated_on_three_axes():
    axes = ('x', 'y', 'yaw')
    assert_found(drive(Base(axes=axes), floor(axes='x,y,yaw')), axes)


def test_a_skid_steer_base_that_wanders_as_it_turns_stays_in_a_small_room(duration):
    assert_found(drive(Base(skid=0.15, veer=0.2), floor(radius=0.6, duration=duration)), radius=0.6)


def test_a_car_is_calibrated_on_x_alone_and_is_told_so(duration):
    assert_found(drive(Base(axes=('x',)), floor(axes='x', duration=duration)), ('x',))
    assert 'set base:=ackermann' in drive(Base(axes=('x',))).run.reason


def test_a_differential_base_is_told_to_leave_y_out():
    assert 'leave y out of axes' in drive(Base(), floor(axes='x,y')).run.reason


def test_forward_only_turns_the_robot_round():
    trace = drive(Base(), floor(forward_only=True))
    assert min(command[0] for command in trace.commands) == 0
    assert sum(command[0] for command in trace.commands) * STEP > 2 * trace.farthest
    assert_found(trace)


@pytest.mark.parametrize('allowed', [slow(0), 0.05, slow(0.2)])
def test_a_base_that_refuses_to_reverse_is_finished_forwards(allowed, duration):
    trace = drive(Base(reverse_limit=allowed), floor(duration=duration))
    assert (trace.run.outcome, trace.run.forward_only) == ('done', True)
    spans = [e.fields for e in trace.run.events if e.kind == 'exclude']
    backwards = [t for t, c in zip(trace.times, trace.commands, strict=True) if c[0] < 0]
    assert all(any(s['start'] - STEP <= t <= s['end'] for s in spans) for t in backwards)


def test_max_command_step_spares_a_heavy_robot(duration):
    trace = drive(Base(), floor(max_command_step=0.05, duration=duration))
    commands = np.array(trace.commands)
    assert np.abs(commands[5:] - commands[:-5]).max() <= 0.05 + 1e-12
    assert_found(trace)


def test_a_dead_band_above_the_first_move_is_no_stall(duration):
    assert drive(Base(deadband=0.12), floor(duration=duration)).run.outcome == 'done'


def test_slow_odometry_is_enough(duration):
    assert_found(drive(Base(), floor(duration=duration), every=5))


@pytest.mark.parametrize('fault', [name for name, reason in FAULTS.items() if reason])
def test_each_fault_aborts_with_its_reason(fault):
    trace = with_fault(Base(), floor(), fault, 4.0)
    assert trace.run.outcome == 'aborted'
    assert any(word in trace.run.reason for word in FAULTS[fault].split('|'))
    assert trace.run.events[-1].fields == {'outcome': 'aborted', 'reason': trace.run.reason}
    # A stall while reversing is first taken for a limit, and tried forwards.
    assert trace.last_motion - trace.started < (8 if fault == 'stall' else 7)
    assert trace.run.yielded == (fault == 'takeover')


def test_a_short_gap_stops_the_robot_and_the_run_goes_on(duration):
    def gap(time, odometry):
        return None if 4 < time < 5 else odometry

    trace = drive(Base(), floor(duration=duration), spoil=gap)
    moving = {
        round(time - trace.started, 1)
        for time, command in zip(trace.times, trace.commands, strict=True)
        if any(command)
    }
    assert {4.0, 5.1} <= moving
    assert not moving & {4.4, 4.6, 4.9}
    assert_found(trace)


@pytest.mark.parametrize('messages', [16, slow(50)])
def test_a_lasting_rise_of_latency_aborts_and_is_named(messages):
    queue = deque()

    def late(time, odometry):
        queue.append(odometry)
        return queue.popleft() if time < 20 or len(queue) > messages else None

    trace = drive(Base(), spoil=late)
    assert trace.run.outcome == 'aborted'
    assert f'latency {messages * STEP:.2f} s higher' in trace.run.reason
    assert 23 < trace.run.events[-1].time - trace.started < 24


def test_odometry_that_is_away_more_than_it_is_there_aborts():
    trace = drive(Base(), spoil=lambda time, seen: None if time > 5 and time % 2 < 1.4 else seen)
    assert 'has gaps' in trace.run.reason


def test_paused_time_is_not_driving_time():
    def gaps(time, odometry):
        return None if time > 0 and time % 6 > 4.8 else odometry

    trace = drive(Base(), floor(duration=30), spoil=gaps)
    assert trace.run.outcome == 'done'
    assert trace.paused > 4
    validation, end = (event.time for event in trace.run.events[-2:])
    assert trace.last_motion - trace.started - trace.paused == pytest.approx(30, abs=0.5)
    assert 6 < end - validation < 11


@pytest.mark.parametrize(
    ('lag', 'delay', 'duration', 'missing'),
    [(1.2, 0.3, 10, 'yaw was not driven'), slow(1.4, 0.5, 15, 'x was not validated')],
)
def test_a_run_that_is_too_short_says_what_it_left_out(lag, delay, duration, missing):
    shortfall = drive(Base(lag=lag, delay=delay), floor(duration=duration)).run.coverage.shortfall()
    assert missing in shortfall
    enough = shortfall.partition('duration:=')[2].rstrip('.')
    again = drive(Base(lag=lag, delay=delay), floor(duration=enough))
    assert again.run.coverage.shortfall() == ''
    held_out = np.array(again.commands)[np.array(again.times) > again.log().held_out_from]
    assert held_out.any(axis=0).tolist() == [True, False, True]


def test_a_jump_of_our_own_time_aborts():
    def each_step(time, now, run):
        if 3 < time < 3.03:
            run.step(now - 5)

    assert 'Time jumped by -' in drive(Base(), each_step=each_step).run.reason


@pytest.mark.parametrize(
    ('change', 'every', 'reason'),
    [
        (lambda base: base.command((0.2, 0, 0)), 1, 'not at rest'),
        (lambda base: None, 25, 'comes at 2 Hz'),
    ],
)
def test_a_robot_that_is_not_fit_to_start_is_refused(change, every, reason):
    base = Base(delay=0, lag=0.01)
    change(base)
    base.command = lambda twist: None
    trace = drive(base, every=every)
    assert trace.run.outcome == 'refused'
    assert reason in trace.run.reason
    assert trace.last_motion is None


def test_a_robot_with_reversed_wiring_is_stopped_in_its_first_move():
    trace = drive(Base(gain=-0.9))
    assert 'wrong direction' in trace.run.reason
    assert trace.farthest < 0.1


@pytest.mark.parametrize('gain', [2.5, 4])
def test_overspeed_is_judged_by_the_commands_so_far_and_not_by_max_speed(gain):
    trace = drive(Base(gain=gain), floor(max_speed=1))
    assert 'Overspeed' in trace.run.reason
    assert max(abs(twist[0]) for _, twist in trace.measured) < 0.7


@pytest.mark.parametrize(('speed', 'radius'), [slow(0.2, 1), slow(1, 1), (1, 0.4)])
def test_a_steady_gain_of_one_and_a_half_is_no_overspeed(speed, radius):
    base = Base(gain=1.5, lag=0.05, delay=0.5, skid=0.15, veer=0.2)
    run = drive(base, floor(max_speed=speed, radius=radius, duration=30)).run
    assert run.outcome == 'done', run.reason


@pytest.mark.slow
@pytest.mark.parametrize('seed', range(24))
def test_a_base_that_swings_late_as_it_turns_stays_in_a_small_room(seed):
    base = Base(gain=1.5, lag=0.05, delay=0.5, skid=0.15, veer=0.2, seed=seed)
    trace = drive(base, floor(max_speed=1, radius=0.4, duration=30))
    assert (trace.run.outcome, trace.farthest < 0.4) == ('done', True), trace.run.reason


def test_the_wait_for_rest_has_a_limit():
    def each_step(time, _, run):
        if time > 1:
            base.command = lambda twist: None
            run.abort(Fault('stop'))

    base = Base()
    trace = drive(base, each_step=each_step)
    assert not trace.run.at_rest
    assert 'after 1.5 s of zero commands. Use its emergency stop.' in trace.run.alarm
    assert trace.run.unrest().startswith('The robot still moves at 0.09 m/s on x')
    assert trace.times[-1] - trace.last_motion == pytest.approx(15, abs=0.1)


def test_the_scanner_stops_the_robot_short_of_a_wall():
    base, gaps = Base(), []

    def each_step(_, now, run):
        gaps.append(3.45 - base.x)
        run.surroundings.take_scan(now, [math.nan, math.inf, 0.1, gaps[-1]], 0.05)

    trace = drive(base, floor(scan_topic='scan', footprint_radius=0.15), each_step=each_step)
    assert 'An obstacle' in trace.run.reason
    assert 0.15 < min(gaps) < 0.44


@pytest.mark.parametrize(
    ('buttons', 'reason'), [([1, 0], 'is released'), ([1], 'has 1 buttons'), (None, 'No Joy')]
)
def test_the_dead_man_button_must_be_held(buttons, reason):
    def each_step(time, now, run):
        if pressed := buttons if time > 1 else [0, 1]:
            run.surroundings.take_joy(now, pressed)

    trace = drive(Base(), floor(deadman_topic='joy', deadman_button=1), each_step=each_step)
    assert reason in trace.run.reason
    assert 0.9 < trace.last_motion - trace.started < (1.1 if buttons else 1.6)


def test_a_robot_that_gets_stuck_in_reverse_keeps_its_earlier_reversing():
    base = Base()

    def jam(seconds, now, run):
        if seconds > 20 and base.velocity[0] < -0.1:
            base.gain = 0

    run = drive(base, floor(axes='x'), each_step=jam).run
    spans = [event.fields for event in run.events if event.kind == 'exclude']
    assert run.outcome == 'aborted'
    assert 'the base did not move in reverse' in [span['reason'] for span in spans]
    assert min(span['start'] for span in spans) > max(span['end'] for span in spans) - 15
