"""The check for a closed loop: a controller that computed the commands from the velocity."""

from dataclasses import replace

from sysid_ros.motion.checks.evidence import Evidence
from sysid_ros.motion.checks.identifiability import precision
from sysid_ros.motion.checks.spec import CheckSpec, Outcome, pass_or_warn
from sysid_ros.verdict import Verdict


def _feedback(evidence: Evidence, verdict: Verdict | None = None) -> Outcome | None:
    """Report a closed loop, if there is one. By default it shares the verdict of `precision`."""
    if evidence.feedback is None:
        return None
    text = (
        f'A controller closed the loop: the measured velocity explains {evidence.feedback:.0%} of '
        'what is new in each command'
    )
    if (verdict := verdict or precision(evidence).verdict) != Verdict.PASS:
        return Outcome(
            verdict,
            f'{text}. Too little else moves the command to tell the robot from the controller. '
            'Add dither or steps to its set point, or calibrate with a scripted run.',
        )
    if evidence.fit.is_predictive and evidence.fit.is_white:
        return pass_or_warn(f'{text}. The fit allows for that')
    bias = 'That can bias this fit, and its intervals are wider for it.'
    return pass_or_warn(text, True, f'{bias} Confirm it with a scripted run.')


FEEDBACK = CheckSpec('feedback', _feedback)
AS_CAUSE = replace(FEEDBACK, run=lambda evidence: _feedback(evidence, Verdict.FAIL))  # of a failure
CHECKS = (FEEDBACK,)
