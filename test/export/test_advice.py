"""Advice on gains and stopping distances, and the wheel multipliers."""

import re
from dataclasses import replace

import numpy as np
import pytest
from exports import about, axis, export, flat, merge, near, robot

from sysid_ros import Estimate, ExtrapolationWarning
from sysid_ros.effects import EFFECTS
from sysid_ros.export.start_stop import SteppedRobots
from sysid_ros.motion.model import AxisModel
from sysid_ros.motion.slip import wheel_factors
from sysid_ros.report.wheels import wheel_advice
from sysid_ros.verdict import Check, Verdict

DRIVE = 'base:\n  ros__parameters:\n    wheel_separation: 0.4\n'
SEPARATION = 'wheel_separation_multiplier'
LEFT, RIGHT = 'left_wheel_radius_multiplier', 'right_wheel_radius_multiplier'


def comments(path):
    return path.read_text().replace('\n# ', ' ')


@pytest.mark.parametrize(
    'effect',  # Backlash is sought only on steering, which has no starts and stops.
    sorted({n for n, one in EFFECTS.items() if not one.other_axis} - {'rolling-mean', 'backlash'}),
)
def test_the_stepped_robot_has_every_effect_of_the_model(effect):
    size = {'brake-lag': 0.8, 'curve': 1.5, 'second-lag': 4.0}.get(effect, 0.3)
    model, step = AxisModel(0.8, 0.3, 0.0, {effect: size}, 0.7), 0.005
    commands = np.repeat([0.9, 0.2, -0.8, 0.0], 200)
    values = {'steady_gain': 0.8, 'time_constant': 0.3, effect: size}
    robots = SteppedRobots({k: np.array([v]) for k, v in values.items()}, 0.7, step)
    robots.velocity = np.array([size * (effect == 'offset')])
    stepped, times = [], step * np.arange(len(commands))
    for command in commands:
        robots.command(np.array([command]))
        stepped.append(robots.advance()[0])
    exact = model.simulate(times, commands, times + step, size * (effect == 'offset'))
    assert stepped == pytest.approx(exact, abs=0.01)
    assert np.abs(exact - model.linear.simulate(times, commands, times + step)).max() > 0.05


def test_stopping_distances_hold_the_braking_limit_and_nav2s_top_speed(tmp_path, capsys):
    calibration = robot(x=axis(brake_limit=0.8, sent=(-1.5, 1.5)))
    assert '1.61 m from 1.5 m/s.' in comments(export(tmp_path, calibration, 'nav2'))
    mine = 'velocity_smoother:\n  ros__parameters:\n    max_velocity: [2.0, 0.0, 1.0]\n'
    merge(tmp_path, calibration, 'nav2', 'jazzy', mine)
    assert '2.77 m from 2 m/s (not tested' in capsys.readouterr().err
    coasting = robot(x=axis(lag=0.2, delay=0.1, brake_lag=0.9))
    assert '1.01 m from 1 m/s' in comments(export(tmp_path, coasting, 'nav2'))


DOUBTED = (Check('odometry', Verdict.WARN, 'The twist and the pose disagree.'),)


@pytest.mark.parametrize('target', ['nav2', 'ros2_control'])
@pytest.mark.parametrize(
    ('gain', 'more', 'divide'),
    [
        (0.045, {}, False),
        (0.7, {}, False),
        (3.0, {}, False),
        (0.9, {'checks': DOUBTED}, False),
        (0.045, {'speed_ratio': about(20)}, False),
        (0.9, {}, True),
        (0.5, {'speed_ratio': about(1.0)}, True),
    ],
)
def test_a_large_correction_of_commands_needs_a_reference(tmp_path, target, gain, more, divide):
    text = comments(export(tmp_path, robot(x=replace(axis(gain), **more)), target))
    assert ('divide' in text, 'Do not scale commands' in text) == (divide, not divide)


def test_a_command_far_beyond_the_tested_ones_comes_with_a_warning(recwarn):
    assert axis(0.9).model.command_for(0.45) == pytest.approx(0.5)
    assert not recwarn
    with pytest.warns(ExtrapolationWarning, match='steady gain of 0.045'):
        axis(0.045).model.command_for(0.45)


