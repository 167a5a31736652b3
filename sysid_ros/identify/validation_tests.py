"""The validation tests of an identified model: the verdict and the sentence of each.

A test warns only if its finding is significant, and the error is large enough to matter.
"""

import math

import numpy as np

from sysid_ros.data.arguments import Array
from sysid_ros.identify.data import column_name
from sysid_ros.verdict import ValidationResult, Verdict

_MATTERS = 0.05  # of an output's standard deviation
_SIGMAS = 4.0
_WEAK = 0.1  # a correlation that explains a hundredth of the variance
_BLOCKS = 20
_FEWEST = 50  # samples for a correlation


def one_step(
    error: Array, noise: Array | None, std: Array, samples: int, fitted: int
) -> ValidationResult:
    """Compare the one-step error on held-out data with that on the fitted data."""
    detail = f'One step ahead, the error is {_format(error)}'
    if not np.isfinite(error).all():
        return ValidationResult(
            'one_step', Verdict.FAIL, 'The predictor diverges. Try another method.'
        )
    if noise is None:
        return ValidationResult('one_step', Verdict.PASS, f'{detail}.')
    before = np.sqrt(np.diag(noise))
    detail += f', against {_format(before)} on the fitted data.'
    chance = math.exp(_SIGMAS * math.sqrt(0.5 / samples + 0.5 / max(fitted, 1)))
    grown = (error > max(1.5, chance) * before) & (error > _MATTERS * std)
    return _pass_or_warn(
        'one_step', detail, grown.any(), 'The model is overfitted, or the plant changed.'
    )


def horizon(errors: dict[int, Array], held: dict[int, Array], std: Array) -> ValidationResult:
    """Compare the error at the longest horizon with that of holding the last measurement."""
    steps = max(errors)
    detail = (
        f'{steps} steps ahead, the error is {_format(errors[steps])}. '
        f'Holding the last measurement gives {_format(held[steps])}.'
    )
    worse = (errors[steps] > 1.25 * held[steps]) & (errors[steps] > _MATTERS * std)
    return _pass_or_warn(
        'horizon', detail, worse.any(), 'Remove any offset or drift, or model the noise.'
    )


def free_run(fits: Array, unstable: bool) -> ValidationResult:
    """Judge each output's fit, in percent, in a simulation from the inputs alone."""
    if not np.isfinite(fits).all() or (unstable and fits.min() <= 0):
        detail = 'The free run diverges: the model is unstable. If the plant is too, use predict().'
        return ValidationResult('free_run', Verdict.FAIL, detail)
    detail = f'A free run fits to {_format(fits)} %.'
    remedy = 'Remove any offset, check the delay, or try other orders or another method.'
    if fits.min() <= 0:
        return ValidationResult(
            'free_run', Verdict.FAIL, f'{detail} That is no better than the mean. {remedy}'
        )
    return _pass_or_warn(
        'free_run', detail, fits.min() < 50, f'Unless that is noise: {remedy.lower()}'
    )


def whiteness(correlation: Array, share: Array, samples: int) -> ValidationResult:
    """Test the one-step errors for autocorrelation."""
    if samples < _FEWEST or not np.isfinite(share).all():
        return _untested('whiteness', samples)
    sizes, limit = np.abs(correlation), max(_SIGMAS / math.sqrt(samples), _WEAK)
    # Noise is small beside a slow output, yet the intervals hold only if it is white.
    found = (sizes > limit) & (share > _MATTERS / 5)
    lag, row = np.unravel_index(np.argmax(sizes + found), sizes.shape)
    detail = (
        f'The one-step errors of {column_name("y", int(row), len(share))} correlate with '
        f'themselves by at most {sizes[lag, row]:.2f}, at lag {lag + 1}.'
    )
    remedy = 'They are not white: raise the orders, or fit the noise with armax or box_jenkins.'
    return _pass_or_warn('whiteness', detail, found.any(), remedy)


def input_correlation(
    correlation: Array, chance: Array, share: Array, samples: int
) -> ValidationResult:
    """Test the one-step errors for correlation with past inputs."""
    if samples < _FEWEST or not np.isfinite(share).all():
        return _untested('input_correlation', samples)
    sizes = np.abs(correlation)
    found = (sizes > np.maximum(_SIGMAS * chance, _WEAK)) & (share > _MATTERS)[:, None]
    lag, row, source = np.unravel_index(np.argmax(sizes + found), sizes.shape)
    detail = (
        f'The one-step errors correlate with {column_name("u", int(source), sizes.shape[2])} by '
        f'at most {sizes[lag, row, source]:.2f}, at lag {lag + 1}.'
    )
    remedy = 'The model misses part of the response: check the delay, or raise the orders.'
    return _pass_or_warn('input_correlation', detail, found.any(), remedy)


def bands(errors: Array, band: Array | None, std: Array) -> tuple[float | None, ValidationResult]:
    """Return the share of the free run's errors inside the band, and the result."""
    if band is None or not np.isfinite(band).all():
        return None, ValidationResult('bands', None, 'Not tested: the model has no finite band.')
    if len(errors) < 5 * _BLOCKS:
        return None, _untested('bands', len(errors))
    inside = np.abs(errors) <= band + 1e-9 * std
    shares = inside.mean(axis=0)
    by_block = [part.mean(axis=0) for part in np.array_split(inside, _BLOCKS)]
    chance = np.std(by_block, axis=0, ddof=1) / math.sqrt(_BLOCKS)
    matters = ~(np.sqrt(np.mean(errors**2, axis=0)) <= _MATTERS * std)
    share, detail = float(shares.mean()), f'The 95 % band holds {_format(100 * shares)} %.'
    narrow = matters & (shares < 0.95 - np.maximum(0.1, _SIGMAS * chance))
    if not narrow.any() and (matters & (shares < 0.85)).any():
        return share, ValidationResult(
            'bands', None, f'{detail} More data would tell whether that is chance.'
        )
    remedy = 'It is too narrow for such inputs: fit on them, or allow a margin.'
    return share, _pass_or_warn('bands', detail, narrow.any(), remedy)


def _pass_or_warn(name: str, detail: str, found: object, remedy: str) -> ValidationResult:
    if found:
        return ValidationResult(name, Verdict.WARN, f'{detail} {remedy}')
    return ValidationResult(name, Verdict.PASS, detail)


def _untested(name: str, samples: int) -> ValidationResult:
    return ValidationResult(
        name, None, f'Not tested: the {samples} samples are too few, or the run diverges.'
    )


def _format(values: Array) -> str:
    return ', '.join(f'{value:.3g}' for value in values)
