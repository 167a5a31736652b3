"""The five validation tests of a fitted model: the verdict and the sentence of each."""

import math
from collections.abc import Sequence

import numpy as np

from sysid_ros.bases.wording import integral_unit
from sysid_ros.data.log import ClosedLoopTrial
from sysid_ros.motion.result.validation import (
    Horizon,
    TrackingError,
    ValidationResults,
)
from sysid_ros.motion.validation.holdout import FEWEST, HoldoutData
from sysid_ros.motion.validation.horizon import POSITION_STEPS, horizon, rms
from sysid_ros.text import join_words
from sysid_ros.verdict import Check, ValidationResult, Verdict, worst

ADDED_CHECKS = ('closed_loop', 'bands')  # the tests that are no restatement of a check
_NO_DATA = 'Not tested: the log has no stretch of changing commands to hold out.'
_MOVING = 0.2  # of the top speed
_BLOCKS = 20


def run_validation_tests(
    holdout: HoldoutData | None,
    checks: Sequence[Check],
    trials: Sequence[ClosedLoopTrial],
    unit: str,
) -> tuple[ValidationResults, tuple[Check, ...]]:
    """Return the tests' results, and the checks that they add to those given."""
    found = {check.name: check for check in checks}
    tracking, loop = _closed_loop(trials, found.get('trials'), unit)
    curves = coverage = None
    if holdout is None:
        results = [
            ValidationResult(name, None, _NO_DATA)
            for name in ('one_step', 'horizon', 'other_commands')
        ]
        bands = ValidationResult('bands', None, _NO_DATA)
    else:
        curves = horizon(
            holdout.prediction_errors, holdout.nominal_model, holdout.training_fit.noise, holdout.dt
        )
        results = [
            _restated('one_step', found['one_step']),
            _horizon(found['position'], curves, holdout.dt, unit),
            _other_commands(holdout, (found['free_run'], found['extrapolation']), unit),
        ]
        coverage, bands = _bands(holdout)
    results += (loop, bands)
    added = tuple(
        Check(one.name, one.verdict, one.detail)
        for one in results
        if one.verdict and one.name in ADDED_CHECKS
    )
    return ValidationResults(tuple(results), curves, tracking, coverage), added


def _restated(name: str, check: Check, more: str = '') -> ValidationResult:
    if not check.tested:
        return ValidationResult(name, None, check.detail)
    return ValidationResult(name, check.verdict, f'{check.detail} {more}'.strip())


def _horizon(check: Check, curves: Horizon | None, dt: float, unit: str) -> ValidationResult:
    if curves is None:
        return ValidationResult('horizon', None, check.detail)
    index = int(np.argmin(np.abs(np.subtract(curves.seconds, POSITION_STEPS * dt))))
    errors, length = curves.position, integral_unit(unit)
    more = (
        f'Noise alone gives {errors.noise_floor[index]:.2g} {length}, and assuming that the robot '
        f'does as told {errors.as_told[index]:.2g}'
    )
    if errors.nominal:
        more += f'; the nominal model gives {errors.nominal[index]:.2g}'
    return _restated('horizon', check, f'{more}.')


def _other_commands(holdout: HoldoutData, checks: Sequence[Check], unit: str) -> ValidationResult:
    series, errors = holdout.unseen, holdout.prediction_errors.errors
    if not holdout.is_separate_run:
        return ValidationResult(
            'other_commands',
            None,
            'Not tested: the held-out data are the end of the same log, driven alike. Run `sysid '
            'validate` on a log of other driving.',
        )
    # Each sample belongs to the latest change of the command.
    index, speeds = np.arange(len(series)), np.abs(series.values - errors)
    latest = np.maximum.accumulate(index * (np.diff(series.commands(), prepend=np.inf) != 0))
    moving = speeds[latest] > _MOVING * speeds.max()
    parts = [
        f'{rms(errors[part]):.2g} {unit} for commands given {when}'
        for when, part in (('near rest', ~moving), ('at speed', moving))
        if part.sum() >= FEWEST
    ]
    details = [check.detail for check in checks if check is checks[0] or check.verdict != 'pass']
    if parts:
        details.append(f'The error is {join_words(parts)}.')
    return ValidationResult(
        'other_commands', worst(check.verdict for check in checks), ' '.join(details)
    )


def _closed_loop(
    trials: Sequence[ClosedLoopTrial], missed: Check | None, unit: str
) -> tuple[TrackingError | None, ValidationResult]:
    identified, nominal = (
        _tracking_error([trial for trial in trials if trial.model == model])
        for model in ('identified', 'nominal')
    )
    if identified is None:
        how = 'Not tested: a run with closed_loop:=true drives this, on the first of its axes.'
        return None, ValidationResult('closed_loop', None, missed.detail if missed else how)
    size = rms(np.concatenate([trial.wanted for trial in trials]))
    detail = f'A controller on this model follows a speed profile to within {identified:.2g} {unit}'
    if nominal is not None:
        detail += f', and one on the nominal model to within {nominal:.2g}'
    worse = nominal is not None and identified > max(1.25 * nominal, nominal + 0.05 * size)
    verdict = Verdict.PASS
    if worse or identified > 0.5 * size:
        verdict = Verdict.WARN
        detail += '. Look for a limit, a dead-band or slip at these speeds'
    result = ValidationResult('closed_loop', verdict, f'{detail}.')
    return TrackingError(identified, nominal), result


def _tracking_error(trials: Sequence[ClosedLoopTrial]) -> float | None:
    """Return the true velocity's RMS error: white sensor noise drops out of these products."""
    errors = [trial.wanted - trial.measured for trial in trials if len(trial.times) > FEWEST]
    if not errors:
        return None
    products = np.concatenate([error[1:] * error[:-1] for error in errors])
    return math.sqrt(max(0.0, float(products.mean())))


def _bands(holdout: HoldoutData) -> tuple[float | None, ValidationResult]:
    inside = np.abs(holdout.prediction_errors.errors) <= holdout.band
    if len(inside) < 5 * _BLOCKS:
        return None, ValidationResult(
            'bands', None, f'Not tested: only {len(inside)} samples are held out.'
        )
    share = float(inside.mean())
    by_block = [part.mean() for part in np.array_split(inside, _BLOCKS)]
    error = float(np.std(by_block, ddof=1)) / math.sqrt(_BLOCKS)
    detail = f'The 95 % prediction band holds {share:.1%} of the held-out samples.'
    matters = holdout.held_out.free_run > 0.05 * holdout.held_out.std
    if matters and share < 0.95 - max(0.1, 4 * error):
        remedy = 'It is too narrow for such commands: calibrate on them, or allow a margin.'
        return share, ValidationResult('bands', Verdict.WARN, f'{detail} {remedy}')
    if matters and share < 0.85:
        return share, ValidationResult(
            'bands', None, f'{detail} They are too few to tell whether that is chance.'
        )
    return share, ValidationResult('bands', Verdict.PASS, detail)
