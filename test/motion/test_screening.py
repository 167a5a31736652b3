"""Stalls, takeovers and timeouts are found, and a robot's quirks are taken for none of them."""

from dataclasses import replace

import bags
import drivers
import numpy as np
import pytest
import robots
from drivers import QUIRKS, STEP, Base, log_of

from sysid_ros import fit, read_log
from sysid_ros.data.log import Log, Reference, Segment
from sysid_ros.motion.screening import screen

pytestmark = pytest.mark.filterwarnings('error')

T = np.arange(3000) * STEP
KINDS = ('script', 'random', 'steps', 'keys')


def between(start, end):
    return (start <= T) & (end > T)


def start(seed, kind):
    rng = np.random.default_rng(seed)
    return rng, drivers.commands(rng, kind)


def kept(log):
    return np.concatenate([part.times for part in log.segments])


def assert_left_out(log, reason, first, last, slack=2.0):
    times = kept(log)
    assert log.dropped == {reason: 3000 - len(times)}
    assert not ((times > first + 0.3) & (times < last)).any()
    assert len(times) * STEP > 60 - (last - first) - 2 * slack
    assert any(f'{log.dropped[reason]} samples are left out' in c.detail for c in log.findings[''])


def assert_fits(log, base, verdict='pass'):
    result = fit(log).axes['x']
    assert result.verdict == verdict
    assert result.steady_gain.value == pytest.approx(base.gain, rel=0.02)
    assert result.response_time.value == pytest.approx(base.lag + base.delay, rel=0.05)


@pytest.mark.parametrize('quirk', QUIRKS)
@pytest.mark.parametrize('seeds', [1, pytest.param(25, marks=pytest.mark.slow)])
def test_a_quirk_is_no_stall_and_no_takeover(quirk, seeds):
    for seed in range(seeds):
        for number, kind in enumerate(KINDS):
            rng, sent = start(seed, kind)
            log = log_of(sent, QUIRKS[quirk].drive(rng, sent), every=(1, 5)[(seed + number) % 2])
            assert screen(log) is log, (seed, kind)


@pytest.mark.parametrize('seeds', [3, pytest.param(100, marks=pytest.mark.slow)])
def test_small_commands_under_process_noise_are_no_stall(seeds):
    for seed in range(seeds):
        for rate in (5, 20, 50):
            log = robots.run(seed, dict.fromkeys(('x', 'y'), robots.REFERENCE), 0.2, rate=rate)
            assert screen(log) is log, (seed, rate)


@pytest.mark.parametrize('quirk', ['dead-band', 'coasting', 'swinging', 'slow'])
@pytest.mark.parametrize('seeds', [1, pytest.param(20, marks=pytest.mark.slow)])
def test_commands_sent_on_change_are_held(quirk, seeds):
    for seed in range(seeds):
        rng, sent = start(seed, KINDS[(seed + 2) % 4])
        log = log_of(sent, QUIRKS[quirk].drive(rng, sent), logged=drivers.on_change(sent))
        screened = screen(log)
        assert screened.segments == log.segments, seed
        assert screened.origin.keys() <= {'longest_hold'}, seed
        assert all('held its last command' in c.detail for c in screened.findings.get('', ()))


@pytest.mark.parametrize('stop', ['blocked', 'ignored'])
def test_a_stall_is_cut_out_and_the_rest_fits(stop):
    (rng, sent), span, base = start(0, 'random'), between(20, 28), Base()
    measured = base.drive(rng, sent, span) if stop == 'blocked' else base.drive(rng, sent * ~span)
    log = screen(log_of(sent, measured))
    assert_left_out(log, 'stall', 20, 28)
    assert len(log.segments) == 2
    assert_fits(log, base)
    assert screen(log) is log


@pytest.mark.parametrize('quirk', ['dead-band', 'saturation', 'acceleration', 'spiky', 'slow'])
def test_a_stall_is_found_beside_a_quirk(quirk):
    rng, sent = start(0, 'script')
    log = screen(log_of(sent, QUIRKS[quirk].drive(rng, sent, between(13, 22))))
    assert_left_out(log, 'stall', 13, 22, slack=5)


