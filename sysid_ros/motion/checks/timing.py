"""Checks on the timing of a log: a filtered twist, and commands that the log lost."""

from sysid_ros.motion.checks.evidence import Evidence
from sysid_ros.motion.checks.spec import CheckSpec, Outcome
from sysid_ros.verdict import Verdict


def _twist_lag(evidence: Evidence) -> Outcome | None:
    if not (lag := max((error.twist_lag for error in evidence.timing_errors), default=0.0)):
        return None
    return Outcome(
        Verdict.WARN,
        f"About {lag:.2f} s of the response time is the lag of the odometry's twist, which the fit "
        "cannot tell from the robot's. The intervals allow for it. Set velocity_source to pose.",
    )


def _lost_commands(evidence: Evidence) -> Outcome | None:
    if not any(error.has_lost_commands for error in evidence.timing_errors):
        return None
    return Outcome(
        Verdict.PASS,
        'The robot answers some commands before they are logged, so the log lacks commands that '
        'reached it. The intervals allow for that. Record with a reliable QoS.',
    )


CHECKS = (CheckSpec('twist_lag', _twist_lag), CheckSpec('lost_commands', _lost_commands))
