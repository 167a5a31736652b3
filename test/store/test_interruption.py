"""Results on disk, when processes are killed at any write or work on one folder at once."""

import itertools
import json
import multiprocessing
import os
import shutil
import signal
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from fleets import start, write_log

from sysid_ros import InputError, load
from sysid_ros.cli.main import main
from sysid_ros.monitoring.blocks import rows_of
from sysid_ros.monitoring.events import Alarm
from sysid_ros.settings import complete
from sysid_ros.store.alarms import AlarmRecorder
from sysid_ros.store.folders import home, new_run_folder
from sysid_ros.store.locks import lock_folder
from sysid_ros.store.robot import RobotStore
from sysid_ros.workflows.run_result import finish_run

SAMPLE = Path(__file__).parent / 'samples' / 'format_1.yaml'
FORK = multiprocessing.get_context('fork')
PLAIN = ('--structure', 'first-order')
slow = pytest.mark.slow
pytestmark = pytest.mark.filterwarnings('ignore:.*multi-threaded, use of fork')


def killed_at(step, work, below):
    """Run `work` in a process that gets SIGKILL at a rename or removal. Tell whether it did."""

    def child():
        steps = itertools.count()

        def audit(event, arguments):
            changes = event in ('os.rename', 'os.remove') and f'{below}/' in str(arguments[0])
            if changes and next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(audit)
        work()

    process = FORK.Process(target=child)
    process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return bool(process.exitcode)


