"""Classify disturbances (a stall, a lifted wheel, a push), which must not be learned as changes.

A block is informative if its commands change by a fifth of their size, fix the response to 40 %,
and ask for over 15 % of the tested speed and three times any dead-band. It is a disturbance if no
gain and lag explain it, if its gain is off by a factor of 2.5, or if its lag is that much shorter
than the robot's.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import uniform_filter1d

from sysid_ros.data.log import Array
from sysid_ros.effects import EFFECTS
from sysid_ros.monitoring.baseline import RIDGE, Baseline, NormalEquations, sensor_noise
from sysid_ros.monitoring.blocks import DataBlock
from sysid_ros.monitoring.change_detector import ChangeDetector
from sysid_ros.monitoring.events import LIFTED, PUSH, STALL, Alarm
from sysid_ros.motion.estimation.series import Series
from sysid_ros.motion.model import AxisModel

_SMOOTHING = 0.2  # s
_LASTING = 0.35  # s; a spike is over sooner, also once smoothed
_SIGMAS = 4.5
_MOST_CHANGE = 2.5  # times, of the steady gain either way, and of a lag that shortens
_EXCITED = 0.2  # the least change of a command, as a share of its size
_UNINFORMATIVE = 0.4  # relative standard error of a block that is not worth learning
_SMALL = 0.1  # of the top speed


@dataclass(frozen=True)
class BlockAssessment:
    """What a block shows of one axis: normal equations, a disturbance, or neither.

    Attributes:
        steady_speed: If uninformative but at speed: measured over predicted speed, and the latter.
    """

    equations: NormalEquations | None = None
    disturbance: str | None = None
    excited: bool = False
    steady_speed: tuple[float, float] | None = None


def is_excited(block: DataBlock, commands: Array, model: AxisModel | None = None) -> bool:
    """Tell whether one axis's commands change enough in a block to show a response."""
    early = block.start - (model.response_time if model else 0.3)
    late = block.end - (model.delay if model else 0.0) - 0.1
    first, last = block.command_times.searchsorted((early, late), 'right')
    levels = commands[max(first - 1, 0) : max(last, 1)]
    low, high = levels.min(), levels.max()
    return bool(high - low > _EXCITED * max(high, -low))


def assess_block(
    detector: ChangeDetector, block: DataBlock, excited: bool, least_lag: float
) -> BlockAssessment:
    """Assess one axis in a block, whose commands are `excited` or not.

    A lag far below `least_lag`, the shortest that the robot is known to have, is a lifted wheel.
    """
    baseline, x = detector.baseline, detector.x
    if not (series := baseline.series(block)):
        return BlockAssessment()
    predicted = series.predict(detector.model)
    if not excited or np.abs(predicted).max() < _creep_speed(baseline):
        # A changed gain is off in proportion to the speed, and is no disturbance.
        off = _lasting_errors(baseline, series, predicted, 0.6 * np.abs(predicted))
        if off.any():
            return BlockAssessment(None, _stall_or_push(series, predicted, off))
        return _steady(baseline, series, predicted)
    equations = baseline.linearise(block, series, x, detector.variance, predicted)
    off = _lasting_errors(baseline, series, predicted, 0.15 * np.abs(predicted).max())
    own, std = _block_estimate(equations, x, detector)
    if not off.any() and std.max() > _UNINFORMATIVE:
        return _steady(baseline, series, predicted)
    if not off.any() and (np.abs(own - x) < np.maximum(0.3, 3 * std)).all():
        return BlockAssessment(equations, None, True)
    for _ in range(4):
        point = baseline.physical(own)
        own = _block_estimate(
            baseline.linearise(block, series, point, detector.variance), point, detector
        )[0]
    closest = series.predict(baseline.at(own))
    # Only what is surely impossible counts.
    before, after = (float(np.sum((series.values - one) ** 2)) for one in (predicted, closest))
    better = before - after > _SIGMAS**2 * detector.scatter.max() * after / len(series)
    sure = own - np.clip(own - x, -2 * std, 2 * std)
    kind = classify_disturbance(baseline, sure, least_lag) if better else None
    if kind == LIFTED and classify_disturbance(baseline, own, least_lag) == STALL:
        kind = STALL  # wheels that stand still have no lag either
    if (
        off.any()
        and _lasting_errors(baseline, series, closest, 0.15 * np.abs(predicted).max()).any()
    ):
        kind = _stall_or_push(series, predicted, off)
    return BlockAssessment(None if kind else equations, kind, True)


