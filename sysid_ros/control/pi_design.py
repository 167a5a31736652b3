"""PI gains for a velocity loop round an identified axis, with its stability margins."""

import math
from typing import NamedTuple

import numpy as np

from sysid_ros.motion.calibration import AxisCalibration

PERIOD = 0.02  # s; the slowest loop that the margins allow for
_SLOWNESS = 3.0  # the loop's time scale in dead times
_MOST_GAIN = 2.0  # round the loop; more would pass the noise on to the wheels
_GAIN_MARGIN, _PHASE_MARGIN = 3.0, 60.0
_FREQUENCIES = np.geomspace(1e-3, 1e3, 6000)  # rad/s


class PIDesign(NamedTuple):
    """Command = `kp` * error + `ki` * its integral. The margins are a factor and degrees."""

    kp: float
    ki: float
    gain_margin: float
    phase_margin: float


def design_pi(axis: AxisCalibration) -> PIDesign | None:
    """Cancel the lag, and slow the loop until its margins hold at each end of the intervals.

    Return None if an interval is open.
    """
    gain, lag, delay = axis.steady_gain, axis.time_constant, axis.delay
    if not math.isfinite(gain.high + lag.high + delay.high):
        return None
    effects = axis.model.effects
    dead = delay.high + PERIOD + effects.get('rolling-mean', 0.0) / 2
    lags = (max(lag.low, 0.0), lag.high, effects.get('brake-lag', lag.value))
    top = gain.high * max(effects.get('reverse', 1.0), 1.0) * max(effects.get('curve', 1.0), 1.0)
    s = 1j * _FREQUENCIES
    inertia = (s / effects.get('second-lag', math.inf)) ** 2
    ki = min(1 / (_SLOWNESS * dead), _MOST_GAIN / lag.value) / gain.value
    while True:
        loops = (top * ki * (1 + lag.value * s) / s / (1 + one * s + inertia) for one in lags)
        margins = np.min([_margins(loop, dead) for loop in loops], axis=0)
        if margins[0] >= _GAIN_MARGIN and margins[1] >= _PHASE_MARGIN:
            return PIDesign(ki * lag.value, ki, *margins.tolist())
        ki *= 0.9


def _margins(loop: np.ndarray, dead: float) -> tuple[float, float]:
    """Return the gain margin, and the phase margin in degrees, of a response with a dead time."""
    size, phase = np.abs(loop), np.unwrap(np.angle(loop)) - dead * _FREQUENCIES
    least_phase = phase[size >= 1].min(initial=-math.pi / 2)
    return 1 / size[phase <= -math.pi].max(), 180 + math.degrees(least_phase)
