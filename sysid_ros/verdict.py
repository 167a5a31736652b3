"""The verdicts pass, warn and fail, and the results of checks and validation tests."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum


class Verdict(str, Enum):
    """How far a result can be trusted. Each member equals its plain string."""

    PASS = 'pass'
    WARN = 'warn'
    FAIL = 'fail'

    def __str__(self) -> str:
        return str(self.value)


@dataclass(frozen=True)
class Check:
    """The result of one check: its name, verdict, and a sentence with the figure and any remedy.

    Attributes:
        tested: False if the check passes only because the data could not support it. Not stored.
    """

    name: str
    verdict: Verdict
    detail: str
    tested: bool = field(default=True, compare=False, repr=False, metadata={'stored': False})


@dataclass(frozen=True)
class ValidationResult:
    """The result of one test on held-out data. Its verdict is None if they could not support it."""

    name: str
    verdict: Verdict | None
    detail: str


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """Return the gravest of the verdicts, or `pass` if there is none."""
    return max(verdicts, key=list(Verdict).index, default=Verdict.PASS)
