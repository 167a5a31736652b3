"""Where the robot gains or keeps speed in a direction in which nothing that is logged sends it."""

import numpy as np

from sysid_ros.data.log import Array
from sysid_ros.motion.screening.binned_log import BinnedLog, Mask
from sysid_ros.motion.screening.coarse_model import STILL, CoarseModel

LEAST_PROOF = 1.0  # s
LEAST_SPEED = 0.2  # of the top speed
_SHORTEST_RUN = 0.6  # s
_LEAST_BRAKING = 0.01  # of the speed, each second
_BY_CHANCE = 1.5  # s for which another driver may happen to do what the log asks


def takeovers(trace: BinnedLog, sketch: CoarseModel) -> Mask:
    """Mark the takeovers of an axis."""
    least = max(LEAST_SPEED * sketch.top, 4 * sketch.scatter, 2 * sketch.still)
    proof = np.zeros(len(trace.times), bool)
    none = min(sketch.still, STILL * np.nanmax(np.abs(sketch.commands)))
    for sign in (1, -1):
        if not (sign * sketch.errors > least).any():
            continue
        speeds = sign * sketch.velocities
        pushed = trace.greatest(sign * sketch.commands, sketch.delay + 0.3)
        unasked = (pushed <= none) & (speeds - np.maximum(sign * sketch.other, 0) > least)
        unasked &= sign * sketch.errors > least
        calm = (pushed <= none) & np.isfinite(speeds) & (np.diff(trace.segment, append=0) == 0)
        for run in trace.runs(unasked, _SHORTEST_RUN):
            # The speed may have been gained just before, while it was still too low to count.
            first = run.start
            while first > max(0, run.start - 10) and calm[first - 1]:
                first -= 1
            gained = _gained(speeds[first : run.stop].clip(0), sketch)
            proof[run] = gained or _kept(trace.times[run], speeds[run], sketch)

    found = np.zeros(len(proof), bool)
    if not proof.any():
        return found
    for run in trace.runs(trace.bridged(sketch.astray | proof, _BY_CHANCE), LEAST_PROOF):
        found[run] = trace.widths[run] @ proof[run] > LEAST_PROOF - 1e-3
    return found


def _gained(speeds: Array, sketch: CoarseModel) -> bool:
    """Momentum only fades, however weak the brakes."""
    rise = np.max(speeds - np.minimum.accumulate(speeds))
    return bool(rise > max(3 * sketch.still, 0.15 * sketch.top))


def _kept(times: Array, speeds: Array, sketch: CoarseModel) -> bool:
    """Whether the speed stays up for longer than the robot's lag, and is not seen to fall."""
    half = len(speeds) // 2
    if not half or times[-1] - times[0] < 2 * sketch.lag:
        return False
    fall = np.median(speeds[:half]) - np.median(speeds[-half:])
    return bool(fall < _LEAST_BRAKING * speeds[0] * (times[-1] - times[0]) / 2)
