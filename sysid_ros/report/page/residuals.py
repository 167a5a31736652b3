"""Charts of what a model leaves unexplained."""

import math
from collections.abc import Iterator

import numpy as np

from sysid_ros.data.log import Array
from sysid_ros.identify import autocorrelation
from sysid_ros.motion.estimation.objective import WHITE_LAGS, WHITE_LIMIT, AxisFit
from sysid_ros.report.page import chart as pens
from sysid_ros.report.page.chart import Chart, Panel, PlotSeries
from sysid_ros.report.page.decimation import binned, scattered
from sysid_ros.report.page.section import Section

_BINS = 16
_FEWEST = 5  # samples in a bin


def residuals(subject: Section) -> Iterator[Chart]:
    """Yield the free run's errors against velocity, command and time, and the autocorrelation."""
    if not subject.evidence:
        return
    series, errors = subject.evidence.series, subject.errors
    for name, label, values, reading in (
        (
            'velocity',
            # The measured velocity holds the error itself, and would show a false slope.
            f'predicted velocity, {subject.unit}',
            series.values - errors,
            'The mean should stay at zero. A bend points to friction or a speed limit.',
        ),
        (
            'command',
            f'command, {subject.command_unit}',
            series.commands(subject.model.delay),
            'A kink near zero points to a dead-band, and a tilt on one side to a weaker reverse.',
        ),
        (
            'time',
            'time, s',
            series.times,
            'A drift or a burst means that the robot, its load or the floor changed.',
        ),
    ):
        marks = [
            PlotSeries(pens.CLOUD, 'samples', *scattered(values, errors)),
            PlotSeries(pens.MODEL, 'local mean', *_means(values, errors)),
        ]
        panel = Panel(f'measured − predicted, {subject.unit}', marks)
        yield Chart(f'Residuals against {name}', reading, label, [panel])
    yield _autocorrelation(subject.evidence.predictive)


def _means(x: Array, y: Array) -> tuple[Array, Array]:
    """Return the means of all the samples, in even bins of x."""
    known = np.isfinite(x) & np.isfinite(y)
    x, y = x[known], y[known]
    if not len(x):
        return x, y
    bins = binned(x, _BINS)
    counts = np.bincount(bins)
    full = counts >= _FEWEST
    return np.bincount(bins, x)[full] / counts[full], np.bincount(bins, y)[full] / counts[full]


def _autocorrelation(fit: AxisFit) -> Chart:
    errors = fit.residuals[~fit.series.fresh]
    values = autocorrelation(errors[np.isfinite(errors)], WHITE_LAGS)
    lags: Array = np.arange(1.0, WHITE_LAGS + 1, dtype=np.float64) * fit.series.step
    limit = np.full(2, WHITE_LIMIT / math.sqrt(len(fit.series)))
    marks = [
        PlotSeries(pens.STEMS, 'prediction errors', lags, values),
        PlotSeries(
            pens.BAND, 'what chance gives', np.array((0, lags[-1] + lags[0])), -limit, limit
        ),
    ]
    reading = 'Bars inside the band mean that only noise is left from one sample to the next.'
    return Chart('Autocorrelation', reading, 'lag, s', [Panel('correlation, −1 to 1', marks)])
