"""Builds the report.html that compares a fleet's logs."""

import math

import numpy as np

from sysid_ros.report import fleet as sentences
from sysid_ros.report.page.chart import (
    BAND,
    COMMAND,
    FLOOR,
    MODEL,
    Chart,
    LineStyle,
    Panel,
    PlotSeries,
)
from sysid_ros.report.page.environment import environment
from sysid_ros.report.summary import Document

_APART = LineStyle('dots', COMMAND.colour, 10.0)
_INTERVAL = LineStyle('line', MODEL.colour, 1.0)


def render_fleet(fleet: Document) -> str:
    """Return the whole of a fleet's report.html."""
    charts = [_chart(fleet, *column) for column in sentences.columns(fleet)]
    return (
        environment()
        .get_template('fleet.html')
        .render(fleet=fleet, sentences=sentences, charts=charts)
    )


def _chart(fleet: Document, axis: str, key: str) -> Chart:
    rows = [
        (
            number,
            one['value'],
            one['low'] or 0.0,
            one['high'] or math.inf,
            sentences.is_apart(log, axis, key),
        )
        for number, log in enumerate(fleet['logs'], 1)
        if (one := sentences.estimate_of(log, axis, key))
    ]
    x, values, low, high, apart = np.array(rows, float).T
    ends, curves = np.array([0.5, len(fleet['logs']) + 0.5]), []
    # One wide interval must not flatten all the others.
    margin = max(0.12 * np.ptp(values), 1.2 * np.median(values - low), 0.07 * np.median(values))
    limits = max(0.0, values.min() - margin), values.max() + margin
    if found := fleet['axes'][axis][key]:
        bottom, top = (np.full(2, np.clip(found[end], *limits)) for end in ('low', 'high'))
        curves.append(PlotSeries(BAND, 'not apart', ends, bottom, top))
        curves.append(PlotSeries(FLOOR, 'typical', ends, np.full(2, found['centre'])))
    bars = np.column_stack((low, high, np.full(len(x), np.nan))).clip(*limits)
    curves.append(PlotSeries(_INTERVAL, '', np.repeat(x, 3), bars.ravel()))
    dots = LineStyle('dots', MODEL.colour, 6.0 if len(x) < 50 else 3.5)
    curves.append(PlotSeries(dots, 'robot', x[apart == 0], values[apart == 0]))
    if apart.any():
        curves.append(PlotSeries(_APART, 'apart', x[apart > 0], values[apart > 0]))
    return Chart(
        f'{key.replace("_", " ").capitalize()} of {axis}',
        'Each line is a 95 % interval. A robot outside the band stands apart, unless its own '
        'interval is too wide to tell.',
        'number of the log',
        [Panel(sentences.QUANTITIES[key], curves, limits)],
    )
