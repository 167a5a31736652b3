"""The definition of a diagnosis, and the three outcomes that it can have."""

from collections.abc import Callable
from dataclasses import dataclass

from sysid_ros.doctor.case import Case
from sysid_ros.report.page.chart import Chart
from sysid_ros.verdict import Verdict


@dataclass(frozen=True, kw_only=True)
class Finding:
    """A fault that the log shows.

    Attributes:
        detail: What was seen, with numbers.
        cause: What usually causes it.
        remedy: What to do. `diff` does that to the user's own files, where it can.
        effect: What the remedy is predicted to change.
        chart: Draws the evidence. It is called only for the page.
        is_serious: The robot should not drive on before this is corrected.
        spoils: Diagnoses whose evidence it makes worthless. They count as unchecked.
    """

    detail: str
    cause: str
    remedy: str
    effect: str
    chart: Callable[[], Chart | None]
    diff: str = ''
    is_serious: bool = False
    spoils: tuple[str, ...] = ()

    @property
    def verdict(self) -> Verdict:
        return Verdict.FAIL if self.is_serious else Verdict.WARN


@dataclass(frozen=True)
class Unchecked:
    """The log cannot show this fault. `need` is what would, as a short imperative."""

    need: str


@dataclass(frozen=True)
class Fine:
    """The log could have shown this fault, and does not."""


FINE = Fine()
Examined = Finding | Unchecked | Fine | None  # None where the fault does not apply to this robot

# The diagnoses that rest on the effects of a fitted model.
BY_MODEL = ('stopping_distance', 'command_floor', 'deadband', 'steady_gain', 'limits_mismatch')
DRIVE = Unchecked('record commands and odometry while it starts, stops and turns')
MEASURE = Unchecked('record a lidar, an IMU and tf_static too, with stops, straights and turns')


@dataclass(frozen=True)
class Diagnosis:
    """One fault that the doctor looks for.

    Attributes:
        name: Its name in the output.
        symptoms: Diagnoses that it can cause. They are listed after it.
    """

    name: str
    run: Callable[[Case], Examined]
    symptoms: tuple[str, ...] = ()
