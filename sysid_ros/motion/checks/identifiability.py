"""Whether the log supports a model at all, and how precise a one."""

import math
from collections.abc import Iterator

import numpy as np

from sysid_ros.motion.checks.evidence import Evidence, check
from sysid_ros.motion.checks.position_servo import explained_as_servo
from sysid_ros.motion.estimation.intervals import Intervals
from sysid_ros.motion.estimation.objective import DELAY, UPPER
from sysid_ros.motion.estimation.series import LARGEST, SMALLEST, Series
from sysid_ros.verdict import Check, Verdict

FEWEST_SAMPLES = 20
_LONGER = 'Drive for longer, with larger steps in both directions.'
_DEGREES = math.degrees(1)


def check_samples(series: Series, unit: str) -> Check | None:
    """Return why no model can be fitted to the series at all, if that is so."""
    levels = series.join(lambda piece: piece.commands.levels)
    if len(series) - series.fresh.sum() < FEWEST_SAMPLES:
        return Check(
            'samples',
            Verdict.FAIL,
            f'Only {len(series)} velocity samples follow a known command, and a fit needs more '
            f'than {FEWEST_SAMPLES} in unbroken stretches. Record commands and odometry together, '
            'for longer.',
        )
    if np.abs(levels).max() >= LARGEST:
        size = f'{np.abs(levels).max():.3g} {unit}'
        return Check('samples', Verdict.FAIL, f'The command reaches {size}. Check its unit.')
    commands = series.commands()
    if np.ptp(commands) < SMALLEST:
        state = 'at rest' if abs(commands[0]) < SMALLEST else 'at one speed'
        return Check(
            'excitation',
            Verdict.FAIL,
            f'The command stays at {commands[0]:.3g} {unit}, and a robot {state} shows nothing of '
            'its response. Record it starting, stopping and changing speed.',
        )
    if np.ptp(series.values) < SMALLEST:
        return Check(
            'response',
            Verdict.FAIL,
            f'The velocity stays at {series.values[0]:.3g} {unit} whatever the command. Check that '
            'the motors are on, and that these are the right topics.',
        )
    return None


def response(evidence: Evidence) -> Check:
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
        return check('response', finding, mixed, remedy)
    return Check('response', Verdict.FAIL, cause)


def feedback(evidence: Evidence, outcome: Verdict) -> Iterator[Check]:
    """Speak of a closed loop, if there is one. `outcome` says how well the fit is determined."""
    if evidence.feedback is None:
        return
    finding = (
        f'A controller closed the loop: the measured velocity explains {evidence.feedback:.0%} of '
        'what is new in each command'
    )
    remedy = 'Add dither or steps to its set point, or calibrate with a scripted run.'
    if outcome != Verdict.PASS:
        cause = 'Too little else moves the command to tell the robot from the controller.'
        yield Check('feedback', outcome, f'{finding}. {cause} {remedy}')
    elif evidence.fit.predictive and evidence.fit.white:
        yield check('feedback', f'{finding}. The fit allows for that')
    else:
        bias = 'That can bias this fit, and its intervals are wider for it.'
        yield check('feedback', finding, True, f'{bias} Confirm it with a scripted run.')


def excitation(evidence: Evidence) -> Check:
    time = evidence.intervals.estimate('response_time')
    vague = evidence.intervals.half_width('response_time') > max(0.1 * time.value, 0.05)
    return check(
        'excitation',
        f'Velocity and command correlate at {evidence.correlation:.3f}, a scaled condition number '
        f'of {evidence.condition:.3g}',
        evidence.condition > 100 and vague,
        'That makes gain and drag hard to tell apart: change the command more often.',
    )


def precision(found: Intervals, step: float) -> Check:
    gain = found.half_width('steady_gain') / found.model.steady_gain
    time, half = found.model.response_time, found.half_width('response_time')
    unknown = [
        name
        for name, vague in (
            ('steady gain', gain > 0.5),
            ('response time', half > max(time, 2 * step)),
        )
        if vague
    ]
    if unknown:
        return Check(
            'precision',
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
    return check('precision', finding, gain > 0.15 or half > max(0.3 * time, 0.05), _LONGER)
