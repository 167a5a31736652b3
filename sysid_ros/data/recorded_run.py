"""The phases, exclusions and closed-loop tests of the calibration run that recorded a bag."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class EventTime:
    """A time in ns. Its event's place in the bag tells on which side of a time jump it lies."""

    order: int
    time: int


@dataclass(frozen=True)
class Exclusion:
    """A span, in ns, in which the base did not obey."""

    order: int
    start: int
    end: int
    reason: str
    axis: str


@dataclass(frozen=True)
class RecordedTrial:
    """A whole pass of a speed profile, whose corners are at `times` seconds from `start`."""

    start: EventTime
    axis: str
    model: Literal['identified', 'nominal']
    times: tuple[float, ...]
    speeds: tuple[float, ...]


@dataclass(frozen=True)
class RecordedRun:
    """What is known of a run. For a log of no run, nothing."""

    start: EventTime | None = None
    validation: EventTime | None = None
    end: EventTime | None = None
    exclusions: tuple[Exclusion, ...] = ()
    setup: Mapping[str, Any] | None = None  # the fields of the start event
    closed_loop: EventTime | None = None
    passes: tuple[RecordedTrial, ...] = ()
    omission: tuple[str, list[str], str] | None = None  # axis, models with no pass, and why

    def get(self, field: str) -> Any:
        """A field of the start event, or None."""
        return (self.setup or {}).get(field)
