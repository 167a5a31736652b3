"""No narrow interval round a wrong value, and no wrong cause. Run with -s to see the figures."""

import misleading
import numpy as np
import pytest
from misleading import FAULTS, HEALTHY, ROBOT, Drive
from robots import Robot, random_holds
from scipy.signal import lsim

from sysid_ros import Log, fit, read_log

NAMES = ('steady_gain', 'time_constant', 'delay', 'response_time')
TIMES = np.arange(1500) / 50


def holds(axis, name, slack=0.0):
    found, truth = getattr(axis, name), getattr(ROBOT, name)
    return found.low - slack <= truth <= found.high + slack


@pytest.mark.slow
@pytest.mark.parametrize('case', [*FAULTS, *HEALTHY])
def test_an_interval_holds_the_truth_or_the_verdict_warns(case):
    axes = [fit((FAULTS | HEALTHY)[case](seed)).axes['x'] for seed in range(200)]
    passed = np.array([axis.verdict == 'pass' for axis in axes])
    held = np.array([[holds(axis, name) for name in NAMES] for axis in axes])
    wrong = (passed[:, None] & ~held).mean(axis=0)
    print(f'\n{case}: pass {passed.mean():.1%}, held {held.mean(axis=0)}, pass and not {wrong}')
    assert held.mean(axis=0).min() >= 0.9
    if case in HEALTHY:
        assert passed.mean() >= 0.95
    else:
        assert wrong.max() <= 0.05


@pytest.mark.parametrize(
    ('case', 'verdict', 'check', 'said'),
    [
        ('timeout 0.2 s at 4 Hz', 'warn', 'timeout', 'stops by itself 0.20 s after'),
        pytest.param(
            'timeout 0.1 s at 5 Hz',
            'warn',
            'timeout',
            'stops by itself 0.10 s after',
            marks=pytest.mark.slow,
        ),
        ('low-passed twist', 'pass', 'twist_lag', 'low-pass filter. The pose is used'),
        ('low-passed twist, asked for', 'warn', 'twist_lag', 'Set velocity_source to pose'),
        ('rolling mean', 'pass', 'twist_lag', 'rolling mean. The twist is used'),
        ('low-passed twist, pose too small', 'warn', 'odometry', 'times the rate of its pose'),
        ('timeout in one table', 'warn', 'timeout', 'stops by itself 0.20 s after'),
        ('bursts', 'warn', 'bursts', 'taken to be 0.020 s apart'),
        ('clock drift over 120 s', 'warn', 'residuals_over_time', 'clocks of commands and'),
        ('sagging gain', 'warn', 'residuals_over_time', 'battery may have changed'),
        ('commands lost to the log', 'pass', 'lost_commands', 'lacks commands that reached'),
    ],
)
def test_the_cause_is_named(case, verdict, check, said):
    axis = fit((FAULTS | HEALTHY)[case](1)).axes['x']
    assert axis.verdict == verdict
    assert said in ' '.join(one.detail for one in axis.checks if one.name == check)
    assert all(holds(axis, name, 0.002) for name in NAMES)


@pytest.mark.parametrize('rate', [4, 10])
def test_slow_commands_that_the_base_holds_are_no_timeout(rate):
    for seed in range(4):
        assert 'command_timeout' not in misleading.slow_commands(seed, rate).origin


def test_a_timeout_is_found_in_commands_at_10_hz():
    log = misleading.slow_commands(1, 10, 0.06)
    assert log.origin['command_timeout'] == pytest.approx(0.06, abs=0.005)


def test_messages_that_are_logged_twice_or_only_jitter_are_no_bursts():
    drive = Drive(1)
    twist, place = drive.response()
    twice = drive.log(*(np.repeat(one, 2) for one in (twist, place, drive.times)))
    assert (twice.dropped, twice.findings) == ({'duplicate': len(twist)}, {})
    late = drive.times + drive.rng.uniform(0, 1 / drive.rate, len(twist))
    assert drive.log(twist, times=late, stamped=False).findings == {}


@pytest.mark.parametrize(
    ('stair', 'rest'), [(0.05, 5), pytest.param(1e-6, 0, marks=pytest.mark.slow)]
)
def test_slow_ramps_and_then_steps_are_fitted_as_an_open_loop(tmp_path, stair, rest):
    """Four tests from rest with unlogged pauses between them, as WPILib's SysId drives."""
    rng, rows, start = np.random.default_rng(0), [], 0.0
    ramp, step = np.arange(700) / 200 // stair * stair, np.repeat([0.0, 6.0], [rest, 150])
    for volts in (ramp, -ramp, step, -step):
        times = start + np.arange(len(volts)) / 50
        obeyed = volts - volts.clip(-0.6, 0.6)
        speeds = Robot(0.7, 0.3, 0.0, sensor=0.003).drive(rng, times, obeyed, times)[0]
        rows += zip(times, volts, speeds, strict=True)
        start = times[-1] + 4
    np.savetxt(tmp_path / 'log.csv', rows, '%.6f', ',', header='time,cmd_x,vel_x', comments='')
    axis = fit(read_log(tmp_path / 'log.csv')).axes['x']
    found = (axis.steady_gain.value, axis.response_time.value, axis.deadband.value)
    assert found == pytest.approx((0.7, 0.3, 0.6), rel=0.01)
    assert 'feedback' not in {check.name for check in axis.checks}


@pytest.mark.slow
def test_the_stairs_of_a_ramp_are_no_ripple_of_a_timeout(tmp_path):
    times, volts = np.arange(600) / 50, np.round(np.arange(600) / 10) / 20
    for seed in range(40):
        robot, rng = Robot(0.8, 0.25, 0.0, sensor=0.003), np.random.default_rng(seed)
        speeds = robot.drive(rng, times, (volts - 0.7).clip(0), times)[0]
        rows = np.column_stack((times, volts, speeds))
        np.savetxt(tmp_path / 'log.csv', rows, '%.6f', ',', header='time,cmd_x,vel_x', comments='')
        assert 'command_timeout' not in read_log(tmp_path / 'log.csv').origin, seed


def test_a_sway_is_no_part_of_the_sensors_noise_and_counts_as_tested_speed():
    rng = np.random.default_rng(0)
    commands, sway = random_holds(rng, 30, 0.5), 0.3 * (np.sin(5 * TIMES) + np.sin(7.3 * TIMES))
    speeds = ROBOT.drive(rng, TIMES, commands, TIMES)[0] + sway
    axis = fit(Log.from_arrays(TIMES, commands, speeds + rng.normal(0, 0.02, 1500))).axes['x']
    assert (axis.verdict, axis.noise.sensor) == ('warn', pytest.approx(0.02, rel=0.15))
    tested = (axis.envelope.speed.low, axis.envelope.speed.high)
    assert tested == pytest.approx((speeds.min(), speeds.max()), abs=0.05)


@pytest.mark.parametrize('servo', [([1, 0], [0.0125, 0.3, 1]), ([64, 0], [1, 6, 64])])
@pytest.mark.parametrize('square', [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_position_servo_is_not_told_to_correct_its_sign(servo, square):
    rng = np.random.default_rng(0)
    angles = (TIMES // 2 % 2) if square else random_holds(rng, 30)
    rates = lsim(servo, angles, TIMES, interp=False)[1] + rng.normal(0, 0.02, 1500)
    (reason,) = fit(Log.from_arrays(TIMES, angles, rates)).reasons
    assert ('seems to be a position' in reason, 'sign' in reason) == (True, False)
