"""Charts of how well the parameters are known, and over what range."""

import math
from collections.abc import Iterator

import numpy as np

from sysid_ros.bases.wording import rate_unit
from sysid_ros.data.estimate import Estimate
from sysid_ros.data.log import Array
from sysid_ros.motion.estimation.series import Series
from sysid_ros.motion.result.estimates import ACCELERATION_SPAN
from sysid_ros.motion.tracking import Tracker, pooled
from sysid_ros.report.page import chart as styles
from sysid_ros.report.page.chart import Chart, Panel, PlotSeries
from sysid_ros.report.page.decimation import grid_sample
from sysid_ros.report.page.section import Section

_RADIUS = math.sqrt(-2 * math.log(0.05))  # standard deviations that hold 95 % in two dimensions
_MOST_TRACKED = 15_000  # samples
_POINTS = 60


def convergence(section: Section) -> Iterator[Chart]:
    """Yield the recursive estimate against time, from the first command on."""
    if not section.evidence:
        return
    series, result = section.evidence.fit.series, section.result
    times = np.sort(series.times[series.commands() != 0], kind='stable')
    if not len(times):
        return
    end = series.times.max() if len(times) <= _MOST_TRACKED else times[_MOST_TRACKED]
    instants = np.linspace(times[0], end, _POINTS + 1)[1:]
    gains, responses = _replay(series, instants, section.fitted.options.forgetting)
    if not np.isfinite(gains).any():
        return
    caption = 'It should level off. A wandering line means too little driving, or a changing robot.'
    if result.structure != 'first-order':
        caption += ' It knows no effects, so it may settle beside the result.'
    if end < series.times.max():
        caption += ' Only the start of the log is shown.'
    panels = [
        _convergence_panel(_gain_label(section), instants, gains, result.steady_gain),
        _convergence_panel('response time, s', instants, responses, result.response_time),
    ]
    yield Chart('The recursive estimate settling', caption, 'time, s', panels)


def _replay(series: Series, instants: Array, forgetting: float) -> tuple[Array, Array]:
    """Return steady gain and response time as the live estimator had them at each moment."""
    trackers = {segment.axis: Tracker(forgetting) for segment in series.segments}
    segments = [segment for segment in series.segments if segment.times[0] <= instants[-1]]
    found = np.full((2, len(instants)), np.nan)
    for index, (since, until) in enumerate(zip((-np.inf, *instants), instants, strict=False)):
        for segment in segments:
            if segment.times[-1] <= since or segment.times[0] > until:
                continue
            begun = segment.times[0] <= since
            if not begun:
                trackers[segment.axis].restart()
            span, commands = (since if begun else -np.inf, until), segment.commands
            sent = slice(*np.searchsorted(commands.times, span, 'right'))
            seen = segment.select(slice(*np.searchsorted(segment.times, span, 'right')))
            seen = seen.select(slice(-_MOST_TRACKED, None))  # of a long rest before any command
            trackers[segment.axis].update(
                commands.times[sent], commands.levels[sent], seen.centres, seen.values
            )
        if now := pooled(trackers.values()):
            found[:, index] = now.model.steady_gain, now.model.response_time
    return found[0], found[1]


def _convergence_panel(label: str, times: Array, values: Array, final: Estimate) -> Panel:
    """Return one parameter's panel. The first estimates can be wild, and do not set the scale."""
    curves, known = (
        [PlotSeries(styles.MODEL, 'recursive', times, values)],
        values[np.isfinite(values)],
    )
    inside = [*known[len(known) // 10 :]]
    if math.isfinite(final.value):
        ends, one = times[[0, -1]], np.ones(2)
        curves.append(PlotSeries(styles.FLOOR, 'result', ends, one * final.value))
        inside.append(final.value)
        if math.isfinite(final.high - final.low):
            curves.append(
                PlotSeries(styles.BAND, 'its interval', ends, one * final.low, one * final.high)
            )
            inside += [final.low, final.high]
    low, high = min(inside), max(inside)
    margin = max(0.25 * (high - low), 0.03 * abs(high), 1e-9)
    return Panel(label, curves, (low - margin, high + margin))


def ellipse(section: Section) -> Iterator[Chart]:
    """Yield the joint 95 % confidence region of steady gain and time constant."""
    result = section.result
    if not result.covariance:
        return
    order = [result.covariance.parameters.index(one) for one in ('steady_gain', 'time_constant')]
    matrix = np.array(result.covariance.matrix)[np.ix_(order, order)]
    if not np.isfinite(matrix).all():
        return
    variances, directions = np.linalg.eigh(matrix)
    angles = np.linspace(0, 2 * math.pi, 97)
    circle = _RADIUS * np.array((np.cos(angles), np.sin(angles)))
    gains, lags = directions * np.sqrt(variances.clip(min=0)) @ circle
    gain, lag = result.steady_gain, result.time_constant
    cross = np.array(
        (
            (lag.low, lag.high, math.nan, lag.value, lag.value),
            (gain.value, gain.value, math.nan, gain.low, gain.high),
        )
    )
    across, up = np.where(np.isfinite(cross), cross, np.nan)
    curves = [
        PlotSeries(styles.CURVE, '95 % region', (lag.value + lags).clip(min=0), gain.value + gains),
        PlotSeries(styles.BOUNDS, 'each interval', across, up),
        PlotSeries(styles.POINT, 'result', np.array([lag.value]), np.array([gain.value])),
    ]
    caption = (
        'Any pair inside fits the data. A thin, slanted shape means that the data can hardly tell '
        'one from the other.'
    )
    panel = Panel(_gain_label(section), curves)
    yield Chart('Steady gain and time constant together', caption, 'time constant, s', [panel])


def _gain_label(section: Section) -> str:
    unit = 'a ratio' if section.command_unit == section.unit else f'{section.unit} per command'
    return f'steady gain, {unit}'


def envelope(section: Section) -> Iterator[Chart]:
    """Yield the speeds and accelerations that the model was tested at."""
    tested = section.result.envelope
    if not (section.result.accepted and section.evidence and tested and tested.acceleration):
        return
    series = section.evidence.series
    speeds, run = series.values - section.errors, np.cumsum(series.is_start)
    length = max(1, round(ACCELERATION_SPAN / series.step))
    first = np.flatnonzero(run[length:] == run[: max(0, len(run) - length)])
    last = first + length
    rates = (speeds[last] - speeds[first]) / (series.times[last] - series.times[first])
    speed, rate, command = tested.speed, tested.acceleration, tested.command
    curves = [
        PlotSeries(
            styles.CLOUD, 'driven, by the model', *grid_sample(speeds[first + length // 2], rates)
        ),
        PlotSeries(
            styles.BOUNDS,
            'envelope',
            np.array((speed.low, speed.high, speed.high, speed.low, speed.low)),
            np.array((rate.low, rate.low, rate.high, rate.high, rate.low)),
        ),
    ]
    caption = (
        f'Outside the box the model is a guess. Commands ran from {command.low:.3g} to '
        f'{command.high:.3g} {section.command_unit}. The edges were reached, and are not limits.'
    )
    panel = Panel(
        f'acceleration, {" or ".join(map(rate_unit, section.unit.split(" or ")))}', curves
    )
    yield Chart('The tested envelope', caption, f'velocity, {section.unit}', [panel])