def without_stalls(
    baseline: Baseline, blocks: Sequence[DataBlock]
) -> tuple[list[DataBlock], list[Alarm]]:
    """Return the blocks that are clear of a stall, by a model that was fitted to them all."""
    pairs = [(block, series) for block in blocks if (series := baseline.series(block))]
    errors = [series.values - series.predict(baseline.model) for _, series in pairs]
    spare = [np.mean(one**2) - sensor_noise(one) ** 2 for one in errors]
    usual = replace(
        baseline, model_error=float(np.sqrt(max(np.quantile(spare or [0.0], 0.4), 0.0)))
    )
    detector = ChangeDetector(usual, 1.0)
    held = [one for one, _ in pairs if assess_block(detector, one, True, 0.0).disturbance == STALL]
    numbers = {one.number + step for one in held for step in (-1, 0, 1)}
    alarms = [Alarm(STALL, baseline.axis, one.end, one.start) for one in held[:1]]
    return [block for block in blocks if block.number not in numbers], alarms


def classify_disturbance(baseline: Baseline, x: Array, least_lag: float) -> str | None:
    """Name the disturbance, if no load or wear could give the model at `x`."""
    model, old = baseline.at(x), baseline.model
    if model.steady_gain < old.steady_gain / _MOST_CHANGE:
        return STALL
    if model.steady_gain > old.steady_gain * _MOST_CHANGE:
        return PUSH
    light = model.time_constant < least_lag / _MOST_CHANGE
    return LIFTED if light and model.response_time < 0.75 * (least_lag + old.delay) else None


def _creep_speed(baseline: Baseline) -> float:
    """Return the speed below which a dead-band, known or not, may look like another gain."""
    model = baseline.model
    edges = [size for name, size in model.effects.items() if EFFECTS[name].key == 'deadband']
    return max(1.5 * _SMALL * baseline.top_speed, 3 * model.steady_gain * max(edges, default=0.0))


def _steady(baseline: Baseline, series: Series, predicted: Array) -> BlockAssessment:
    """Assess an uninformative block: give its speed ratio, if it is within the tested speeds."""
    speed = float(np.sqrt(predicted @ predicted / len(predicted)))
    # Beyond the tested speeds, a limit may rule.
    slowest = max(0.25 * baseline.top_speed, _creep_speed(baseline))
    if not slowest < speed < 1.3 * baseline.top_speed:
        return BlockAssessment()
    errors = (series.values - predicted) * np.sign(predicted)
    # Encoders that are read out of step give a skewed noise, whose median is not the speed.
    middle = np.sort(errors)[len(errors) // 2]
    is_usual = np.abs(errors - middle) <= max(speed, _SIGMAS * sensor_noise(errors))
    return BlockAssessment(steady_speed=(1 + float(errors[is_usual].mean()) / speed, speed))


def _block_estimate(
    equations: NormalEquations, x: Array, detector: ChangeDetector
) -> tuple[Array, Array]:
    """Return the block's own gain and lag, at the delay of `x`, and their standard errors."""
    covariance = np.linalg.inv(equations.gram[:2, :2] + RIDGE[:2, :2])
    step = np.clip(covariance @ (equations.moment - equations.gram @ x)[:2], -1.0, 1.0)
    model = detector.baseline.model
    # Far from the point, the velocity is not linear in the lag.
    step[1] = max(step[1], -0.6 * (x[1] + model.time_constant / model.response_time))
    return x + np.append(step, 0.0), np.append(np.sqrt(np.diag(covariance) * detector.scatter), 0.0)


def _lasting_errors(
    baseline: Baseline, series: Series, predicted: Array, slack: Array | float
) -> Array:
    """Return 1 for each sample of a lasting error that neither noise nor `slack` explains."""
    errors, least = series.values - predicted, slack + 0.5 * _SMALL * baseline.top_speed + 1e-9
    if (
        np.count_nonzero(np.abs(errors) > least + _SIGMAS * baseline.model_error)
        < 3 + len(errors) // 50
    ):
        return np.zeros(len(errors))
    size = max(1, round(_SMOOTHING / series.step))
    noise = np.hypot(baseline.model_error, sensor_noise(errors) / np.sqrt(size))
    limit = _SIGMAS * noise + least
    # Clipped, so that a spike cannot carry the mean.
    off = np.abs(uniform_filter1d(np.clip(errors, -3 * limit, 3 * limit), size)) > limit
    return np.where(off & (off.sum() >= max(_LASTING / series.step, 3)), 1.0, 0.0)


def _stall_or_push(series: Series, predicted: Array, off: Array) -> str:
    held = np.abs(series.values) < 0.3 * np.abs(predicted)
    return STALL if off @ held > 0.7 * off.sum() else PUSH
