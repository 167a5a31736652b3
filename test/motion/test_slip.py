"""Slip and the wheels' sizes, from a reference. Run with -s to see the figures."""

import json
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from exports import flat, merge
from quirks import quirky
from robots import Robot, script
from slow_variants import mostly_slow, seeds

from sysid_ros import load
from sysid_ros.data.log import Log, Segment
from sysid_ros.data.streams import Stream
from sysid_ros.documents import read_yaml
from sysid_ros.logs.reference import split_reference
from sysid_ros.motion.calibration import Calibration
from sysid_ros.motion.fitting import fit
from sysid_ros.motion.slip import with_slip
from sysid_ros.report.summary import remarks, table_lines

TIMES = np.arange(6000) / 100
SEPARATION = 0.4  # m, as the controller has it
# What the controller's multipliers are short of.
LEFT, RIGHT, APART = 0.96, 0.98, 1.2
TRUTH = {'x': (LEFT + RIGHT) / 2, 'yaw': (LEFT + RIGHT) / 2 / APART}
VEER = (RIGHT - LEFT) / (APART * SEPARATION)


def drive(seed, kind, *, process=0.0, window=1, sizes=(LEFT, RIGHT, APART), spoil=None):
    """A differential base with odometry at 50 Hz, averaged over `window` readings.

    The reference is a gyro with a bias, a pose from markers that are off centre and turned, or a
    twist at 10 Hz. `spoil` changes each of its columns.
    """
    rng = np.random.default_rng(seed)
    sent = {'x': script(rng, 0.2), 'yaw': np.roll(script(rng), 350)}
    sent['yaw'][:350] = 0
    v, w = (
        Robot(0.9, 0.35, 0.1, process=process * size).drive(rng, TIMES[::2], sent[axis], TIMES)[0]
        for axis, size in (('x', 0.2), ('yaw', 1.0))
    )
    left, right = sizes[0] * (v - w * SEPARATION / 2), sizes[1] * (v + w * SEPARATION / 2)
    speed, turn = (left + right) / 2, (right - left) / (sizes[2] * SEPARATION)

    def noisy(values, noise):
        return values + noise * rng.standard_normal(len(values))

    def integral(values):
        return (np.cumsum(values) - values / 2) / 100

    odometry = {
        axis: np.convolve(noisy(values[::2], 0.01), np.ones(window) / window)[:3000]
        for axis, values in (('x', v), ('yaw', w))
    }
    segment = Segment(TIMES[::2], sent, TIMES[::2], odometry)
    twist, pose, rows = {}, {}, slice(None, None, 10 if kind == 'twist' else 1)
    if kind == 'gyro':
        twist = {'yaw': noisy(turn + 0.03, 0.02)}
    elif kind == 'twist':
        twist = {'x': noisy(speed, 0.02), 'y': noisy(0 * speed, 0.02), 'yaw': noisy(turn, 0.02)}
    else:
        heading = integral(turn) + 2.0
        place = integral(speed * np.exp(1j * heading)) + (0.1 + 0.05j) * np.exp(1j * heading)
        pose = {'x': place.real, 'y': place.imag, 'yaw': heading + 0.5}
        pose = {axis: noisy(values, 0.001) for axis, values in pose.items()}
    twist, pose = (
        {axis: (spoil(values) if spoil else values)[rows] for axis, values in columns.items()}
        for columns in (twist, pose)
    )
    at = np.rint(TIMES[rows] * 1e9).astype(np.int64)
    reference = split_reference(Stream('/truth', at, at, at, twist, pose), [segment])
    return Log((segment,), held_out_from=45.0, reference=reference)


def slip(axis):
    (check,) = (check for check in axis.checks if check.name == 'slip')
    return check


def holds(estimate, truth):
    return estimate.low <= truth <= estimate.high


@cache
def sound(kind):
    return fit(drive(0, kind))


@pytest.fixture
def captured():
    return sound('pose')


@pytest.fixture(scope='module')
def alone():
    return fit(replace(drive(2, 'gyro'), reference=None))


def test_without_a_reference_it_says_that_slip_was_not_measured(alone):
    assert (alone.verdict, alone.wheel_factors) == ('pass', {})
    assert all('not measured' in slip(axis).detail for axis in alone.axes.values())
    (line,) = remarks(alone.to_dict())
    assert line.startswith('x, yaw: Slip was not measured')
    assert 'reference_topic' in line


def test_a_robot_that_grips_passes():
    result = fit(drive(0, 'pose', sizes=(1, 1, 1)))
    assert result.reasons == ()
    assert [one.value for one in result.wheel_factors.values()] == pytest.approx([1] * 3, abs=0.005)
    assert 'veers' not in ' '.join(remarks(result.to_dict()))


