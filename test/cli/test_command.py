"""The `sysid` command, without ROS."""

import json
import os
import pty
from contextlib import redirect_stdout, suppress

import numpy as np
import pytest

import sysid_ros
from sysid_ros.cli.main import main
from sysid_ros.workflows import run_result

TIMES = np.arange(1500) * 0.02
RANDOM = np.random.default_rng(0)
COMMANDS = np.repeat(RANDOM.uniform(-1, 1, 50), 30)
NOISE = RANDOM.normal(0, 0.01, len(TIMES))
RESPONSE = sysid_ros.AxisModel(0.9, 0.35, 0.1).simulate(TIMES, COMMANDS, TIMES) + NOISE


def table(path, commands=COMMANDS, velocities=RESPONSE, header='time,cmd_x,vel_x'):
    rows = np.column_stack([TIMES, commands, velocities])
    np.savetxt(path, rows, delimiter=',', header=header, comments='')
    return str(path)


def test_fit_prints_a_table_and_writes_nothing(tmp_path, capsys, ros_home):
    assert main(['fit', table(tmp_path / 'log.csv')]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].startswith('Verdict: pass')
    assert float(lines[2].split()[2]) == pytest.approx(0.9, abs=0.005)
    assert any(line.startswith('tested speeds') for line in lines)
    assert [path.name for path in tmp_path.iterdir()] == ['log.csv']


@pytest.mark.parametrize('words', [['-a-cmd.csv', '-a-vel'], ['--', '-a-vel', '-a-cmd.csv']])
def test_a_pair_of_tables_may_have_names_that_start_with_a_dash(
    tmp_path, capsys, monkeypatch, words
):
    monkeypatch.chdir(tmp_path)
    for name, values in (('-a-cmd.csv', COMMANDS), ('-a-vel', RESPONSE)):
        rows = np.column_stack([TIMES, values])
        np.savetxt(name, rows, delimiter=',', header='Time,linear.x', comments='')
    assert main(['fit', '--json', *words]) == 0
    gain = json.loads(capsys.readouterr().out)['axes']['x']['steady_gain']['value']
    assert gain == pytest.approx(0.9, abs=0.005)


def test_json_and_the_saved_file_are_one_document(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(run_result, 'render', lambda _: '')  # the charts take seconds
    log = table(tmp_path / 'log.csv', header='t,throttle,speed')
    columns = ['--time', 't', '--command', '-1*throttle', '--velocity', '-1*speed']
    words = ['fit', '--refine', log, *columns, '--json', 'dt:=0.1', f'--out={tmp_path / "out"}']
    assert main([*words, '--name', 'no']) == 0
    captured = capsys.readouterr()
    document = json.loads(captured.out)
    assert document == sysid_ros.load(tmp_path / 'out').to_dict()
    assert (document['dt'], document['name'], document['source']) == (0.1, 'no', 'log')
    assert 'Verdict: pass' in captured.err
    assert main(words) == 2
    assert 'already holds calibration.yaml' in capsys.readouterr().err


@pytest.mark.parametrize(
    ('commands', 'velocities'),
    [(0 * TIMES, NOISE), (0 * TIMES + 0.5, 0.45 + NOISE), (COMMANDS, NOISE)],
    ids=['at rest', 'cruising', 'unrelated'],
)
def test_a_log_that_cannot_support_a_model_fails(tmp_path, capsys, commands, velocities):
    assert main(['fit', table(tmp_path / 'log.csv', commands, velocities), '--json']) == 1
    captured = capsys.readouterr()
    document = json.loads(captured.out)
    assert document['verdict'] == 'fail'
    assert document['reasons'][0] in captured.err
    assert all(axis['gain']['value'] is None for axis in document['axes'].values())


@pytest.mark.parametrize(
    'content', [None, b'', b'\x89PNG\r\n\x1a\n' + bytes(range(256)), b'Hello\n']
)
def test_a_missing_empty_or_foreign_file_gets_one_line(tmp_path, capsys, content):
    if content is not None:
        (tmp_path / 'log.mcap').write_bytes(content)
    assert main(['fit', str(tmp_path / 'log.mcap')]) == 2
    captured = capsys.readouterr()
    assert (captured.out, captured.err.count('\n')) == ('', 1)
    assert 'log.mcap' in captured.err


@pytest.mark.parametrize(
    ('line', 'message'),
    [
        ('calibrate --max-sped 0.05', 'Did you mean max_speed?'),
        ('calibrate max_sped:=0.05', 'Did you mean max_speed?'),
        ('calibrate --max-speed -1', 'from 0.01 to 20'),
        ('calibrate --max-speed', 'expected one argument'),
        ('calibrate --stay maybe', "'maybe' is not understood"),
        ('calibrate floor', "'floor' is not understood"),
        ('calibrate --script nothing', 'There is no script'),
        ('fit log.csv --radius 2', 'a setting of calibrate, not of fit'),
        ('fit -absent.csv', 'Cannot read -absent.csv'),
        ('fit', 'Give the logs'),
        ('calibrat', 'invalid choice'),
    ],
)
def test_a_wrong_command_line_gets_one_line(capsys, line, message):
    assert main(line.split()) == 2
    error = capsys.readouterr().err
    assert message in error
    assert error.count('\n') == 1


def test_a_terminal_gets_colour_and_names_stay_text(tmp_path, monkeypatch):
    monkeypatch.delenv('NO_COLOR', raising=False)
    monkeypatch.setenv('TERM', 'xterm')
    ours, theirs = pty.openpty()
    with os.fdopen(theirs, 'w', encoding='utf-8') as terminal, redirect_stdout(terminal):
        assert main(['fit', table(tmp_path / '[red]log.csv'), 'structure:=first-order']) == 0
    shown = b''
    with suppress(OSError):  # all is read, and the other end is closed
        while more := os.read(ours, 4096):
            shown += more
    os.close(ours)
    shown = shown.decode()
    assert '\x1b[1;32mVerdict: pass' in shown
    assert f"Next: sysid fit '{tmp_path / '[red]log.csv'}' structure:=first-order --out" in shown
