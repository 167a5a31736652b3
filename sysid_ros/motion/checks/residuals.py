"""What the model leaves unexplained."""

import math
from collections.abc import Iterator

import numpy as np

from sysid_ros.effects.rolling_mean import ROLLING_MEAN
from sysid_ros.motion.calibration import Estimate
from sysid_ros.motion.checks.evidence import Evidence, check
from sysid_ros.motion.estimation.objective import DELAY, GAIN, WHITE_LAGS, WHITE_LIMIT
from sysid_ros.motion.validation.holdout import noise_of
from sysid_ros.motion.validation.horizon import reading_noise
from sysid_ros.motion.validation.residuals import ScoreTest
from sysid_ros.verdict import Check, Verdict

_CHANCE = 1e-4


def _echoes(evidence: Evidence) -> bool:
    """Whether the velocity is a copy of the command, however unevenly it is timed."""
    series = evidence.series
    if evidence.fit.model.time_constant > series.step / 2:
        return False
    levels = series.join(lambda piece: piece.commands.levels).astype(np.float32)
    moving = series.values[series.values != 0].astype(np.float32)
    return bool(np.isin(moving, levels).mean() > 0.95)


def noise(evidence: Evidence) -> Iterator[Check]:
    series, predictive, error = evidence.series, evidence.predictive, evidence.residual_std
    total = len(predictive.series) + evidence.spikes
    yield check(
        'spikes',
        f'{evidence.spikes} of {total} samples were left out as spikes',
        evidence.spikes > 0.05 * total,
        'Find what disturbs the odometry.',
    )
    if evidence.fit.exact or _echoes(evidence):
        yield check(
            'residual_spread',
            'The velocity is free of noise, so it was computed rather than measured',
            True,
            'Unless this is a simulator, check that the odometry does not echo the command '
            '(open_loop in ros2_control).',
        )
        return
    yield check(
        'residual_spread',
        f'The residuals spread by {error:.2g} {evidence.unit}, {error / series.std:.0%} of the '
        "velocity's own spread",
        error > 0.7 * series.std,
        'Use larger commands, so that the response stands out.',
    )
    reading = reading_noise(noise_of(predictive), series.step)
    slow = math.sqrt(max(error**2 - reading**2, 0.0)) / series.std
    limit = WHITE_LIMIT / math.sqrt(len(predictive.series))
    finding = (
        f'The prediction errors are {"white" if predictive.white else "not white"}: their largest '
        f'autocorrelation over {WHITE_LAGS} lags is {predictive.colour:.3f}, against a limit of '
        f'{limit:.3f}'
    )
    averaged = ROLLING_MEAN.name in predictive.pinned
    if not predictive.white and averaged:
        finding += ', as a rolling mean makes them'
    elif not predictive.white:
        finding += f", and what the model misses is {slow:.0%} of the velocity's spread"
    yield check(
        'whiteness',
        finding,
        predictive.colour > 1.25 * limit and slow > 0.15 and not averaged,
        'The robot does more than the model: take the values as its average behaviour.',
    )


def _found(pattern: ScoreTest, least: float) -> bool:
    return pattern.chance < _CHANCE and pattern.size > least


def patterns(evidence: Evidence) -> Iterator[Check]:
    series, residuals = evidence.fit.series, evidence.residuals
    for name, subject, pattern, remedy in (
        (
            'residuals_vs_velocity',
            'speed',
            residuals.against_velocity(),
            'Look for a slope, friction or a speed limit, and calibrate at the speeds you use.',
        ),
        (
            'residuals_vs_command',
            'command',
            residuals.against_command(),
            'Look for a dead-band, saturation or a weaker reverse, and calibrate at the commands '
            'you use.',
        ),
    ):
        finding = f'The residuals show no significant dependence on the {subject}'
        if pattern.chance < _CHANCE:
            finding = (
                f"The residuals depend on the {subject}, by {pattern.size:.1%} of the velocity's "
                'spread'
            )
        yield check(name, finding, _found(pattern, 0.05), remedy)

    yield _over_time(evidence)
    axes = sorted({piece.axis for piece in series.pieces})
    if len(axes) > 1:
        which = series.join(lambda piece: np.full(len(piece.times), float(axes.index(piece.axis))))
        patterns = [residuals.between(which == index) for index in range(len(axes))]
        pattern = max(patterns, key=lambda one: (one.chance < _CHANCE, one.size))
        finding, remedy = _between_axes(pattern), 'Set shared to false.'
        if _found(pattern, 0.5):
            yield Check('shared', Verdict.FAIL, f'{finding}. {remedy}')
        else:
            yield check('shared', finding, _found(pattern, 0.1), remedy)


def _over_time(evidence: Evidence) -> Check:
    """Name the surest change of the gain or else of the timing, and warn if it is large."""
    model, step = evidence.intervals.model, evidence.series.step
    # A clock that drifts by 20 ms has a cause worth naming, however slow the robot.
    matters = (
        0.1 * model.steady_gain,
        0.1 * max(model.response_time, 2 * step),
        max(0.02, step / 2),
    )
    by_chance = sorted(evidence.drifts, key=lambda drift: drift.chance)
    surest = [
        *[drift for drift in by_chance if drift.index == GAIN][:1],
        *[drift for drift in by_chance if drift.index != GAIN][:1],
    ]
    large = [d for d in surest if d.chance < _CHANCE and abs(d.last - d.first) > matters[d.index]]
    if not surest:
        return check('residuals_over_time', 'Gain, lag and delay show no change during the log')
    drift = min(large or surest, key=lambda drift: drift.chance)
    name, unit = ('steady gain', 'time constant', 'delay')[drift.index], ' s' if drift.index else ''
    return check(
        'residuals_over_time',
        f'The {name} goes from {max(drift.first, 0):.3g} to {max(drift.last, 0):.3g}{unit} during '
        'the log, and the intervals hold both',
        bool(large),
        'The clocks of commands and velocities may drift apart: record both on one computer.'
        if drift.index == DELAY
        else 'The load, floor or battery may have changed: calibrate again in steady conditions.',
    )


def _between_axes(pattern: ScoreTest) -> str:
    if pattern.chance < _CHANCE:
        return f'Steady gain or response time differs by {pattern.size:.0%} between the shared axes'
    return 'Steady gain and response time do not differ significantly between the shared axes'


def recursive(evidence: Evidence) -> Iterator[Check]:
    tracked, found = evidence.recursive, evidence.intervals
    if found.model.effects:
        yield check('recursive', 'Not compared: the recursive estimate has no effects')
        return
    if tracked is None:
        yield check('recursive', 'The recursive estimator found no model to compare with')
        return
    gain, time = found.estimate('steady_gain'), found.estimate('response_time')
    model, slack = tracked.model, evidence.series.step / 2
    yield check(
        'recursive',
        f'The recursive estimate ends at a steady gain of {model.steady_gain:.3g} and a response '
        f'time of {model.response_time:.3g} s, against {gain.value:.3g} and {time.value:.3g} s for '
        'the whole log',
        _apart(model.steady_gain, 4 * tracked.steady_gain_sd, gain)
        or _apart(model.response_time, 4 * tracked.response_time_sd + slack, time),
        'The robot changed during the run: calibrate again in steady conditions.',
    )


def _apart(value: float, error: float, other: Estimate) -> bool:
    outside = max(other.low - value, value - other.high)
    return outside > error and abs(value - other.value) > 0.1 * other.value
