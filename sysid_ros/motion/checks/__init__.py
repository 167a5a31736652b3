"""The checks of a fit. Each gives a verdict and a sentence; docs/checks.md lists the thresholds.

A check warns only of what is both significant and large enough to matter.
"""

from sysid_ros.motion.checks import form, leftovers, prediction, soundness
from sysid_ros.motion.checks.evidence import Evidence
from sysid_ros.motion.checks.soundness import FEWEST_SAMPLES, unusable
from sysid_ros.motion.intervals import Intervals
from sysid_ros.verdict import Check, Verdict

__all__ = ['FEWEST_SAMPLES', 'Evidence', 'judge', 'unusable']


def judge(evidence: Evidence, published: Intervals | None = None) -> tuple[Check, ...]:
    """Return every check. After a failure, those that presume a sound model are left out.

    `published` is given where the intervals to be published are not those of the refined fit.
    """
    response = soundness.response(evidence)
    if response.verdict == Verdict.FAIL:
        # Feedback alone gives the controller's inverse, whose sign says nothing of the robot's.
        return tuple(soundness.feedback(evidence, Verdict.FAIL)) or (response,)
    tested = evidence.validation
    precision = soundness.precision(published or evidence.intervals, evidence.series.step)
    checks = (
        response,
        soundness.excitation(evidence),
        precision,
        *prediction.held_out(tested, evidence.unit),
    )
    unseen = tuple(prediction.extrapolation(tested))
    if failed := [check for check in checks if check.verdict == Verdict.FAIL]:
        causes = (*unseen, *soundness.feedback(evidence, Verdict.FAIL))
        return (*failed, *(check for check in causes if check.verdict != Verdict.PASS))
    return (
        *checks,
        *unseen,
        *soundness.feedback(evidence, precision.verdict),
        form.structure(evidence),
        *form.limits(evidence),
        *leftovers.noise(evidence),
        *leftovers.patterns(evidence),
        *(error.check for error in evidence.timing_errors if error.check),
        *leftovers.recursive(evidence),
    )