def test_the_factors_are_those_that_the_controller_lacks(captured):
    factors, veer = captured.wheel_factors, captured.axes['x'].veer.value
    separation = factors['wheel_separation_multiplier'].value
    assert separation == pytest.approx(APART, abs=0.005)
    for side, truth, sign in (('left', LEFT, -1), ('right', RIGHT, 1)):
        factor = factors[f'{side}_wheel_radius_multiplier']
        assert holds(factor, truth)
        apart = sign * veer * separation * SEPARATION / 2
        assert factor.value + apart == pytest.approx(truth, abs=0.004)
    assert [slip(axis).verdict for axis in captured.axes.values()] == ['pass', 'warn']


@seeds(1, 30)
def test_a_merge_gives_each_wheel_its_own_radius(tmp_path, count):
    sizes, errors = (1.025, 1.035, 1.06), []
    keys = ('left_wheel_radius', 'right_wheel_radius', 'wheel_separation')
    mine = f'base:\n  ros__parameters:\n    wheel_separation: {SEPARATION}\n'
    for seed in range(count):
        result = fit(drive(seed, 'pose', sizes=sizes))
        found = flat(merge(tmp_path, result, 'ros2_control', 'jazzy', mine))
        errors.append(
            [found.get(f'{k}_multiplier', 1) - v for k, v in zip(keys, sizes, strict=True)]
        )
        x, (left, right, apart) = result.axes['x'], errors[-1]
        # Each is as good as its measurement: within the width of that one's interval.
        assert (
            max(abs(left), abs(right), abs(apart)) < x.speed_ratio.high - x.speed_ratio.low < 0.025
        )
        assert abs(right - left) < (x.veer.high - x.veer.low) * SEPARATION * sizes[2] < 0.008
    left, right, apart = np.transpose(errors)
    worst = [np.abs(one).max() for one in (left, right, apart, right - left)]
    print('\nworst error of left, right, separation, right - left:', np.round(worst, 4))


def test_the_result_is_stored_and_shown(captured):
    document = json.loads(json.dumps(captured.to_dict(), allow_nan=False))
    assert Calibration.from_dict(document) == captured
    row = next(line for line in table_lines(document) if line.startswith('true / odometry speed'))
    assert [float(row.split()[i]) for i in (4, 7)] == pytest.approx([*TRUTH.values()], abs=0.005)
    text = '\n'.join(remarks(document))
    assert 'multiply your present\n  ' in text
    assert '\n  wheel_separation_multiplier by 1.' in text
    assert 'veers left by 0.04' in text
    assert 'its own radius' in text


def test_a_stored_result_with_a_reference_opens_whole():
    sample = Path(__file__).parents[1] / 'store' / 'samples' / 'format_1_reference.yaml'
    stored, read = read_yaml(sample), load(sample).to_dict()
    assert read['wheel_factors'] == stored['wheel_factors']
    for name, axis in stored['axes'].items():
        assert 'speed_ratio' in axis
        axis['envelope']['acceleration'] = None  # the sample has none
        assert {key: read['axes'][name][key] for key in axis} == axis


def test_a_limited_robot_gets_no_true_figures_from_a_first_order_fit():
    (part,) = quirky(1, {'accel-limit': 0.4, 'brake-limit': 0.4}).segments
    true = 0.9 * part.velocities['x'] + np.random.default_rng(0).normal(0, 0.01, 3000)
    at = np.rint(part.times * 1e9).astype(np.int64)
    reference = split_reference(Stream('/truth', at, at, at, {'x': true, 'y': 0 * true}), [part])
    x = fit(Log((part,), reference=reference), structure='accel-limit+brake-limit').axes['x']
    assert x.reference_steady_gain.value == pytest.approx(0.81, rel=0.03)
    assert x.reference_response_time is None


def test_a_gyro_gives_yaw_alone():
    result = sound('gyro')
    x = result.axes['x']
    assert (x.verdict, x.speed_ratio) == ('pass', None)
    assert 'only the rate of turn' in slip(x).detail
    ((name, factor),) = result.wheel_factors.items()
    assert name == 'wheel_separation_multiplier'
    assert factor.value == pytest.approx(1 / TRUTH['yaw'], abs=0.005)
    assert 'takes the wheel radius as right' in ' '.join(remarks(result.to_dict()))


def test_a_base_that_moves_sideways_gets_no_wheel_factors():
    log = drive(0, 'gyro')
    log.segments[0].commands['y'] = log.segments[0].commands['x']
    result = fit(log, axes=['yaw'])
    assert holds(result.axes['yaw'].speed_ratio, TRUTH['yaw'])
    assert result.wheel_factors == {}


def test_a_mangled_reference_never_breaks_the_fit(alone):
    log = drive(2, 'gyro')
    for seed in range(12):
        rng = np.random.default_rng(seed)
        count = rng.choice([0, 2, 45, 300])
        at = np.cumsum(rng.integers(1, 10 ** rng.integers(3, 10), count)) + rng.integers(4e10)
        columns = {
            axis: rng.choice([1e-12, 1, 1e11]) * rng.choice([0, 0, 1, -1, np.nan], count)
            for axis in ('x', 'y', 'yaw')
        }
        stream = Stream('/truth', at, at, at, *[(columns, {}), ({}, columns)][seed % 2])
        axes = with_slip(
            replace(log, reference=split_reference(stream, log.segments)), alone.axes, False
        )
        assert [(axis.verdict, axis.speed_ratio) for axis in axes.values()] == [('warn', None)] * 2