@pytest.mark.parametrize('logged', ['zero', 'opposite'])
def test_a_takeover_is_cut_out_and_the_rest_fits(logged):
    (rng, sent), span, base = start(0, 'random'), between(20, 26), Base()
    obeyed = np.where(span, 0.7, sent)
    log = screen(log_of(np.where(span, -0.5 * (logged != 'zero'), sent), base.drive(rng, obeyed)))
    assert_left_out(log, 'takeover', 20, 26)
    assert_fits(log, base)


def test_an_axis_that_another_moves_or_starves_is_left_alone():
    for seed in range(4):
        (rng, x), (_, yaw) = start(seed, 'steps'), start(seed + 50, 'keys')
        left, right = ((x + side * 3 * yaw).clip(-1, 1) for side in (-1, 1))
        for obeyed in (((left + right) / 2, (right - left) / 2), (x, yaw + 0.5 * x)):
            measured = dict(zip(('x', 'yaw'), (Base().drive(rng, a) for a in obeyed), strict=True))
            log = Log.from_arrays(T, {'x': x, 'yaw': yaw}, measured)
            assert screen(log) is log, seed


def test_a_stall_leaves_every_axis_the_pose_and_the_reference_in_step():
    log = robots.run(0, {'x': robots.Robot(), 'yaw': robots.Robot()}, scripted=False, pose=0.0005)
    (part,) = log.segments
    positions = {
        a: np.cumsum(np.diff(p, prepend=p[0]) * ~between(20, 28)) for a, p in part.positions.items()
    }
    velocities = {a: np.append(np.nan, np.diff(p) / STEP) for a, p in positions.items()}
    part = replace(part, positions=positions, velocities=velocities)
    log = screen(replace(log, segments=(part,), reference=Reference('/mocap', ('x',), (part,))))
    assert_left_out(log, 'stall', 20, 28)
    for own, other in zip(log.segments, log.reference.segments, strict=True):
        np.testing.assert_array_equal(own.times, other.times)
        for axis, travel in own.positions.items():
            np.testing.assert_allclose(own.velocities[axis], np.diff(travel, prepend=np.nan) / STEP)


def test_a_run_that_never_moves_is_a_stall_only_beside_one_that_does():
    rng, sent = start(0, 'script')
    dead, alive = (log_of(sent, Base(gain=gain).drive(rng, sent)) for gain in (0, 0.9))
    assert screen(dead) is dead
    (part,) = alive.segments
    later = Segment(part.command_times + 61, part.commands, part.times + 61, part.velocities)
    both = screen(Log((*dead.segments, later)))
    assert (both.segments, both.dropped) == ((later,), {'stall': 3000})


@pytest.mark.parametrize('seeds', [2, pytest.param(50, marks=pytest.mark.slow)])
def test_a_velocity_that_is_unrelated_to_the_command_is_left_whole(seeds):
    for seed in range(seeds):
        for kind in KINDS:
            (rng, sent), (_, other) = start(seed, kind), start(seed + 1000, KINDS[1 + seed % 3])
            log = log_of(sent, Base().drive(rng, np.roll(other, rng.integers(3000))))
            assert screen(log) is log, (seed, kind)


@pytest.mark.parametrize(
    ('sending', 'timeout'), [('on change', 0.5), ('at 1 Hz', 0.26), ('with silences', 1.2)]
)
def test_the_timeout_is_found_and_its_zeros_inserted(sending, timeout):
    (rng, sent), base = start(0, 'steps'), Base()
    logged = {
        'on change': drivers.on_change(sent),
        'at 1 Hz': np.arange(3000) % 50 == 0,
        'with silences': T % 15 < 12,
    }[sending]
    obeyed = drivers.timed_out(sent, logged, timeout - 1e-3)
    log = screen(log_of(sent, base.drive(rng, obeyed), logged=logged))
    assert log.origin['command_timeout'] == pytest.approx(timeout, abs=0.02)
    assert (log.dropped, len(log.segments)) == ({}, 1)
    assert f'{log.origin["command_timeout"]:.2f} s after' in log.findings[''][0].detail
    assert screen(log) is log
    assert_fits(log, base, 'pass' if sending == 'with silences' else 'warn')


