"""The check that the recursive estimate ends where the fit to the whole log does."""

from sysid_ros.data.estimate import Estimate
from sysid_ros.motion.checks.evidence import Evidence
from sysid_ros.motion.checks.spec import CheckSpec, Outcome, pass_or_warn


def _recursive(evidence: Evidence) -> Outcome:
    tracked, found = evidence.recursive, evidence.intervals
    if found.model.effects:
        return pass_or_warn('Not compared: the recursive estimate has no effects')
    if tracked is None:
        return pass_or_warn('The recursive estimator found no model to compare with')
    gain, time = found.estimate('steady_gain'), found.estimate('response_time')
    model, slack = tracked.model, evidence.series.step / 2
    return pass_or_warn(
        f'The recursive estimate ends at a steady gain of {model.steady_gain:.3g} and a response '
        f'time of {model.response_time:.3g} s, against {gain.value:.3g} and {time.value:.3g} s for '
        'the whole log',
        _is_outside(model.steady_gain, 4 * tracked.steady_gain_sd, gain)
        or _is_outside(model.response_time, 4 * tracked.response_time_sd + slack, time),
        'The robot changed during the run: calibrate again in steady conditions.',
    )


def _is_outside(value: float, error: float, other: Estimate) -> bool:
    outside = max(other.low - value, value - other.high)
    return outside > error and abs(value - other.value) > 0.1 * other.value


RECURSIVE = CheckSpec('recursive', _recursive)
CHECKS = (RECURSIVE,)
