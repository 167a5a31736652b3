"""The checks of a fit. Each gives a verdict and a sentence; docs/checks.md lists the thresholds.

A check warns only of what is both significant and large enough to matter.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sysid_ros.motion.calibration import Estimate
from sysid_ros.motion.intervals import Intervals
from sysid_ros.motion.moments import Tracked
from sysid_ros.motion.refinement import DELAY, UPPER, WHITE_LAGS, WHITE_LIMIT, Fit
from sysid_ros.motion.residuals import Pattern, Residuals
from sysid_ros.motion.series import LARGEST, SMALLEST, Series
from sysid_ros.motion.validation import POSITION_STEPS, Validation, noise_of, rms
from sysid_ros.verdict import Check, Verdict

FEWEST_SAMPLES = 20
_CHANCE = 1e-4
_LONGER = 'Drive for longer, with larger steps in both directions.'


@dataclass(frozen=True, eq=False)
class Evidence:
    """What the checks judge.

    Attributes:
        fit: The chosen fit to all the samples.
        predictive: The prediction-error fit to them, chosen or not.
        spikes: How many samples were left out as spikes.
    """

    fit: Fit
    predictive: Fit
    intervals: Intervals
    recursive: Tracked | None
    validation: Validation | None
    spikes: int
    dt: float
    unit: str

    @property
    def series(self) -> Series:
        return self.fit.series.smooth

    @property
    def residual_std(self) -> float:
        return rms(self.series.errors(self.intervals.model))

    @property
    def correlation(self) -> float:
        """Σva / √(Σv² Σa²), with the command delayed."""
        v, a = self.series.values, self.series.commands(self.intervals.model.delay)
        return float(v @ a / (np.linalg.norm(v) * np.linalg.norm(a) or 1.0))

    @property
    def condition(self) -> float:
        size = abs(self.correlation)
        return (1 + size) / max(1 - size, 1e-12)


def _check(name: str, finding: str, warn: bool = False, remedy: str = '') -> Check:
    if warn:
        return Check(name, Verdict.WARN, f'{finding}. {remedy}')
    return Check(name, Verdict.PASS, f'{finding}.')


def unusable(series: Series, unit: str) -> Check | None:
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


def judge(evidence: Evidence, published: Intervals | None = None) -> tuple[Check, ...]:
    """Return every check. After a failure, those that presume a sound model are left out.

    `published` is given where the intervals to be published are not those of the refined fit.
    """
    response = _response(evidence)
    if response.verdict == Verdict.FAIL:
        return (response,)
    precision = _precision(published or evidence.intervals, evidence.series.step)
    checks = (response, _excitation(evidence), precision, *_held_out(evidence))
    if failed := tuple(check for check in checks if check.verdict == Verdict.FAIL):
        return failed
    return (*checks, *_noise(evidence), *_patterns(evidence), *_recursive(evidence))


def _response(evidence: Evidence) -> Check:
    gain = evidence.intervals.estimate('steady_gain')
    explained = 1 - (evidence.residual_std / evidence.series.spread) ** 2
    if gain.low <= 0 <= gain.high or explained < 0.05:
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
        return _check(
            'response', f"The command explains {explained:.0%} of the velocity's variance"
        )
    return Check('response', Verdict.FAIL, cause)


def _excitation(evidence: Evidence) -> Check:
    time = evidence.intervals.estimate('response_time')
    vague = evidence.intervals.half_width('response_time') > max(0.1 * time.value, 0.05)
    return _check(
        'excitation',
        f'Velocity and command correlate at {evidence.correlation:.3f}, a scaled condition number '
        f'of {evidence.condition:.3g}',
        evidence.condition > 100 and vague,
        'That makes gain and drag hard to tell apart: change the command more often.',
    )


def _precision(found: Intervals, step: float) -> Check:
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
    return _check('precision', finding, gain > 0.15 or half > max(0.3 * time, 0.05), _LONGER)


def _held_out(evidence: Evidence) -> Iterator[Check]:
    tested, unit, dt = evidence.validation, evidence.unit, evidence.dt
    if tested is None:
        yield _check(
            'free_run',
            'The model is untested: the command changes too seldom to hold part of the log out',
            True,
            'Record more starts and stops.',
        )
        return
    score = tested.held_out
    if not score.fit_percent > 0:
        yield Check(
            'free_run',
            Verdict.FAIL,
            'On held-out data the model is no better than the mean velocity. Check that the robot '
            'obeyed its commands to the end of the log, and use larger ones.',
        )
        return
    cause = 'noise' if evidence.fit.predictive else "the sensor's noise"
    yield _check(
        'free_run',
        f'A free run on held-out data fits {score.fit_percent:.0f} %, with an error of '
        f'{score.free_run:.2g} {unit} where {cause} gives {tested.floor:.2g}',
        score.fit_percent < 70 and score.free_run > 2 * tested.floor,
        'Treat predictions as rough, and look for limits, slip or a changing load.',
    )
    if math.isfinite(score.one_step + tested.training.one_step):
        yield _check(
            'one_step',
            f'The error {max(dt, evidence.series.step):.3g} s ahead is {score.one_step:.2g} {unit} '
            f'on held-out data and {tested.training.one_step:.2g} on the rest',
            score.one_step > max(2 * tested.training.one_step, 0.15 * score.spread),
            'The robot behaves differently in the held-out part: calibrate on commands like those.',
        )
    else:
        yield _check('one_step', f'Not tested: no held-out stretch lasts {dt:g} s')
    length, seconds = unit.removesuffix('/s'), POSITION_STEPS * dt
    if math.isfinite(score.position):
        yield _check(
            'position',
            f'After {POSITION_STEPS} steps ({seconds:g} s) the position is off by '
            f'{score.position:.2g} {length}, in {score.travelled:.2g} {length} travelled',
            score.position > max(0.25 * score.travelled, 2.5 * tested.position_floor),
            'Predict over shorter horizons, and look for slip or an offset.',
        )
    else:
        yield _check('position', f'Not tested: no held-out stretch lasts {seconds:g} s')
    if nominal := tested.nominal:
        yield _check(
            'nominal',
            f'On held-out data the nominal values fit {nominal.fit_percent:.0f} %, and the fitted '
            f'ones {score.fit_percent:.0f} %',
            score.free_run > max(1.5 * nominal.free_run, nominal.free_run + 0.05 * score.spread),
            'The nominal values predict better: keep them, and calibrate again for longer.',
        )


def _echoes(evidence: Evidence) -> bool:
    """Whether the velocity is a copy of the command, however unevenly it is timed."""
    series = evidence.series
    if evidence.fit.model.time_constant > series.step / 2:
        return False
    levels = series.join(lambda piece: piece.commands.levels).astype(np.float32)
    moving = series.values[series.values != 0].astype(np.float32)
    return bool(np.isin(moving, levels).mean() > 0.95)


def _noise(evidence: Evidence) -> Iterator[Check]:
    series, predictive, error = evidence.series, evidence.predictive, evidence.residual_std
    total = len(predictive.series) + evidence.spikes
    yield _check(
        'spikes',
        f'{evidence.spikes} of {total} samples were left out as spikes',
        evidence.spikes > 0.05 * total,
        'Find what disturbs the odometry.',
    )
    if evidence.fit.exact or _echoes(evidence):
        yield _check(
            'residual_spread',
            'The velocity is free of noise, so it was computed rather than measured',
            True,
            'Unless this is a simulator, check that the odometry does not echo the command '
            '(open_loop in ros2_control).',
        )
        return
    yield _check(
        'residual_spread',
        f'The residuals spread by {error:.2g} {evidence.unit}, {error / series.spread:.0%} of the '
        "velocity's own spread",
        error > 0.7 * series.spread,
        'Use larger commands, so that the response stands out.',
    )
    noise = noise_of(predictive)
    reading = noise.sensor if noise.pose is None else noise.pose * math.sqrt(2) / series.step
    slow = math.sqrt(max(error**2 - reading**2, 0.0)) / series.spread
    limit = WHITE_LIMIT / math.sqrt(len(predictive.series))
    finding = (
        f'The prediction errors are {"white" if predictive.white else "not white"}: their largest '
        f'autocorrelation over {WHITE_LAGS} lags is {predictive.colour:.3f}, against a limit of '
        f'{limit:.3f}'
    )
    if not predictive.white:
        finding += f", and what the model misses is {slow:.0%} of the velocity's spread"
    yield _check(
        'whiteness',
        finding,
        predictive.colour > 1.25 * limit and slow > 0.15,
        'The robot does more than lag and delay: take the values as its average behaviour.',
    )


def _found(pattern: Pattern, least: float) -> bool:
    return pattern.chance < _CHANCE and pattern.size > least


def _patterns(evidence: Evidence) -> Iterator[Check]:
    fit, series = evidence.fit, evidence.fit.series
    residuals = Residuals(fit)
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
        yield _check(name, finding, _found(pattern, 0.05), remedy)

    driven = series.times[series.commands() != 0]
    pattern = residuals.between(series.times > np.median(driven if len(driven) else series.times))
    yield _check(
        'residuals_over_time',
        _difference(pattern, 'the two halves of the log'),
        _found(pattern, 0.1),
        'The load, floor or battery may have changed: calibrate again in steady conditions.',
    )
    axes = sorted({piece.axis for piece in series.pieces})
    if len(axes) > 1:
        which = series.join(lambda piece: np.full(len(piece.times), float(axes.index(piece.axis))))
        patterns = [residuals.between(which == index) for index in range(len(axes))]
        pattern = max(patterns, key=lambda one: (one.chance < _CHANCE, one.size))
        finding, remedy = _difference(pattern, 'the shared axes'), 'Set shared to false.'
        if _found(pattern, 0.5):
            yield Check('shared', Verdict.FAIL, f'{finding}. {remedy}')
        else:
            yield _check('shared', finding, _found(pattern, 0.1), remedy)
    if not (fit.predictive or fit.exact) and _found(pattern := residuals.feedback(), 0.2):
        yield _check(
            'feedback',
            f'The measured velocity explains {pattern.size:.0%} of what is new in each command, so '
            'a controller closed the loop',
            True,
            'That can bias this fit: confirm it with a scripted run.',
        )


def _difference(pattern: Pattern, parts: str) -> str:
    if pattern.chance < _CHANCE:
        return f'Steady gain or response time differs by {pattern.size:.0%} between {parts}'
    return f'Steady gain and response time do not differ significantly between {parts}'


def _recursive(evidence: Evidence) -> Iterator[Check]:
    tracked, found = evidence.recursive, evidence.intervals
    if tracked is None:
        yield _check('recursive', 'The recursive estimator found no model to compare with')
        return
    gain, time = found.estimate('steady_gain'), found.estimate('response_time')
    model, slack = tracked.model, evidence.series.step / 2
    yield _check(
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
