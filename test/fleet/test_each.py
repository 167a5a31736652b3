"""`sysid fit --each` on this machine."""

import copy
import io
import json
import logging
import os
import shlex
import signal
import subprocess
import sys
import threading
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import pytest
from fleets import start, undated, workers_of, write_log
from lab import alive, until

from sysid_ros import fit, load, read_log
from sysid_ros.cli.main import main
from sysid_ros.report.fleet import findings
from sysid_ros.workflows.fleet import result_cache
from sysid_ros.workflows.fleet.fitting import fit_fleet, jobs_for
from sysid_ros.workflows.fleet.job import Job, run_job
from sysid_ros.workflows.fleet.result_cache import ResultCache, fingerprint
from sysid_ros.workflows.fleet.worker import WorkerPool
from tools.browser import MISSING, Browser, find_browser

PLAIN = {'structure': 'first-order'}
ODD = '<i id="stray">[bold]{{ 7 * 7 }} $(x) \x1b\udcff.csv'
SAMPLES = Path(__file__).parent / 'samples'


@pytest.fixture(scope='module')
def fleet(tmp_path_factory):
    """Five like robots whose logs share a name, a weak one, a bad log and a missing one."""
    folder = tmp_path_factory.mktemp('fleet')
    logs = [write_log(folder / f'r{seed}' / 'log.csv', seed) for seed in range(5)]
    logs += [write_log(folder / ODD, 5, gain=0.6), str(folder / 'bad.csv'), str(folder / 'none')]
    (folder / 'bad.csv').write_text('nothing\nof use\n')
    words = ('--structure', 'first-order', '--json', '--out', folder / 'out')
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        status = main(['fit', '--each', *logs, logs[0], *map(str, words)])
    return folder, logs, status, json.loads(out.getvalue()), err.getvalue()


def test_each_log_gets_the_result_that_it_gets_alone(fleet):
    folder, logs, _, document, _ = fleet
    assert [entry['path'] for entry in document['logs']] == logs
    for entry in document['logs'][:6]:
        alone = fit(read_log(entry['path']), **PLAIN).to_dict()
        assert undated(entry['calibration']) == undated(alone)
        assert load(folder / 'out' / entry['file']).to_dict() == entry['calibration']
    assert json.loads((folder / 'out' / 'fleet.json').read_text()) == document


def test_bad_logs_fail_alone_and_the_weak_robot_stands_apart(fleet):
    _, _, status, document, err = fleet
    assert (status, document['format'], document['verdict']) == (1, 1, 'fail')
    assert [bool(entry['error']) for entry in document['logs']] == [False] * 6 + [True] * 2
    assert [len(entry['apart']) for entry in document['logs']] == [0] * 5 + [1, 0, 0]
    assert [entry['verdict'] for entry in document['logs'][4:7]] == ['pass', 'warn', 'fail']
    assert document['logs'][5]['apart'] == [
        {'axis': 'x', 'quantity': 'steady_gain', 'relative': pytest.approx(-1 / 3, abs=0.01)}
    ]
    assert '1 of 6 robots stands apart, and 2 logs failed.' in err
    assert '8 of 8 logs' in err
    assert 'r3/log.csv' in err
    assert r'[bold]{{ 7 * 7 }} $(x) \x1b\udcff.csv' in err


def test_the_next_step_fits_the_robot_that_stands_apart_with_the_same_settings(fleet):
    folder, *_, err = fleet
    echo = err.splitlines()[-1].replace('Next:', "printf '%s\\0'", 1)
    words = os.fsdecode(subprocess.check_output(['bash', '-c', echo])).split('\0')[:-1]
    assert words == ['sysid', 'fit', str(folder / ODD), '--structure', 'first-order']


def test_a_difference_between_the_models_is_named(fleet):
    assert not any('model' in text or 'only in' in text for _, _, text in findings(fleet[3]))
    document = copy.deepcopy(fleet[3])
    for entry in document['logs'][:5]:
        entry['calibration']['axes']['x']['structure'] = 'first-order+deadzone'
    document['logs'][1]['calibration']['axes']['x']['structure'] += '+speed-cap'
    apart, *_, note = findings(document)
    assert '--structure first-order+deadzone`' in apart[2]
    assert note[2] == 'On x, speed-cap was found only in r1/log.csv.'


