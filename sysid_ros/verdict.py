"""Verdicts, and the checks that give them."""

from collections.abc import Iterable
from dataclasses import dataclass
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
    """One finding: its name, its verdict, and a sentence with the figure and any remedy."""

    name: str
    verdict: Verdict
    detail: str


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """Return the gravest of the verdicts, or `pass` if there is none."""
    return max(verdicts, key=list(Verdict).index, default=Verdict.PASS)
