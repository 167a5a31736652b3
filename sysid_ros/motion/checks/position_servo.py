"""Detection of a position servo, whose velocity follows the changes of its command."""

import numpy as np

from sysid_ros.motion.estimation.excerpt import excerpt
from sysid_ros.motion.estimation.series import Series

_LAGS = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0)
_DELAYS = (0.0, 0.03, 0.06, 0.1, 0.2, 0.4)


def explained_as_servo(series: Series) -> float:
    """Return the share of the velocity's variance that a position servo would explain.

    Such a velocity is the difference of two lags of the command.
    """
    series, best = excerpt(series), 0.0
    values = series.values - series.values.mean()
    for delay in _DELAYS:
        lagged = [
            np.concatenate([p.commands.lagged(lag, p.centres - delay) for p in series.segments])
            for lag in _LAGS
        ]
        for quick in range(len(_LAGS)):
            for slow in lagged[quick + 1 :]:
                speed = lagged[quick] - slow
                if (along := float(speed @ values)) > 0:
                    best = max(best, along**2 / float(speed @ speed))
    return best / float(values @ values or 1.0)
