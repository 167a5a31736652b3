"""One clock, and where a log is split."""

from dataclasses import replace

import bags
import numpy as np
import pytest
from bags import slow

from sysid_ros import read_log
from sysid_ros.data.streams import Stream
from sysid_ros.errors import InputError
from sysid_ros.logs import clock
from sysid_ros.logs.records import ReadReport

ROBOT = bags.drive()
T = ROBOT.times


def read(tmp_path, *streams):
    return read_log(bags.write(tmp_path / 'bag', bags.merged(*streams)))


def wifi(times, seed=0):
    """Receive times after 2 ms of transport, with jitter, and a stall of 0.3 s every 2 s."""
    late = times + 0.002 + np.random.default_rng(seed).exponential(0.004, len(times))
    stalled = late % 2 > 1.7
    late[stalled] = np.ceil(late[stalled] / 2) * 2
    return np.maximum.accumulate(late) + 1e-6 * (np.arange(len(times)) % 100)


def errors(log):
    """How far each measurement lies from its true time, found by its unique yaw rate."""
    true = dict(zip(ROBOT.velocities[:, 2], T, strict=True))
    shift = (log.origin['start_ns'] - bags.EPOCH) / 1e9
    pairs = [p for s in log.segments for p in zip(s.times, s.velocities['yaw'], strict=True)]
    return np.array([time + shift - true[rate] for time, rate in pairs if rate])


def aligned(received, stamps):
    ns = [bags.EPOCH + np.rint(times * 1e9).astype(np.int64) for times in (received, stamps)]
    timing = clock.align(Stream('/odom', np.arange(len(stamps)), *ns, {}), ReadReport())
    return timing, (timing.times - bags.EPOCH) / 1e9


@pytest.mark.parametrize('offset', [0.77, -1_799_999_000, *slow(0, 37, -37)])
@pytest.mark.parametrize('drift', [0, 5e-4])
def test_stamps_remove_jitter_whatever_their_offset(tmp_path, offset, drift):
    sent = ROBOT.sent(kind=bags.TWIST_STAMPED, stamps=ROBOT.command_times - 5)
    log = read(tmp_path, sent, ROBOT.seen(received=wifi(T), stamps=T * (1 + drift) + offset))
    assert len(log.segments) == 1
    np.testing.assert_allclose(errors(log), 0.002, atol=5e-4)
    assert log.origin['clock'] == 'stamps'
    assert log.origin['clock_offset'] == pytest.approx(offset + 10 * drift - 0.002, abs=1e-3)
    assert log.origin['clock_drift'] == pytest.approx(drift, abs=3e-5)
    assert (log.dropped, log.findings) == ({}, {})


def test_a_drift_that_wanders_is_followed_for_an_hour():
    true = np.arange(180_000) / 50
    timing, times = aligned(wifi(true), true + 0.1 * np.sin(true / 600))
    assert timing.kept.all()
    np.testing.assert_allclose(times, true + 0.002, atol=5e-4)


@pytest.mark.parametrize('seed', [*range(5), *slow(*range(5, 20))])
@pytest.mark.parametrize('rate', [10, 50])
def test_a_slow_spell_and_lost_messages_are_no_step(seed, rate):
    random = np.random.default_rng(seed)
    true = np.arange(60 * rate) / rate
    true = true[random.random(len(true)) > 0.2]
    start = random.uniform(5, 45)
    slow = np.where(
        (true > start) & (true < start + random.uniform(1, 8)), random.uniform(0.1, 1), 0
    )
    timing, times = aligned(np.maximum.accumulate(wifi(true, seed) + slow), true + 37)
    assert not len(timing.steps)
    np.testing.assert_allclose(times, true + 0.002, atol=0.003)


@pytest.mark.parametrize('step', [0.1, -0.1, *slow(0.7, -0.7, 37), -37])
@pytest.mark.parametrize('at', [3.3, *slow(9.85), 18.5])
def test_a_step_of_the_robots_clock_splits_the_log_there(tmp_path, step, at):
    log = read(tmp_path, ROBOT.sent(), ROBOT.seen(received=wifi(T), stamps=T + step * (at < T)))
    assert len(log.segments) == 2
    assert log.segments[1].times[0] == pytest.approx(at, abs=0.03)
    np.testing.assert_allclose(errors(log), 0.002, atol=0.002)
    assert log.dropped == {}


@pytest.mark.parametrize('stamps_too', [False, True])
@pytest.mark.parametrize('step', [0.4, 86400 * 365, -0.4, *slow(5, -5, -1000)])
@pytest.mark.parametrize('storage', ['mcap', 'sqlite3'])
def test_a_step_of_the_recorders_clock_is_never_sorted_across(tmp_path, step, stamps_too, storage):
    messages = bags.merged(ROBOT.sent(), ROBOT.seen(stamps=T + stamps_too * step * (T >= 10)))
    stepped = [
        replace(one, received=one.received + round(step * 1e9) * (one.received >= bags.ns(10)))
        for one in messages
    ]
    first, second = read_log(bags.write(tmp_path / 'bag', stepped, storage)).segments
    assert first.times[-1] < second.times[0]
    for segment, seen, sent in (
        (first, slice(500), slice(200)),
        (second, slice(500, None), slice(200, None)),
    ):
        np.testing.assert_array_equal(segment.velocities['x'], ROBOT.velocities[seen, 0])
        np.testing.assert_array_equal(segment.commands['x'], ROBOT.commands[sent, 0])
        assert segment.times[0] == pytest.approx(segment.command_times[0], abs=1e-6)


