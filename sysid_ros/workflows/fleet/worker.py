"""A pool of worker processes that fit logs, with one line of JSON for each job and outcome.

`ProcessPoolExecutor` cannot replace it: there, one log that kills its process fails every waiting
job. Here it fails alone.
"""

import json
import os
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from tempfile import TemporaryDirectory

from sysid_ros.errors import RunError
from sysid_ros.workflows.fleet.job import Job, Outcome, run_job

_START = f'import sys; sys.path[:] = sys.argv[1:]; from {__name__} import run_worker; run_worker()'
_ONE_THREAD = dict.fromkeys(('OPENBLAS_NUM_THREADS', 'OMP_NUM_THREADS', 'MKL_NUM_THREADS'), '1')
_TRIES = 2  # the first death may be another log's doing, as when memory runs out
_IDLE = 60.0  # seconds without a job, after which the process ends


class WorkerPool:
    """Worker processes, started as they are needed. Any number of threads may call `run`."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._all: set[_Worker] = set()
        self._idle: list[_Worker] = []
        self._is_shut_down = False

    def run(self, job: Job) -> Outcome:
        """Return the job's outcome. Raises RunError once the pool is shut down."""
        for _ in range(_TRIES):
            worker = self._acquire()
            if outcome := worker.request(job):
                with self._lock:
                    self._idle.append(worker)
                return outcome
            status = self._discard(worker)
        cause = f'signal {-status}' if status < 0 else f'status {status}'
        return {
            'error': f'Its worker ended twice, with {cause}, as when memory runs out. '
            'Fit this log by itself to see why.'
        }

    def shutdown(self) -> None:
        """End every worker, in the middle of a job too."""
        with self._lock:
            self._is_shut_down = True
            workers, idle = list(self._all), list(self._idle)
            self._idle.clear()
        for worker in workers:
            worker.kill()
        for worker in idle:
            self._discard(worker)

    def _acquire(self) -> '_Worker':
        with self._lock:
            if self._is_shut_down:
                raise RunError('The fleet was stopped.')
            if self._idle:
                return self._idle.pop()
            try:
                worker = _Worker()
            except OSError as error:
                raise RunError(f'Cannot start a worker: {error}. Free memory or $TMPDIR.') from None
            self._all.add(worker)
            return worker

    def _discard(self, worker: '_Worker') -> int:
        status = worker.kill()
        worker.close()
        with self._lock:
            self._all.discard(worker)
        return status


class _Worker:
    """One worker process, with a temporary folder of its own."""

    def __init__(self) -> None:
        # A worker that is killed cannot remove its working copies.
        self._scratch = TemporaryDirectory(prefix='sysid-', ignore_cleanup_errors=True)
        with _sigint_blocked():
            self._process = subprocess.Popen(
                [sys.executable, '-c', _START, *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env={**os.environ, **_ONE_THREAD, 'TMPDIR': self._scratch.name},
            )

    def request(self, job: Job) -> Outcome | None:
        """Send a job and return its outcome, or None if the process ends before it has answered."""
        assert self._process.stdin
        assert self._process.stdout
        try:
            self._process.stdin.write(json.dumps(asdict(job)).encode() + b'\n')
            self._process.stdin.flush()
            outcome: Outcome = json.loads(self._process.stdout.readline())
        except (OSError, ValueError):
            return None
        return outcome

    def kill(self) -> int:
        self._process.kill()
        status = self._process.wait()
        self._scratch.cleanup()
        return status

    def close(self) -> None:
        with suppress(OSError), self._process:
            pass


@contextmanager
def _sigint_blocked() -> Iterator[None]:
    """Block SIGINT, so that a process started inside ignores Ctrl-C: its parent ends it."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def run_worker() -> None:
    """Run the jobs on stdin, until the parent ends or none has come for a while."""
    answers = os.fdopen(os.dup(sys.stdout.fileno()), 'w')
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    lines: queue.SimpleQueue[str] = queue.SimpleQueue()

    def read_jobs() -> None:
        for line in sys.stdin:
            lines.put(line)
        os._exit(0)

    threading.Thread(target=read_jobs, daemon=True).start()
    with suppress(queue.Empty, BrokenPipeError):
        while True:
            job = Job(**json.loads(lines.get(timeout=_IDLE)))
            print(json.dumps(run_job(job)), file=answers, flush=True)
    os._exit(0)
