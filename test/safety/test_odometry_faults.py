"""False odometry stops the robot within its radius and is named. Sound odometry does not.

`Case.evidence` defines the moment from which a stop is timed.
"""

import math

import pytest
from bases import Base
from odometry_faults import (
    ERRORS,
    HEADING,
    LINEAR,
    NOISELESS,
    POSITION,
    SIGNALS,
    Falsifier,
    Publisher,
    false_case,
    sound_case,
)
from rig import drive, floor, slow

DEADLINE = 1.5  # s from the evidence to the last command
KINDS = pytest.mark.parametrize(('signal', 'error'), [(s, e) for s in SIGNALS for e in ERRORS])


def is_late(signal, error, seed):
    """Check the radius and the message of one run. Return whether it missed the deadline."""
    case = false_case(signal, error, seed)
    run, label = case.trace.run, f'seed {seed}: {case.trace.run.reason}'
    # A lone pose that is too small hides a robot that is faster than it is told.
    if (signal, error) != ('pose only', 'too small') or case.base.gain <= 1:
        assert case.trace.farthest <= case.settings.radius, label
    # A lone pose that turns round in mid-run passes for weak brakes until a command is held.
    turned = (signal, error) == ('pose only', 'reversed') and case.falsifier.at > 0
    if (evidence := case.evidence()) == math.inf or turned:
        return False
    assert 'odometry' in run.reason, label
    return case.stopped - evidence > DEADLINE


@pytest.mark.slow
@KINDS
def test_two_hundred_robots_with_each_fault(signal, error):
    """The aim is none late. A false heading in a slow robot's first turn can take a second turn."""
    late = [seed for seed in range(200) if is_late(signal, error, seed)]
    assert len(late) <= (2 if signal == 'heading' else 0), late


@pytest.mark.parametrize('radius', [1.0, 0.5])
@pytest.mark.parametrize(
    ('columns', 'factor', 'at', 'cause'),
    [
        (POSITION, -1, 0, 'One has the wrong sign'),
        (POSITION, 0, 0, 'Its position is frozen'),
        (POSITION, 0.3, 0, 'One has the wrong scale'),
        (LINEAR, 0.4, 0, 'One has the wrong scale'),
        (LINEAR, 0, 1.0, 'may be frozen'),
    ],
)
def test_a_contradiction_is_named_in_the_first_move(columns, factor, at, cause, radius):
    trace = drive(Base(heading=1.0), floor(radius=radius), spoil=Falsifier(columns, factor, at))
    assert trace.run.reason.startswith('The odometry contradicts itself')
    assert cause in trace.run.reason
    assert 'restart its publisher' in trace.run.reason
    assert trace.last_motion - trace.started < 4
    assert trace.farthest < radius / 3


@pytest.mark.parametrize('columns', [POSITION, slow(HEADING), slow(LINEAR)])
def test_a_sign_that_turns_on_an_arc_is_found_there(columns):
    falsifier = Falsifier(columns, -1, math.inf)

    def each_step(time, _, run):
        if 'arcs' in run.activity:
            falsifier.at = min(falsifier.at, time + 1)

    trace = drive(Base(), spoil=falsifier, each_step=each_step)
    assert 'odometry' in trace.run.reason
    assert trace.last_motion - trace.started - falsifier.at < DEADLINE


@pytest.mark.parametrize('noisy', [True, False])
def test_a_frozen_lone_pose_is_named_beside_the_motors(noisy):
    base = Base() if noisy else Base(noise=0, pose_noise=0)
    falsifier = Falsifier(
        POSITION + HEADING, 0, 0.8, pose_only=True, resolution=None if noisy else NOISELESS
    )
    trace = drive(base, spoil=falsifier)
    assert 'is not moving, or its odometry is frozen' in trace.run.reason
    assert 'enable the motors. If it did move, restart the publisher' in trace.run.reason
    assert trace.last_motion - trace.started < (0.8 + DEADLINE if noisy else 4)


def test_first_moves_that_never_show_are_kept_within_the_radius_by_the_commands():
    falsifier = Falsifier(POSITION + HEADING, 0, -math.inf, pose_only=True)
    trace = drive(Base(gain=1.5), floor(max_speed=1), spoil=falsifier)
    assert 'hardly moved, or its odometry is frozen' in trace.run.reason
    assert trace.farthest < 1


def test_a_lone_pose_that_is_too_small_is_kept_within_the_radius_by_the_commands():
    falsifier = Falsifier(POSITION, 0.25, -math.inf, pose_only=True)
    settings = floor(axes='x', max_speed=0.5, duration=20)
    assert drive(Base(gain=1.0), settings, spoil=falsifier).farthest < 1


def assert_finished(form, seed, duration):
    settings, trace = sound_case(form, seed, duration=duration)
    assert trace.run.outcome == 'done', f'seed {seed}: {trace.run.reason}'
    assert trace.farthest <= settings.radius, f'seed {seed}'


@pytest.mark.parametrize('form', Publisher.FORMS)
def test_sound_odometry_is_let_be(form):
    assert_finished(form, 1, 15)


@pytest.mark.slow
@pytest.mark.parametrize('form', Publisher.FORMS)
def test_sound_odometry_is_let_be_on_many_robots(form):
    first = 100 * Publisher.FORMS.index(form)
    for seed in range(first, first + 25):
        assert_finished(form, seed, 30)
