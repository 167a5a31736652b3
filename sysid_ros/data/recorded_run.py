"""The phases, exclusions and closed-loop tests of the calibration run that recorded a bag."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class EventTime:
    """The time of an event in ns, with its position in the bag, which settles jumps of time."""

    order: int
    time: int


@dataclass(frozen=True)
class Exclusion:
    """A time span, in ns, that the run excluded because the base did not follow its commands."""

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
class RecordedFigure:
    """A pass of the trial's figure of eight, with the odometry's poses along it."""

    compensated: bool
    complete: bool
    radius: float
    speed: float
    lookahead: float
    poses: list[list[float]]


@dataclass(frozen=True)
class RecordedRun:
    """What a bag's events say of its calibration run. All is empty for any other log."""

    start: EventTime | None = None
    validation: EventTime | None = None
    end: EventTime | None = None
    exclusions: tuple[Exclusion, ...] = ()
    setup: Mapping[str, Any] | None = None  # the fields of the start event
    closed_loop: EventTime | None = None
    passes: tuple[RecordedTrial, ...] = ()
    omission: tuple[str, list[str], str] | None = None  # axis, models with no pass, and why
    figures: tuple[RecordedFigure, ...] = ()

    def get(self, field: str) -> Any:
        """A field of the start event, or None."""
        return (self.setup or {}).get(field)
