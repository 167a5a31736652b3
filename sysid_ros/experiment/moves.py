"""The entries of an excitation script. Levels are fractions of the largest command."""

from collections.abc import Callable
from dataclasses import dataclass, replace

CRITERIA = ('A', 'D', 'E')
ARC_AXES = frozenset(('x', 'yaw'))


@dataclass(frozen=True)
class Move:
    """A command that changes linearly from the level `start` to `end`, in `seconds`."""

    kind: str
    start: float
    end: float
    seconds: float

    def level(self, seconds: float) -> float:
        """Return the level that long after the move began."""
        return self.start + (self.end - self.start) * seconds / self.seconds

    def until(self, seconds: float) -> 'Move':
        """Return the move, cut off after that long."""
        if seconds >= self.seconds:
            return self
        return replace(self, end=self.level(seconds), seconds=seconds)

    def after(self, done: float) -> 'Move':
        """Return what is left of the move, which is never quite nothing."""
        done = min(done, self.seconds - 1e-3)
        return replace(self, start=self.level(done), seconds=self.seconds - done)


@dataclass(frozen=True)
class Wave(Move):
    """A move that follows a curve, from `offset` seconds into it."""

    curve: Callable[[float], float]
    offset: float

    def level(self, seconds: float) -> float:
        return self.curve(self.offset + seconds)

    def after(self, done: float) -> Move:
        rest = super().after(done)
        offset = self.offset + self.seconds - rest.seconds
        return replace(self, start=rest.start, seconds=rest.seconds, offset=offset)


@dataclass(frozen=True)
class Arcs:
    """Pairs of levels of x and yaw, each held for `hold` seconds, and then a stop."""

    levels: tuple[tuple[float, float], ...]
    hold: float


@dataclass(frozen=True)
class Rest:
    """Zero commands until the robot is at rest, or for `limit` seconds."""

    limit: float


@dataclass(frozen=True)
class Design:
    """A span of `seconds` in which input design chooses the moves, by `criterion`."""

    criterion: str
    seconds: float
