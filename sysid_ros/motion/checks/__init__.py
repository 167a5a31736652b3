"""The checks of a fit. Each gives a verdict and a sentence; the manual lists the thresholds.

A check warns only of what is both significant and large enough to matter. To add one, write its
function and put a `CheckSpec` in the tuple `CHECKS` of the module that it belongs to.
"""

from functools import partial
from typing import TYPE_CHECKING

from sysid_ros._aliases import moved_attribute
from sysid_ros.motion.checks import (
    feedback,
    identifiability,
    prediction,
    recursive,
    residuals,
    structure,
    timing,
)
from sysid_ros.motion.checks.evidence import Evidence
from sysid_ros.motion.checks.identifiability import FEWEST_SAMPLES, check_samples
from sysid_ros.motion.checks.spec import CheckSpec
from sysid_ros.motion.estimation.intervals import Intervals
from sysid_ros.verdict import Check, Verdict

__all__ = ['FEWEST_SAMPLES', 'Evidence', 'check_samples', 'run_checks']
if not TYPE_CHECKING:
    __all__ += ['judge', 'unusable']  # released names, for `import *`
    __getattr__ = partial(moved_attribute, __name__)

# In the order of a result.
CHECKS: tuple[CheckSpec[Evidence], ...] = (
    *identifiability.CHECKS,
    *prediction.CHECKS,
    *feedback.CHECKS,
    *structure.CHECKS,
    *residuals.CHECKS,
    *timing.CHECKS,
    *recursive.CHECKS,
)


def run_checks(evidence: Evidence, published: Intervals | None = None) -> tuple[Check, ...]:
    """Return every check that applies. After an essential one fails, only it and its causes.

    `published` is given where the intervals to be published are not those of the refined fit.
    """
    evidence = evidence.publishing(published) if published else evidence
    done: dict[str, Check | None] = {}
    for spec in CHECKS:
        if spec.essential:
            done[spec.name] = check = spec(evidence)
            if spec is identifiability.RESPONSE and check and check.verdict == Verdict.FAIL:
                # Feedback alone gives the controller's inverse, whose sign is not the robot's.
                return (feedback.AS_CAUSE(evidence) or check,)
    if failed := [check for check in done.values() if check and check.verdict == Verdict.FAIL]:
        causes = (prediction.EXTRAPOLATION(evidence), feedback.AS_CAUSE(evidence))
        return (*failed, *(check for check in causes if check and check.verdict != Verdict.PASS))
    checks = (done[spec.name] if spec.essential else spec(evidence) for spec in CHECKS)
    return tuple(check for check in checks if check)
