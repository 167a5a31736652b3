"""Line search for a threshold on the command, such as the edge of a dead-band.

The cost changes only where the threshold passes the size of some command, so it has no gradient.
"""

from bisect import bisect_left
from functools import cache

import numpy as np

from sysid_ros.data.arrays import residual
from sysid_ros.data.log import Array
from sysid_ros.effects import EFFECTS
from sysid_ros.motion.estimation.objective import CORE, AxisFit

_PROBES = 9


def search_deadband(fit: AxisFit, rival: float = 0.0) -> AxisFit:
    """Return the fit with each threshold between the two command sizes that suit it best.

    On many samples, it is enough to know how the cost compares with that of a `rival`.
    """
    for index, name in enumerate(fit.effects, CORE):
        if EFFECTS[name].is_threshold:
            moved = fit.with_parameter(index, _best_edge(fit, index, rival)).optimised(rival=rival)
            fit = moved if moved.cost <= fit.cost else fit
    return fit


def edge_range(fit: AxisFit, index: int, rise: float) -> tuple[float, float]:
    """Return the range of threshold `theta[index]` over which the cost rises by under `rise`."""
    sizes, edge = fit.series.command_sizes(), float(fit.theta[index])
    edges, limit = _midpoints(sizes), _cost(fit, index, edge) + rise
    own = min(int(np.searchsorted(sizes, edge)) - 1, len(edges) - 1)
    below, above = (
        bisect_left(side, True, key=lambda place: _cost(fit, index, float(edges[place])) > limit)
        for side in (range(own - 1, -1, -1), range(own + 1, len(edges)))
    )
    return float(sizes[own - below]), float(sizes[own + above + 1])


def _best_edge(fit: AxisFit, index: int, rival: float) -> float:
    edges = _midpoints(fit.series.command_sizes())
    low, high = 0, len(edges) - 1
    cost = cache(lambda place: fit.with_parameter(index, float(edges[place])).cost)
    while True:
        probes = np.unique(np.linspace(low, high, _PROBES).round().astype(int)).tolist()
        if high - low < _PROBES:
            return float(min(edges[probes], key=lambda edge: _cost(fit, index, edge)))
        # `_cost` holds only near the fit. By it, a threshold above all commands would seem good.
        costs = [cost(place) for place in probes]
        best = int(np.argmin(costs))
        around = slice(max(best - 1, 0), best + 2)
        if max(costs[around]) - costs[best] < fit.negligible(rival):
            return float(edges[probes[best]])
        low, *_, high = probes[around]


def _midpoints(sizes: Array) -> Array:
    return (sizes[:-1] + sizes[1:]) / 2


def _cost(fit: AxisFit, index: int, edge: float) -> float:
    """Return the cost at this threshold, had the other parameters followed it."""
    left = residual(fit.jacobian, fit.with_parameter(index, edge).residuals)
    return float(left @ left)