@pytest.mark.slow
@pytest.mark.skipif(not find_browser(), reason=MISSING)
def test_the_report_shows_names_as_text_and_needs_nothing_else(fleet):
    page = fleet[0] / 'out' / 'report.html'
    with Browser(find_browser()) as browser:
        browser.open(page, 360, 740)
        asked = {one['request']['url'] for one in browser.seen('Network.requestWillBeSent')}
        assert asked <= {page.as_uri(), 'data:,'}
        assert not browser.evaluate('document.documentElement.scrollWidth > innerWidth')
        assert not browser.evaluate('!!document.getElementById("stray")')
        row = 'document.querySelector("td.apart").parentNode.querySelector("th").textContent'
        assert browser.evaluate(row).startswith('<i id="stray">[bold]{{ 7 * 7 }}')


def test_a_rerun_fits_only_what_changed(tmp_path):
    logs, fitted = [write_log(tmp_path / f'{seed}.csv', seed) for seed in range(2)], []

    def runner(jobs):
        fitted[:] = [Path(job.path).name for job in jobs]
        yield from ((job, run_job(job)) for job in jobs)

    def again(**arguments):
        found = fit_fleet(
            '', jobs_for(logs, {}, PLAIN | arguments), runner, ResultCache(tmp_path / 'out')
        )
        return found['logs']

    first = again()
    assert [entry | {'reused': False} for entry in again()] == first
    assert fitted == []
    write_log(tmp_path / '1.csv', 1, gain=0.5)
    assert again()[1]['calibration']['axes']['x']['steady_gain']['high'] < 0.6
    assert fitted == ['1.csv']
    (tmp_path / 'out' / first[0]['file']).with_name('done.json').write_text('{"format": 1')
    again()
    assert fitted == ['0.csv']
    assert [entry['calibration']['dt'] for entry in again(dt=0.1)] == [0.1, 0.1]
    (tmp_path / '0.csv').write_text('spoilt')
    assert again(dt=0.1)[0]['error']
    assert not (tmp_path / 'out' / first[0]['file']).exists()


def test_a_run_that_can_read_nothing_loses_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr('sysid_ros.report.page.fleet.render_fleet', json.dumps)
    monkeypatch.setattr(
        'sysid_ros.cli.fleet.on_cores', lambda jobs: ((job, run_job(job)) for job in jobs)
    )
    log = Path(write_log(tmp_path / 'log.csv', 0))

    def run(*words):
        usual = ['fit', '--each', '--structure', 'first-order', '--out', str(tmp_path)]
        return main([*usual, *map(str, words)])

    def saved():
        return {one: one.read_bytes() for one in tmp_path.rglob('*.*') if one.suffix != '.csv'}

    assert run(log) == 0
    before = saved()
    assert run(log, '--command', 'misspelt', '--velocity', 'vel_x') == 2
    assert run(tmp_path / '*.cvs') == 2
    assert saved() == before
    # The pattern takes in the fleet's own files.
    assert run(*tmp_path.glob('*')) == 0
    *_, saved_line, last = capsys.readouterr().out.splitlines()
    assert '1 of 1 logs were done already' in saved_line
    assert last.startswith('Next: sysid export ')
    assert main(shlex.split(last)[2:]) == 0
    before = saved()
    log.unlink()
    assert run(log) == 2
    assert saved() == before


def test_other_code_of_the_same_version_makes_a_result_stale(tmp_path, monkeypatch):
    before = fingerprint(Job(str(tmp_path)))
    monkeypatch.setattr(result_cache, '_code_digest', lambda: 'newer')
    assert fingerprint(Job(str(tmp_path))) != before