def referenced(x, yaw, veer=None, gain=1.0):
    axes = {
        'x': replace(axis(gain), speed_ratio=x, veer=veer),
        'yaw': replace(axis(gain), speed_ratio=yaw),
    }
    return replace(robot(**axes), wheel_factors=wheel_factors(axes))


def multipliers(path):
    return {key: value for key, value in flat(path).items() if key.endswith('_multiplier')}


@pytest.mark.parametrize('gyro', [False, True])
def test_a_veer_is_taken_out_through_the_two_radii(tmp_path, gyro):
    left, right, apart = 0.995, 1.005, 1.1
    veer = near((right - left) / (apart * 0.4 * 1.25))
    calibration = referenced(None if gyro else near(1.0), near(1 / apart), veer)
    mine = f'{DRIVE}    {SEPARATION}: 1.25\n    {LEFT}: 2.0\n'
    once = merge(tmp_path, calibration, 'ros2_control', 'jazzy', mine)
    expected = {SEPARATION: 1.25 * apart, LEFT: 2 * left, RIGHT: right}
    assert multipliers(once) == pytest.approx(expected, abs=1e-4)
    twice = merge(tmp_path, calibration, 'ros2_control', 'jazzy', once.read_text())
    assert twice.read_text() == once.read_text()
    alone = export(tmp_path, calibration, 'ros2_control')
    assert multipliers(alone) == {SEPARATION: pytest.approx(apart)}
    assert re.search('veer of 0.018. rad/m is not corrected.*--merge', comments(alone))


def test_a_veer_of_an_earlier_run_is_not_applied(tmp_path):
    latest = referenced(None, near(0.9), near(0.02))
    older = replace(latest.axes['x'], created='2026-01-01T00:00:00Z')
    stored = replace(latest, axes=latest.axes | {'x': older})
    assert [*multipliers(merge(tmp_path, stored, 'ros2_control', 'jazzy', DRIVE))] == [SEPARATION]


def test_only_a_supported_correction_is_written_or_advised(tmp_path):
    vague = referenced(Estimate(1.056, 0.963, 1.15), near(0.95, 0.04), near(0.02, 0.03))
    assert len(vague.wheel_factors) == 3
    alone = export(tmp_path, vague, 'ros2_control')
    assert '1.056 (0.953 to 1.160)' in comments(alone)
    merged = merge(tmp_path, vague, 'ros2_control', 'jazzy', DRIVE)
    for out in (alone, merged, export(tmp_path, vague, 'params')):
        assert multipliers(out) == {}
    assert [line[:26] for line in wheel_advice(vague)] == ['Keep the wheel multipliers']


@pytest.mark.parametrize('x', [near(1.05, 0.02), near(1.05, 0.04)], ids=['written', 'left'])
def test_the_rate_of_turn_comes_out_right_whether_or_not_the_radius_is_written(tmp_path, x):
    found = multipliers(export(tmp_path, referenced(x, near(1.01)), 'ros2_control'))
    assert (LEFT in found) == (x.low > 1.025)
    assert found.get(LEFT, 1.0) / found[SEPARATION] == pytest.approx(1.01, abs=1e-4)


@pytest.mark.parametrize('scale', [0.05, 20])
def test_a_wrongly_scaled_twist_is_not_taken_for_a_wheel_size(tmp_path, scale):
    ratio = about(1 / scale)
    calibration = referenced(ratio, ratio, gain=0.9 * scale)
    assert calibration.wheel_factors == {}
    stored = replace(calibration, wheel_factors={LEFT: ratio, RIGHT: ratio})
    out = export(tmp_path, stored, 'ros2_control')
    assert (multipliers(out), wheel_advice(stored)) == ({}, [])
    assert 'no wheel size explains' in comments(out)
    diameter = referenced(about(0.5), about(0.5), gain=0.9)
    assert multipliers(export(tmp_path, diameter, 'ros2_control')) == {LEFT: 0.5, RIGHT: 0.5}
