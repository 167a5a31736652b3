"""The definition of a check, and the outcome that its function returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from sysid_ros.verdict import Check, Verdict

Subject = TypeVar('Subject', contravariant=True)


@dataclass(frozen=True)
class Outcome:
    """What a check found, before it has its name. The fields are those of `Check`."""

    verdict: Verdict
    detail: str
    tested: bool = True

    def named(self, name: str) -> Check:
        """Return the outcome as the check of that name."""
        return Check(name, self.verdict, self.detail, self.tested)


def pass_or_warn(text: str, warn: bool = False, remedy: str = '') -> Outcome:
    """Return a pass that says `text`, which has no full stop, or a warning that adds `remedy`."""
    if warn:
        return Outcome(Verdict.WARN, f'{text}. {remedy}')
    return Outcome(Verdict.PASS, f'{text}.')


def untested(reason: str) -> Outcome:
    """Return a pass that says why the data could not support the check."""
    return Outcome(Verdict.PASS, f'Not tested: {reason}.', tested=False)


@dataclass(frozen=True)
class CheckSpec(Generic[Subject]):
    """One check of a fit. It runs if it is in the tuple `CHECKS` of a module of this package.

    Attributes:
        name: As stored in a result, and listed in the manual.
        run: Judges the fit's `Evidence`. It returns None where the check does not apply.
        essential: If it fails, the checks that presume a sound model are left out.
    """

    name: str
    run: Callable[[Subject], Outcome | None]
    essential: bool = False

    def __call__(self, subject: Subject) -> Check | None:
        outcome = self.run(subject)
        return outcome.named(self.name) if outcome else None
