"""The JSON and the data logs of WPILib's SysId."""

import struct

import bags
import numpy as np
import pytest
from loggers import GAINS, motor_tests, record, start, sysid_json, wpilog
from sheets import refusal, save, text

from sysid_ros import fit, read_log
from sysid_ros.logs.tables import sysid_json as json_reader
from sysid_ros.logs.tables import wpilog as log_reader
from sysid_ros.motion.feedforward import feedforward_gains

SHORT = motor_tests(0, 1.0)
SLOWER = motor_tests(1, 1.0, 0.5)
LOG = wpilog({'left': SHORT})


def check_motor(log, tests=SHORT, factor=1.0):
    assert tuple(log.axes) == ('joint',)
    for segment, rows in zip(log.segments, tests.values(), strict=True):
        held = np.searchsorted(segment.command_times, segment.times, side='right') - 1
        np.testing.assert_allclose(np.diff(segment.times), 0.02, atol=1e-6)
        np.testing.assert_array_equal(segment.commands['joint'][held], rows[:, 1])
        np.testing.assert_allclose(segment.velocities['joint'], factor * rows[:, 3])


@pytest.mark.parametrize('seed', [0, *bags.slow(1, 2, 3, 4)])
@pytest.mark.parametrize('write', [sysid_json, lambda tests: wpilog({'left': tests})])
def test_the_feedforward_gains_are_found(tmp_path, write, seed):
    axis = fit(read_log(save(tmp_path, write(motor_tests(seed))))).axes['joint']
    assert feedforward_gains(axis.model) == pytest.approx(GAINS, rel=0.03)


@pytest.mark.parametrize(
    ('units', 'per_rotation', 'factor'),
    [
        ('Rotations', 1, 2 * np.pi),
        ('Degrees', 360, 2 * np.pi),
        ('Meters', 0.5, 0.5),
        ('Feet', 2, 0.6096),
        ('Inches', 10, 0.254),
    ],
)
def test_json_is_converted_to_si_units(tmp_path, units, per_rotation, factor):
    content = sysid_json(SHORT, units=units, unitsPerRotation=per_rotation)
    check_motor(read_log(save(tmp_path, content.encode('utf-16'))), factor=factor)


@pytest.mark.parametrize(
    ('unit', 'factor', 'said'),
    [
        ('Rotation per Second', 2 * np.pi, 'multiply kV and kA by 6.2832'),
        ('turns_per_second', 2 * np.pi, 'multiply kV and kA by 6.2832'),
        ('Meter per Second', 1, 'read m for rad'),
        ('meters_per_second', 1, 'read m for rad'),
        ('{"source":"NT"}', 1, 'states no unit'),
    ],
)
def test_a_data_log_is_converted_by_its_metadata(tmp_path, unit, factor, said):
    log = read_log(save(tmp_path, wpilog({'left': SHORT}, unit)))
    check_motor(log, factor=factor)
    assert said in str(bags.details(log))


def test_tests_that_each_begin_at_zero_are_kept_apart(tmp_path):
    tests = {name: rows - [rows[0, 0], 0, 0, 0] for name, rows in SHORT.items()}
    check_motor(read_log(save(tmp_path, sysid_json(tests))))


def test_one_of_several_motors_is_chosen(tmp_path):
    drivetrain = {
        name: np.column_stack([rows, SLOWER[name], 0 * rows])[:, [0, 1, 5, 2, 6, 3, 7, 8, 9]]
        for name, rows in SHORT.items()
    }
    for content, end in (
        (sysid_json(drivetrain, test='Drivetrain'), ''),
        (wpilog({'left': SHORT, 'right': SLOWER}), '-drive'),
    ):
        path = save(tmp_path, content)
        assert f'--velocity one of velocity-left{end}, velocity-right{end}.' in refusal(path)
        check_motor(read_log(path, velocity=f'velocity-right{end}'), SLOWER)
        check_motor(read_log(path, command=f'voltage-left{end}'))
        assert 'has no column speed' in refusal(path, velocity='speed')


def test_an_export_that_holds_only_changes_is_read(tmp_path):
    tests, rows = motor_tests(0, 2.0), [('Timestamp', 'Key', 'Value')]
    for name in tests:
        for place, (time, volts, _, speed) in enumerate(tests[name]):
            rows += [(time, '/voltage-left-drive', volts)] * ('slow' in name or not place)
            rows.append((time, '/velocity-left-drive', speed))
    check_motor(read_log(save(tmp_path, text(rows))), tests)


def test_entries_of_any_name_and_numeric_type_can_be_chosen(tmp_path):
    parts = [LOG[:14], start(1, '/Arm/Volts', 'int64', ''), start(2, '/Arm/Rate', 'float', '')]
    for n in range(9, -1, -1):
        parts += [record(1, n * 20_000, struct.pack('<q', n)), record(9, 0, b'?')]
        parts.append(record(2, n * 20_000, struct.pack('<f', n / 2)))
    parts += [record(0, 0, struct.pack('<BI', 1, 2)), record(2, 500_000, bytes(4))]
    path = save(tmp_path, b''.join(parts))
    assert '/Arm/Volts, /Arm/Rate. Choose with' in refusal(path)
    (segment,) = read_log(path, command='Volts', velocity='/Arm/Rate').segments
    assert segment.velocities['joint'].tolist() == [n / 2 for n in range(10)]


@pytest.mark.parametrize('content', [LOG[:-3], LOG + bytes(100)], ids=['cut', 'zeros'])
def test_a_data_log_is_read_up_to_its_damage(tmp_path, content):
    log = read_log(save(tmp_path, content))
    check_motor(log)
    assert 'is cut off or damaged' in str(bags.details(log))


def test_gravity_gets_a_warning(tmp_path):
    log = read_log(save(tmp_path, sysid_json(SHORT, test='Elevator')))
    assert 'the model has no kG' in str(bags.details(log))


REFUSED = [
    (sysid_json(SHORT)[:-50], 'the JSON is cut off'),
    (sysid_json(SHORT, units='Ticks'), 'does not state its units'),
    (sysid_json(SHORT, unitsPerRotation=0), 'does not state its units'),
    (sysid_json({'slow-forward': np.ones((5, 10))}), 'frc-characterization'),
    (sysid_json({'slow-forward': np.ones(0)}), 'no rows of numbers'),
    ('{"slow-forward": ' + '[' * 200_000, 'nested too deep'),
    (b'WPILOG\0\2\0\0\0\0', 'version 2.0'),
    (b'WPILOG', 'no rows of numbers'),
]


@pytest.mark.parametrize(('content', 'said'), REFUSED, ids=range(len(REFUSED)))
def test_a_bad_file_is_refused_with_the_cause(tmp_path, content, said):
    assert said in refusal(save(tmp_path, content))


@pytest.mark.parametrize(
    ('reader', 'limit', 'said'),
    [
        (json_reader, 'MAX_JSON', 'MB. Check'),
        (log_reader, 'MAX_BYTES', 'GB. Export'),
        (log_reader, 'MAX_LINES', 'over 2 records'),
        (log_reader, 'MAX_COLUMNS', 'over 2 entries'),
    ],
)
def test_the_limits_are_kept(tmp_path, monkeypatch, reader, limit, said):
    monkeypatch.setattr(reader, limit, 2)
    assert said in refusal(save(tmp_path, LOG if reader is log_reader else sysid_json(SHORT)))
