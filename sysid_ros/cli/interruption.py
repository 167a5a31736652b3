"""Signal handling for long work, so that Ctrl-C, `kill` or a closed terminal ends it cleanly."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_GRACE = 3.0  # seconds for cleaning up, in which more signals do nothing


@contextmanager
def interruptible() -> Iterator[None]:
    """Raise KeyboardInterrupt on SIGINT, SIGTERM or SIGHUP; ignore repeats during clean-up.

    A signal that is ignored, as under `nohup`, or that has a handler already, is left alone.
    """
    last = -math.inf

    def interrupt(*_: object) -> None:
        nonlocal last
        if time.monotonic() - last > _GRACE:
            last = time.monotonic()
            raise KeyboardInterrupt

    usual = (signal.SIG_DFL, signal.default_int_handler)
    ours = _SIGNALS if threading.current_thread() is threading.main_thread() else ()
    before = {number: one for number in ours if (one := signal.getsignal(number)) in usual}
    try:
        for number in before:
            signal.signal(number, interrupt)
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
