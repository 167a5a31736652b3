"""The events of a calibration run, and what they do to its log."""

import json
from dataclasses import replace
from pathlib import Path

import bags
import numpy as np
import pytest
from bags import event, ns

from sysid_ros import read_log
from sysid_ros.errors import InputError
from sysid_ros.logs import events

ROBOT = bags.drive()
START = event('start', 3, settings={'dt': 0.25}, cmd_topic='/cmd_vel', odom_topic='/odom')
END = event('end', 18, outcome='done', reason='')


def read(tmp_path, *told, streams=None, **options):
    messages = bags.merged(told, *(streams or (ROBOT.sent(), ROBOT.seen())))
    return read_log(bags.write(tmp_path / 'bag', messages), **options)


def test_the_stored_sample_of_format_1_keeps_its_meaning():
    log = read_log(Path(__file__).parent / 'samples' / 'events_1')
    assert log.settings == {'name': 'sample', 'dt': 0.25, 'axes': ['x', 'yaw']}
    assert (log.origin['cmd_topic'], log.origin['clock']) == ('/a/applied', 'simulation')
    spans = [segment.times[[0, -1]].tolist() for segment in log.segments]
    assert spans == [[0, 1.7], [2.3, 3.5]]
    assert log.held_out_from == 2.5
    assert log.dropped['stalled'] == 5
    assert bags.details(log) == [
        ('warn', 'The run was aborted: stop was called. The data before that is used.')
    ]


def test_a_run_begins_with_a_second_of_rest_and_stops_at_its_end(tmp_path):
    phases = [
        event('phase', at, phase=name)
        for at, name in ((4, 'dance'), (12, 'validate'), (15, 'validate'))
    ]
    log = read(tmp_path, START, START, event('applause', 5), *phases, END)
    (segment,) = log.segments
    assert segment.times[[0, -1]] == pytest.approx([0, 16])
    assert segment.command_times[:2] == pytest.approx([0, 1])
    assert segment.commands['x'][:2].tolist() == [0, ROBOT.commands[60, 0]]
    assert log.held_out_from == pytest.approx(10)
    assert (log.settings, log.findings) == ({'dt': 0.25}, {})
    assert log.dropped == {'outside the run': 100 + 99 + 60 + 39}


def test_long_events_are_read_from_sqlite(tmp_path):
    settings = {'script': 'step ' * 5000}
    messages = bags.merged([event('start', 3, settings=settings), END], ROBOT.sent(), ROBOT.seen())
    log = read_log(bags.write(tmp_path / 'bag', messages, 'sqlite3'))
    assert (log.settings, log.findings) == (settings, {})
    assert len(log.segments[0].times) == 801


def test_an_excluded_span_is_cut_out(tmp_path):
    stall = event('exclude', 9.5, start=ns(8), end=ns(8.5), reason='stalled', axis='x')
    log = read(tmp_path, START, stall, END)
    first, second = log.segments
    assert (first.times[-1], second.times[0]) == pytest.approx((5.98, 6.52))
    assert second.command_times[0] < second.times[0] - 1
    assert log.dropped['stalled'] == 26
    assert bags.details(log, 'x')[0][0] == 'pass'


def test_an_unfinished_run_warns_and_holds_nothing_out(tmp_path):
    log = read(tmp_path, START, event('phase', 25, phase='validate'))
    ((verdict, detail),) = bags.details(log)
    assert (verdict, log.held_out_from) == ('warn', None)
    assert 'unfinished' in detail


def test_only_the_last_of_several_runs_is_used(tmp_path):
    log = read(tmp_path, START, event('end', 8, outcome='aborted'), event('start', 10), END)
    assert log.origin['start_ns'] == ns(9)
    assert [detail for _, detail in bags.details(log)] == [
        'The bag holds 2 calibration runs. Only the last is used.'
    ]


@pytest.mark.parametrize(
    ('applied', 'options', 'chosen'),
    [
        (None, {}, '/sent'),
        ('/applied', {}, '/applied'),
        ('/applied', {'cmd_topic': '/cmd_vel'}, '/cmd_vel'),
        ('/misspelt', {}, '/sent'),
    ],
)
def test_the_run_selects_the_topics_unless_the_caller_does(tmp_path, applied, options, chosen):
    start = event('start', 3, cmd_topic='/sent', odom_topic='/wheels', applied_topic=applied)
    streams = [
        *map(ROBOT.sent, ('/cmd_vel', '/sent', '/applied')),
        *map(ROBOT.seen, ('/odom', '/wheels')),
    ]
    log = read(tmp_path, start, END, streams=streams, **options)
    assert (log.origin['cmd_topic'], log.origin['odom_topic']) == (chosen, '/wheels')
    assert bool(log.findings) == (applied == '/misspelt')


def test_the_runs_of_two_robots_are_told_apart_by_namespace(tmp_path):
    told = [event('start', at, f'/{name}/sysid/events') for name, at in (('a', 3), ('b', 5))]
    streams = [ROBOT.sent('/b/cmd_vel'), ROBOT.seen('/b/odom')]
    assert read(tmp_path, *told, streams=streams, odom_topic='/b/odom').origin['start_ns'] == ns(4)
    with pytest.raises(InputError, match='runs of several robots'):
        read_log(tmp_path / 'bag')


def test_on_simulated_time_stamps_are_used_as_they_are(tmp_path):
    stamps = ROBOT.times.copy()
    stamps[0] = np.nan  # a simulator's first stamp is zero
    streams = (
        ROBOT.sent(kind=bags.TWIST_STAMPED, received=np.ceil(ROBOT.command_times / 3) * 3 + 1),
        ROBOT.seen(received=np.ceil(ROBOT.times) + 0.5, stamps=stamps),
    )
    log = read(tmp_path, event('start', 0, sim_time=True), END, streams=streams)
    (segment,) = log.segments
    np.testing.assert_allclose(segment.times, ROBOT.times[1:901] + 1, atol=1e-9)
    np.testing.assert_allclose(segment.command_times[1:], ROBOT.command_times[:361] + 1, atol=1e-9)


def test_a_run_that_ends_after_a_time_jump_keeps_what_came_before(tmp_path):
    before = bags.merged([START], ROBOT.sent()[:200], ROBOT.seen()[:500])
    after = bags.merged(ROBOT.sent(), ROBOT.seen(), [event('end', 0.5, outcome='aborted')])
    log = read_log(bags.write(tmp_path / 'bag', before + after))
    assert [len(segment.times) for segment in log.segments] == [400, 26]


@pytest.mark.parametrize(
    ('text', 'said'),
    [
        ('{"format": 2, "kind": "start"}', 'format 2, and this sysid_ros reads format 1. Upgrade'),
        ('hello', 'is not an event'),
        ('[' * 100_000, 'is not an event'),
        ('{"format": 1, "event": "end", "time": "noon"}', "wrong or missing 'time'"),
        ('{"format": 1, "event": "exclude", "time": 1, "start": 0}', "wrong or missing 'end'"),
    ],
    ids=range(5),
)
def test_events_that_cannot_be_understood_are_refused(tmp_path, text, said):
    with pytest.raises(InputError, match=said):
        read(tmp_path, replace(bags.text('/sysid/events', 0, text), received=ns(1)))


def test_encoding_adds_the_format_and_refuses_what_could_not_be_read():
    text = events.encode('phase', 5, phase='identify')
    assert json.loads(text) == {'format': 1, 'event': 'phase', 'time': 5, 'phase': 'identify'}
    with pytest.raises(ValueError, match="'start'"):
        events.encode('exclude', 5, start=0.5, end=1, reason='seconds, not ns')
