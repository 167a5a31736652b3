"""A table as people save it gives the clean table's log, or a line that names the cause."""

import bags
import numpy as np
import pytest
from sheets import CLOCKS, TABLE, as_saved, drive, plain, refusal, save, text

from sysid_ros import read_log
from sysid_ros.logs.tables import layout, rows

BODY = TABLE.partition('\n')[2]
GERMAN = TABLE.replace(',', ';').replace('.', ',')
MS = 'time;cmd_x;vel_x\n10{0}000;1;0\n10{0}100;1;0{1}5\n10{0}200;-1;0{1}75\n10{0}300;-1;0{1}25\n'
SAME = {
    'clean': (TABLE, {}),
    'spaces after commas': (TABLE.upper().replace(',', ', ').replace('\n', '\n\n'), {}),
    'aligned with spaces': ('# ' + TABLE.replace(',', '    '), {}),
    "numpy's header": ('# ' + TABLE, {}),
    'UTF-16 without a mark': (TABLE.encode('utf-16-le'), {}),
    "Excel's sep line": ('sep=;\n' + GERMAN, {}),
    'a trailing delimiter': ('time,cmd_x,vel_x\n' + BODY.replace('\n', ',\n'), {}),
    'an index column': (',' + TABLE.replace('\n1', '\n7,1'), {}),
    'a row of units': ('time,cmd_x,vel_x\ns,m/s,m/s\n' + BODY, {}),
    'a row of no units': ('time,cmd_x,vel_x\n-,-,-\n' + BODY, {}),
    'a zero byte in a note': (TABLE.replace('\n', ',a\n').replace('5,a', '5,\0"'), {}),
    'a true minus': (TABLE.replace('-', '−'), {}),
    'points between thousands': (MS.format('.', ','), {}),
    'commas between thousands': (MS.format(',', '.'), {}),
    'spaces between thousands': (MS.format('\u202f', ','), {}),
    'zeros left by a power cut': (TABLE + '\0' * 5000, {}),
    'seconds and nanoseconds': (
        'sec,nanosec,cmd_x,vel_x\n7,8e8,1,0\n7,9e8,1,.5\n8,0,-1,.75\n8,1e8,-1,.25\n',
        {},
    ),
    'other units': ('t,cmd_x [km/h],vel_x_mm/s\n0,3.6,0\n.1,3.6,500\n.2,-3.6,750\n.3,-3.6,250', {}),
    'named': ('a,u,v\n' + BODY, {'time': 'A', 'command': 'u', 'velocity': 'v'}),
    'one named': ('time,u,vel_x\n' + BODY, {'command': 'u'}),
    'numbered': (BODY, {'time': '1', 'command': '2', 'velocity': '3'}),
    'a unit in the option': (
        'time,cmd_x,vel_x\n0,1,0\n1e5,1,.5\n2e5,-1,.75\n3e5,-1,.25',
        {'time': 'time [us]'},
    ),
    'a product': (
        't,u,on,v\n0,2,TRUE,0\n.1,,true,.5\n.2,-2,,.75\n.3,-1,2,.25',
        {'command': 'u * on*0.5', 'velocity': 'v'},
    ),
    'a star in a name': ('t,u*k,v\n' + BODY, {'command': 'u*k', 'velocity': 'v'}),
}


@pytest.mark.parametrize('form', SAME)
def test_a_form_gives_the_clean_log(tmp_path, form):
    content, options = SAME[form]
    log = read_log(save(tmp_path, content), **options)
    (segment,) = log.segments
    assert log.axes == ('x',)
    assert segment.times.tolist() == segment.command_times.tolist() == [0, 0.1, 0.2, 0.3]
    np.testing.assert_allclose(segment.commands['x'], [1, 1, -1, -1])
    np.testing.assert_allclose(segment.velocities['x'], [0, 0.5, 0.75, 0.25])
    assert log.dropped == {}
    assert all(check.verdict == 'pass' for checks in log.findings.values() for check in checks)


def check_mixture(folder, seed):
    log = read_log(save(folder, as_saved(seed)))
    (segment,) = log.segments
    times, commands, velocities = drive(seed)
    np.testing.assert_allclose(segment.times, times / 1000, rtol=0, atol=2e-6)
    np.testing.assert_array_equal(segment.command_times, segment.times)
    np.testing.assert_array_equal(segment.commands['x'], commands)
    np.testing.assert_array_equal(segment.velocities['x'], velocities)
    assert log.dropped == {}


