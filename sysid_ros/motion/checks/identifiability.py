"""Checks of identifiability: whether the log supports a model at all, and how precise a one."""

import math

import numpy as np

from sysid_ros.motion.checks.evidence import Evidence
from sysid_ros.motion.checks.position_servo import explained_as_servo
from sysid_ros.motion.checks.spec import CheckSpec, Outcome, pass_or_warn
from sysid_ros.motion.estimation.objective import DELAY, UPPER
from sysid_ros.motion.estimation.series import LARGEST, SMALLEST, Series
from sysid_ros.verdict import Check, Verdict

FEWEST_SAMPLES = 20
SAMPLES_CHECK = 'samples'
_LONGER = 'Drive for longer, with larger steps in both directions.'
_DEGREES = math.degrees(1)


def check_samples(series: Series, unit: str) -> Check | None:
    """Return why no model can be fitted to the series at all, if that is so."""
    levels = series.join(lambda piece: piece.commands.levels)
    if len(series) - series.is_start.sum() < FEWEST_SAMPLES:
        return Check(
            SAMPLES_CHECK,
            Verdict.FAIL,
            f'Only {len(series)} velocity samples follow a known command, and a fit needs more '
            f'than {FEWEST_SAMPLES} in unbroken stretches. Record commands and odometry together, '
            'for longer.',
        )
    if np.abs(levels).max() >= LARGEST:
        size = f'{np.abs(levels).max():.3g} {unit}'
        return Check(SAMPLES_CHECK, Verdict.FAIL, f'The command reaches {size}. Check its unit.')
    commands = series.commands()
    if np.ptp(commands) < SMALLEST:
        state = 'at rest' if abs(commands[0]) < SMALLEST else 'at one speed'
        return Check(
            EXCITATION.name,
            Verdict.FAIL,
            f'The command stays at {commands[0]:.3g} {unit}, and a robot {state} shows nothing of '
            'its response. Record it starting, stopping and changing speed.',
        )
    if np.ptp(series.values) < SMALLEST:
        return Check(
            RESPONSE.name,
            Verdict.FAIL,
            f'The velocity stays at {series.values[0]:.3g} {unit} whatever the command. Check that '
            'the motors are on, and that these are the right topics.',
        )
    return None


def _response(evidence: Evidence) -> Outcome:
    """Judge whether the velocity follows the command, with the right sign and unit."""
    gain = evidence.intervals.estimate('steady_gain')
    explained = 1 - (evidence.residual_std / evidence.series.std) ** 2
    servo = explained_as_servo(evidence.series) if gain.value < 0 or explained < 0.85 else 0.0
    if servo > max(0.5, explained + (-0.05 if gain.value < 0 else 0.1)):
        cause = (
            'The command seems to be a position: the velocity follows its changes, not its size. '
            'Give a command of velocity or effort, or give the measured position as --velocity.'
        )
        if servo < explained + 0.05:
            cause += ' If it is a velocity, check the sign of the odometry and of the motors.'
    elif gain.low <= 0 <= gain.high or explained < (0.5 if gain.value < 0 else 0.05):
        cause = (
            'The velocity does not follow the changes of the command. Check that these are the '
            'right topics and that the robot was free to move, and use larger changes.'
        )
    elif gain.value < 0:
        cause = (
            'The robot moves against its command: the steady gain is negative. Correct the sign '
            'convention of the odometry or of the motors.'
        )
    elif evidence.intervals.values[DELAY] > 0.99 * UPPER[DELAY]:
        cause = (
            f'The delay is {UPPER[DELAY]:g} s or more. Check that commands and velocities are on '
            'one clock.'
        )
    else:
        finding = f"The command explains {explained:.0%} of the velocity's variance"
        mixed = min(abs(math.log(gain.value * size)) for size in (_DEGREES, 1 / _DEGREES)) < 0.35
        if mixed:
            finding += f', but the steady gain of {gain.value:.3g} is near 57.3 or its inverse'
        remedy = 'Check whether the command or the velocity is in degrees rather than radians.'
        return pass_or_warn(finding, mixed, remedy)
    return Outcome(Verdict.FAIL, cause)


def _excitation(evidence: Evidence) -> Outcome:
    """Judge whether the command varies enough to tell gain from drag."""
    time = evidence.intervals.estimate('response_time')
    is_wide = evidence.intervals.half_width('response_time') > max(0.1 * time.value, 0.05)
    return pass_or_warn(
        f'Velocity and command correlate at {evidence.correlation:.3f}, a scaled condition number '
        f'of {evidence.condition:.3g}',
        evidence.condition > 100 and is_wide,
        'That makes gain and drag hard to tell apart: change the command more often.',
    )


def precision(evidence: Evidence) -> Outcome:
    """Judge the widths of the published intervals of steady gain and response time."""
    found, step = evidence.published or evidence.intervals, evidence.series.step
    gain = found.half_width('steady_gain') / found.model.steady_gain
    time, half = found.model.response_time, found.half_width('response_time')
    unknown = [
        name
        for name, is_wide in (
            ('steady gain', gain > 0.5),
            ('response time', half > max(time, 2 * step)),
        )
        if is_wide
    ]
    if unknown:
        return Outcome(
            Verdict.FAIL,
            f'The log does not determine the {" or the ".join(unknown)}. Record larger steps of '
            'the command, each held until the speed settles.',
        )
    finding = f'The steady gain is known to ±{gain:.1%} and the response time to ±{half:.2g} s'
    lag = found.estimate('time_constant')
    if lag.low < 0.5 * lag.value:
        finding += (
            '; the log cannot split that time into lag and delay, so gain, drag and time constant '
            'have wide intervals'
        )
    return pass_or_warn(finding, gain > 0.15 or half > max(0.3 * time, 0.05), _LONGER)


RESPONSE = CheckSpec('response', _response, essential=True)
EXCITATION = CheckSpec('excitation', _excitation)
CHECKS = (RESPONSE, EXCITATION, CheckSpec('precision', precision, essential=True))
