"""The checks of a fit. Each gives a verdict and a sentence; docs/checks.md lists the thresholds.

A check warns only of what is both significant and large enough to matter.
"""

from functools import partial
from typing import TYPE_CHECKING

from sysid_ros._aliases import moved_attribute
from sysid_ros.motion.checks import identifiability, prediction, residuals, structure
from sysid_ros.motion.checks.evidence import Evidence
from sysid_ros.motion.checks.identifiability import FEWEST_SAMPLES, check_samples
from sysid_ros.motion.estimation.intervals import Intervals
from sysid_ros.verdict import Check, Verdict

__all__ = ['FEWEST_SAMPLES', 'Evidence', 'check_samples', 'run_checks']
if not TYPE_CHECKING:
    __all__ += ['judge', 'unusable']  # released names, for `import *`
    __getattr__ = partial(moved_attribute, __name__)


def run_checks(evidence: Evidence, published: Intervals | None = None) -> tuple[Check, ...]:
    """Return every check. After a failure, those that presume a sound model are left out.

    `published` is given where the intervals to be published are not those of the refined fit.
    """
    response = identifiability.response(evidence)
    if response.verdict == Verdict.FAIL:
        # Feedback alone gives the controller's inverse, whose sign says nothing of the robot's.
        return tuple(identifiability.feedback(evidence, Verdict.FAIL)) or (response,)
    tested = evidence.validation
    precision = identifiability.precision(published or evidence.intervals, evidence.series.step)
    checks = (
        response,
        identifiability.excitation(evidence),
        precision,
        *prediction.held_out(tested, evidence.unit),
    )
    unseen = tuple(prediction.extrapolation(tested))
    if failed := [check for check in checks if check.verdict == Verdict.FAIL]:
        causes = (*unseen, *identifiability.feedback(evidence, Verdict.FAIL))
        return (*failed, *(check for check in causes if check.verdict != Verdict.PASS))
    return (
        *checks,
        *unseen,
        *identifiability.feedback(evidence, precision.verdict),
        structure.structure(evidence),
        *structure.limits(evidence),
        *residuals.noise(evidence),
        *residuals.patterns(evidence),
        *(error.check for error in evidence.timing_errors if error.check),
        *residuals.recursive(evidence),
    )
