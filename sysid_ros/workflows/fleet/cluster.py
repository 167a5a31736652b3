"""Running a fleet's fits on a Dask cluster.

Each of Dask's threads hands its job to a process of ours. So a log that kills its process costs
the cluster nothing, fits do not wait for each other's interpreter lock, and they can be stopped.
"""

import uuid
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

from sysid_ros.errors import InputError, RunError
from sysid_ros.workflows.fleet.job import Job, Outcome
from sysid_ros.workflows.fleet.worker import WorkerPool

_TIMEOUT = 10.0  # seconds for the scheduler to answer
_pools: dict[str, WorkerPool] = {}  # on a Dask worker, by run


def on_cluster(
    jobs: Sequence[Job], address: str, say: Callable[[str], None], notes: set[str]
) -> Generator[tuple[Job, Outcome], None, None]:
    """Yield each job with its outcome as it ends. Closing this ends the jobs that are left.

    `say` gets what the user must know at once, and `notes` what belongs under the results.
    """
    try:
        import distributed
    except ImportError:
        raise InputError(
            "--scheduler needs Dask. Install the fleet extra: pip install 'sysid_ros[fleet]'."
        ) from None
    if not jobs:
        return
    try:
        client = distributed.Client(address, timeout=_TIMEOUT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f'No Dask scheduler answers at {address}: {error}. Give the address that '
            '`dask scheduler` prints, such as tcp://host:8786.'
        ) from None
    run, waiting = uuid.uuid4().hex, {}
    try:
        if not client.nthreads():
            say(f'The scheduler has no workers yet. Start some with `dask worker {address}`.')
        for number, job in enumerate(jobs):
            waiting[client.submit(_run_job, run, job, key=f'sysid-{run}-{number}')] = job
        for future in distributed.as_completed(waiting, loop=client.loop):
            outcome = _outcome(future, distributed.KilledWorker)
            if outcome.get('unreadable'):
                notes.add('The workers need each log at the path that it has here.')
            yield waiting[future], outcome
    except (CancelledError, OSError) as error:
        raise RunError(f'The scheduler at {address} was lost: {error!r}. Run it again.') from None
    finally:
        if client.status == 'running':
            with suppress(Exception):
                client.cancel(list(waiting))
                client.run(_shutdown, run, on_error='ignore')
        with suppress(Exception):
            client.close(timeout=_TIMEOUT)


def _outcome(future: Any, killed: type[Exception]) -> Outcome:
    try:
        outcome: Outcome = future.result()
    except killed:
        return {'error': 'Each Dask worker that had this log was lost. Run it again.'}
    except (CancelledError, OSError):
        raise
    except Exception as error:
        raise RunError(
            f'The cluster cannot run the fit: {error!r}. Install this version of sysid_ros on '
            'the scheduler and on every worker.'
        ) from None
    return outcome


def _run_job(run: str, job: Job) -> Outcome:
    return _pools.setdefault(run, WorkerPool()).run(job)


def _shutdown(run: str) -> None:
    _pools.setdefault(run, WorkerPool()).shutdown()
