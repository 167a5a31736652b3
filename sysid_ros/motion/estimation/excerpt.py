"""Shortening a long or dense series to the part on which the model's structure is chosen."""

from dataclasses import replace

import numpy as np

from sysid_ros.motion.dynamics.lag import ZeroOrderHold
from sysid_ros.motion.estimation.series import AxisSegment, Series, merged

_SPAN, _SPANS = 60.0, 10  # seconds, and how many such
_FINEST = 0.01  # seconds between samples
_LEAD = 15.0  # seconds of earlier commands, by the end of which a robot has forgotten its start


def is_long(series: Series) -> bool:
    """Return whether a series is so long that a fit should start from a fit to its excerpt."""
    return len(series) > 40_000 and len(series) * series.step > 1.5 * _SPAN * _SPANS


def decimate(series: Series) -> Series:
    """Return the series at about 100 Hz if it is much denser, and otherwise as it is."""
    size = min(int(_FINEST / series.step + 0.1), len(series) // 1000)
    if size > 1 and (
        segments := [thin for p in series.segments if (thin := _decimate_piece(p, size))]
    ):
        return replace(series, segments=tuple(segments))
    return series


def excerpt(series: Series) -> Series:
    """Return the decimated series, or the ten minutes of it in which the commands vary most."""
    series = decimate(series)
    if len(series) * series.step <= 1.5 * _SPAN * _SPANS:
        return series
    spans = []
    for segment in series.segments:
        cuts = np.flatnonzero(np.diff((segment.times - segment.times[0]) // _SPAN)) + 1
        spans += [_crop(segment, part) for part in map(slice, (0, *cuts), (*cuts, None))]
    order = np.argsort([-np.var(span.commands.at(span.times)) for span in spans], kind='stable')
    seconds = np.cumsum([len(spans[index].times) for index in order]) * series.step
    taken = np.sort(order[: np.searchsorted(seconds, _SPAN * _SPANS) + 1])
    return replace(series, segments=tuple(spans[index] for index in taken))


def _decimate_piece(segment: AxisSegment, size: int) -> AxisSegment | None:
    thin = (
        segment.select(slice(None, None, size)) if segment.begins is None else merged(segment, size)
    )
    sent = segment.commands
    if thin is None or len(sent.times) <= 2 * len(thin.times):
        return thin
    edges = np.concatenate((sent.times[:-1:size], sent.times[-1:]))
    means = np.diff(sent.integral(edges)) / np.diff(edges)
    return replace(thin, commands=ZeroOrderHold(edges, np.append(means, sent.levels[-1])))


def _crop(segment: AxisSegment, part: slice) -> AxisSegment:
    segment, sent = segment.select(part), segment.commands
    first, last = np.searchsorted(
        sent.times, (segment.times[0] - _LEAD, segment.times[-1]), 'right'
    )
    kept = slice(max(first - 1, 0), max(last, 1))
    return replace(segment, commands=ZeroOrderHold(sent.times[kept], sent.levels[kept]))
