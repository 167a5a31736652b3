"""When report.html is written, and what a fault in it costs."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from lab import ROOT
from robots import Robot, columns, run

import sysid_ros
from sysid_ros import Log
from sysid_ros.cli.main import main
from sysid_ros.motion.fitting import fit_with_evidence
from sysid_ros.report.page.assembly import render
from sysid_ros.workflows import run_result

TIMES = np.arange(300) / 50
STEPS = np.repeat([0.0, 1, -1], 100)


@pytest.fixture
def words(tmp_path):
    """A command line that fits a table into `out`."""
    times, commands, _, velocities = columns(run(0, Robot(sensor=0.01), scripted=False, seconds=20))
    path, rows = tmp_path / 'log.csv', np.column_stack((times, commands, velocities))
    np.savetxt(path, rows, delimiter=',', header='time,cmd_x,vel_x', comments='')
    return ['fit', str(path), '--structure', 'first-order', '--out', str(tmp_path / 'out')]


def test_fit_names_its_report_whatever_matplotlibrc_says(tmp_path, words):
    (tmp_path / 'rc').write_text('text.usetex: True\nbackend: TkAgg\nsavefig.bbox: tight\n')
    code = (
        'import sys; from sysid_ros.cli.main import main; '
        'sys.exit(main() or "matplotlib.pyplot" in sys.modules)'
    )
    printed = subprocess.check_output(
        [sys.executable, '-c', code, *words, '--name', 'rover'],
        cwd=ROOT,
        env=os.environ | {'MATPLOTLIBRC': str(tmp_path / 'rc')},
        text=True,
    )
    report = tmp_path / 'out' / 'report.html'
    assert printed.splitlines()[-2].endswith(f'Report: {report}')
    assert '<b>rover</b>' in report.read_text(encoding='utf-8')


@pytest.mark.slow
def test_a_live_run_names_its_report(lab, tmp_path):
    calibrator = lab.sysid('calibrate', '--out', str(tmp_path / 'run'))
    assert calibrator.wait() == 0
    report = tmp_path / 'run' / 'report.html'
    assert calibrator.stdout.splitlines()[-2].endswith(f'parameters. Report: {report}')
    assert 'revision 1' in report.read_text(encoding='utf-8')


def test_the_report_says_which_axes_were_tested_together(page):
    row = page('pass').read_text(encoding='utf-8').partition('tested driving')[2].partition('</tr>')
    assert 'straight, sideways, diagonally' in row[0]


def test_a_fault_in_the_report_costs_nothing_else(tmp_path, words, capsys, monkeypatch):
    monkeypatch.setattr(run_result, 'render', lambda _: 1 / 0)
    assert main(words) == 0
    assert 'No report.html was written' in capsys.readouterr().out.splitlines()[-2]
    assert sysid_ros.load(tmp_path / 'out').verdict == 'pass'
    assert [path.name for path in (tmp_path / 'out').iterdir()] == ['calibration.yaml']


def test_a_missing_library_is_named(tmp_path, fit_of, monkeypatch):
    monkeypatch.setitem(sys.modules, 'jinja2', None)
    console_events = run_result.write_report(fit_of('warn'), tmp_path)
    assert console_events.endswith('Install matplotlib and jinja2.')


def test_a_report_is_never_replaced(tmp_path, words, fit_of):
    report = tmp_path / 'out' / 'report.html'
    report.parent.mkdir()
    report.write_text('mine')
    assert main(words) == 2
    assert 'exists already' in run_result.write_report(fit_of('warn'), report.parent)
    assert report.read_text() == 'mine'


@pytest.mark.parametrize(
    'log',
    [
        Log(()),
        Log.from_arrays([0.0], [1.0], [0.0]),
        Log.from_arrays(TIMES, 0 * STEPS, STEPS),
        Log.from_arrays(TIMES, STEPS, np.nan * STEPS),
        Log.from_arrays(TIMES, 1e300 * STEPS, 1e300 * STEPS),
    ],
    ids=['empty', 'one sample', 'never commanded', 'never measured', 'huge'],
)
@pytest.mark.filterwarnings('error::RuntimeWarning', 'error::UserWarning')
def test_a_useless_log_still_gets_a_page_with_its_reason(log):
    fitted = fit_with_evidence(log)
    page = render(fitted)
    assert 'No usable model' in page
    assert fitted.calibration.reasons[0].partition(': ')[2][:25] in page


@pytest.mark.slow
def test_the_report_of_ten_hours_is_small():
    rng, times = np.random.default_rng(0), np.arange(1_800_000) / 50
    commands = {axis: np.repeat(rng.uniform(-1, 1, 36_000), 50) for axis in ('x', 'yaw')}
    model = sysid_ros.AxisModel(0.9, 0.35, 0.1)
    velocities = {
        axis: model.simulate(times, told, times) + rng.normal(0, 0.02, len(times))
        for axis, told in commands.items()
    }
    log = replace(Log.from_arrays(times, commands, velocities), origin={'path': 'ten hours'})
    assert len(render(fit_with_evidence(log, structure='first-order')).encode()) < 1e6
