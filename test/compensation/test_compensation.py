"""The compensator as a library: what it sends, and what it refuses to."""

import math
import random
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from exports import FAILED, about, axis, robot
from following import PERIOD, Drive, Robot

from sysid_ros import Compensator, InputError
from sysid_ros.motion.calibration import Estimate
from sysid_ros.motion.dynamics.stepping import SteppedAxis
from sysid_ros.verdict import Check, Verdict

EFFECTS = [
    {},
    {'deadband': 0.15},
    {'deadzone': 0.1},
    {'friction': 0.1},
    {'curve': 1.5},
    {'offset': 0.04},
    {'reverse': 0.7},
    {'speed_limit': 0.6},
    {'speed_cap': 0.6},
    {'brake_lag': 0.8},
    {'second_lag': 9.0},
    {'second_lag': 2.0},
    {'accel_ramp': 0.5, 'brake_ramp': 0.8},
    {'accel_limit': 0.5, 'brake_limit': 0.8, 'friction': 0.05},
]
EACH_EFFECT = pytest.mark.parametrize('effects', EFFECTS, ids='+'.join)
SLUGGISH = robot(x=axis(0.8, 0.35, 0.15), yaw=axis(0.6, 0.45, 0.15, sent=(-2.5, 2.5)))


def hold(compensator, wanted, seconds=5.0, start=0.0, period=PERIOD):
    times = start + period * np.arange(round(seconds / period))
    return times, np.array([compensator.command(time, wanted) for time in times])


def drive(compensator, base, wanted, seconds):
    """Return the commands, with the odometry fed back."""
    sent = []
    for _ in range(round(seconds / PERIOD)):
        odometry = base.advance(base.time + PERIOD)
        compensator.observe(base.time, odometry.pose, odometry.twist)
        sent.append(compensator.command(base.time, wanted))
        base.command(sent[-1])
    return np.array(sent)


def base_with(gain=0.8, **more):
    return Robot((Drive(gain, 0.35), Drive(0.6, 0.45)), 0.15, **more)


@EACH_EFFECT
def test_stepping_agrees_with_the_exact_simulation(effects):
    model, draw = axis(0.8, 0.4, 0.13, **effects).model, np.random.default_rng(0)
    times, commands = np.cumsum(draw.uniform(0.02, 0.08, 300)), draw.uniform(-1, 1, 30).repeat(10)
    stepped, seen = SteppedAxis(model, times[0]), []
    for time, command in zip(times, commands, strict=True):
        stepped.advance(time)
        seen.append(stepped.velocity_at(time + model.delay))
        stepped.hold(command)
    assert seen == pytest.approx(model.simulate(times, commands, times + model.delay), abs=0.005)


@EACH_EFFECT
@pytest.mark.parametrize('wanted', [0.05, 0.3, -0.3])
def test_the_robot_settles_at_the_wanted_speed_with_little_overshoot(effects, wanted):
    one = axis(0.8, 0.4, 0.1, **effects)
    times, sent = hold(Compensator(robot(x=one)), (wanted, 0, 0), 14)
    speeds = one.model.simulate(times, sent[:, 0], times) / wanted
    assert speeds[-60:].mean() == pytest.approx(1, abs=0.02)
    assert speeds.max() < (1.4 if effects.get('second_lag') == 2 or wanted == 0.05 else 1.1)


@pytest.mark.parametrize('period', [0.01, 0.05, 0.1])
def test_lead_shortens_the_lag_at_any_rate(period):
    times, sent = hold(Compensator(SLUGGISH), (0.1, 0, 0), 2, period=period)
    speeds = SLUGGISH.axes['x'].model.simulate(times, sent[:, 0], [0.15 + 0.3, 1.0])
    assert speeds == pytest.approx(0.1, rel=0.1)  # without it, 0.046 and 0.073


def test_the_lead_follows_from_the_intervals_the_delay_and_the_headroom():
    def chosen(one, **settings):
        return Compensator(robot(x=one), **settings).time_constants['x']

    usual = axis(1.0, 0.5, 0.25)
    assert chosen(usual) == pytest.approx(0.04, abs=0.005)
    assert chosen(axis(1.0, 0.5, 0.1)) == pytest.approx(0.15, abs=0.005)
    assert chosen(axis(1.0, 0.3, 0.0)) == pytest.approx(0.15)
    assert chosen(replace(usual, time_constant=about(0.5, 0.2))) == pytest.approx(0.2)
    assert chosen(replace(usual, time_constant=Estimate(0.5, 0.1, math.inf))) == 0.5
    assert chosen(usual, max_speed=0.2) > 3 * chosen(usual)
    assert chosen(usual, target_time_constant=0.3) == 0.3
    assert chosen(usual, target_time_constant=9) == 0.5