def each_kill(work, folder):
    """Yield after a kill at each step of `work`, and after a whole run, from the same `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    kept = shutil.copytree(folder, folder.with_name('kept'))
    for step in itertools.count():
        killed = killed_at(step, work, folder)
        yield
        if not killed:
            assert step > 1
            return
        shutil.rmtree(folder)
        shutil.copytree(kept, folder)


def at_once(works):
    """Run each function in a process of its own, all from one moment. Return their results."""
    barrier, results = FORK.Barrier(len(works)), FORK.Queue()

    def child(work):
        barrier.wait()
        results.put(work())

    processes = [FORK.Process(target=child, args=(work,)) for work in works]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
        assert process.exitcode == 0
    return [results.get() for _ in works]


def result(month, **fields):
    sample = load(SAMPLE)
    axis = replace(sample.axes['x'], created=f'2026-{month:02d}-01T00:00:00Z', **fields)
    return replace(sample, axes={'x': axis})


def months(store):
    """The months in which the current calibration, the baseline and each entry were made."""
    found = [store.current(), store.baseline(), *(load(one.path) for one in store.history())]
    return [one and int(one.axes['x'].created[5:7]) for one in found]


@pytest.mark.parametrize(
    ('earlier', 'change', 'after'),
    [
        pytest.param([], lambda store: store.accept(result(1)), [1, 1, 1], marks=slow),
        ([1], lambda store: store.accept(result(2)), [2, 2, 1, 2]),
        pytest.param([1, 2], lambda s: s.restore(s.history()[0]), [1, 1, 1, 2, 1], marks=slow),
    ],
)
def test_a_kill_leaves_the_store_wholly_before_or_after_a_change(earlier, change, after):
    store, seen = RobotStore('robot', simulated=False), []
    for month in earlier:
        store.accept(result(month))
    before = months(store)
    for _ in each_kill(lambda: change(store), home()):
        seen.append(months(store))
        # What the monitor learns leaves the baseline as it is, so it shows which one was kept.
        store.accept(result(9, monitored=True))
        assert months(store) == [9, seen[-1][1] or 9, *seen[-1][2:], 9]
    assert [state for state, _ in itertools.groupby(seen)] == [before, after]


def test_results_that_are_stored_at_once_all_get_a_revision():
    store = RobotStore('robot', simulated=False)
    works = [lambda month=month: store.accept(result(month)).revision for month in range(1, 5)]
    assert sorted(at_once(works)) == [1, 2, 3, 4]
    current, baseline, *history = months(store)
    assert (current, baseline, sorted(history)) == (history[-1], history[-1], [1, 2, 3, 4])


@slow
def test_a_run_never_claims_a_revision_that_the_store_lacks(tmp_path, monkeypatch):
    log = Path(write_log(tmp_path / 'disk' / 'run' / 'log.csv', 0))
    monkeypatch.setenv('ROS_HOME', str(tmp_path / 'disk'))
    settings, claimed = complete('calibrate', {'robot': 'floor'}), set()
    for _ in each_kill(lambda: finish_run(settings, log), tmp_path / 'disk'):
        if log.with_name('calibration.yaml').exists():
            revision = load(log.parent).revision
            assert revision == 0 or RobotStore('robot', simulated=False).current().revision == 1
            claimed.add(revision)
    assert claimed == {0, 1}


def test_a_kill_leaves_an_alarm_whole_or_absent_and_its_remains_are_deleted(tmp_path):
    folder, times = tmp_path / 'alarms', np.arange(100) / 50

    def save(kind):
        recorder, rows = AlarmRecorder(folder, 1, 'robot'), rows_of(times, {'x': times})
        recorder.take(rows, rows)
        path = recorder.begin(Alarm(kind, 'x', 1.0, 1.0))
        recorder.close()
        return path

    for _ in each_kill(lambda: save('push'), folder):
        for alarm in folder.glob('[!.]*'):
            assert {file.name for file in alarm.iterdir()} == {'alarm.yaml', 'data.csv'}
        newest = save('stall')
        assert list(folder.iterdir()) == [newest]


@slow
def test_a_kill_never_leaves_a_fleets_report_beside_other_figures(tmp_path):
    out = tmp_path / 'out'
    words = ['fit', '--each', write_log(tmp_path / 'log.csv', 0), *PLAIN, '--out', str(out)]
    assert main([*words, '--name', 'earlier-fleet']) == 0
    for _ in each_kill(lambda: main([*words, '--name', 'later-fleet']), out):
        name, report = json.loads((out / 'fleet.json').read_text())['name'], out / 'report.html'
        assert not report.exists() or name in report.read_text()
    assert (name, report.exists()) == ('later-fleet', True)


def test_runs_that_start_at_once_get_folders_of_their_own():
    batches = at_once([lambda: [new_run_folder('robot') for _ in range(5)]] * 4)
    assert len({folder for batch in batches for folder in batch}) == 20


@slow
def test_of_two_fits_into_one_folder_one_is_refused(tmp_path):
    out = tmp_path / 'out'
    fits = {
        name: start('fit', write_log(tmp_path / f'{name}.csv', 0), '--name', name, '--out', out)
        for name in ('one-robot', 'other-robot')
    }
    said = {name: ''.join(process.communicate()) for name, process in fits.items()}
    assert sorted(process.returncode for process in fits.values()) == [0, 2]
    (saved,) = (name for name in said if 'Saved' in said[name])
    assert load(out).name == saved
    assert saved in (out / 'report.html').read_text()


@pytest.mark.parametrize('command', ['fit', 'fit --each', 'monitor', 'identify'])
def test_a_folder_that_is_in_use_is_refused_by_every_command(tmp_path, capsys, command):
    out, log = tmp_path / 'out', write_log(tmp_path / 'log.csv', 0)
    with lock_folder(out):
        assert main([*command.split(), log, '--out', str(out)]) == 2
    assert f'Another command is writing in {out}' in capsys.readouterr().err
    assert not out.exists()


def test_a_killed_command_frees_its_folder(tmp_path):
    def work():
        with lock_folder(tmp_path / 'out'):
            (tmp_path / 'out' / 'absent').unlink()

    assert killed_at(0, work, tmp_path)
    with lock_folder(tmp_path / 'out'):
        assert list((tmp_path / 'out').iterdir()) == []


@pytest.mark.parametrize('entry', ['history', '.lock/in_the_way'])
def test_a_store_that_cannot_be_written_is_found_beforehand(entry):
    store = RobotStore('robot', simulated=False)
    (store.path.parent / entry).parent.mkdir(parents=True)
    (store.path.parent / entry).touch()
    with pytest.raises(InputError, match=r'Cannot write in .* set ROS_HOME'):
        store.check_writable()
