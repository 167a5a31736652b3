"""Our own commands, however they are delayed and smoothed, are told from an operator's."""

import math
import random

import pytest

from sysid_ros.safety.faults import Fault, Takeover
from sysid_ros.safety.takeover_guards import MuxGuard, PublisherGuard

STEP = 0.02


def script(time):
    """A gentle start, full steps, a ramp through zero and random levels."""
    if time < 8:
        return [0, 0.1, 0.1, 0, -0.2, -0.2, 0.2, 0.2][int(time)]
    if time < 12:
        return 0.2 - 0.1 * (time - 8)
    return random.Random(int(time * 3)).uniform(-0.2, 0.2)


def relay(apply, every=1, seconds=20):
    """Return when the guard objects, and why. `apply(time, last)` gives what reaches the base."""
    guard, last = MuxGuard('/cmd_vel', (0.2, 0.2, 1.0)), 0.0
    for tick in range(round(seconds / STEP)):
        now = tick * STEP
        try:
            guard.note_sent(now, (script(now), 0.0, 0.0))
            if tick % every == 0 and (value := apply(now, last)) is not None:
                last = value
                guard.check_received(now, (value, 0.0, 0.0))
        except Fault as fault:
            return now, fault
    return None


def sent(time, delay=0.0):
    return script(max(math.floor(round((time - delay) / STEP, 6)), 0) * STEP)


def clipped(value, limit):
    return max(-limit, min(value, limit))


RELAYS = {
    'mux': lambda time, _: sent(time),
    'late mux': lambda time, _: sent(time, 0.3),
    'quick smoother': lambda time, last: last + clipped(sent(time) - last, 0.125),
    'slow smoother': lambda time, last: last + clipped(sent(time) - last, 0.005),
    'low pass': lambda time, last: last + 0.2 * (sent(time) - last),
    'speed limit': lambda time, _: clipped(sent(time), 0.07),
    'dead-band': lambda time, _: sent(time) if abs(sent(time)) > 0.04 else 0.0,
}


@pytest.mark.parametrize('every', [1, 3])
@pytest.mark.parametrize('name', RELAYS)
def test_a_relay_of_our_commands_is_no_takeover(name, every):
    assert relay(RELAYS[name], every) is None


@pytest.mark.parametrize('name', ['mux', 'quick smoother', 'low pass'])
@pytest.mark.parametrize('start', [1.3, 2.5, 6.2, 14.0])
@pytest.mark.parametrize('joystick', [0.05, -0.03, 0.5])
def test_a_joystick_is_noticed_whatever_its_speed(name, start, joystick):
    when, reason = relay(lambda time, last: joystick if time >= start else RELAYS[name](time, last))
    assert isinstance(reason, Takeover)
    assert 'took over' in str(reason)
    assert 0 <= when - start < 0.3


@pytest.mark.parametrize(('output', 'words'), [(None, 'is silent'), (0.0, 'only zeros')])
@pytest.mark.parametrize('start', [0, 4.5])
def test_a_lock_is_noticed(output, words, start):
    when, reason = relay(lambda time, _: output if time >= start else sent(time))
    assert words in str(reason)
    assert isinstance(reason, Takeover) == (output is not None)
    assert when - max(start, 1) < 1.1


def test_a_lock_that_withholds_our_stop_is_noticed_while_we_send_zeros():
    when, reason = relay(lambda time, _: None if time >= 2.95 else sent(time))
    assert 'is silent' in str(reason)
    assert when < 4


def test_our_own_commands_may_come_back_late_or_not_at_all():
    guard, commands = PublisherGuard('/cmd_vel'), [(script(n * STEP), 0, 0) for n in range(600)]
    for command in commands:
        guard.note_sent(command)
    for command in commands[::7]:
        guard.check_received(command)
    with pytest.raises(Takeover, match='Another node is commanding /cmd_vel'):
        guard.check_received((0, 0, 0))


def test_a_second_copy_of_our_command_is_somebody_elses():
    guard = PublisherGuard('/cmd_vel')
    guard.note_sent((0, 0, 0))
    guard.check_received((0, 0, 0))
    with pytest.raises(Takeover):
        guard.check_received((0, 0, 0))