@pytest.mark.parametrize('quirk', ['acceleration', 'slope', 'forward only', 'saturation'])
def test_the_timeout_is_timed_beside_a_quirk(quirk):
    (rng, sent), logged = start(0, 'keys'), T % 15 < 12
    measured = QUIRKS[quirk].drive(rng, drivers.timed_out(sent, logged, 0.5))
    log = screen(log_of(sent, measured, 5, logged))
    assert log.origin['command_timeout'] == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize(('level', 'meanwhile'), [(0.7, 0.7), (0.7, -0.6), (0.005, 0.005)])
def test_a_silence_is_kept_only_if_the_data_tells_its_command(level, meanwhile):
    rng, sent = start(0, 'random')
    sent[between(19, 24)] = level
    measured = Base().drive(rng, np.where(between(21, 24), meanwhile, sent))
    log = screen(log_of(sent, measured, logged=~between(20, 24)))
    assert 'command_timeout' not in log.origin
    if meanwhile == 0.7:
        assert (log.dropped, 'up to 4.0 s' in log.findings[''][0].detail) == ({}, True)
    else:
        assert_left_out(log, 'unknown command', 20, 24)


def test_lost_messages_are_no_silence():
    for seed in range(3):
        rng, sent = start(seed, 'script')
        logged = (np.arange(3000) % 5 == 0) & (rng.random(3000) > 0.2)
        obeyed = drivers.timed_out(sent, logged, np.inf)
        log = log_of(sent, Base().drive(rng, obeyed), logged=logged)
        assert screen(log).segments == log.segments


def test_the_reader_screens_a_bag(tmp_path):
    robot = bags.drive(20.0, rate=10)
    twists = robot.velocities * ((robot.times < 8) | (robot.times > 13))[:, None]
    seen = robot.seen(kind=bags.TWIST_STAMPED, twists=twists)
    log = read_log(bags.write(tmp_path / 'bag', bags.merged(robot.sent(), seen)))
    assert log.dropped == {'stall': 200 - len(kept(log))}
    assert [part.times[-1] < 8 or part.times[0] > 13 for part in log.segments] == [True, True]


def public(folder, name, *columns):
    return np.genfromtxt(folder / name, delimiter=',', skip_header=1, usecols=columns).T


def two_files(sent, seen, unit=1.0):
    times, first = np.unique(seen[0], return_index=True)
    return Log.from_arrays(times * unit, sent[1], seen[1][first], command_times=sent[0] * unit)


def test_the_car_that_ignores_its_commands_loses_that_stretch(data):
    files = (f'robots/cat_vehicle/-catvehicle-{name}.csv' for name in ('cmd_vel', 'vel'))
    whole = two_files(*(public(data, name, 0, 1) for name in files))
    log = screen(whole)
    (before,), (after,) = whole.segments, log.segments
    moves_at = before.times[np.argmax(before.velocities['x'] > 0.1)]
    assert 0 < after.times[0] - moves_at < 1
    assert log.dropped == {'stall': len(before.times) - len(after.times)}


def test_healthy_public_robots_lose_nothing(data):
    sent = public(data, 'robots/cpm_car/vehicleCommand.csv', 0, 4)
    car = two_files(sent, public(data, 'robots/cpm_car/vehicleState.csv', 0, 9), 1e-9)
    assert screen(car) is car
    for name in ('husky', 'warthog'):
        log = read_log(data / f'robots/clearpath/{name}.csv')
        assert (log.dropped, len(log.segments)) == ({}, 1)
