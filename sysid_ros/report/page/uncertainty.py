"""Charts of how well the parameters are known, and over what range."""

import math
from collections.abc import Iterator

import numpy as np

from sysid_ros.data.log import Array
from sysid_ros.motion.estimation.series import Series
from sysid_ros.motion.result.estimates import ACCELERATION_SPAN, Estimate
from sysid_ros.motion.tracking import Tracker, pooled
from sysid_ros.report.page import chart as pens
from sysid_ros.report.page.chart import Chart, Panel, PlotSeries
from sysid_ros.report.page.decimation import grid_sample
from sysid_ros.report.page.section import Section

_RADIUS = math.sqrt(-2 * math.log(0.05))  # standard deviations that hold 95 % in two dimensions
_MOST_TRACKED = 15_000  # samples
_READINGS = 60


def convergence(subject: Section) -> Iterator[Chart]:
    """Yield the recursive estimate against time, from the first command on."""
    if not subject.evidence:
        return
    series, result = subject.evidence.fit.series, subject.result
    times = np.sort(series.times[series.commands() != 0], kind='stable')
    if not len(times):
        return
    end = series.times.max() if len(times) <= _MOST_TRACKED else times[_MOST_TRACKED]
    moments = np.linspace(times[0], end, _READINGS + 1)[1:]
    gains, responses = _replay(series, moments, subject.examination.options.forgetting)
    if not np.isfinite(gains).any():
        return
    reading = 'It should level off. A wandering line means too little driving, or a changing robot.'
    if result.structure != 'first-order':
        reading += ' It knows no effects, so it may settle beside the result.'
    if end < series.times.max():
        reading += ' Only the start of the log is shown.'
    ratio = 'a ratio' if subject.command_unit == subject.unit else f'{subject.unit} per command'
    panels = [
        _settled(f'steady gain, {ratio}', moments, gains, result.steady_gain),
        _settled('response time, s', moments, responses, result.response_time),
    ]
    yield Chart('The recursive estimate settling', reading, 'time, s', panels)


def _replay(series: Series, moments: Array, forgetting: float) -> tuple[Array, Array]:
    """Return steady gain and response time as the live estimator had them at each moment."""
    trackers = {piece.axis: Tracker(forgetting) for piece in series.pieces}
    pieces = [piece for piece in series.pieces if piece.times[0] <= moments[-1]]
    found = np.full((2, len(moments)), np.nan)
    for index, (since, until) in enumerate(zip((-np.inf, *moments), moments, strict=False)):
        for piece in pieces:
            if piece.times[-1] <= since or piece.times[0] > until:
                continue
            begun = piece.times[0] <= since
            if not begun:
                trackers[piece.axis].restart()
            span, commands = (since if begun else -np.inf, until), piece.commands
            sent = slice(*np.searchsorted(commands.times, span, 'right'))
            seen = piece.select(slice(*np.searchsorted(piece.times, span, 'right')))
            seen = seen.select(slice(-_MOST_TRACKED, None))  # of a long rest before any command
            trackers[piece.axis].update(
                commands.times[sent], commands.levels[sent], seen.centres, seen.values
            )
        if now := pooled(trackers.values()):
            found[:, index] = now.model.steady_gain, now.model.response_time
    return found[0], found[1]


def _settled(label: str, times: Array, values: Array, final: Estimate) -> Panel:
    """The first guesses can be wild, and do not set the scale."""
    marks, known = [PlotSeries(pens.MODEL, 'recursive', times, values)], values[np.isfinite(values)]
    inside = [*known[len(known) // 10 :]]
    if math.isfinite(final.value):
        ends, one = times[[0, -1]], np.ones(2)
        marks.append(PlotSeries(pens.FLOOR, 'result', ends, one * final.value))
        inside.append(final.value)
        if math.isfinite(final.high - final.low):
            marks.append(
                PlotSeries(pens.BAND, 'its interval', ends, one * final.low, one * final.high)
            )
            inside += [final.low, final.high]
    low, high = min(inside), max(inside)
    margin = max(0.25 * (high - low), 0.03 * abs(high), 1e-9)
    return Panel(label, marks, (low - margin, high + margin))


def ellipse(subject: Section) -> Iterator[Chart]:
    """Yield the joint 95 % region of gain and drag."""
    result = subject.result
    if not result.covariance:
        return
    order = [result.covariance.parameters.index(one) for one in ('steady_gain', 'time_constant')]
    matrix = np.array(result.covariance.matrix)[np.ix_(order, order)]
    if not np.isfinite(matrix).all():
        return
    # The ellipse is that of steady gain and time constant, carried over point by point.
    variances, directions = np.linalg.eigh(matrix)
    angles = np.linspace(0, 2 * math.pi, 97)
    circle = _RADIUS * np.array((np.cos(angles), np.sin(angles)))
    steady, lag = directions * np.sqrt(variances.clip(min=0)) @ circle
    steady, lag = steady + result.steady_gain.value, lag + result.time_constant.value
    drags = -np.expm1(-result.dt / lag.clip(min=1e-9)) / result.dt
    gain, drag = result.gain, result.drag
    cross = np.array(
        (
            (drag.low, drag.high, math.nan, drag.value, drag.value),
            (gain.value, gain.value, math.nan, gain.low, gain.high),
        )
    )
    across, up = np.where(np.isfinite(cross), cross, np.nan)
    marks = [
        PlotSeries(pens.CURVE, '95 % region', drags, steady * drags),
        PlotSeries(pens.BOUNDS, 'each interval', across, up),
        PlotSeries(pens.POINT, 'result', np.array([drag.value]), np.array([gain.value])),
    ]
    reading = (
        'Any pair inside fits the data. A thin, slanted shape means that their ratio, the steady '
        'gain, is known better than either.'
    )
    step = f'at dt {result.dt:g} s'
    unit = '1/s' if subject.command_unit == subject.unit else f'{subject.unit}² per command'
    panel = Panel(f'gain {step}, {unit}', marks)
    yield Chart('Gain and drag together', reading, f'drag {step}, 1/s', [panel])


def envelope(subject: Section) -> Iterator[Chart]:
    """Yield the speeds and accelerations that the model was tested at."""
    tested = subject.result.envelope
    if not (subject.result.accepted and subject.evidence and tested and tested.acceleration):
        return
    series = subject.evidence.series
    speeds, run = series.values - subject.errors, np.cumsum(series.fresh)
    length = max(1, round(ACCELERATION_SPAN / series.step))
    first = np.flatnonzero(run[length:] == run[: max(0, len(run) - length)])
    last = first + length
    rates = (speeds[last] - speeds[first]) / (series.times[last] - series.times[first])
    speed, rate, command = tested.speed, tested.acceleration, tested.command
    marks = [
        PlotSeries(
            pens.CLOUD, 'driven, by the model', *grid_sample(speeds[first + length // 2], rates)
        ),
        PlotSeries(
            pens.BOUNDS,
            'envelope',
            np.array((speed.low, speed.high, speed.high, speed.low, speed.low)),
            np.array((rate.low, rate.low, rate.high, rate.high, rate.low)),
        ),
    ]
    reading = (
        f'Outside the box the model is a guess. Commands ran from {command.low:.3g} to '
        f'{command.high:.3g} {subject.command_unit}. The edges were reached, and are not limits.'
    )
    panel = Panel(f'acceleration, {subject.unit.replace("/s", "/s²")}', marks)
    yield Chart('The tested envelope', reading, f'velocity, {subject.unit}', [panel])
