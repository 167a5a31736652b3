"""The edge of a `deadband`. The cost changes only where it passes the size of some command."""

from bisect import bisect_left

import numpy as np

from sysid_ros.data.arrays import residual
from sysid_ros.data.log import Array
from sysid_ros.motion.estimation.objective import CORE, AxisFit
from sysid_ros.motion.estimation.series import Series

_PROBES = 9


def command_sizes(series: Series) -> Array:
    """Return zero, and the different sizes of the commands, in order."""
    return np.unique(np.abs(np.append(series.join(lambda piece: piece.commands.levels), 0.0)))


def search_deadband(fit: AxisFit) -> AxisFit:
    """Return the fit with its dead-band between the two commands that suit it best."""
    if 'deadband' not in fit.effects:
        return fit
    edges = _middles(command_sizes(fit.series))
    low, high = 0, len(edges) - 1
    while True:
        probes = np.unique(np.linspace(low, high, _PROBES).round().astype(int)).tolist()
        best = int(np.argmin([_cost(fit, edges[index]) for index in probes]))
        if high - low < _PROBES:
            break
        low, high = probes[max(best - 1, 0)], probes[min(best + 1, len(probes) - 1)]
    moved = _with_edge(fit, edges[probes[best]]).optimised()
    return moved if moved.cost <= fit.cost else fit


def edge_range(fit: AxisFit, rise: float) -> tuple[float, float]:
    """Return the range of the dead-band over which the cost rises by less than `rise`."""
    sizes, edge = command_sizes(fit.series), fit.model.effects['deadband']
    edges, limit = _middles(sizes), _cost(fit, edge) + rise
    own = min(int(np.searchsorted(sizes, edge)) - 1, len(edges) - 1)
    below, above = (
        bisect_left(side, True, key=lambda index: _cost(fit, float(edges[index])) > limit)
        for side in (range(own - 1, -1, -1), range(own + 1, len(edges)))
    )
    return float(sizes[own - below]), float(sizes[own + above + 1])


def _middles(sizes: Array) -> Array:
    return (sizes[:-1] + sizes[1:]) / 2


def _with_edge(fit: AxisFit, edge: float) -> AxisFit:
    return fit.moved(CORE + fit.effects.index('deadband'), edge)


def _cost(fit: AxisFit, edge: float) -> float:
    """Return the cost at this edge, had the other parameters followed it."""
    left = residual(fit.slopes, _with_edge(fit, edge).residuals)
    return float(left @ left)
