"""The closed-loop test on the pure run: what it shows, and what it says when it cannot."""

import math

import bags
import numpy as np
import pytest
from bases import Base
from rig import STEP, drive, floor, slow

from sysid_ros import fit, read_log
from sysid_ros.bases.planar import AXES
from sysid_ros.control.profile import peak_speed
from sysid_ros.experiment.plan import describe


def looped(**given):
    return floor(**{'closed_loop': True, 'axes': 'x', 'duration': 40, **given})


def ratio(seed):
    base = Base(gain=0.647, lag=0.35, delay=0.1, noise=0.02, seed=seed)
    settings, models = floor(closed_loop=True, nominal_gain=3, nominal_drag=3, seed=seed), []

    def keep_the_estimate(_, __, run):
        if run.phase == 'validate':
            models.append(run.learning.estimate('x').model)

    trace = drive(base, settings, each_step=keep_the_estimate)
    # The robot can follow 0.121 m/s at most, so a low estimate takes a little off the 0.12.
    peak = peak_speed(settings, 'x', models[-1], settings.max_speed)
    assert 0.119 < peak <= 0.12
    for one in trace.events_of('trial'):
        assert max(one['speeds']) == -min(one['speeds']) == pytest.approx(peak)
    errors = trace.tracking_errors()
    return errors['identified'] / errors['nominal']


def test_the_identified_model_at_least_halves_the_error():
    assert ratio(0) <= 0.5


@pytest.mark.slow
def test_it_does_so_on_a_hundred_seeds():
    assert max(map(ratio, range(100))) <= 0.5


def test_a_nominal_model_that_is_right_does_as_well():
    drag = -math.expm1(-0.25 / 0.35) / 0.25
    settings = looped(nominal_gain=0.8 * drag, nominal_drag=drag)
    errors = drive(Base(gain=0.8, lag=0.35, delay=0), settings).tracking_errors()
    assert list(errors) == ['identified', 'nominal']
    assert max(errors.values()) < 0.004


@pytest.mark.parametrize(
    'given',
    [
        slow({'axes': 'yaw'}),
        slow({'axes': 'y'}),
        {'forward_only': True, 'duration': 60, 'radius': 5},
    ],
)
def test_the_first_axis_is_driven_as_the_plan_says(given):
    settings = looped(**given)
    axis, trace = settings.axes[0], drive(Base(axes=AXES, gain=0.8), settings)
    first, second = trace.events_of('trial')
    peak = 0.6 * settings.limit(axis)
    assert (first['axis'], first['times']) == (axis, second['times'])
    assert max(first['speeds']) == max(second['speeds']) == pytest.approx(peak)
    assert (np.min(trace.commands) == 0) == settings.forward_only
    assert f'profile on {axis}, of {peak:.3g} ' in ' '.join(describe(settings))
    errors = trace.tracking_errors()
    assert errors['identified'] < min(errors['nominal'] / 2, peak / 20)


def test_a_pass_that_a_pause_breaks_is_repeated():
    def gap(time, odometry):
        return None if 23 < time < 23.4 else odometry

    trace = drive(Base(), looped(), spoil=gap)
    assert trace.waits
    assert [one['start'] > trace.waits[-1] for one in trace.events_of('trial')] == [True, True]


@pytest.mark.parametrize(
    ('given', 'spoil', 'said'),
    [
        ({'duration': 20}, None, 'duration of 40 s'),
        ({}, lambda time, odometry: None if time > 20 and time % 3 < 0.3 else odometry, 'gaps'),
    ],
)
def test_a_run_that_drives_no_pass_says_why(given, spoil, said):
    trace = drive(Base(), looped(**given), spoil=spoil)
    (omission,) = trace.events_of('untested')
    assert (trace.run.outcome, trace.events_of('trial')) == ('done', [])
    assert omission['models'] == ['identified', 'nominal']
    assert said in omission['reason']


def test_a_short_run_keeps_all_its_time_for_the_script():
    assert 'left out' in ' '.join(describe(looped(duration=12)))
    with_it, without = (drive(Base(), looped(duration=12, closed_loop=on)) for on in (True, False))
    assert with_it.commands == without.commands
    assert without.events_of('untested') == []


def test_a_base_that_refuses_to_reverse_in_a_pass_is_not_scored():
    base = Base()

    def refuse(_, __, run):
        base.reverse_limit = 0 if run.phase == 'closed_loop' else math.inf

    trace = drive(base, looped(), each_step=refuse)
    assert (trace.run.outcome, trace.events_of('trial')) == ('done', [])
    assert 'forward_only' in trace.events_of('untested')[0]['reason']


def test_a_robot_that_turns_contrary_is_stopped_before_the_profile_ends():
    base, since = Base(gain=0.8, lag=0.4, delay=0.44), []

    def reverse(_, now, run):
        if 'nominal' in run.activity:
            base.gain = -0.8
            since.append(now)

    trace = drive(base, looped(max_speed=0.1, nominal_gain=0.3, nominal_drag=2), each_step=reverse)
    assert 'wrong direction' in trace.run.reason
    assert trace.last_motion - since[0] < 5.4


@pytest.mark.slow
@pytest.mark.parametrize('form', ['twist', 'spikes', 'pose'])
def test_the_errors_fitted_from_the_bag_are_those_of_the_true_velocity(tmp_path, form):
    seen = []

    def record(_, odometry):
        spike = form == 'spikes' and len(seen) % 130 == 129
        twist = (0.0, 0.0, 0.0) if form == 'pose' else (30.0, 0, 0) if spike else odometry.twist
        seen.append(odometry._replace(twist=twist))
        return seen[-1]

    trace = drive(Base(gain=0.647, noise=0.02), looped(duration=60), spoil=record)
    messages = []
    for event in trace.run.events:
        times = {key: bags.ns(event.fields[key]) for key in ('start',) if key in event.fields}
        messages.append(bags.event(event.kind, event.time, **event.fields | times))
    for time, command, one in zip(trace.times, trace.commands, seen, strict=True):
        at = bags.ns(time)
        messages.append(bags.message('/odom', bags.ODOMETRY, at, one.twist, one.pose, at))
        messages.append(bags.message('/cmd_vel', bags.TWIST, bags.ns(time + STEP / 100), command))
    result = fit(read_log(bags.write(tmp_path / 'bag', bags.merged(messages))))
    scored, true = result.axes['x'].validation.closed_loop, trace.tracking_errors()
    assert scored.nominal == pytest.approx(true['nominal'], rel=0.2)
    assert scored.identified < 0.01