@pytest.mark.parametrize('block', [rows.BLOCK, 64])
def test_any_mixture_of_forms_gives_the_clean_log(tmp_path, monkeypatch, block):
    monkeypatch.setattr(rows, 'BLOCK', block)
    for seed in range(2 * len(CLOCKS)):
        check_mixture(tmp_path, seed)


@pytest.mark.slow
def test_many_mixtures_of_forms(tmp_path):
    for seed in range(2000):
        check_mixture(tmp_path, seed)


REFUSED = [
    (TABLE.replace('.', ','), 'line 2: 4 cells under 3 names'),
    (TABLE.replace('0.5', '"0,5"'), "line 4: vel_x is '0.75'. Line 3 has the other decimal mark"),
    ('time\tcmd_x\tvel_x\n10\t1,500\t1\n20\t1,500\t2\n', 'may be the decimal one or separate'),
    (TABLE.replace('0.5', '0_5'), "line 3: vel_x is '0_5'"),
    (TABLE.replace('0.5', '0.5 m/s'), 'A unit belongs in the header'),
    (TABLE.replace('0.5', '"0.5'), 'line 3: unexpected end of data'),
    (TABLE.replace('10.1,1,', '10.1,'), 'line 3: 2 cells'),
    (BODY, 'no header, so its columns are called 1 to 3'),
    (TABLE.replace('cmd_x', 'u'), 'are time, u, vel_x. Choose with --command'),
    (TABLE.replace('time', 'n'), 'no evident column of time. Its columns of numbers are n, cmd_x'),
    ('wall time,sim time,cmd_x,vel_x\n' + BODY.replace('10.', '1,10.'), 'wall time, sim time.'),
    (TABLE.replace('\n', ',0\n').replace('vel_x,0', 'vel_x,vel_x'), 'same thing: vel_x, vel_x'),
    (TABLE + 'time,vel_x,cmd_x\n' + BODY, 'line 6: a table with other columns begins'),
    (
        TABLE.replace('10.', '100'),
        "may be s, ms or a count of rows. State its unit, as in --time '",
    ),
    ('time,cmd_x,vel_x\n0,1,0\n1000,1,1\n2000,1,2\n', 'may be ms, µs'),
    (TABLE.replace('10.', '2026-13-45 10:00:0'), "line 2: time is '2026-13-45 10:00:00'"),
    ('time,cmd_x,vel_x\n1.8E+18,1,0\n1.8E+18,1,1\n', 'never changes'),
    ('time,cmd_x,vel_x\n' + text((f'10:00:{n // 9:02}', 1, n) for n in range(50)), 'too coarse'),
    ('time,cmd_x,vel_x\n0.5,1,\n0.6,1,\n', 'The column vel_x of'),
    ('time,cmd_x,vel_yaw\n' + BODY, 'has commands for x, and'),
    ('time,cmd (x),vel (yaw)\n' + BODY, 'has commands for x, and'),
    ('time,cmd_x,vel_x\n', 'no rows of numbers'),
    ('time,cmd_x,vel_x\n' + text((n * 37 % 100 / 10, 1, n) for n in range(100)), 'backward'),
    (b'\x1f\x8b\x08', 'gunzip'),
    (','.join('1' * 20_001), 'over 20000 columns'),
]


@pytest.mark.parametrize(('content', 'said'), REFUSED, ids=range(len(REFUSED)))
def test_an_unclear_table_is_refused_with_the_cause(tmp_path, content, said):
    assert said in refusal(save(tmp_path, content))


@pytest.mark.parametrize(
    ('options', 'said'),
    [
        ({'time': 't'}, 'has no column t. Its columns of numbers are time, cmd_x, vel_x'),
        ({'command': 'cmd_x*on'}, 'has no column cmd_x*on'),
        ({'command': '__import__("os").getpid()'}, 'has no column'),
        ({'command': 'vel_x', 'velocity': 'vel_x'}, 'chosen twice'),
        ({'command': 'time'}, 'chosen twice'),
        ({'odom_topic': '/odom'}, '--odom-topic does not apply'),
        ({'reference_topic': '/imu'}, '--reference-topic does not apply'),
    ],
)
def test_a_wrong_option_is_refused(tmp_path, options, said):
    assert said in refusal(save(tmp_path, TABLE), **options)


