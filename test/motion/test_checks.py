"""Each check fires on the fault that it is for."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from disturbed import closed_loop
from manual import example
from robots import REFERENCE, Robot, columns, random_holds, run, script
from slow_variants import mostly_slow, seeds

from sysid_ros.data.log import Log
from sysid_ros.motion import checks as all_checks
from sysid_ros.motion.checks import timing
from sysid_ros.motion.checks.spec import CheckSpec, pass_or_warn
from sysid_ros.motion.fitting import check_names, fit

ROBOT = Robot(0.9, 0.35, 0.1, sensor=0.01)
TIMES = np.arange(3000) / 50
COMMANDS = script(np.random.default_rng(0))


def response(commands=COMMANDS, robot=ROBOT, v0=0.0, seed=1):
    return robot.drive(np.random.default_rng(seed), TIMES, commands, TIMES, v0)[0]


def logged(velocities, commands=COMMANDS):
    return replace(Log.from_arrays(TIMES, commands, velocities), held_out_from=45.0)


def warnings(log, **options):
    x = fit(log, **options).axes['x']
    assert x.accepted
    return {check.name for check in x.checks if check.verdict == 'warn'}


def failure(log, **options):
    result = fit(log, **options)
    assert result.verdict == 'fail'
    assert not any(axis.accepted for axis in result.axes.values())
    assert all(np.isnan(axis.gain.value) for axis in result.axes.values())
    return ' '.join(result.reasons)


def test_a_healthy_robot_passes_every_check_and_the_manual_lists_each():
    log = run(0, {'x': ROBOT, 'y': ROBOT})
    checks = fit(log, shared=True, nominal_gain=3, nominal_drag=3).axes['x'].checks
    assert {check.verdict for check in checks} == {'pass'}
    names = [check.name for check in checks]
    manual = (Path(__file__).parents[2] / 'docs' / 'checks.md').read_text(encoding='utf-8')
    listed = set(re.findall(r'^\| `(\w+)`', manual, re.MULTILINE))
    assert sorted(listed) == sorted(check_names())
    assert [name for name in check_names() if name in names] == names
    always = (
        'response excitation precision free_run one_step position nominal extrapolation structure '
        'spikes residual_spread whiteness residuals_vs_velocity residuals_vs_command '
        'residuals_over_time shared recursive bands combinations slip'
    )
    when_found = 'samples feedback limits closed_loop target twist_lag lost_commands'
    assert set(always.split()) <= set(names)
    assert not set(when_found.split()) & set(names)


def test_the_manuals_example_of_a_check_warns_of_a_long_delay_alone(monkeypatch):
    module = vars(timing) | {'pass_or_warn': pass_or_warn}
    exec(example('sysid_ros/motion/checks/timing.py'), module)
    monkeypatch.setattr(
        all_checks, 'CHECKS', (*all_checks.CHECKS, CheckSpec('long_delay', module['_long_delay']))
    )
    assert not warnings(logged(response()))
    assert 'long_delay' in warnings(logged(response(robot=replace(ROBOT, delay=0.4))))


def test_a_robot_at_rest_fails():
    assert 'at rest' in failure(logged(response(0 * COMMANDS), 0 * COMMANDS))
    assert 'at rest' in failure(Log(()))


@pytest.mark.parametrize('v0', [0.0, 0.45])
def test_cruising_fails(v0):
    commands = np.full(3000, 0.5)
    assert 'at one speed' in failure(logged(response(commands, v0=v0), commands))


@pytest.mark.parametrize('robot', [ROBOT, REFERENCE])
@seeds(1, 5)
def test_cruising_on_trembling_commands_fails(robot, count):
    for seed in range(count):
        commands = 0.5 + 0.001 * np.random.default_rng(seed).standard_normal(3000)
        velocities = response(commands, robot, 0.5 * robot.steady_gain, seed + 10)
        assert 'larger' in failure(logged(velocities, commands))


@pytest.mark.parametrize(
    'unrelated',
    [
        lambda rng: rng.standard_normal(3000),
        lambda rng: np.cumsum(rng.standard_normal(3000)) / 50,
        lambda rng: response(random_holds(rng, 60)),
        lambda rng: 0.5 + 0.01 * rng.standard_normal(3000),
    ],
)
@seeds(1, 8)
def test_a_velocity_unrelated_to_the_command_fails(unrelated, count):
    for seed in range(100, 100 + count):
        assert 'x: ' in failure(logged(unrelated(np.random.default_rng(seed))))


@pytest.mark.parametrize(
    ('log', 'cause'),
    [
        (Log.from_arrays([0, 1, 2], [0, 1, 1], [0, 0, 1]), 'Only 3'),
        (logged(np.zeros(3000)), 'motors are on'),
        (logged(response(), COMMANDS * 1e200), 'Check its unit'),
        (logged(-response()), 'sign convention'),
        (logged(response() * np.where(TIMES < 45, 1, 0.3)), 'no better than the mean'),
        (logged(np.cumsum(COMMANDS) / 50 + response(0 * COMMANDS)), 'does not determine'),
    ],
)
def test_a_failure_names_its_cause(log, cause):
    assert cause in failure(log)


def test_a_dead_band_shows_against_the_command():
    felt = np.sign(COMMANDS) * np.maximum(np.abs(COMMANDS) - 0.25, 0)
    assert 'residuals_vs_command' in warnings(logged(response(felt)), structure='first-order')


def test_a_speed_limit_shows_against_the_velocity():
    clean = np.clip(response(robot=replace(ROBOT, sensor=0)), -0.5, 0.5)
    found = warnings(logged(clean + response(0 * COMMANDS)), structure='first-order')
    assert {'residuals_vs_velocity', 'whiteness'} <= found


def test_a_change_of_load_shows_over_time():
    velocities = np.where(TIMES < 23, response(), response(robot=replace(ROBOT, time_constant=0.5)))
    assert 'residuals_over_time' in warnings(logged(velocities))


def test_a_late_change_parts_the_recursive_estimate_from_the_whole():
    velocities = response() * np.where(TIMES < 40, 1, 0.7)
    assert 'recursive' in warnings(logged(velocities), forgetting=0.8)


def test_another_behaviour_on_held_out_commands_shows_in_each_score():
    found = warnings(logged(response() * np.where(TIMES < 45, 1, 0.6)))
    assert {'free_run', 'one_step', 'position'} <= found


def test_one_step_alone_cannot_be_validated():
    commands = np.where(TIMES < 5, 0.0, 0.5)
    log = logged(response(commands), commands)
    assert 'free_run' in warnings(log)
    assert fit(log).axes['x'].fit_percent is None


def test_slow_commands_are_poor_excitation():
    commands = np.sin(2 * np.pi * TIMES / 60)
    velocities = response(commands, replace(ROBOT, process=0.05))
    assert 'excitation' in warnings(logged(velocities, commands))


def test_commands_lost_in_noise_are_imprecise():
    assert {'precision', 'residual_spread'} <= warnings(run(0, REFERENCE, 0.1))


def test_many_spikes_warn():
    velocities = response()
    velocities[::12] = 9
    assert warnings(logged(velocities)) == {'spikes'}


def test_nominal_values_that_predict_better_warn():
    velocities = response(robot=replace(ROBOT, delay=0.0))
    log = logged(velocities * np.where(TIMES < 45, 1.2, 1))
    assert 'nominal' in warnings(log, nominal_gain=ROBOT.gain, nominal_drag=ROBOT.drag)
    assert not warnings(logged(velocities), nominal_gain=ROBOT.gain, nominal_drag=ROBOT.drag)


def test_shared_axes_must_agree():
    assert 'shared' in warnings(
        run(0, {'x': ROBOT, 'y': replace(ROBOT, steady_gain=0.75)}), shared=True
    )
    apart = run(0, {'x': ROBOT, 'y': replace(ROBOT, steady_gain=0.3)})
    assert 'Set shared to false' in failure(apart, shared=True)


def test_odometry_that_echoes_the_command_warns():
    sent_at, sent, _, _ = columns(run(0, ROBOT))
    result = fit(Log.from_arrays(sent_at + 0.005, sent, sent, command_times=sent_at))
    assert result.verdict == 'warn'
    assert 'echo the command' in ' '.join(result.reasons)


def test_feedback_warns_where_it_can_bias_the_fit():
    rng = np.random.default_rng(0)
    noise = np.convolve(0.02 * rng.standard_normal(3000), np.ones(8), 'same')
    v, sent, measured = 0.0, [], []
    for wanted, error in zip(COMMANDS, noise, strict=True):
        measured.append(v + error)
        sent.append(wanted + 3 * (wanted - measured[-1]))
        v += (1 - np.exp(-0.02 / 0.35)) * (sent[-1] - v)
    assert 'feedback' in warnings(logged(measured, sent))
    assert 'feedback' not in warnings(logged(response() + noise))


def test_a_closed_loop_with_excitation_is_recognised_and_passes():
    x = fit(closed_loop(0, set_point=0.4)).axes['x']
    assert x.verdict == 'pass'
    assert 'closed the loop' in next(check.detail for check in x.checks if check.name == 'feedback')


@pytest.mark.parametrize('seed', mostly_slow(range(3), 1))
def test_a_closed_loop_without_excitation_says_so_and_blames_no_sign(seed):
    reasons = ' '.join(fit(closed_loop(seed, dither=0.0)).reasons)
    assert 'Add dither' in reasons
    assert 'sign convention' not in reasons


@pytest.mark.parametrize(('scale', 'warns'), [(57.3, True), (1 / 57.3, True), (20, False)])
def test_degrees_for_radians_warn(scale, warns):
    assert warnings(logged(scale * response())) == ({'response'} if warns else set())


def test_held_out_commands_beyond_the_fitted_ones_warn_if_they_are_predicted_worse():
    commands = COMMANDS * np.where(TIMES < 45, 0.4, 1)
    assert warnings(logged(response(commands), commands)) == set()
    capped = response(np.clip(commands, -0.5, 0.5))
    assert 'extrapolation' in warnings(logged(capped, commands))


def test_a_check_that_the_data_cannot_support_says_so_in_a_field_that_is_not_stored():
    result = fit(logged(response()), dt=2)
    x = result.axes['x']
    assert [check.name for check in x.checks if not check.tested] == ['position']
    assert {test.name: test.verdict for test in x.validation.rungs}['horizon'] is None
    assert all('tested' not in check for check in result.to_dict()['axes']['x']['checks'])
