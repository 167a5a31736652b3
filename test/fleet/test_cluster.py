"""`sysid fit --each --scheduler` on a Dask cluster on this machine."""

import json
import os
import signal
import socket
import subprocess
import sys

import pytest
from fleets import start, undated, workers_of, write_log
from lab import ROOT, alive, until

from sysid_ros import fit, read_log

pytest.importorskip('distributed', reason='the fleet extra is not installed')

_SCHEDULER = """
import asyncio, distributed
async def main():
    options = {'host': '127.0.0.1', 'port': 0, 'dashboard_address': '127.0.0.1:0'}
    async with distributed.Scheduler(dashboard=False, **options) as scheduler:
        print(scheduler.address, flush=True)
        await scheduler.finished()
asyncio.run(main())
"""
_WORKER = """
import asyncio, distributed, sys
async def main():
    options = {'host': '127.0.0.1', 'nthreads': 1, 'dashboard_address': '127.0.0.1:0'}
    async with distributed.Worker(sys.argv[1], dashboard=False, **options) as worker:
        print(worker.address, flush=True)
        await worker.finished()
asyncio.run(main())
"""
# The scheduler, one worker and the command in one process, which imports Dask only once.
_ALL_IN_ONE = """
import distributed, sys
from sysid_ros.cli.main import main
with distributed.LocalCluster(
    n_workers=1, threads_per_worker=1, processes=False, protocol='tcp', host='127.0.0.1',
    dashboard_address='127.0.0.1:0', scheduler_kwargs={'dashboard': False},
) as cluster:
    status = main([*sys.argv[1:], '--scheduler', cluster.scheduler_address])
sys.exit(status)
"""


@pytest.fixture
def cluster(tmp_path):
    """The address, and the processes: a scheduler and two workers."""
    processes = []

    def launch(code, *arguments):
        environment = os.environ | {'PYTHONPATH': str(ROOT), 'TMPDIR': str(tmp_path)}
        command = [sys.executable, '-c', code, *arguments]
        processes.append(
            subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)
        )
        return processes[-1].stdout

    try:
        address = launch(_SCHEDULER).readline().strip()
        assert all(out.readline() for out in (launch(_WORKER, address), launch(_WORKER, address)))
        yield address, processes
    finally:
        for process in processes:
            with process:
                process.kill()


def logs_in(folder, count):
    return [write_log(folder / f'{n}.csv', n, gain=0.6 if n == 2 else 0.9) for n in range(count)]


def done(folder):
    return len(list(folder.glob('results/*/done.json')))


def test_a_cluster_gives_the_serial_result_and_names_a_log_that_it_cannot_see(tmp_path):
    log = write_log(tmp_path / 'log.csv', 0)
    words = ['fit', '--each', log, tmp_path / 'none.csv', '--structure', 'first-order', '--json']
    ended = subprocess.run(
        [sys.executable, '-c', _ALL_IN_ONE, *words],
        env=os.environ | {'PYTHONPATH': str(ROOT), 'TMPDIR': str(tmp_path)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert ended.returncode == 1, ended.stderr
    entry, missing = json.loads(ended.stdout)['logs']
    serial = fit(read_log(log), structure='first-order').to_dict()
    assert undated(entry['calibration']) == undated(serial)
    assert 'Cannot read' in missing['error']
    assert 'The workers need each log at the path that it has here.' in ended.stderr


@pytest.mark.slow
@pytest.mark.parametrize(('count', 'structure'), [(6, 'first-order'), (200, 'auto')])
def test_the_results_are_the_serial_ones_though_a_worker_is_killed(
    cluster, tmp_path, count, structure
):
    (address, (_, doomed, _)), logs, out = cluster, logs_in(tmp_path, count), tmp_path / 'out'
    words = ('--scheduler', address, '--structure', structure, '--json', '--out', out)
    with start('fit', '--each', *logs, tmp_path / 'none.csv', *words) as process:
        # In the small form, it dies with its first log in hand.
        until(lambda: workers_of(doomed.pid) and done(out) >= count // 2 - 3, 'half the logs', 600)
        orphans = workers_of(doomed.pid)
        doomed.kill()
        assert done(out) < count
        text, err = process.communicate()
    *entries, missing = json.loads(text)['logs']
    serial = [undated(fit(read_log(log), structure=structure).to_dict()) for log in logs]
    assert [undated(entry['calibration']) for entry in entries] == serial
    assert [entry['name'] for entry in entries if entry['apart']] == ['2.csv']
    assert 'Cannot read' in missing['error']
    assert 'The workers need each log at the path that it has here.' in err
    assert not any(map(alive, orphans))
    assert workers_of(cluster[1][2].pid) == []


@pytest.mark.slow
@pytest.mark.parametrize('end', ['Ctrl-C', 'no scheduler'])
def test_a_run_that_is_cut_short_says_so_and_leaves_no_fit_running(cluster, tmp_path, end):
    (address, (scheduler, *workers)), logs = cluster, logs_in(tmp_path, 60)
    with start(
        'fit', '--each', *logs, '--scheduler', address, '--out', tmp_path / 'out'
    ) as process:
        until(lambda: done(tmp_path / 'out'), 'a result')
        fitting = [pid for worker in workers for pid in workers_of(worker.pid)]
        if end == 'Ctrl-C':
            os.killpg(process.pid, signal.SIGINT)
        else:
            scheduler.kill()
        _, err = process.communicate()
    assert process.returncode == 3
    assert ('Interrupted.' if end == 'Ctrl-C' else 'was lost') in err.splitlines()[-1]
    assert 'Traceback' not in err
    assert fitting
    until(lambda: not any(map(alive, fitting)), 'the end of the fits', 90)
    assert end != 'Ctrl-C' or [worker.poll() for worker in workers] == [None, None]


@pytest.mark.slow
def test_an_address_at_which_nothing_answers(tmp_path):
    with socket.socket() as taken:
        taken.bind(('127.0.0.1', 0))
        address = f'tcp://127.0.0.1:{taken.getsockname()[1]}'
        with start('fit', '--each', tmp_path / 'a.csv', '--scheduler', address) as process:
            _, err = process.communicate()
    assert process.returncode == 2
    assert err.startswith(f'Error: No Dask scheduler answers at {address}')