@EACH_EFFECT
def test_the_stop_rules_hold_for_any_input_odometry_and_update(effects):
    draw = random.Random(str(effects))

    def drawn():
        coupled = axis(draw.uniform(0.5, 1.5), 0.8, 0.1, sent=(-2, 2), coupling_x=0.2)
        return robot(x=axis(draw.uniform(0.5, 1.5), 0.4, 0.1, **effects), yaw=coupled)

    compensator, time, wanted = Compensator(drawn()), 0.0, (0, 0, 0)
    for _ in range(3000):
        time += draw.choice(
            [0, 0.01, 0.05, 0.05, 0.05, 0.3, -0.01] + [-3, 30] * (draw.random() < 0.1)
        )
        if draw.random() < 0.2:
            wanted = [draw.choice([0, draw.gauss(0, 0.02), draw.gauss(0, 1.2)]) for _ in 'xyz']
        if draw.random() < 0.02:
            compensator.update(draw.choice([None, drawn(), drawn(), drawn()]))
        noise = [draw.choice([0, math.nan, draw.gauss(0, 1)]) for _ in range(6)]
        compensator.observe(time, noise[:3], noise[3:])
        sent = compensator.command(time, wanted)
        assert any(wanted) or sent == (0, 0, 0)
        for command, value, limit in zip(sent, wanted, (1, math.inf, 2), strict=True):
            assert command * value >= 0
            assert command == value if abs(value) > limit else abs(command) <= limit


@pytest.mark.parametrize('bad', [math.nan, math.inf, -math.inf])
def test_nan_gives_zero_and_leaves_no_trace(bad):
    for calibration in (SLUGGISH, None):
        compensator = Compensator(calibration)
        assert compensator.command(0, (0.2, 0, bad)) == (0, 0, 0)
        assert hold(compensator, (0.2, 0, 0), start=0.1)[1][-1, 0] >= 0.2


@pytest.mark.parametrize('wanted', [(0.4, 0, 2.0), (0.95, 0, 0.5), (1.5, 0, -0.5), (0.3, 0, 3.0)])
def test_a_saturated_axis_keeps_the_curvature(wanted):
    x, _, yaw = hold(Compensator(SLUGGISH), wanted)[1][-1]
    assert 0.6 * yaw / (0.8 * x) == pytest.approx(wanted[2] / wanted[0], rel=1e-3)


def test_the_limits_default_to_the_tested_commands_in_each_direction():
    forwards = robot(x=axis(0.5, sent=(0, 0.3)))
    assert hold(Compensator(forwards), (0.2, 0, 0))[1][:, 0].max() == 0.3
    assert (hold(Compensator(forwards), (-0.1, 0, 0))[1][:, 0] == -0.1).all()
    raised = hold(Compensator(forwards, max_speed=0.5), (0.2, 0, 0))[1][:, 0]
    assert (raised.max(), raised[-1]) == pytest.approx((0.5, 0.4))


def test_a_robot_that_veers_is_driven_straight():
    veering = robot(x=axis(0.8, 0.35, 0.15), yaw=axis(0.6, 0.45, 0.15, coupling_x=0.2))
    base = base_with(veer=0.2, noise=0)
    drive(Compensator(veering), base, (0.4, 0, 0), 8)
    assert base.advance(base.time).twist == pytest.approx((0.4, 0, 0), abs=0.003)


@pytest.mark.parametrize(
    ('calibration', 'words'),
    [
        (None, 'no calibration'),
        (robot(x=axis(0.8), yaw=FAILED), 'yaw failed'),
        (replace(SLUGGISH, source='sim'), 'simulated'),
        (replace(SLUGGISH, source='gazebo'), 'simulated'),
        (replace(SLUGGISH, source='floor', log={'simulated': True}), 'simulated'),
        (robot(x=axis(0.045)), 'wrong odometry'),
        (robot(x=replace(axis(0.5), speed_ratio=about(2.0))), 'wrong odometry'),
        (robot(x=replace(axis(0.5), checks=(Check('odometry', Verdict.WARN, ''),))), 'wrong odom'),
    ],
)
def test_a_calibration_that_cannot_be_trusted_passes_commands_through(calibration, words):
    compensator, state = Compensator(calibration), ((1, 2, 0.5), (0.1, 0, 0))
    assert (hold(compensator, (0.2, 0.1, -0.3))[1] == (0.2, 0.1, -0.3)).all()
    assert words in compensator.reason
    assert compensator.predict(5, *state) == state
    assert bool(Compensator(calibration, simulated=True).reason) == (words != 'simulated')


@pytest.mark.parametrize(('factor', 'share'), [(0.75, 0.75), (1.25, 1)])
def test_a_gain_that_has_drifted_keeps_the_curvature_and_is_never_too_fast(factor, share):
    compensator, base = Compensator(SLUGGISH), base_with(0.8 * factor)
    drive(compensator, base, (0.4, 0, 0.5), 4)
    assert base.velocity[::2] == pytest.approx([0.4 * share, 0.5 * share], rel=0.03)
    assert not compensator.reason