def frozen(start, end):
    return lambda values: np.where((start < TIMES) & (end > TIMES), values[start * 100], values)


def spiked(values):
    return values + 50 * (np.arange(len(values)) % 310 == 100)


@pytest.mark.parametrize('spoil', [frozen(20, 35), spiked], ids=['stall', 'spikes'])
@pytest.mark.parametrize('kind', mostly_slow(['gyro', 'pose'], 'gyro'))
def test_stalls_and_spikes_of_the_reference_are_left_out(kind, spoil):
    whole, spoilt = sound(kind).axes, fit(drive(0, kind, spoil=spoil)).axes
    for name in ['yaw'] if kind == 'gyro' else TRUTH:
        before, after = whole[name].speed_ratio, spoilt[name].speed_ratio
        assert after.value == pytest.approx(before.value, abs=0.005)
        assert after.high - after.low < 2 * (before.high - before.low)


BAD = {
    'wrong sign': (np.negative, 'moves against the odometry'),
    'frozen': (frozen(0, 60), 'frozen'),
    'noise': (np.random.default_rng(0).permutation, 'Check that it'),
    'another drive': (lambda values: values[::-1], 'Check that it'),
    'NaN': (lambda values: values * np.nan, 'only 0 usable samples'),
}


@pytest.mark.parametrize(
    ('kind', 'fault'),
    mostly_slow(
        product(['twist', 'pose'], BAD),
        ('twist', 'wrong sign'),
        ('pose', 'frozen'),
        ('twist', 'noise'),
        ('pose', 'NaN'),
    ),
)
def test_a_bad_reference_is_reported_and_leaves_the_fit_alone(alone, kind, fault):
    spoil, cause = BAD[fault]
    result = fit(drive(2, kind, spoil=spoil))
    assert (result.verdict, result.wheel_factors) == ('warn', {})
    assert cause in slip(result.axes['yaw']).detail
    for name, axis in result.axes.items():
        before = alone.axes[name]
        assert slip(axis).verdict == 'warn'
        assert axis.checks[:-1] == before.checks[:-1]
        assert replace(axis, verdict='pass', checks=before.checks, created=before.created) == before


REFERENCES = [('gyro', 0.05, 1), ('pose', 0.05, 1), ('twist', 0.0, 10)]


def estimates_and_truths(seed, kind, process, window):
    result = fit(drive(seed, kind, process=process, window=window))
    pairs = {'veer': (result.axes['x'].veer, VEER)}
    if kind != 'gyro':
        pairs['separation'] = (result.wheel_factors['wheel_separation_multiplier'], APART)
    for name in ['yaw'] if kind == 'gyro' else TRUTH:
        axis = result.axes[name]
        pairs[f'ratio of {name}'] = (axis.speed_ratio, TRUTH[name])
        pairs[f'steady gain of {name}'] = (axis.reference_steady_gain, 0.9 * TRUTH[name])
        pairs[f'response time of {name}'] = (axis.reference_response_time, 0.45)
    return pairs


@pytest.mark.parametrize(('kind', 'process', 'window'), REFERENCES)
def test_errors_are_within_twice_the_reach_of_their_intervals(kind, process, window):
    for key, (one, truth) in estimates_and_truths(0, kind, process, window).items():
        assert 2 * one.low - one.value <= truth <= 2 * one.high - one.value, key
        assert one.value == pytest.approx(truth, rel=0.1, abs=0.02), key
        assert one.high - one.low < 2 * truth, key


@pytest.mark.slow
@pytest.mark.parametrize(('kind', 'process', 'window'), REFERENCES)
def test_intervals_cover(kind, process, window):
    found, count = {}, 100
    for seed in range(count):
        for key, (one, truth) in estimates_and_truths(seed, kind, process, window).items():
            row = (False, np.nan, np.nan)  # withheld, as under an effect that chance selected
            if one:
                row = (holds(one, truth), one.value / truth - 1, (one.high - one.low) / 2 / truth)
            found.setdefault(key, []).append(row)
    print(f'\n{kind}:')
    figures = {
        key: (*np.nanmean(rows, axis=0), np.nanstd(rows, axis=0)[1]) for key, rows in found.items()
    }
    for key, (covered, bias, half, sd) in figures.items():
        print(f'  {key}: covered {covered:.1%}, bias {bias:+.2%}, sd {sd:.2%}, ±{half:.2%}')
    for key, (covered, _, half, sd) in figures.items():
        assert covered >= 0.95 - 3 * np.sqrt(0.95 * 0.05 / count), key
        # An interval must not cover by being idly wide.
        assert half < 4 * sd, key
