"""Blocks the signals that end a node, until it can handle them. This imports in no time."""

import contextlib
import os
import signal
import sys
from collections.abc import Iterator
from pathlib import Path

# Ctrl-Z is among them: a suspended calibrator would leave its last command standing.
ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGTSTP)
_HANDLED = (*ENDING, signal.SIGUSR1, signal.SIGUSR2)


def interrupted_by(number: int) -> str:
    """Return the reason to give for a signal."""
    return f'Interrupted by {"Ctrl-C" if number == signal.SIGINT else signal.Signals(number).name}.'


def parent_loss(parent: int) -> str | None:
    """Return the reason to stop, if the process `parent` that started us is gone or suspended."""
    if os.getppid() != parent:
        return 'The command that started the run has ended.'
    with contextlib.suppress(OSError, IndexError):
        if Path(f'/proc/{parent}/stat').read_bytes().rpartition(b')')[2].split()[0] == b'T':
            return 'The command that started the run was suspended.'
    return None


def block_signals_if_node() -> None:
    """Block the signals, if this is `python -m sysid_ros.nodes.<name>` and still starting."""
    if sys.argv[:1] == ['-m'] and any(w.startswith('sysid_ros.nodes.') for w in sys.orig_argv):
        signal.pthread_sigmask(signal.SIG_BLOCK, _HANDLED)


@contextlib.contextmanager
def block_signals() -> Iterator[None]:
    """Block the signals for a while. A process that is started meanwhile keeps them blocked."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _HANDLED)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def unblock_signals() -> None:
    """Unblock the signals, which delivers any that came in the meantime."""
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _HANDLED)
