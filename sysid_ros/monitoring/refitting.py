"""A full calibration of one axis from the blocks that the monitor has kept."""

from collections.abc import Sequence
from dataclasses import replace

from sysid_ros.effects import EFFECTS
from sysid_ros.monitoring.baseline import half_width
from sysid_ros.monitoring.blocks import DataBlock, blocks_to_log
from sysid_ros.motion.calibration import AxisCalibration, Envelope, Range
from sysid_ros.motion.fitting import fit
from sysid_ros.motion.screening import screen
from sysid_ros.verdict import Verdict, worst

# With one of these warnings the numbers may be biased, and nobody is there to read it.
_BLOCKING = ('response', 'feedback', 'residuals_over_time')
_QUICK = 0.2  # s; a shorter response time need be known no better than this one


def refit(
    axis: str, blocks: Sequence[DataBlock], previous: AxisCalibration | None = None
) -> AxisCalibration | None:
    """Fit the blocks, with the effects of `previous` or else with those that they show."""
    log = replace(screen(blocks_to_log(blocks)), findings={})  # their times are not the robot's
    structure = previous.structure if previous else 'auto'
    result = fit(log, axes=[axis], structure=structure).axes.get(axis)
    if result and result.accepted and previous:
        result = _with_unreached_effects(result, previous)
    return result and replace(result, monitored=True)


def with_slip_of(old: AxisCalibration | None, new: AxisCalibration) -> AxisCalibration:
    """Return `new` with the slip of `old` and its check, which only a reference measures."""
    if not (old and new.accepted and (old.speed_ratio or old.veer)):
        return new
    checks = [one for one in new.checks if one.name != 'slip']
    checks += [one for one in old.checks if one.name == 'slip']
    verdict = worst(check.verdict for check in checks)
    return replace(
        new, speed_ratio=old.speed_ratio, veer=old.veer, checks=tuple(checks), verdict=verdict
    )


def relative_half_width(result: AxisCalibration) -> float:
    """Return the larger relative half-width, of the steady gain and of the response time."""
    time = result.response_time
    return max(half_width(result.steady_gain), half_width(time) * min(time.value / _QUICK, 1.0))


def rejection_reason(result: AxisCalibration) -> str | None:
    """Return the sentence of a check that keeps a result from being offered."""
    for check in result.checks:
        if check.verdict == (Verdict.WARN if result.accepted else Verdict.FAIL) and (
            check.name in _BLOCKING or not result.accepted
        ):
            return check.detail
    return None


def _with_unreached_effects(result: AxisCalibration, previous: AxisCalibration) -> AxisCalibration:
    """Keep what was known of each effect that everyday driving does not reach."""
    kept = {}
    effects = (EFFECTS[name] for name in previous.model.effects)
    for key in (effect.key for effect in effects if effect.is_self_contained):
        old, new = getattr(previous, key), getattr(result, key)
        if new.low <= old.value <= new.high and new.high - new.low > 2 * (old.high - old.low):
            kept[key] = old
    if not (kept and result.envelope and previous.envelope):
        return replace(result, **kept)
    # They hold over the range in which they were measured.
    ranges = (
        _union(getattr(result.envelope, key), ends) for key, ends in vars(previous.envelope).items()
    )
    return replace(result, envelope=Envelope(*ranges), **kept)


def _union(first: Range, second: Range | None) -> Range:
    if not (first and second):
        return first
    return Range(min(first.low, second.low), max(first.high, second.high))