@pytest.mark.parametrize(
    ('given', 'added'),
    [('', 'bag/bag_1.db3'), ('bag', 'bag/bag_1.db3'), ('bag/metadata.yaml', 'bag/bag_1.db3'),
     ('bag/bag_0.db3', 'bag/bag_0.db3-wal')],
)  # fmt: skip
def test_a_bag_that_gains_a_file_has_changed(tmp_path, given, added):
    (tmp_path / 'bag').mkdir()
    for name in ('metadata.yaml', 'bag_0.db3'):
        (tmp_path / 'bag' / name).touch()
    job = Job(str(tmp_path / given))
    before = fingerprint(job)
    assert fingerprint(job) == before
    (tmp_path / added).touch()
    assert fingerprint(job) != before


def test_a_record_of_format_1_is_loaded(tmp_path):
    cache, job = ResultCache(tmp_path), Job('/logs/a.csv')
    file = tmp_path / cache.path_of(job)
    assert file == tmp_path / 'results/logs-a-csv-a30e0c1b45c2/calibration.yaml'
    file.parent.mkdir(parents=True)
    file.touch()
    file.with_name('done.json').write_bytes((SAMPLES / 'done_1.json').read_bytes())
    assert cache.load(job, 'sample')['calibration']['verdict'] == 'pass'
    assert cache.load(job, 'other') is None


def test_a_log_that_keeps_killing_its_worker_fails_alone(fleet):
    pool, job, done = WorkerPool(), Job(fleet[1][0], {}, PLAIN), threading.Event()

    def kill(most):
        killed = set()
        while len(killed) < most and not done.wait(0.005):
            for worker in set(workers_of(os.getpid())) - killed:
                os.kill(worker, signal.SIGKILL)
                killed.add(worker)

    killer = threading.Thread(target=kill, args=(3,))
    killer.start()
    try:
        assert 'Its worker ended twice, with signal 9' in pool.run(job)['error']
        # One death is forgiven.
        assert pool.run(job)['calibration']['verdict'] == 'pass'
    finally:
        done.set()
        killer.join()
        pool.shutdown()
    assert workers_of(os.getpid()) == []


@pytest.mark.parametrize(
    ('how', 'cores'),
    [
        ('Ctrl-C', 1),
        pytest.param('Ctrl-C', None, marks=pytest.mark.slow),
        pytest.param('kill', None, marks=pytest.mark.slow),
    ],
)
def test_no_worker_outlives_the_command(tmp_path, how, cores):
    first = Path(write_log(tmp_path / 'first.csv', 0))
    logs = [tmp_path / f'{number}.csv' for number in range(500)]
    for log in logs:
        os.link(first, log)
    with start('fit', '--each', *logs, '--json', '--out', tmp_path / 'out') as process:
        # The command counts its cores once it has loaded, and starts a worker for each.
        os.sched_setaffinity(process.pid, sorted(os.sched_getaffinity(0))[-(cores or 0) :])
        until(lambda: list(tmp_path.glob('out/results/*/done.json')), 'a result')
        workers = workers_of(process.pid)
        if how == 'kill':
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGINT)
        out, err = process.communicate()
    assert workers
    until(lambda: not any(map(alive, workers)), 'the end of the workers')
    if how == 'Ctrl-C':
        assert (process.returncode, err, json.loads(out)['outcome']) == (
            3,
            'Interrupted.\n',
            'aborted',
        )


@pytest.mark.parametrize(
    ('words', 'message'),
    [
        ('a.csv --scheduler tcp://127.0.0.1:1', 'Add --each'),
        ('--each a.csv --scheduler tcp://127.0.0.1:1', "pip install 'sysid_ros[fleet]'"),
        ('--each a.csv --nominal-gain 3', 'nominal_drag is missing'),
        ('--each a.csv --out .', 'already holds report.html'),
        ('--each', 'Give the logs'),
    ],
)
def test_refusals(tmp_path, monkeypatch, capsys, words, message):
    monkeypatch.setitem(sys.modules, 'distributed', None)
    monkeypatch.setattr(logging.root.manager, 'disable', logging.NOTSET)  # restores it afterwards
    monkeypatch.chdir(tmp_path)
    Path('report.html').write_text('mine')
    assert main(['fit', *words.split()]) == 2
    assert message in capsys.readouterr().err
