"""Telling a robot that is held, lifted or pushed from one that has changed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import uniform_filter1d

from sysid_ros.data.log import Array
from sysid_ros.effects import KEYS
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
_VARIED = 0.2  # the least change of a command, as a share of its size
_VAGUE = 0.4  # relative standard error of a block that is not worth learning
_SMALL = 0.1  # of the top speed


@dataclass(frozen=True)
class BlockAssessment:
    """What a block shows of one axis: sums if it is informative, or a disturbance, or neither.

    Attributes:
        cruising: Of an uninformative block at speed: measured over predicted speed, and the latter.
    """

    sums: NormalEquations | None = None
    disturbance: str | None = None
    varied: bool = False
    cruising: tuple[float, float] | None = None


def is_excited(block: DataBlock, commands: Array, model: AxisModel | None = None) -> bool:
    """Tell whether one axis's commands change enough in a block to show a response."""
    early = block.start - (model.response_time if model else 0.3)
    late = block.end - (model.delay if model else 0.0) - 0.1
    first, last = np.searchsorted(block.command_times, (early, late), 'right')
    levels = commands[max(first - 1, 0) : max(last, 1)]
    low, high = levels.min(), levels.max()
    return bool(high - low > _VARIED * max(high, -low))


def assess_block(
    estimator: ChangeDetector, block: DataBlock, lively: bool, least_lag: float
) -> BlockAssessment:
    """Judge a block, whose commands are `lively` or not.

    A lag far below `least_lag`, the shortest that the robot is known to have, is a lifted wheel.
    """
    reference, x = estimator.reference, estimator.x
    if not (series := reference.series(block)):
        return BlockAssessment()
    predicted = series.predict(estimator.model)
    if not lively or np.abs(predicted).max() < _creeping(reference):
        # A changed gain is off in proportion to the speed, and is no disturbance.
        off = _strays(reference, series, predicted, 0.6 * np.abs(predicted))
        if off.any():
            return BlockAssessment(None, _kind(series, predicted, off))
        return _steady(reference, series, predicted)
    sums = reference.sums(block, series, x, estimator.variance, predicted)
    off = _strays(reference, series, predicted, 0.15 * np.abs(predicted).max())
    own, doubt = _own(sums, x, estimator)
    if not off.any() and doubt.max() > _VAGUE:
        return _steady(reference, series, predicted)
    if not off.any() and (np.abs(own - x) < np.maximum(0.3, 3 * doubt)).all():
        return BlockAssessment(sums, None, True)
    for _ in range(4):
        point = reference.physical(own)
        own = _own(reference.sums(block, series, point, estimator.variance), point, estimator)[0]
    closest = series.predict(reference.at(own))
    # Only what is surely impossible counts.
    before, after = (float(np.sum((series.values - one) ** 2)) for one in (predicted, closest))
    better = before - after > _SIGMAS**2 * estimator.scatter.max() * after / len(series)
    sure = own - np.clip(own - x, -2 * doubt, 2 * doubt)
    kind = classify_disturbance(reference, sure, least_lag) if better else None
    if kind == LIFTED and classify_disturbance(reference, own, least_lag) == STALL:
        kind = STALL  # wheels that stand still have no lag either
    if off.any() and _strays(reference, series, closest, 0.15 * np.abs(predicted).max()).any():
        kind = _kind(series, predicted, off)
    return BlockAssessment(None if kind else sums, kind, True)


def without_stalls(
    reference: Baseline, blocks: Sequence[DataBlock]
) -> tuple[list[DataBlock], list[Alarm]]:
    """Return the blocks that are clear of a stall, by a model that was fitted to them all."""
    pairs = [(block, series) for block in blocks if (series := reference.series(block))]
    errors = [series.values - series.predict(reference.model) for _, series in pairs]
    spare = [np.mean(one**2) - sensor_noise(one) ** 2 for one in errors]
    usual = replace(reference, stray=float(np.sqrt(max(np.quantile(spare or [0.0], 0.4), 0.0))))
    estimator = ChangeDetector(usual, 1.0)
    held = [one for one, _ in pairs if assess_block(estimator, one, True, 0.0).disturbance == STALL]
    numbers = {one.number + step for one in held for step in (-1, 0, 1)}
    alarms = [Alarm(STALL, reference.axis, one.end, one.start) for one in held[:1]]
    return [block for block in blocks if block.number not in numbers], alarms


def classify_disturbance(reference: Baseline, x: Array, least_lag: float) -> str | None:
    """Name the disturbance, if no load or wear could give the model at `x`."""
    model, old = reference.at(x), reference.model
    if model.steady_gain < old.steady_gain / _MOST_CHANGE:
        return STALL
    if model.steady_gain > old.steady_gain * _MOST_CHANGE:
        return PUSH
    light = model.time_constant < least_lag / _MOST_CHANGE
    return LIFTED if light and model.response_time < 0.75 * (least_lag + old.delay) else None


def _creeping(reference: Baseline) -> float:
    """Return the speed below which a dead-band, known or not, may look like another gain."""
    model = reference.model
    edges = [size for name, size in model.effects.items() if KEYS[name] == 'deadband']
    return max(1.5 * _SMALL * reference.top_speed, 3 * model.steady_gain * max(edges, default=0.0))


def _steady(reference: Baseline, series: Series, predicted: Array) -> BlockAssessment:
    speed = float(np.sqrt(predicted @ predicted / len(predicted)))
    # Beyond the tested speeds, a limit may rule.
    if (
        not max(0.25 * reference.top_speed, _creeping(reference))
        < speed
        < 1.3 * reference.top_speed
    ):
        return BlockAssessment()
    ratio = 1 + float(np.median((series.values - predicted) * np.sign(predicted))) / speed
    return BlockAssessment(cruising=(ratio, speed))


def _own(sums: NormalEquations, x: Array, estimator: ChangeDetector) -> tuple[Array, Array]:
    """Return the block's own gain and lag, at the delay of `x`, and their standard errors."""
    spread = np.linalg.inv(sums.gram[:2, :2] + RIDGE[:2, :2])
    step = np.clip(spread @ (sums.moment - sums.gram @ x)[:2], -1.0, 1.0)
    model = estimator.reference.model
    # Far from the point, the velocity is not linear in the lag.
    step[1] = max(step[1], -0.6 * (x[1] + model.time_constant / model.response_time))
    return x + np.append(step, 0.0), np.append(np.sqrt(np.diag(spread) * estimator.scatter), 0.0)


def _strays(reference: Baseline, series: Series, predicted: Array, slack: Array | float) -> Array:
    """Return 1 for each sample of a lasting error that neither noise nor `slack` explains."""
    errors, least = series.values - predicted, slack + 0.5 * _SMALL * reference.top_speed + 1e-9
    if np.count_nonzero(np.abs(errors) > least + _SIGMAS * reference.stray) < 3 + len(errors) // 50:
        return np.zeros(len(errors))
    size = max(1, round(_SMOOTHING / series.step))
    noise = np.hypot(reference.stray, sensor_noise(errors) / np.sqrt(size))
    limit = _SIGMAS * noise + least
    # Clipped, so that a spike cannot carry the mean.
    off = np.abs(uniform_filter1d(np.clip(errors, -3 * limit, 3 * limit), size)) > limit
    return np.where(off & (off.sum() >= max(_LASTING / series.step, 3)), 1.0, 0.0)


def _kind(series: Series, predicted: Array, off: Array) -> str:
    held = np.abs(series.values) < 0.3 * np.abs(predicted)
    return STALL if off @ held > 0.7 * off.sum() else PUSH
