"""Running a fleet's fits on every core of this machine."""

import os
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed

from sysid_ros.workflows.fleet.job import Job, Outcome
from sysid_ros.workflows.fleet.worker import WorkerPool


def on_cores(jobs: Sequence[Job]) -> Generator[tuple[Job, Outcome], None, None]:
    """Yield each job with its outcome as it ends. Closing this ends the workers."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, 'sched_getaffinity') else os.cpu_count()
    pool, threads = WorkerPool(), ThreadPoolExecutor(cores)
    try:
        waiting = {threads.submit(pool.run, job): job for job in jobs}
        for future in as_completed(waiting):
            yield waiting[future], future.result()
    finally:
        pool.shutdown()
        threads.shutdown(cancel_futures=True)
