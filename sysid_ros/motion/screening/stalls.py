"""Where the robot stands, under a command that elsewhere sets it going."""

from collections.abc import Mapping

import numpy as np

from sysid_ros.data.arrays import sampled_median
from sysid_ros.motion.screening.binned_log import BinnedLog, Mask
from sysid_ros.motion.screening.coarse_model import CoarseModel

SHORTEST = 1.0  # s of standing; three times that for a robot that strays far from its sketch
LEAST_PROOF = 0.4  # s of that, in which the robot should have been seen to move
LEAST_CONTRAST = 4.0  # of top speed to standing; with less, noise hides the motion itself
_SIGMAS = 8.0
_BRAKING = 3.0  # s before a stall, in which the robot may have been stopped against its command


def stalls(trace: BinnedLog, sketches: Mapping[str, CoarseModel], axis: str, trusted: Mask) -> Mask:
    """Mark the stalls of an axis. Only `trusted` cells show what the robot responds to."""
    sketch = sketches[axis]
    if sketch.top < LEAST_CONTRAST * sketch.still:
        return np.zeros(len(trace.times), bool)
    standing = np.abs(sketch.velocities) <= sketch.still
    # One bad cell does not end a stall.
    standing = trace.bridged(standing, 2.5 * sampled_median(trace.widths)) & ~(
        np.abs(sketch.velocities) > 2 * sketch.still
    )
    standing_for = np.zeros(len(standing))
    erratic = sketch.scatter > 0.15 * sketch.top
    runs = list(trace.runs(standing, SHORTEST * (3 if erratic else 1)))
    for run in runs:
        standing_for[run] = trace.times[run] - trace.times[run.start]

    proof = np.zeros(len(standing), bool)
    for sign in (1, -1) if runs else ():
        expected = np.minimum(sign * sketch.own, sign * (sketch.own + sketch.other))
        clear = expected > max(min(3 * sketch.scatter, 0.2 * sketch.top), 2 * sketch.still)
        if standing_for[clear].any() and (start := _starting(trace, sketch, sign, trusted)):
            command, seconds = start
            pushed = -trace.greatest(-sign * sketch.commands, seconds) >= command * (1 - 1e-6)
            proof |= pushed & clear & (standing_for >= seconds)
    for name, other in sketches.items():
        if name != axis:  # wheels at their limit for one axis have nothing left for another
            proof &= ~(np.abs(other.velocities) > 0.6 * other.top)

    found = np.zeros(len(standing), bool)
    for run in runs if proof.any() else ():
        speeds, asked = (values[run][proof[run]] for values in (sketch.velocities, sketch.own))
        # A robot that creeps the right way, below the noise, is not stalled.
        creeps = np.nansum(speeds * asked) > 0.1 * (asked @ asked)
        # A wandering velocity can cancel a small command, for about as long as the lag.
        missed = trace.widths[run] @ sketch.own[run] ** 2 / np.clip(sketch.lag, 0.3, 1.0)
        chance = missed < (_SIGMAS * sketch.scatter) ** 2
        if trace.widths[run] @ proof[run] > LEAST_PROOF - 1e-3 and not (creeps or chance):
            first = run.start
            earliest = trace.times[first] - _BRAKING - 3 * sketch.lag
            while first and sketch.astray[first - 1] and trace.times[first - 1] > earliest:
                first -= 1
            found[first : run.stop] = True
    return found


def _starting(
    trace: BinnedLog, sketch: CoarseModel, sign: int, trusted: Mask
) -> tuple[float, float] | None:
    """A command that is seen to start the robot in one direction, and the time that it needs."""
    speeds = sign * sketch.velocities
    rows = np.arange(len(speeds))
    last_slow = np.maximum.accumulate(np.where(speeds <= sketch.still, rows, -1))
    going = np.flatnonzero((speeds > 2 * sketch.still) & (last_slow >= 0))
    going = going[np.diff(last_slow[going], prepend=-1) > 0]
    going = going[trace.segment[going] == trace.segment[last_slow[going]]]
    # Noise, a slope and the other axes start it too.
    later = np.minimum(going[:, None] + np.arange(5), len(speeds) - 1)
    driven = (speeds - np.abs(sketch.other))[later].max(axis=1) > 3 * sketch.still
    going = going[driven & trusted[going] & (sign * sketch.other[going] < speeds[going] / 2)]
    if not len(going):
        return None
    rise = float(np.median(trace.times[going] - trace.times[last_slow[going]]))
    largest = trace.greatest(sign * sketch.commands, sketch.delay + rise + 1.0)[going]
    largest = np.sort(largest[largest > sketch.still])
    if not len(largest):
        return None
    return float(largest[len(largest) // 8]), sketch.delay + rise + 0.1