@pytest.mark.parametrize(('gain', 'seconds'), [(0, 0.5), (0, 1), (0, 5), (0.6, 10)])
@pytest.mark.parametrize('index', [0, 2])
def test_a_robot_that_was_held_back_is_not_too_fast_afterwards(gain, seconds, index):
    compensator, base = Compensator(SLUGGISH), base_with()
    wanted, free, speeds = np.eye(3)[index] * 0.4, base.drives, []
    drive(compensator, base, wanted, 3)
    base.drives = tuple(replace(one, gain=one.gain * gain / 0.8) for one in free)
    drive(compensator, base, wanted, seconds)
    base.drives = free
    for _ in range(200):
        drive(compensator, base, wanted, PERIOD)
        speeds.append(base.velocity[index])
    assert max(speeds) < 0.42


def test_a_spike_of_the_odometry_at_rest_gives_no_thrust():
    compensator = Compensator(SLUGGISH)
    for time, turn in enumerate((0.001, -0.002, -140.0)):
        compensator.observe(time / 10, (0, 0, 0), (0, 0, turn))
    assert hold(compensator, (0, 0, 0.1), start=0.25)[1][6:, 2].max() < 0.2


def test_an_axis_beyond_its_limit_neither_speeds_up_nor_stops_the_other():
    eager = robot(x=axis(1.0, sent=(0, 1), deadband=0.05), yaw=axis(1.6))
    assert hold(Compensator(eager), (0.2, 0, 1.01))[1][-1] == pytest.approx((0.2, 0, 1.01))
    assert hold(Compensator(eager), (-0.01, 0, 0.8))[1][-1] == pytest.approx((-0.01, 0, 0.5))


@pytest.mark.parametrize('gain', [0.0, 0.3, 1.5, -0.8])
def test_a_robot_that_no_longer_matches_gets_the_wanted_commands_until_it_does(gain):
    compensator, base = Compensator(SLUGGISH), base_with(gain)
    sent = drive(compensator, base, (0.4, 0, 0), 4)
    assert (sent[round(2.5 / PERIOD) :] == (0.4, 0, 0)).all()
    assert 'does not match its model on x.' in compensator.reason
    base.drives = base_with().drives
    drive(compensator, base, (0.4, 0, 0), 20)
    assert (base.velocity[0], compensator.reason) == (pytest.approx(0.4, rel=0.03), '')


@pytest.mark.parametrize('part', ['pose', 'twist'])
def test_odometry_with_only_a_pose_or_only_a_twist_matches(part):
    compensator, base = Compensator(SLUGGISH), base_with()
    real = base.advance
    base.advance = lambda time: real(time)._replace(**{part: (0.0, 0.0, 0.0)})
    drive(compensator, base, (0.4, 0, 0.5), 10)
    assert (base.velocity[::2], compensator.reason) == (pytest.approx([0.4, 0.5], rel=0.03), '')


def test_it_takes_over_from_another_driver_without_a_surge():
    compensator, base = Compensator(SLUGGISH), base_with()
    base.command((0.5, 0, 0))
    for _ in range(60):
        compensator.observe(base.time + PERIOD, *base.advance(base.time + PERIOD)[1:])
    assert drive(compensator, base, (0.4, 0, 0), 2)[:, 0].max() < 0.6
    assert not compensator.reason


@pytest.mark.parametrize(('before', 'after'), [(0.8, 0.5), (0.5, 1.2), (None, 0.5), (0.5, None)])
def test_a_new_calibration_makes_no_jump(before, after):
    old, new = (gain and robot(x=axis(gain, 0.6)) for gain in (before, after))
    compensator = Compensator(old)
    first = hold(compensator, (0.3, 0, 0))[1][-1, 0]
    compensator.update(new)
    sent = hold(compensator, (0.3, 0, 0), start=5)[1][:, 0]
    last = 0.3 / (after or 1)
    assert sent[-1] == pytest.approx(last, rel=1e-3)
    assert np.abs(np.diff([first, *sent])).max() < abs(last - first) / 10


def test_the_prediction_is_the_odometry_one_delay_later():
    compensator, base, seen, predicted = Compensator(SLUGGISH), base_with(noise=0), [], []
    for step in range(200):
        seen.append(base.advance(base.time + PERIOD))
        predicted.append(compensator.predict(base.time, *seen[-1][1:]))
        base.command(
            compensator.command(base.time, (0.3 + 0.2 * (step // 20 % 2), 0, math.sin(step / 9)))
        )
    for (pose, twist), later in zip(predicted, seen[3:], strict=False):
        assert pose == pytest.approx(later.pose, abs=0.002)
        assert twist == pytest.approx(later.twist, abs=0.005)


def test_bad_arguments_are_named():
    for call, words in (
        (lambda: Compensator('calibration.yaml'), 'what load or fit returns'),
        (lambda: Compensator(SLUGGISH, max_speed=-1), 'max_speed'),
        (lambda: Compensator(SLUGGISH).command(0, (0.1, 0.2)), 'three numbers'),
        (lambda: Compensator(SLUGGISH).command(math.nan, (0.1, 0, 0)), 'time'),
    ):
        with pytest.raises(InputError, match=words):
            call()


def test_its_memory_does_not_grow():
    compensator, base, sizes = Compensator(SLUGGISH), base_with(), []
    tracemalloc.start()
    for _ in range(3):
        drive(compensator, base, (0.4, 0, 0.3), 60)
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[-1] < sizes[0] + 60_000
