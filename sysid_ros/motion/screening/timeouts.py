"""Detect whether the base holds its last command or stops after a timeout when none arrives.

Both are fitted, and compared gap by gap.

- If the base keeps going, the command is held, and a finding gives the longest such gap.
- If it stops, in two gaps or in one that interrupts a steady stream, a zero command is inserted in
  every gap longer than the timeout.
- A gap is dropped as `unknown command` if the robot does something else while a steady stream is
  silent, or if a silence of over 1 s is longer than any that shows what the base does.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from sysid_ros.data.log import Array
from sysid_ros.motion.screening.binned_log import BinnedLog, Mask, robust_std
from sysid_ros.motion.screening.coarse_model import LEAST_EXPLAINED
from sysid_ros.motion.screening.gaps import SHORTEST_GAP, Gaps
from sysid_ros.motion.screening.ramps import refine_timeout
from sysid_ros.motion.screening.timeout_model import TimeoutAxis, TimeoutModel

LONG_SILENCE = 1.0  # s; a longer one is kept only if the data shows what the base did
_TIMEOUTS = (0.1, 0.25, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0, 5.0, 10.0)
_SIGMAS = 5.0


@dataclass(frozen=True, eq=False)
class TimeoutBehaviour:
    """What the base does in the gaps between commands.

    Attributes:
        timeout: Seconds after which the base stops by itself, if it does.
        longest_hold: Otherwise, the longest gap through which it is seen to keep going.
        pulsed: Nearly every command times out before the robot settles.
        unknown: The cells whose command the data does not tell.
    """

    unknown: Mask = field(default_factory=lambda: np.zeros(0, bool))
    timeout: float | None = None
    longest_hold: float = 0.0
    pulsed: bool = False


def detect_timeout(binned: BinnedLog) -> TimeoutBehaviour:
    """Find what the base does in the gaps, from the axis that shows it best."""
    gaps = Gaps(binned)
    found = (TimeoutAxis.of(gaps, name) for name in binned.velocities if len(gaps.rows))
    holding = {axis: axis.on_grid(math.inf) for axis in found if axis}
    stopping = {axis: model for axis in holding if (model := _fit_timeout(axis, holding[axis]))}
    models, timeout = holding, math.inf
    if stopping:
        best = min(stopping, key=lambda axis: stopping[axis].cost / holding[axis].cost)
        timeout = float(refine_timeout(best, stopping[best]))
    if timeout < math.inf:
        models = stopping
    models = {axis: model for axis, model in models.items() if _explains(axis, model)}
    if not models:
        return TimeoutBehaviour()
    wrong = np.any([_contradicted(*pair) for pair in models.items()], axis=0)
    if timeout < math.inf:
        going = np.any([_kept_going(a, m, m.timeout) for a, m in models.items()], axis=0)
        brief = timeout < 2 * min(model.lag for model in models.values())
        pulsed = brief and bool(np.mean(gaps.intervals[gaps.intervals > 0] > timeout) > 0.8)
        return TimeoutBehaviour(
            gaps.cells(wrong & (gaps.silent | going)), round(timeout, 3), pulsed=pulsed
        )
    shown = [_kept_going(*pair, timeout) for pair in models.items() for timeout in _TIMEOUTS]
    longest = float(gaps.lengths[np.any(shown, axis=0) & ~wrong].max(initial=0.0))
    undetermined = gaps.lengths > max(LONG_SILENCE, 1.25 * longest)
    return TimeoutBehaviour(gaps.cells(gaps.silent & (wrong | undetermined)), None, longest)


def _fit_timeout(axis: TimeoutAxis, holding: TimeoutModel) -> TimeoutModel | None:
    """The model with a timeout, if the gaps plainly show one."""
    shorter = [timeout for timeout in _TIMEOUTS if timeout < axis.gaps.lengths.max()]
    model = min(map(axis.on_grid, shorter), key=lambda model: model.cost)
    if model.cost >= holding.cost:
        return None
    model, holding = axis.refined(model), axis.refined(holding)
    stopped = axis.predict(model, model.timeout)
    clear = _prefers(axis, model, stopped, axis.predict(model, math.inf))
    if model.cost > holding.cost / 2:
        clear &= _prefers(axis, model, stopped, axis.predict(holding, math.inf))
    # A robot that stands throughout a gap is in its dead-band, or stalled.
    asked, moved = stopped - model.weights[-1], axis.values - model.weights[-1]
    clear &= _sums(axis, model, asked * moved) > 0.6 * _sums(axis, model, asked**2)
    # A stop just before the next command may be that command, with its delay misjudged.
    clear &= axis.gaps.lengths > 1.25 * model.timeout + 0.1
    clear &= ~(axis.gaps.silent & _reversed(axis, model))
    # One stop may be a stall, unless it comes just when a steady stream breaks off.
    votes = np.count_nonzero(clear) + np.count_nonzero(clear & axis.gaps.silent)
    against = np.count_nonzero(_kept_going(axis, model, model.timeout))
    plain = votes >= 2 and np.count_nonzero(clear) > 3 * against and _explains(axis, model)
    return model if plain else None


def _explains(axis: TimeoutAxis, model: TimeoutModel) -> bool:
    return bool(model.cost < (1 - LEAST_EXPLAINED) * len(axis.rows) * axis.values[axis.rows].var())


def _kept_going(axis: TimeoutAxis, model: TimeoutModel, timeout: float) -> Mask:
    """The gaps in which the base is seen not to stop after `timeout`."""
    if timeout >= axis.gaps.lengths.max():
        return np.zeros(len(axis.gaps.rows), bool)
    return _prefers(axis, model, axis.predict(model, math.inf), axis.predict(model, timeout))


def _contradicted(axis: TimeoutAxis, model: TimeoutModel) -> Mask:
    """The gaps in which the robot strays from the model much further than it usually does."""
    predicted = axis.predict(model, model.timeout)
    errors = axis.values - predicted
    usual = robust_std(errors[np.abs(predicted) > 0.1 * axis.top])
    far = np.abs(errors) > max(_SIGMAS * usual, 0.2 * axis.top)
    return _sums(axis, model, far * axis.gaps.binned.widths) > SHORTEST_GAP


def _reversed(axis: TimeoutAxis, model: TimeoutModel) -> Mask:
    """The gaps in which the robot drives the other way, so that commands must have been lost."""
    offset = model.weights[-1]
    way = np.sign(axis.predict(model, math.inf) - offset)
    stopped = np.abs(axis.predict(model, model.timeout) - offset) < 0.1 * axis.top
    against = stopped & (way * (axis.values - offset) < -0.3 * axis.top)
    return _sums(axis, model, against * axis.gaps.binned.widths) > 1.0


def _sums(axis: TimeoutAxis, model: TimeoutModel, terms: Array) -> Array:
    """Add up a term of each cell, by gap."""
    terms = np.where(np.isnan(axis.values), 0, terms)
    sums = np.bincount(axis.gaps.index(model.delay), terms, len(axis.gaps.rows) + 1)
    return np.asarray(sums[:-1], np.float64)


def _prefers(axis: TimeoutAxis, model: TimeoutModel, one: Array, other: Array) -> Mask:
    """The gaps in which one prediction beats the other, where they differ by a clear amount."""
    noise = max(axis.gaps.binned.noise[axis.name], 0.02 * axis.top)
    apart = np.abs(one - other) > 2 * noise
    own, rival = (_sums(axis, model, apart * (axis.values - p) ** 2) for p in (one, other))
    return (own < rival / 3) & (rival - own > (2 * _SIGMAS * noise) ** 2)
