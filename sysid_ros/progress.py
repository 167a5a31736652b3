"""Progress reporting for long reads and fits, through a callback that a caller installs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

Watcher = Callable[[str, float], None]  # gets what is being done, and the share of the whole


@dataclass(frozen=True)
class _ProgressSpan:
    watcher: Watcher
    activity: str
    start: float
    width: float


_current: ContextVar[_ProgressSpan | None] = ContextVar('stage', default=None)


@contextmanager
def _entered(new: _ProgressSpan | None) -> Iterator[None]:
    token = _current.set(new)
    try:
        reached(0.0)
        yield
    finally:
        _current.reset(token)


@contextmanager
def watched(watcher: Watcher) -> Iterator[None]:
    """Call `watcher` with the progress of the work that this thread does inside."""
    with _entered(_ProgressSpan(watcher, '', 0.0, 1.0)):
        yield


@contextmanager
def stage(start: float, end: float, activity: str = '') -> Iterator[None]:
    """Map the progress of the work inside onto `start` to `end` of the enclosing stage."""
    own = outer = _current.get()
    if outer:
        begins, width = outer.start + start * outer.width, (end - start) * outer.width
        own = _ProgressSpan(outer.watcher, activity or outer.activity, begins, width)
    with _entered(own):
        yield


def reached(share: float) -> None:
    """Say that this share of the innermost stage is done."""
    if own := _current.get():
        own.watcher(own.activity, own.start + min(share, 1.0) * own.width)
