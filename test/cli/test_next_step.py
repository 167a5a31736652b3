"""Each command ends with a `Next:` line that fits its outcome, and runs as it is printed."""

import shlex
import subprocess
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import bags
import numpy as np
import pytest
from exports import FAILED, LIMITED, axis, robot
from robots import Robot, columns, run

from sysid_ros.cli import record
from sysid_ros.cli.main import main
from sysid_ros.report import next_step
from sysid_ros.report.console_messages import PlainText
from sysid_ros.settings import complete
from sysid_ros.store.files import save
from sysid_ros.store.robot import RobotStore
from sysid_ros.verdict import Verdict
from sysid_ros.workflows import run_result

LOG = "it's a $log.csv"
COLUMNS = ['--time', 't', '--command', '-1*u', '--velocity', '-1*v']


@pytest.fixture
def follow(tmp_path, monkeypatch, capsys):
    """Run `ros2 sysid` in an empty folder, and return the arguments of its `Next:` line."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(run_result, 'render', lambda _: '')  # the charts take seconds

    def follow(words, status=0):
        assert main(words, 'ros2 sysid') == status
        out, err = capsys.readouterr()
        last = shlex.split((err or out).splitlines()[-1])
        assert last[:3] == ['Next:', 'ros2', 'sysid']
        return last[3:]

    return follow


def write_log(path, gain=0.9):
    data = run(0, Robot(gain, 0.35, 0.1, sensor=0.01), scripted=False, seconds=20)
    np.savetxt(path, np.column_stack(columns(data)[1:]), delimiter=',', header='u,t,v', comments='')


def test_the_steps_lead_from_a_log_to_a_parameter_file(follow):
    write_log(LOG)
    Path('calibration').mkdir()
    step = follow(['fit', LOG, *COLUMNS, 'structure:=first-order', 'name:=my rover', '--json'])
    assert step[-2:] == ['--out', 'calibration_2']
    step = follow(step)
    assert step == ['export', str(Path.cwd() / 'calibration_2'), '--to', 'nav2']
    step = follow([*step, '--distro=jazzy'])  # which sets nothing, since the robot has no limits
    assert follow(step) == ['monitor', '--name', 'my rover']
    assert 'x.steady_gain: 0.' in Path('sysid_params.yaml').read_text()


def test_a_changed_robot_is_fitted_again_and_an_unchanged_one_exported(follow):
    write_log(LOG)
    write_log('weaker.csv', 0.6)
    follow(['fit', LOG, *COLUMNS, 'structure:=first-order', '--out', 'old'])
    assert follow(['validate', 'old', LOG, *COLUMNS]) == ['export', 'old', '--to', 'nav2']
    step = follow(['validate', 'old', 'weaker.csv', *COLUMNS], 1)
    assert step[:2] == ['fit', 'weaker.csv']
    follow([*step, 'structure:=first-order'])
    assert follow(['compare', 'old', 'calibration'])[:2] == ['export', 'calibration']
    assert follow(['compare', 'old', 'old']) == ['monitor']


def test_a_failed_fit_leads_to_its_report_and_then_to_a_dry_run(follow):
    write_log(LOG, -0.9)
    step = follow(follow(['fit', LOG, *COLUMNS, 'structure:=first-order'], 1), 1)
    assert step == ['calibrate', '--robot', 'floor', '--axes', 'x', '--dry-run']


def test_a_merge_is_shown_and_then_written(follow):
    save(LIMITED, Path('calibration.yaml'))
    Path('-my nav2').write_text('velocity_smoother:\n  ros__parameters: {feedback: OPEN_LOOP}\n')
    follow(follow(['export', '.', '--to', 'nav2', '--merge=-my nav2']))
    assert 'max_velocity' in Path('-my nav2').read_text()


def test_a_twin_is_saved_and_then_calibrated(follow):
    save(LIMITED, Path('calibration.yaml'))
    assert follow(follow(['export', '.', '--to', 'sim'])) == ['calibrate', 'config:=sysid_sim.yaml']


def test_a_history_leads_to_the_comparison_of_its_last_two(follow):
    store = RobotStore('a b', simulated=False)
    store.accept(robot(x=axis()))
    assert follow(['history'])[::2] == ['export', '--to']
    store.accept(robot(x=axis(0.7)))
    step = follow(['history'])
    assert step == ['compare', *(str(entry.path) for entry in store.history())]
    assert follow(step)[:2] == ['export', step[2]]


def test_a_warning_asks_for_the_caveats_and_a_failure_for_the_same_robot():
    warned = robot(x=replace(axis(), verdict=Verdict.WARN)).to_dict()
    assert next_step.after_result(warned, '-a') == ['export', './-a', '--to', 'nav2', '--explain']
    origin = {'cmd_topic': '/a/cmd_vel', 'odom_topic': '/odom'}
    failed = replace(robot('a', x=axis(), yaw=FAILED), log={'origin': origin}).to_dict()
    assert ' '.join(next_step.after_result(failed, '.')) == (
        'calibrate --robot floor --name a --cmd-topic /a/cmd_vel --axes yaw --dry-run'
    )


def test_a_shell_reads_back_any_word():
    words = ["it's", 'a $HOME `b` *', "two\nlines\x1b[0m \\ 'é", '\udcff']
    line = next_step.line(words).partition('sysid')[2]
    assert line.isprintable()
    echoed = subprocess.check_output(['bash', '-c', f"printf '%s\\0' {line}"])
    assert echoed.decode(errors='surrogateescape').split('\0')[:-1] == words


def test_a_live_result_leads_with_its_verdict_and_gives_gain_and_drag_once():
    estimates = {'x': {'gain': 2.2, 'drag': 3.4, 'steady_gain': 0.647, 'response_time': 0.132}}
    progress = {'kind': 'progress', 'phase': 'identify', 'progress': 0.5, 'estimates': estimates}
    assert PlainText().lines(progress)[0].endswith('x: steady gain 0.65, response time 0.13 s')
    document = replace(LIMITED, log={'origin': {'path': '/my run/bag'}}).to_dict()
    with next_step.invoked_as('ros2 sysid'):
        lines = PlainText().lines({'kind': 'result', 'calibration': document, 'text': ''})
    assert [line.split()[0] for line in lines[:4]] == ['Verdict:', 'value', 'steady', 'response']
    assert sum('drag' in line for line in lines) == 1
    assert lines[-1] == "Next: ros2 sysid export '/my run' --to nav2"


@pytest.mark.slow
def test_a_dry_run_leads_to_the_run_and_that_to_its_export(lab):
    def follow(words):
        command = lab.sysid(*words)
        assert command.wait() == 0, command.output
        return shlex.split(command.output.partition('Next: sysid ')[2].splitlines()[0])

    out = str(lab.folder / 'my run')
    step = follow(['calibrate', '--dry-run', '--out', out, 'sim_speed:=1000'])
    assert follow(step) == ['export', out, '--to', 'nav2']


@pytest.mark.parametrize('commands', [True, False])
def test_a_recording_leads_to_its_fit_if_it_has_commands(tmp_path, commands):
    drive, out = bags.drive(2.0), tmp_path / 'run'
    bags.write(out / 'bag', bags.merged(drive.sent() if commands else [], drive.seen()), 'sqlite3')
    given = {'out': str(out), 'applied_topic': 'silent'}
    step = record._next_step(
        Namespace(settings=given, command=None, velocity=None), complete('record', given), out
    )
    if commands:
        assert step[:3] == ['fit', str(out / 'bag'), '--out']
    else:
        assert step == ['record', '--out', f'{out}_2', '--applied-topic', 'silent']
