"""A value with its confidence interval."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from sysid_ros.data.fields import DocumentReader


@dataclass(frozen=True)
class Estimate:
    """A value with its 95 % interval. An open end is infinite; an unknown value is NaN."""

    value: float
    low: float
    high: float


UNKNOWN = Estimate(math.nan, -math.inf, math.inf)


def half_width(estimate: Estimate) -> float:
    """Return half the width of the interval, which is infinite if an end is open."""
    return (estimate.high - estimate.low) / 2


def propagated(function: Callable[..., float], *estimates: Estimate) -> Estimate:
    """Return a smooth function of estimates whose errors are independent."""
    values = [one.value for one in estimates]
    value, below, above = function(*values), 0.0, 0.0
    if not all(math.isfinite(half_width(one)) for one in estimates):
        return Estimate(value, -math.inf, math.inf)
    for index, one in enumerate(estimates):
        ends = [function(*values[:index], e, *values[index + 1 :]) for e in (one.low, one.high)]
        below = math.hypot(below, max(value - min(ends), 0.0))
        above = math.hypot(above, max(max(ends) - value, 0.0))
    return Estimate(value, value - below, value + above)


def is_supported(correction: Estimate, neutral: float = 1.0) -> bool:
    """Return whether all of the interval is nearer to the estimate than to no correction."""
    midpoint = (correction.value + neutral) / 2
    return correction.low > midpoint if correction.value > neutral else correction.high < midpoint


def read_interval(parent: DocumentReader, key: str) -> Estimate:
    """Read `{value, low, high}`, in which an open end is null."""
    part = parent.section(key)
    low, high = (part.optional(end, DocumentReader.number) for end in ('low', 'high'))
    estimate = Estimate(
        part.number('value'), -math.inf if low is None else low, math.inf if high is None else high
    )
    if not estimate.low <= estimate.value <= estimate.high:
        raise parent.damaged(key, 'lies outside its own interval')
    return estimate
