"""Run every diagnosis, and order the findings by their harm, each cause before its symptoms."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sysid_ros.bases.planar import AXES
from sysid_ros.doctor import commands, controller, odometry, response, sensors, wheels
from sysid_ros.doctor.case import Case
from sysid_ros.doctor.definition import Finding, Fine, Unchecked
from sysid_ros.export.measured import usable_odometry
from sysid_ros.progress import reached
from sysid_ros.verdict import Verdict, worst

# From the most harmful to the least. Each comes before its symptoms.
DIAGNOSES = (
    *wheels.BROKEN,
    response.NO_RESPONSE,
    odometry.TWIST,
    *commands.DIAGNOSES,
    controller.STOPPING,
    odometry.CLOCK,
    *wheels.DIAGNOSES,
    *response.DIAGNOSES,
    odometry.TWIST_LAG,
    *controller.DIAGNOSES,
    *sensors.DIAGNOSES,
    *odometry.DIAGNOSES,
)
_OF_A_MOTOR = ('two_commanders', 'lost_commands', 'command_timeout', 'command_floor', 'deadband')


@dataclass(frozen=True)
class Examination:
    """The outcome of all diagnoses, by their names.

    Attributes:
        unchecked: The names that each need is for.
        caveats: What the reader warns of in the log itself.
        has_model: An axis or the odometry could be fitted.
    """

    findings: dict[str, Finding]
    fine: list[str]
    unchecked: dict[str, list[str]]
    caveats: list[str]
    has_model: bool

    @property
    def verdict(self) -> Verdict:
        return worst(one.verdict for one in self.findings.values())

    def to_dict(self) -> dict[str, Any]:
        """Return the document of `--json`."""
        keys = ('detail', 'cause', 'remedy', 'effect', 'diff')
        return {
            'verdict': str(self.verdict),
            'findings': [
                {'name': name, 'verdict': str(one.verdict), **{k: getattr(one, k) for k in keys}}
                for name, one in self.findings.items()
            ],
            'fine': self.fine,
            'unchecked': [
                {'name': name, 'remedy': need}
                for need, names in self.unchecked.items()
                for name in names
            ],
            'caveats': self.caveats,
        }


def examine(case: Case) -> Examination:
    """Return what is wrong with the robot, what is fine, and what the log cannot show."""
    findings, fine = dict[str, Finding](), list[str]()
    unchecked, spoilt = dict[str, list[str]](), dict[str, str]()
    is_motor = bool(case.calibration.axes) and case.calibration.axes.keys().isdisjoint(AXES)
    for number, one in enumerate(DIAGNOSES):
        reached(number / len(DIAGNOSES))
        if is_motor and one.name not in _OF_A_MOTOR:
            continue
        with np.errstate(all='ignore'):
            found = one.run(case)
        if found and one.name in spoilt:
            found = Unchecked(f'correct {spoilt[one.name]} first')
        if isinstance(found, Finding):
            findings[one.name] = found
            spoilt |= dict.fromkeys(found.spoils, one.name)
        elif isinstance(found, Unchecked):
            unchecked.setdefault(found.need, []).append(one.name)
        elif isinstance(found, Fine):
            fine.append(one.name)
    caveats = [c.detail for c in case.whole.findings.get('', ()) if _is_caveat(c.name, c.verdict)]
    for name, axis in case.calibration.axes.items():
        if name not in case.axes and not any(one.is_serious for one in findings.values()):
            reason = next(c.detail for c in axis.checks if c.verdict == Verdict.FAIL)
            caveats.append(f'{name} has no model, so its response was not checked. {reason}')
    has_model = bool(case.axes or usable_odometry(case.calibration))
    return Examination(_ordered(findings), fine, unchecked, caveats, has_model)


def _is_caveat(name: str, verdict: Verdict) -> bool:
    return name == 'topics' or (verdict != Verdict.PASS and name in ('bag', 'table', 'logs'))


def _ordered(findings: dict[str, Finding]) -> dict[str, Finding]:
    """Put the serious ones first, together with what may cause them."""
    urgent = {name for name, one in findings.items() if one.is_serious}
    for one in reversed(DIAGNOSES):
        urgent |= {one.name} if one.name in findings and urgent & set(one.symptoms) else set()
    return dict(sorted(findings.items(), key=lambda item: item[0] not in urgent))
