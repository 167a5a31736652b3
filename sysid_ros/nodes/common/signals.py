"""The signals that end a node, held back until it can answer them. This imports in no time."""

import contextlib
import signal
import sys
from collections.abc import Iterator

# Ctrl-Z is among them: a suspended calibrator would leave its last command standing.
ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGTSTP)
_HANDLED = (*ENDING, signal.SIGUSR1, signal.SIGUSR2)


def interrupted_by(number: int) -> str:
    """Return the reason to give for a signal."""
    return f'Interrupted by {"Ctrl-C" if number == signal.SIGINT else signal.Signals(number).name}.'


def hold_in_a_node() -> None:
    """Hold them back, if this is `python -m sysid_ros.nodes.<name>` and still starting."""
    if sys.argv[:1] == ['-m'] and any(w.startswith('sysid_ros.nodes.') for w in sys.orig_argv):
        signal.pthread_sigmask(signal.SIG_BLOCK, _HANDLED)


@contextlib.contextmanager
def block_signals() -> Iterator[None]:
    """Hold them back for a moment. A process that is started meanwhile goes on holding them."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _HANDLED)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def unblock_signals() -> None:
    """Let them in, and with them any that came in the meantime."""
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _HANDLED)
