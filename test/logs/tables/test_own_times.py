"""Long tables, and tables with a column of time for each signal."""

import numpy as np
import pytest
from loggers import ARC, POSE, TIMES, check_arc, long_rows, wide
from sheets import FORWARD, TURN, refusal, save, text

from sysid_ros import read_log
from sysid_ros.logs.records import ReadReport
from sysid_ros.logs.tables import long_form, rows
from sysid_ros.logs.tables.signals import read_signals

HEADER = ('time', 'name', 'value')
LONG = text([HEADER, *long_rows()])
FORMS = {
    'plain': LONG,
    'by name': text([HEADER, *sorted(long_rows(), key=lambda row: row[1])]),
    'newest first': text([HEADER, *long_rows()[::-1]]),
    'each reading timed': text([HEADER, *long_rows(apart=2e-5)]),
    'spreadsheet': ('Run 7\n\n' + LONG.replace(',', ';').replace('.', ',')).encode('utf-16'),
    'spaces': LONG.replace(',', ' '),
    'mixed case': LONG.replace('cmd_x', ' CMD_X', 9),
    'other order': text(row[::-1] for row in [('t', 'Signal', 'Value'), *long_rows()]),
    'DataLogTool': text(
        [
            ('Timestamp', 'Name', 'Value'),
            *[(0, '"console"', '"one, ""two""\nthree"'), (0, '"pose"', '1.5;' * 50 + '2')] * 110,
            *((time, f'"NT:/Drive/{name}"', value) for time, name, value in long_rows()),
        ]
    ),
    'AdvantageScope': 'Timestamp,Key,Value\n0,/log,"a \\"b\\" c"\n' + text(long_rows()).strip(),
}


@pytest.mark.parametrize('form', FORMS)
def test_a_long_table_gives_the_log_of_the_wide_one(tmp_path, monkeypatch, form):
    monkeypatch.setattr(rows, 'BLOCK', 1024)
    log = read_log(save(tmp_path, FORMS[form]))
    check_arc(log)
    assert log.dropped == {}


def test_a_pose_is_made_of_readings_that_are_microseconds_apart(tmp_path):
    signals = {'cmd_x': FORWARD, 'cmd_yaw': TURN} | POSE
    check_arc(read_log(save(tmp_path, text([HEADER, *long_rows(signals, 3e-5)]))), 1)


def test_names_of_a_long_table_are_chosen_multiplied_and_listed(tmp_path):
    signals = {'throttle': FORWARD, 'enc': TURN}
    path = save(tmp_path, text([HEADER, (0, 'on', 2), (0, 'mode', 'auto'), *long_rows(signals)]))
    assert 'are time, on, throttle, enc. Choose with --command' in refusal(path)
    (segment,) = read_log(path, command='throttle*on', velocity='enc').segments
    np.testing.assert_array_equal(segment.commands['x'], 2 * FORWARD)
    assert "line 3: mode is 'auto'" in refusal(path, command='mode', velocity='enc')


def test_a_column_of_units_is_heeded(tmp_path):
    content = text(
        [(*HEADER, 'unit'), *((*row, 'cm/s' * (row[1] == 'vel_x')) for row in long_rows())]
    )
    (segment,) = read_log(save(tmp_path, content)).segments
    np.testing.assert_allclose(segment.velocities['x'], 0.009 * FORWARD)
    assert 'several units' in refusal(save(tmp_path, content.replace('cm/s', 'mph', 1)))


def test_a_wide_table_may_have_columns_called_name_and_value(tmp_path):
    labels = (['a'] * 80, FORWARD)
    check_arc(
        read_log(save(tmp_path, wide(f'time,name,value,{",".join(ARC)}', *labels, *ARC.values())))
    )
    path = save(tmp_path, wide('time,name,value,u', *labels, TURN))
    (segment,) = read_log(path, command='u', velocity='value').segments
    np.testing.assert_array_equal(segment.velocities['x'], FORWARD)


def test_a_long_table_is_split_where_its_time_starts_again(tmp_path):
    assert len(read_log(save(tmp_path, LONG + text(long_rows()))).segments) == 2
    assert 'jumps back more often' in refusal(save(tmp_path, LONG + '0,vel_x,1\n'))


def test_a_long_table_has_a_limit_of_names(tmp_path, monkeypatch):
    monkeypatch.setattr(long_form, 'MAX_COLUMNS', 3)
    assert 'over 3 names' in refusal(save(tmp_path, LONG))


def two_clocks(names, scale=1):
    """Commands at half the rate of the velocities, so that their columns end early."""
    sent = [*zip(scale * TIMES[::2], FORWARD[::2], strict=True), *[('', '')] * 40]
    seen = zip(TIMES, 0.9 * FORWARD, strict=True)
    return text([names.split(','), *((*a, *b) for a, b in zip(sent, seen, strict=True))])


@pytest.mark.parametrize(
    ('content', 'options'),
    [
        (two_clocks('cmd_time,cmd_x,vel_time,vel_x'), {}),
        (two_clocks('cmd_time,cmd_x,vel_time,vel_x'), {'time': 'vel_time'}),
        (two_clocks('Time,cmd_x,Time,vel_x'), {}),
        (two_clocks('time,cmd_x,time,vel_x'), {'time': 'time [s]'}),
        (two_clocks('time,cmd_x,time.1,vel_x'), {}),
        (two_clocks('time,cmd_x,vel_time,vel_x'), {}),
        (two_clocks('t1,cmd_v,t2,v'), {}),
        (two_clocks('t_cmd [ms],cmd_x,t_odom,vel_x', 1000), {}),
        (two_clocks('joy time,u,odom time,y'), {'command': 'u', 'velocity': 'y'}),
    ],
    ids=range(9),
)
def test_each_signal_is_timed_by_its_own_column(tmp_path, content, options):
    log = read_log(save(tmp_path, content), **options)
    (segment,) = log.segments
    np.testing.assert_allclose(segment.command_times, TIMES[::2], atol=1e-8)
    np.testing.assert_allclose(segment.times, TIMES, atol=1e-8)
    np.testing.assert_array_equal(segment.commands['x'], FORWARD[::2])
    np.testing.assert_array_equal(segment.velocities['x'], 0.9 * FORWARD)
    assert log.dropped == {}


def test_each_axis_may_have_its_own_time(tmp_path):
    names = ','.join(f'{name},{name}_time' for name in ARC)
    columns = [one for values in ARC.values() for one in (values, TIMES)]
    check_arc(read_log(save(tmp_path, text([names.split(','), *zip(*columns, strict=True)]))))


def test_an_evident_time_serves_all_signals_of_simultaneous_rows(tmp_path):
    for name, values in (('vel_time', TIMES + 37), ('loop_time', 0.01 + TIMES / 100)):
        content = wide(f'time,cmd_x,{name},vel_x', FORWARD, values, FORWARD)
        (segment,) = read_log(save(tmp_path, content)).segments
        np.testing.assert_array_equal(segment.times, segment.command_times)


@pytest.mark.parametrize('content', [LONG, two_clocks('cmd_time,cmd_x,vel_time,vel_x')], ids='ab')
def test_the_signals_of_any_plant_may_have_their_own_times(tmp_path, content):
    signals = read_signals(save(tmp_path, content), ['cmd_x', 'vel_x'], None, ReadReport())
    np.testing.assert_allclose(signals.times, TIMES)
    np.testing.assert_array_equal(signals.values[::2, 0], FORWARD[::2])
    np.testing.assert_array_equal(signals.values[:, 1], 0.9 * FORWARD)
