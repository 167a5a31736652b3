"""Checks of the residuals: their size, whiteness, and dependence on speed, command and time."""

import math

import numpy as np

from sysid_ros.effects.rolling_mean import ROLLING_MEAN
from sysid_ros.motion.checks.evidence import Evidence
from sysid_ros.motion.checks.spec import CheckSpec, Outcome, pass_or_warn
from sysid_ros.motion.estimation.objective import DELAY, GAIN, WHITE_LAGS, WHITE_LIMIT
from sysid_ros.motion.validation.holdout import noise_of
from sysid_ros.motion.validation.horizon import reading_noise
from sysid_ros.motion.validation.residuals import ScoreTest
from sysid_ros.verdict import Verdict

_SIGNIFICANCE = 1e-4


def is_computed(evidence: Evidence) -> bool:
    """Whether the velocity is free of noise, or a copy of the command however unevenly timed."""
    if evidence.fit.is_exact:
        return True
    series = evidence.series
    if evidence.fit.model.time_constant > series.step / 2:
        return False
    levels = series.join(lambda segment: segment.commands.levels).astype(np.float32)
    moving = series.values[series.values != 0].astype(np.float32)
    return bool(np.isin(moving, levels).mean() > 0.95)


def _spikes(evidence: Evidence) -> Outcome:
    total = len(evidence.predictive.series) + evidence.spikes
    return pass_or_warn(
        f'{evidence.spikes} of {total} samples were left out as spikes',
        evidence.spikes > 0.05 * total,
        'Find what disturbs the odometry.',
    )


def _residual_spread(evidence: Evidence) -> Outcome:
    if is_computed(evidence):
        return pass_or_warn(
            'The velocity is free of noise, so it was computed rather than measured',
            True,
            'Unless this is a simulator, check that the odometry does not echo the command '
            '(open_loop in ros2_control).',
        )
    error, std = evidence.residual_std, evidence.series.std
    return pass_or_warn(
        f'The residuals spread by {error:.2g} {evidence.unit}, {error / std:.0%} of the '
        "velocity's own spread",
        error > 0.7 * std,
        'Use larger commands, so that the response stands out.',
    )


def _whiteness(evidence: Evidence) -> Outcome | None:
    if is_computed(evidence):
        return None
    series, fit = evidence.series, evidence.predictive
    reading = reading_noise(noise_of(fit), series.step)
    missed = math.sqrt(max(evidence.residual_std**2 - reading**2, 0.0)) / series.std
    limit = WHITE_LIMIT / math.sqrt(len(fit.series))
    text = (
        f'The prediction errors are {"white" if fit.is_white else "not white"}: their largest '
        f'autocorrelation over {WHITE_LAGS} lags is {fit.autocorrelation_peak:.3f}, against a '
        f'limit of {limit:.3f}'
    )
    averaged = ROLLING_MEAN.name in fit.pinned
    if not fit.is_white and averaged:
        text += ', as a rolling mean makes them'
    elif not fit.is_white:
        text += f", and what the model misses is {missed:.0%} of the velocity's spread"
    return pass_or_warn(
        text,
        fit.autocorrelation_peak > 1.25 * limit and missed > 0.15 and not averaged,
        'The robot does more than the model: take the values as its average behaviour.',
    )


def _against_velocity(evidence: Evidence) -> Outcome:
    remedy = 'Look for a slope, friction or a speed limit, and calibrate at the speeds you use.'
    return _dependence('speed', evidence.residuals.against_velocity(), remedy)


def _against_command(evidence: Evidence) -> Outcome:
    remedy = (
        'Look for a dead-band, saturation or a weaker reverse, and calibrate at the commands you '
        'use.'
    )
    return _dependence('command', evidence.residuals.against_command(), remedy)


def _dependence(subject: str, test: ScoreTest, remedy: str) -> Outcome:
    if not test.p_value < _SIGNIFICANCE:
        return pass_or_warn(f'The residuals show no significant dependence on the {subject}')
    text = f"The residuals depend on the {subject}, by {test.size:.1%} of the velocity's spread"
    return pass_or_warn(text, test.size > 0.05, remedy)


def _over_time(evidence: Evidence) -> Outcome:
    """Name the surest change of the gain or else of the timing, and warn if it is large."""
    model, step = evidence.intervals.model, evidence.series.step
    # A clock that drifts by 20 ms has a cause worth naming, however slow the robot.
    matters = (
        0.1 * model.steady_gain,
        0.1 * max(model.response_time, 2 * step),
        max(0.02, step / 2),
    )
    by_p_value = sorted(evidence.drifts, key=lambda drift: drift.p_value)
    surest = [
        *[drift for drift in by_p_value if drift.index == GAIN][:1],
        *[drift for drift in by_p_value if drift.index != GAIN][:1],
    ]
    large = [
        d for d in surest if d.p_value < _SIGNIFICANCE and abs(d.last - d.first) > matters[d.index]
    ]
    if not surest:
        return pass_or_warn('Gain, lag and delay show no change during the log')
    drift = min(large or surest, key=lambda drift: drift.p_value)
    name, unit = ('steady gain', 'time constant', 'delay')[drift.index], ' s' if drift.index else ''
    return pass_or_warn(
        f'The {name} goes from {max(drift.first, 0):.3g} to {max(drift.last, 0):.3g}{unit} during '
        'the log, and the intervals hold both',
        bool(large),
        'The clocks of commands and velocities may drift apart: record both on one computer.'
        if drift.index == DELAY
        else 'The load, floor or battery may have changed: calibrate again in steady conditions.',
    )


def _shared(evidence: Evidence) -> Outcome | None:
    """Test whether axes that were fitted as one differ."""
    series = evidence.fit.series
    axes = sorted({segment.axis for segment in series.segments})
    if len(axes) < 2:
        return None
    which = series.join(
        lambda segment: np.full(len(segment.times), float(axes.index(segment.axis)))
    )
    tests = [evidence.residuals.between(which == index) for index in range(len(axes))]
    test = max(tests, key=lambda one: (one.p_value < _SIGNIFICANCE, one.size))
    if not test.p_value < _SIGNIFICANCE:
        return pass_or_warn(
            'Steady gain and response time do not differ significantly between the shared axes'
        )
    text = f'Steady gain or response time differs by {test.size:.0%} between the shared axes'
    remedy = 'Set shared to false.'
    if test.size > 0.5:
        return Outcome(Verdict.FAIL, f'{text}. {remedy}')
    return pass_or_warn(text, test.size > 0.1, remedy)


CHECKS = (
    CheckSpec('spikes', _spikes),
    CheckSpec('residual_spread', _residual_spread),
    CheckSpec('whiteness', _whiteness),
    CheckSpec('residuals_vs_velocity', _against_velocity),
    CheckSpec('residuals_vs_command', _against_command),
    CheckSpec('residuals_over_time', _over_time),
    CheckSpec('shared', _shared),
)
