"""`fit` on first-order robots: exact data, noise, options and degenerate logs."""

import json
from dataclasses import replace

import numpy as np
import pytest
from robots import REFERENCE, Robot, columns, random_holds, run
from slow_variants import mostly_slow, seeds

from sysid_ros.data.log import Log, Segment
from sysid_ros.errors import InputError
from sysid_ros.motion.calibration import Calibration
from sysid_ros.motion.fitting import fit
from sysid_ros.verdict import Check, Verdict

NOISY = Robot(0.9, 0.35, 0.1, sensor=0.01)
TIMES = np.arange(3000) / 50


def parameters(axis):
    return axis.steady_gain.value, axis.time_constant.value, axis.delay.value


def driven(commands, robot=NOISY, seed=0):
    velocities, _ = robot.drive(np.random.default_rng(seed), TIMES, commands, TIMES)
    return Log.from_arrays(TIMES, commands, velocities)


@pytest.mark.parametrize(
    'settings', [{}, {'rate': 10, 'jitter': 0.5}, {'pose': 0.0}, {'pose': 0.0, 'rate': 10}]
)
@pytest.mark.parametrize(
    'truth',
    mostly_slow([[0.647, 0.1318, 0.0], [0.9, 0.35, 0.1], [1.4, 1.2, 0.437]], [0.9, 0.35, 0.1]),
)
def test_clean_data_give_the_exact_parameters(truth, settings):
    x = fit(run(0, Robot(*truth), **settings)).axes['x']
    assert parameters(x) == pytest.approx(truth, abs=1e-6)
    assert x.fit_percent > 99.99
    assert [check.name for check in x.checks if check.verdict != 'pass'] == ['residual_spread']


def test_segments_may_begin_in_motion_and_lack_samples():
    sent_at, sent, times, velocities = columns(run(0, Robot(0.9, 0.35, 0.13), scripted=False))
    velocities[::7] = np.nan
    parts = (slice(100, 1000), slice(1100, 1102), slice(1500, 3000))
    log = Log(
        tuple(Segment(sent_at[p], {'x': sent[p]}, times[p], {'x': velocities[p]}) for p in parts)
    )
    assert parameters(fit(log).axes['x']) == pytest.approx((0.9, 0.35, 0.13), abs=1e-6)


@pytest.mark.parametrize('rate', [10, 50])
def test_odometry_without_twist_is_fitted_by_its_pose(rate):
    log = run(0, Robot(0.9), 0.2, rate=rate, pose=0.001)
    log.segments[0].velocities['x'][200:203] = np.nan
    log.segments[0].positions['x'][400:] += 5.0
    result = fit(log)
    x = result.axes['x']
    assert result.reasons == ()
    assert (x.steady_gain.value, x.response_time.value) == pytest.approx((0.9, 0.45), rel=0.01)
    assert x.noise.pose == pytest.approx(0.001, rel=0.1)
    assert x.fit_percent > 80


def test_process_and_sensor_noise_are_told_apart():
    x = fit(run(0, replace(REFERENCE, sensor=0.02))).axes['x']
    assert (x.noise.process, x.noise.sensor) == pytest.approx((0.05, 0.02), rel=0.1)
    assert x.residual_std == pytest.approx(np.hypot(0.05, 0.02), rel=0.1)
    assert (x.envelope.command.low, x.envelope.command.high) == (-1, 1)
    assert x.envelope.speed.high == pytest.approx(0.647, rel=0.05)


def test_spikes_are_dropped_and_counted():
    log = run(0, {'yaw': NOISY})
    where = [0, 500, 501, 1300, 2600, 2999]
    log.segments[0].velocities['yaw'][where] += [140, -140, -140, 0.5, 140, 140]
    result = fit(replace(log, dropped={'repeat': 1}))
    assert result.log['dropped'] == {'repeat': 1, 'spike': 6}
    assert result.verdict == 'pass'
    assert parameters(result.axes['yaw']) == pytest.approx((0.9, 0.35, 0.1), abs=0.003)


@pytest.mark.parametrize('delay', [0.0, 0.3, 0.9])
def test_periodic_commands_do_not_alias_the_delay(delay):
    square = np.where(TIMES % 1.2 < 0.6, 0.5, -0.5)
    x = fit(driven(square, replace(NOISY, delay=delay))).axes['x']
    assert parameters(x) == pytest.approx((0.9, 0.35, delay), abs=0.02)


def test_a_lag_too_short_to_see_leaves_the_response_time_known():
    x = fit(run(0, Robot(0.9, 0.002, 0.13, sensor=0.02), 0.2, rate=10)).axes['x']
    assert x.accepted
    assert x.time_constant.low == 0
    assert x.drag.high == 4
    assert x.response_time.low < 0.132 < x.response_time.high < 0.3
    assert 'cannot split' in next(check.detail for check in x.checks if check.name == 'precision')


def test_autocorrelated_noise_gets_output_error_and_wider_intervals():
    log = run(0, replace(NOISY, sensor=0.05))
    white = fit(log).axes['x']
    clean = columns(run(0, replace(NOISY, sensor=0.0)))[3]
    noise = columns(log)[3] - clean
    columns(log)[3][:] = clean + np.convolve(noise, np.ones(10) / np.sqrt(10), 'same')
    correlated = fit(log).axes['x']
    assert (white.method, correlated.method) == ('prediction-error', 'output-error')
    assert correlated.gain.high - correlated.gain.low > 2 * (white.gain.high - white.gain.low)


def test_the_score_comes_from_a_fit_that_did_not_see_the_held_out_data():
    log = run(0, NOISY)
    columns(log)[3][2250:] *= 0.8
    assert fit(log).axes['x'].fit_percent == pytest.approx(75, abs=1)