def test_odometry_that_is_silent_after_a_reset_is_not_joined_across_it(tmp_path):
    sent, seen = ROBOT.sent(), ROBOT.seen()
    before, after = bags.merged(sent[:200], seen[:500]), bags.merged(sent[100:], seen[500:])
    first, second = read_log(bags.write(tmp_path / 'bag', before + after)).segments
    assert (len(first.times), len(second.times)) == (500, 500)


def test_jumps_are_paired_in_a_bag_written_topic_by_topic(tmp_path):
    log = read_log(bags.write(tmp_path / 'bag', ROBOT.sent() * 2 + ROBOT.seen() * 2))
    assert [(len(s.command_times), len(s.times)) for s in log.segments] == [(400, 1000)] * 2
    with pytest.raises(InputError, match='cannot be matched'):
        read_log(bags.write(tmp_path / 'other', ROBOT.sent() + ROBOT.seen() * 2))


@pytest.mark.parametrize(('stamp', 'fault'), [(np.nan, 'are zero'), (3.0, 'do not advance')])
def test_useless_stamps_fall_back_to_receive_time(tmp_path, stamp, fault):
    log = read(tmp_path, ROBOT.sent(), ROBOT.seen(received=T + 0.01, stamps=np.full(1000, stamp)))
    np.testing.assert_allclose(errors(log), 0.01, atol=1e-8)
    assert log.origin['clock'] == 'receive'
    ((verdict, detail),) = bags.details(log)
    assert verdict == 'pass'
    assert fault in detail


def test_stamps_that_wander_fall_back_to_receive_time(tmp_path):
    log = read(tmp_path, ROBOT.sent(), ROBOT.seen(stamps=T + 0.12 * np.sin(T / 3)))
    np.testing.assert_allclose(errors(log), 0, atol=1e-8)
    assert 'no steady offset' in bags.details(log)[0][1]


def test_a_step_that_is_taken_back_is_found_twice():
    timing, times = aligned(wifi(T), T - 0.5 * ((T > 6) & (T < 13)))
    assert (timing.steps - bags.EPOCH) / 1e9 == pytest.approx([6.02, 13], abs=0.005)
    np.testing.assert_allclose(times, T + 0.002, atol=0.001)


def test_lone_bad_stamps_cost_only_themselves(tmp_path):
    stamps = T + 37
    stamps[[100, 300, 500]] += [1000, -1000, np.nan]
    log = read(tmp_path, ROBOT.sent(), ROBOT.seen(stamps=stamps))
    assert len(log.segments) == 1
    assert log.dropped == {'out of order': 2}
    np.testing.assert_allclose(errors(log), 0, atol=1e-6)


def test_duplicates_are_dropped_and_counted(tmp_path):
    log = read(
        tmp_path, ROBOT.sent(), ROBOT.sent()[:7], ROBOT.seen(), ROBOT.seen(received=T + 0.001)
    )
    assert log.dropped == {'duplicate': 1000, 'duplicate command': 7}
    np.testing.assert_allclose(log.segments[0].times, T, atol=1e-6)


def test_stamps_at_another_rate_give_a_warning(tmp_path):
    log = read(tmp_path, ROBOT.sent(), ROBOT.seen(stamps=T / 2))
    ((verdict, detail),) = bags.details(log)
    assert verdict == 'warn'
    assert '0.5 times the rate' in detail


@pytest.mark.parametrize(
    ('gap', 'commands_stop', 'segments'), [(0.3, False, 1), (0.3, True, 2), (1.5, False, 2)]
)
def test_a_gap_breaks_the_log_if_it_is_long_or_total(tmp_path, gap, commands_stop, segments):
    def outside(messages):
        return [one for one in messages if not bags.ns(8) < one.received < bags.ns(8 + gap)]

    log = read(
        tmp_path, outside(ROBOT.sent()) if commands_stop else ROBOT.sent(), outside(ROBOT.seen())
    )
    assert len(log.segments) == segments
    assert log.dropped == {}


def test_commands_sent_on_change_hold_and_bound_the_measurements(tmp_path):
    log = read(tmp_path, ROBOT.sent()[60:301:60], ROBOT.seen())
    (segment,) = log.segments
    np.testing.assert_allclose(segment.command_times, [1, 4, 7, 10, 13], atol=1e-6)
    assert segment.times[[0, -1]] == pytest.approx([0, 14])
    assert log.dropped == {'no command': 299}


@pytest.mark.parametrize('count', [0, 1, 400])
def test_a_robot_that_is_never_commanded_still_gives_a_log(tmp_path, count):
    zeros = replace(ROBOT, commands=0 * ROBOT.commands).sent()[:count]
    silent = [('/cmd_vel', bags.TWIST)]
    log = read_log(bags.write(tmp_path / 'bag', bags.merged(zeros, ROBOT.seen()), silent=silent))
    (segment,) = log.segments
    assert len(segment.times) == 1000
    assert set(segment.commands['x']) == {0}
    assert ('holds no commands' in str(log.findings)) == (count == 0)


def test_commands_and_odometry_that_never_overlap_are_refused(tmp_path):
    with pytest.raises(InputError, match=r'while commands were sent.*no command: 1000'):
        read(tmp_path, ROBOT.sent(received=ROBOT.command_times + 100), ROBOT.seen())
