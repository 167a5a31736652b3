"""Detect takeovers: the robot gains or keeps speed that no logged command asks for.

The cut reaches over all that is amiss around the takeover.
"""

import numpy as np

from sysid_ros.data.log import Array
from sysid_ros.motion.screening.binned_log import BinnedLog, Mask
from sysid_ros.motion.screening.coarse_model import STILL, CoarseModel

LEAST_EVIDENCE = 1.0  # s
LEAST_SPEED = 0.2  # of the top speed
_SHORTEST_RUN = 0.6  # s
_LEAST_BRAKING = 0.01  # of the speed, each second
_BY_CHANCE = 1.5  # s for which another driver may happen to do what the log asks


def detect_takeovers(binned: BinnedLog, model: CoarseModel) -> Mask:
    """Mark the takeovers of an axis."""
    least = max(LEAST_SPEED * model.top, 4 * model.error_std, 2 * model.still)
    evidence = np.zeros(len(binned.times), bool)
    none = min(model.still, STILL * np.nanmax(np.abs(model.commands)))
    for sign in (1, -1):
        if not (sign * model.errors > least).any():
            continue
        speeds = sign * model.velocities
        pushed = binned.window_max(sign * model.commands, model.delay + 0.3)
        unasked = (pushed <= none) & (speeds - np.maximum(sign * model.other, 0) > least)
        unasked &= sign * model.errors > least
        calm = (pushed <= none) & np.isfinite(speeds) & (np.diff(binned.segment, append=0) == 0)
        for run in binned.runs(unasked, _SHORTEST_RUN):
            # The speed may have been gained just before, while it was still too low to count.
            first = run.start
            while first > max(0, run.start - 10) and calm[first - 1]:
                first -= 1
            gained = _has_accelerated(speeds[first : run.stop].clip(0), model)
            evidence[run] = gained or _has_kept_speed(binned.times[run], speeds[run], model)

    found = np.zeros(len(evidence), bool)
    if not evidence.any():
        return found
    for run in binned.runs(
        binned.bridged(model.unexplained | evidence, _BY_CHANCE), LEAST_EVIDENCE
    ):
        found[run] = binned.widths[run] @ evidence[run] > LEAST_EVIDENCE - 1e-3
    return found


def _has_accelerated(speeds: Array, model: CoarseModel) -> bool:
    """Whether the speed rises, which momentum alone cannot cause, however weak the brakes."""
    rise = np.max(speeds - np.minimum.accumulate(speeds))
    return bool(rise > max(3 * model.still, 0.15 * model.top))


def _has_kept_speed(times: Array, speeds: Array, model: CoarseModel) -> bool:
    """Whether the speed stays up for longer than the robot's lag, and is not seen to fall."""
    half = len(speeds) // 2
    if not half or times[-1] - times[0] < 2 * model.lag:
        return False
    fall = np.median(speeds[:half]) - np.median(speeds[-half:])
    return bool(fall < _LEAST_BRAKING * speeds[0] * (times[-1] - times[0]) / 2)