def test_the_limits_are_kept(tmp_path, monkeypatch):
    with (tmp_path / 'huge.csv').open('wb') as file:
        file.write(TABLE.encode())
        file.truncate(layout.MAX_BYTES + 1)
    assert 'over the 1 GB' in refusal(tmp_path / 'huge.csv')
    assert 'has a line of over' in refusal(save(tmp_path, plain(0, 300) + '1' * (2 << 20)))
    monkeypatch.setattr(layout, 'MAX_LINES', 50)
    for content in (plain(0), TABLE + '\n' * 60, plain(0).replace('\n', '\r')):
        assert 'over 50 lines' in refusal(save(tmp_path, content))


def test_gaps_in_a_table_are_held_missing_or_counted(tmp_path):
    lines = ['time,cmd_x,vel_x,cmd_yaw,vel_yaw,cmd_y', '0,1,0,2,0,', '.1,,1,3,#N/A,', ',1,1,1,1,']
    log = read_log(save(tmp_path, '\n'.join([*lines, '.2,4,,5,,1', '.3,,2,,2,', '.4,1'])))
    (segment,) = log.segments
    assert segment.commands['x'].tolist() == [1, 1, 4]
    assert segment.times.tolist() == [0, 0.1, 0.3]
    np.testing.assert_array_equal(segment.velocities['yaw'], [0, np.nan, 2])
    assert log.dropped == {'cut off': 1, 'no time': 1, 'no velocity': 1, 'non-finite velocity': 1}
    assert 'y is left out: it has commands but no velocities' in str(bags.details(log))


@pytest.mark.parametrize(
    'day',
    ['2026-01-31', '20260131', '31.1.26', '1/31/2026', 'Sat, 31 January 2026', 'Jan 31st, 2026'],
)
def test_a_day_is_read_in_its_usual_spellings(tmp_path, day):
    stamped = ((f'{day} 00:00:0{n / 10}', 1, n) for n in range(4))
    log = read_log(save(tmp_path, text([('time', 'cmd_x', 'vel_x'), *stamped], ';')))
    assert log.origin['start_ns'] == 1_769_817_600 * 10**9


def test_a_row_of_totals_is_left_out_and_counted(tmp_path):
    log = read_log(save(tmp_path, TABLE + 'Total,0,1.5\n'))
    assert (len(log.segments[0].times), log.dropped) == (4, {'no time': 1})


def test_a_table_is_split_where_its_time_starts_again(tmp_path):
    log = read_log(save(tmp_path, TABLE + TABLE))
    assert [segment.commands['x'].tolist() for segment in log.segments] == [[1, 1, -1, -1]] * 2


def test_nanoseconds_keep_every_digit(tmp_path):
    start = 1_800_000_000_123_456_789
    content = text(
        [('time', 'cmd_x', 'vel_x'), *((start + n * 20_000_001, 1, n) for n in range(3))]
    )
    log = read_log(save(tmp_path, content))
    assert log.origin['start_ns'] == start
    assert log.segments[0].times.tolist() == [0, 0.020000001, 0.040000002]


@pytest.mark.parametrize('count', [5, *bags.slow(12)])
def test_a_table_cut_at_any_byte_gives_the_rows_before_the_cut(tmp_path, count):
    content, (_, _, velocities) = plain(1, count), drive(1, count)
    for size in range(content.index('\n0.04') + 1, len(content)):
        whole = content[:size].count('\n') - 1
        (segment,) = read_log(save(tmp_path, content[:size])).segments
        assert len(segment.times) in (whole, whole + 1)
        np.testing.assert_array_equal(segment.velocities['x'][:whole], velocities[:whole])


def test_the_warthog_table_equals_what_numpy_reads(data):
    path = data / 'robots/clearpath/warthog.csv'
    columns = np.genfromtxt(path, delimiter=',', names=True)
    (segment,) = read_log(path).segments
    np.testing.assert_allclose(segment.times, columns['time'], atol=1e-9)
    for axis in ('x', 'yaw'):
        np.testing.assert_array_equal(segment.commands[axis], columns[f'cmd_{axis}'])
        np.testing.assert_array_equal(segment.velocities[axis], columns[f'vel_{axis}'])
