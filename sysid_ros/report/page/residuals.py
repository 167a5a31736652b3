"""Charts of a model's residuals: against velocity, command and time, and their autocorrelation."""

import math
from collections.abc import Iterator

import numpy as np

from sysid_ros.data.log import Array
from sysid_ros.identify import autocorrelation
from sysid_ros.motion.estimation.objective import WHITE_LAGS, WHITE_LIMIT, AxisFit
from sysid_ros.report.page import chart as styles
from sysid_ros.report.page.chart import Chart, Panel, PlotSeries
from sysid_ros.report.page.decimation import bin_indices, random_sample
from sysid_ros.report.page.section import Section

_BINS = 16
_FEWEST = 5  # samples in a bin


def residuals(section: Section) -> Iterator[Chart]:
    """Yield the free run's errors against velocity, command and time, and the autocorrelation."""
    if not section.evidence:
        return
    series, errors = section.evidence.series, section.errors
    for name, label, values, caption in (
        (
            'velocity',
            # The measured velocity holds the error itself, and would show a false slope.
            f'predicted velocity, {section.unit}',
            series.values - errors,
            'The mean should stay at zero. A bend points to friction or a speed limit.',
        ),
        (
            'command',
            f'command, {section.command_unit}',
            series.commands(section.model.delay),
            'A kink near zero points to a dead-band, and a tilt on one side to a weaker reverse.',
        ),
        (
            'time',
            'time, s',
            series.times,
            'A drift or a burst means that the robot, its load or the floor changed.',
        ),
    ):
        curves = [
            PlotSeries(styles.CLOUD, 'samples', *random_sample(values, errors)),
            PlotSeries(styles.MODEL, 'local mean', *_binned_means(values, errors)),
        ]
        panel = Panel(f'measured − predicted, {section.unit}', curves)
        yield Chart(f'Residuals against {name}', caption, label, [panel])
    yield _autocorrelation(section.evidence.predictive)


def _binned_means(x: Array, y: Array) -> tuple[Array, Array]:
    """Return the means of all the samples, in even bins of x."""
    known = np.isfinite(x) & np.isfinite(y)
    x, y = x[known], y[known]
    if not len(x):
        return x, y
    bins = bin_indices(x, _BINS)
    counts = np.bincount(bins)
    full = counts >= _FEWEST
    return np.bincount(bins, x)[full] / counts[full], np.bincount(bins, y)[full] / counts[full]


def _autocorrelation(fit: AxisFit) -> Chart:
    errors = fit.residuals[~fit.series.is_start]
    values = autocorrelation(errors[np.isfinite(errors)], WHITE_LAGS)
    lags: Array = np.arange(1.0, WHITE_LAGS + 1, dtype=np.float64) * fit.series.step
    limit = np.full(2, WHITE_LIMIT / math.sqrt(len(fit.series)))
    curves = [
        PlotSeries(styles.STEMS, 'prediction errors', lags, values),
        PlotSeries(
            styles.BAND, 'what chance gives', np.array((0, lags[-1] + lags[0])), -limit, limit
        ),
    ]
    caption = 'Bars inside the band mean that only noise is left from one sample to the next.'
    return Chart('Autocorrelation', caption, 'lag, s', [Panel('correlation, −1 to 1', curves)])
