"""Runs a live test again if it failed while the computer stalled.

These tests hold the nodes to promises in real time, such as a stop within 0.5 s, and the nodes
themselves abort a run in which they are held up. No process can keep those while it gets no CPU.
A failure with no stall stands, and so does that of the last attempt.
"""

import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol

STALL = 0.15  # s; the watchdog acts after 0.35 s, which leaves this much of the 0.5 s
ATTEMPTS = 3


@contextmanager
def wake_up_delays():
    """Yield a list that fills with the seconds by which a sleeping thread wakes late."""
    delays, done = [0.0], threading.Event()

    def measure():
        due = time.monotonic() + 0.02
        while not done.wait(0.02):
            delays.append(time.monotonic() - due)
            due = time.monotonic() + 0.02

    thread = threading.Thread(target=measure)
    thread.start()
    try:
        yield delays
    finally:
        done.set()
        thread.join()


def pytest_runtest_protocol(item, nextitem):
    if Path(__file__).parent not in Path(item.fspath).parents or 'lab' not in item.fixturenames:
        return None
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    for attempt in range(1, ATTEMPTS + 1):
        with wake_up_delays() as delays:
            reports = runtestprotocol(item, log=False, nextitem=nextitem)
        failures = [report for report in reports if report.failed]
        if not failures or max(delays) < STALL or attempt == ATTEMPTS:
            break
        cause = getattr(failures[0].longrepr, 'reprcrash', failures[0].longrepr)
        item.warn(pytest.PytestWarning(f'run again after a stall of {max(delays):.2f} s: {cause}'))
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True
