"""A progress bar on stderr, for work that takes long enough to need one."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import TextIO

from sysid_ros.cli.interruption import interruptible
from sysid_ros.progress import Watcher, watched

_DELAY = 0.5  # seconds of work that need no bar


def is_terminal(stream: TextIO) -> bool:
    """Return whether a stream is a terminal that can be drawn on."""
    return stream.isatty() and os.environ.get('TERM') != 'dumb'


@contextmanager
def showing_progress(lines: bool = False) -> Iterator[None]:
    """Show a progress bar for the enclosed work; off a terminal, with `lines`, each tenth.

    A signal ends the work as Ctrl-C does, so the cursor comes back and working copies are removed.
    """
    if is_terminal(sys.stderr):
        with interruptible(), _bar() as watcher, watched(watcher):
            yield
    else:
        with interruptible(), watched(_Lines()) if lines else nullcontext():
            yield


class _Lines:
    """Prints the activity each time another tenth of the work is done."""

    def __init__(self) -> None:
        self._tenths = 0

    def __call__(self, activity: str, share: float) -> None:
        if int(10 * share) > self._tenths:
            self._tenths = int(10 * share)
            print(activity, file=sys.stderr, flush=True)


@contextmanager
def _bar() -> Iterator[Watcher]:
    """Yield a progress callback whose bar appears only if the work lasts."""
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.TextColumn('{task.description:<18}', style='bold', markup=False),
        progress.BarColumn(30),
        progress.TextColumn('{task.percentage:3.0f} %'),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=5,
    )
    task, shown = bar.add_task('', total=1), ('', 0.0)

    def watcher(activity: str, share: float) -> None:
        nonlocal shown
        if (now := (activity or shown[0], max(round(share, 3), shown[1]))) != shown:
            shown = now
            bar.update(task, description=now[0], completed=now[1])

    timer = threading.Timer(_DELAY, bar.start)
    try:
        timer.start()
        yield watcher
    finally:
        timer.cancel()
        timer.join()
        if bar.live.is_started:
            bar.stop()