@pytest.mark.parametrize('stretch', [slice(100, 1200), slice(2200, 2950)])
def test_an_axis_driven_for_part_of_the_log_is_scored_on_that_part(stretch):
    commands = np.zeros(3000)
    commands[stretch] = random_holds(np.random.default_rng(1), 60)[stretch]
    result = fit(driven(commands))
    assert result.reasons == ()
    assert result.axes['x'].fit_percent > 90


def test_refine_false_publishes_the_recursive_estimate():
    log = run(0, NOISY)
    raw, refined = fit(log, refine=False).axes['x'], fit(log).axes['x']
    assert (raw.method, raw.verdict) == ('recursive', 'pass')
    assert (raw.gain.value, raw.drag.value) == pytest.approx(
        (refined.recursive.gain, refined.recursive.drag), rel=1e-12
    )
    assert raw.drag.high - raw.drag.low > refined.drag.high - refined.drag.low


def test_arguments_beat_the_settings_of_the_run_which_beat_the_defaults():
    log = run(0, {'x': REFERENCE, 'y': REFERENCE, 'yaw': NOISY})
    default = fit(log)
    assert (default.name, default.source, default.revision, default.dt) == ('robot', 'log', 0, 0.25)
    assert list(default.axes) == ['x', 'y', 'yaw']
    assert default.axes['x'].gain != default.axes['y'].gain

    settings = {'name': 'demo', 'robot': 'sim', 'dt': 0.1, 'axes': ['x', 'y'], 'shared': True}
    log = replace(log, settings={**settings, 'nominal_gain': None})
    recorded = fit(log)
    assert (recorded.name, recorded.source, recorded.dt) == ('demo', 'sim', 0.1)
    assert recorded.axes == {'x': recorded.axes['x'], 'y': recorded.axes['x']}
    given = fit(log, dt=0.25, axes=['yaw'], shared=False)
    assert replace(given.axes['yaw'], created=default.created) == default.axes['yaw']


def test_an_axis_that_was_never_commanded_is_left_out():
    log = run(0, {'x': NOISY, 'yaw': NOISY})
    log.segments[0].commands['yaw'][:] = 0
    assert list(fit(log).axes) == ['x']
    assert 'Set axes to x' in fit(log, axes=['yaw']).reasons[0]


def test_a_shared_axis_without_data_fails_alone():
    log = run(0, {'x': NOISY, 'y': NOISY})
    log.segments[0].velocities['y'][:] = 0
    assert [axis.verdict for axis in fit(log, shared=True).axes.values()] == ['pass', 'fail']


def test_findings_of_the_reader_join_the_checks():
    findings = {
        '': (Check('clock', Verdict.WARN, 'Clocks differ.'),),
        'yaw': (Check('twist', Verdict.FAIL, 'Twist is wrong.'),),
    }
    result = fit(replace(run(0, {'x': NOISY, 'yaw': NOISY}), findings=findings))
    assert result.reasons == ('x: Clocks differ.', 'yaw: Clocks differ.', 'yaw: Twist is wrong.')
    assert [axis.verdict for axis in result.axes.values()] == ['warn', 'fail']
    assert np.isnan(result.axes['yaw'].gain.value)


@pytest.mark.parametrize(
    'arguments',
    [
        {'dt': 0},
        {'dt': '0.25'},
        {'axes': ['w']},
        {'axes': []},
        {'shared': 'no'},
        {'refine': 1},
        {'forgetting': 1.5},
        {'structure': 'neural'},
        {'structure': 'friction+deadband'},
        {'structure': 'friction', 'refine': False},
        {'loss': 'huber'},
        {'nominal_gain': 3.0},
        {'nominal_drag': -1.0, 'nominal_gain': 3.0},
    ],
)
def test_refuses_a_bad_argument_by_name(arguments):
    with pytest.raises(InputError, match=next(iter(arguments))):
        fit(Log.from_arrays([0, 1], [0, 1], [0, 1]), **arguments)


@seeds(30, 150)
def test_degenerate_logs_give_a_valid_document(count):
    verdicts = set()
    for seed in range(count):
        rng = np.random.default_rng(seed)
        size = rng.choice([1, 3, 23, 60, 400])
        times = np.cumsum(rng.choice([1e-6, 0.02, 0.1, 1e5]) * rng.uniform(0.01, 2, size))
        index = np.arange(size)
        commands = [rng.uniform(-1, 1, size), 1.0 * (index > size // 2), index / size][seed % 3]
        robot = Robot(
            1.0, rng.choice([0.001, 0.3, 300]), rng.choice([0, 0.1]), rng.choice([0, 0.01])
        )
        velocities = robot.drive(rng, times, commands, times)[0] if seed % 5 else commands
        scales = rng.choice([1, 1, 1, 1, 1e-8, 1e10, 1e300], 2)
        with np.errstate(all='raise', under='ignore'):
            result = fit(Log.from_arrays(times, commands * scales[0], velocities * scales[1]))
        text = json.dumps(result.to_dict(), allow_nan=False)
        assert Calibration.from_dict(json.loads(text)) == result
        assert bool(result.reasons) == (result.verdict != 'pass')
        verdicts.add(result.verdict)
    assert verdicts == set(Verdict)


@pytest.mark.parametrize(('lag', 'rate'), [(0.02, 10), (0.01, 20), (0.002, 50)])
@seeds(1, 6)
def test_a_robot_quicker_than_its_odometry_is_accepted(lag, rate, count):
    for seed in range(count):
        x = fit(run(seed, Robot(0.9, lag, 0.0, sensor=0.01), rate=rate, scripted=False)).axes['x']
        assert x.response_time.low <= lag < x.response_time.high < 2 / rate
