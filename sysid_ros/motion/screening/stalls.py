"""Detect stalls: the robot stands under a command that elsewhere moves it.

The command must start the robot elsewhere in the log in the same direction, and in less time than
it stands here. The standstill must last 1 s, or 3 s if the motion is erratic, and all of it is cut.
A robot that never moves in a log is not cut, since that may be its dead-band.
"""

from collections.abc import Mapping

import numpy as np

from sysid_ros.data.arrays import sampled_median
from sysid_ros.motion.screening.binned_log import BinnedLog, Mask
from sysid_ros.motion.screening.coarse_model import CoarseModel

SHORTEST = 1.0  # s of standing; three times that for a robot that strays far from its model
LEAST_EVIDENCE = 0.4  # s of that, in which the robot should have been seen to move
LEAST_CONTRAST = 4.0  # of top speed to standing; with less, noise hides the motion itself
_SIGMAS = 8.0
_BRAKING = 3.0  # s before a stall, in which the robot may have been stopped against its command


def detect_stalls(
    binned: BinnedLog, models: Mapping[str, CoarseModel], axis: str, trusted: Mask
) -> Mask:
    """Mark the stalls of an axis. Only `trusted` cells show what the robot responds to."""
    model = models[axis]
    if model.top < LEAST_CONTRAST * model.still:
        return np.zeros(len(binned.times), bool)
    standing = np.abs(model.velocities) <= model.still
    # One bad cell does not end a stall.
    standing = binned.bridged(standing, 2.5 * sampled_median(binned.widths)) & ~(
        np.abs(model.velocities) > 2 * model.still
    )
    standing_for = np.zeros(len(standing))
    erratic = model.error_std > 0.15 * model.top
    runs = list(binned.runs(standing, SHORTEST * (3 if erratic else 1)))
    for run in runs:
        standing_for[run] = binned.times[run] - binned.times[run.start]

    evidence = np.zeros(len(standing), bool)
    for sign in (1, -1) if runs else ():
        expected = np.minimum(sign * model.own, sign * (model.own + model.other))
        clear = expected > max(min(3 * model.error_std, 0.2 * model.top), 2 * model.still)
        if standing_for[clear].any() and (start := _breakaway(binned, model, sign, trusted)):
            command, seconds = start
            pushed = -binned.window_max(-sign * model.commands, seconds) >= command * (1 - 1e-6)
            evidence |= pushed & clear & (standing_for >= seconds)
    for name, other in models.items():
        if name != axis:  # wheels at their limit for one axis have nothing left for another
            evidence &= ~(np.abs(other.velocities) > 0.6 * other.top)

    found = np.zeros(len(standing), bool)
    for run in runs if evidence.any() else ():
        speeds, asked = (values[run][evidence[run]] for values in (model.velocities, model.own))
        # A robot that creeps the right way, below the noise, is not stalled.
        creeps = np.nansum(speeds * asked) > 0.1 * (asked @ asked)
        # A wandering velocity can cancel a small command, for about as long as the lag.
        missed = binned.widths[run] @ model.own[run] ** 2 / np.clip(model.lag, 0.3, 1.0)
        chance = missed < (_SIGMAS * model.error_std) ** 2
        if binned.widths[run] @ evidence[run] > LEAST_EVIDENCE - 1e-3 and not (creeps or chance):
            first = run.start
            earliest = binned.times[first] - _BRAKING - 3 * model.lag
            while first and model.unexplained[first - 1] and binned.times[first - 1] > earliest:
                first -= 1
            found[first : run.stop] = True
    return found


def _breakaway(
    binned: BinnedLog, model: CoarseModel, sign: int, trusted: Mask
) -> tuple[float, float] | None:
    """A command that is seen to start the robot in one direction, and the time that it needs."""
    speeds = sign * model.velocities
    rows = np.arange(len(speeds))
    last_slow = np.maximum.accumulate(np.where(speeds <= model.still, rows, -1))
    going = np.flatnonzero((speeds > 2 * model.still) & (last_slow >= 0))
    going = going[np.diff(last_slow[going], prepend=-1) > 0]
    going = going[binned.segment[going] == binned.segment[last_slow[going]]]
    # Noise, a slope and the other axes start it too.
    later = np.minimum(going[:, None] + np.arange(5), len(speeds) - 1)
    driven = (speeds - np.abs(model.other))[later].max(axis=1) > 3 * model.still
    going = going[driven & trusted[going] & (sign * model.other[going] < speeds[going] / 2)]
    if not len(going):
        return None
    rise = float(np.median(binned.times[going] - binned.times[last_slow[going]]))
    largest = binned.window_max(sign * model.commands, model.delay + rise + 1.0)[going]
    largest = np.sort(largest[largest > model.still])
    if not len(largest):
        return None
    return float(largest[len(largest) // 8]), model.delay + rise + 0.1
