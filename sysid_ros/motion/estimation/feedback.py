"""Detection of a closed loop: a controller that computed the commands from the velocity."""

import numpy as np
from scipy.special import chdtrc

from sysid_ros.data.arrays import regress, sample_rows
from sysid_ros.motion.estimation.objective import AxisFit
from sysid_ros.motion.estimation.series import SMALLEST

_PAST = 6  # samples of commands and of errors that a controller may look back on
_FEWEST = 50  # changes of the command
_SIGNIFICANCE = 1e-6
_LEAST = 0.05


def detect_feedback(fit: AxisFit) -> float | None:
    """Return the share of each command's innovation that the latest residuals explain.

    It is None unless it is significant. The model need not be a good one: errors that last, as from
    a dead-band, follow any slow command too, so only what is new in them counts.
    """
    series, v = fit.series, fit.predicted
    sent = series.join(lambda piece: piece.commands.at(piece.times - SMALLEST))
    now = series.windows(2 * _PAST) + 2 * _PAST - 1
    changes = np.abs(sent[now + 1] - sent[now])
    now, changes = now[changes > 0], changes[changes > 0]
    if len(now) < _FEWEST or fit.is_exact:
        return None
    # The largest changes are jumps of the set point, which would hide the controller's work.
    now = now[changes <= np.quantile(changes, 0.9)]
    now = now[sample_rows(len(now))]
    back = now[:, None] - np.arange(_PAST)
    errors = series.values - v
    known = np.column_stack((np.ones(len(now)), v[back], sent[back], errors[back - _PAST]))
    both = np.column_stack((known, errors[back]))
    before, after = (regress(terms, sent[now + 1])[1] for terms in (known, both))
    # Nothing is new in a command that its own past gives, as with a ramp or a sine.
    new = before > max(1e-12 * (sent @ sent), 1e-4 * np.sum((sent[now + 1] - sent[now]) ** 2))
    share = max(0.0, 1 - after / before) if new else 0.0
    p_value = chdtrc(_PAST, share * (len(now) - both.shape[1]))
    return share if p_value < _SIGNIFICANCE and share > _LEAST else None
