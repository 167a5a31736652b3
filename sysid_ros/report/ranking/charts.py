"""The charts of a ranking. They call signals by number: no text from a log is drawn."""

from collections.abc import Iterator

import numpy as np

from sysid_ros import identify
from sysid_ros.bases import UNITS
from sysid_ros.data.log import Array
from sysid_ros.errors import InputError
from sysid_ros.identify.nonparametric.frequency import FrequencyResponse
from sysid_ros.motion.model import AxisModel
from sysid_ros.report.page import chart as styles
from sysid_ros.report.page.chart import Chart, Panel, PlotSeries
from sysid_ros.report.ranking.records import MethodResult, Ranking, Split

_MOST = 3  # inputs, outputs and linear models that are drawn
_STYLES = (styles.MODEL, styles.COMMAND, styles.FLOOR)
_LONGEST = 3000  # samples of a step response
_VALUES = 15


def held_out(ranking: Ranking) -> Chart | None:
    """Return the chart of the best free runs on the held-out data, if any model has one."""
    split, shown = ranking.split, ranking.scored[:1]
    if split is None or not shown:
        return None
    physical = ranking.physical if ranking.physical is not shown[0] else None
    shown += [physical] if physical else ranking.scored[1:2]

    def with_gaps(values: Array) -> Array:
        return np.insert(values, split.breaks, np.nan)

    times, panels = np.insert(split.times, split.breaks, split.times[list(split.breaks)]), []
    for row, measured in enumerate(split.measured.T[:_MOST]):
        series = [PlotSeries(styles.MEASURED, 'measured', times, with_gaps(measured))]
        for entry, style in zip(shown, _STYLES, strict=False):
            assert entry.run is not None
            series.append(PlotSeries(style, entry.method, times, with_gaps(entry.run[:, row])))
        room = 0.2 * float(np.ptp(measured))
        label = f'velocity, {UNITS[ranking.axis]}' if ranking.axis else _output_label(ranking, row)
        panels.append(Panel(label, series, (measured.min() - room, measured.max() + room)))
    caption = 'The models get only the inputs here. No fit and no choice of order saw these data.'
    return Chart('Free run on held-out data', caption, _time_label(split), panels, wide=True)


def responses(ranking: Ranking) -> Iterator[Chart]:
    """Yield the step and frequency responses to each input, and the singular values."""
    split = ranking.split
    if split is None:
        return
    linear = [
        (entry, entry.model)
        for entry in ranking.scored
        if isinstance(entry.model, identify.LinearModel)
    ][:_MOST]
    try:
        measured = identify.frequency_response(split.u, split.y, dt=split.step)
    except InputError:
        measured = None
    for source in range(min(len(ranking.inputs), _MOST)):
        name = f' to input {source + 1}' if len(ranking.inputs) > 1 else ''
        if linear:
            yield _step(ranking, split, linear, source, name)
        for row in range(min(len(ranking.outputs), _MOST)) if linear else ():
            yield _frequency(ranking, split, linear, measured, (row, source), name)
    for entry in ranking.entries:
        if isinstance(entry.model, identify.StateSpace) and entry.method in ('n4sid', 'moesp'):
            yield _singular_values(entry.method, entry.model)
            break


Linear = list[tuple[MethodResult, identify.LinearModel]]


def _step(ranking: Ranking, split: Split, linear: Linear, source: int, name: str) -> Chart:
    longest = min(_LONGEST, max(map(len, split.y)))
    steps = [model.step_response(longest)[:, :, source] for _, model in linear]
    away = (np.abs(steps[0] - steps[0][-1]) > 0.02 * np.abs(steps[0]).max(axis=0)).any(axis=1)
    samples = min(longest, max(12, 2 * int(np.flatnonzero(away).max(initial=0))))
    times, panels = np.linspace(0, (samples - 1) * (split.step or 1.0), samples), []
    caption = 'The best linear models, after the input steps from 0 to 1. Trust what they share.'
    for row in range(min(len(ranking.outputs), _MOST)):
        series = [
            PlotSeries(style, entry.method, times, _bounded(step[:samples, row]))
            for (entry, _), step, style in zip(linear, steps, _STYLES, strict=False)
        ]
        if ranking.physical and isinstance(model := ranking.physical.model, AxisModel):
            commands = np.concatenate(split.u)
            size = float(np.sqrt(np.mean(commands[commands != 0] ** 2)))
            run = model.simulate([0.0], [size], times) / size
            series.append(PlotSeries(styles.NOMINAL, 'physical', times, run))
            caption += f' The physical model is scaled from a typical step, of {size:.2g}.'
        panels.append(Panel(f'{_output_label(ranking, row)} per unit of input', series))
    return Chart(f'Step response{name}', caption, _time_label(split), panels)


def _frequency(
    ranking: Ranking,
    split: Split,
    linear: Linear,
    measured: FrequencyResponse | None,
    path: tuple[int, int],
    name: str,
) -> Chart:
    lowest = min(0.05, 2 / max(map(len, split.y)))
    frequencies = np.geomspace(lowest, 0.5, 200) / (split.step or 1.0)
    x, gains, phases, pick = np.log10(frequencies), [], [], (slice(None), *path)
    for (entry, model), style in zip(linear, _STYLES, strict=False):
        response = model.frequency_response(frequencies)[pick]
        gains.append(PlotSeries(style, entry.method, x, _decibels(np.abs(response))))
        phases.append(
            PlotSeries(style, '', x, np.degrees(np.unwrap(np.nan_to_num(np.angle(response)))))
        )
    top = float(np.nanmax(gains[0].y))
    limits = (max(top - 70, float(np.nanmin(gains[0].y))) - 8, top + 8)
    caption = 'The best linear models.'
    if measured is not None:
        at, found = np.log10(measured.frequencies), measured.response[pick]
        low, high = (np.clip(_decibels(end[pick]), *limits) for end in measured.gain_band)
        sure = np.where(measured.phase_error[pick] < 1, 1.0, np.nan)
        # A measured phase is known only up to whole turns: take the turn nearest the model's.
        near = np.interp(at, x, phases[0].y)
        turned = near + (np.degrees(np.angle(found)) - near + 180) % 360 - 180
        gains.append(
            PlotSeries(styles.BAND, '95 % band', at, np.nan_to_num(low, nan=limits[0]), high)
        )
        gains.insert(0, PlotSeries(styles.CLOUD, 'measured', at, _decibels(np.abs(found)) * sure))
        phases.insert(0, PlotSeries(styles.CLOUD, '', at, turned * sure))
        caption += ' Where the band is wide, the data say little. It holds only without feedback.'
    of = f' of output {path[0] + 1}' if len(ranking.outputs) > 1 else ''
    unit = 'Hz' if split.step else 'cycles per row'
    panels = [Panel('gain, dB', gains, limits), Panel('phase, degrees', phases)]
    return Chart(f'Frequency response{of}{name}', caption, f'log₁₀ of frequency in {unit}', panels)


def _singular_values(method: str, model: identify.StateSpace) -> Chart:
    assert model.singular_values is not None
    values = np.log10(np.maximum(model.singular_values[: max(_VALUES, model.states + 3)], 1e-16))
    order, kept = np.arange(1.0, len(values) + 1), model.states
    series = [
        PlotSeries(styles.CURVE, '', order, values),
        PlotSeries(styles.POINT, f'kept by {method}', order[:kept], values[:kept]),
        PlotSeries(styles.BOUNDS, 'noise', order[[0, -1]], np.zeros(2)),
    ]
    caption = (
        'Each value above the noise is one state that the data show. A delay takes states too.'
    )
    return Chart('Singular values', caption, 'state', [Panel('log₁₀ of singular value', series)])


def _output_label(ranking: Ranking, row: int) -> str:
    if ranking.axis:
        return 'velocity'
    return f'output {row + 1}' if len(ranking.outputs) > 1 else 'output'


def _time_label(split: Split) -> str:
    return 'time, s' if split.step else 'row'


def _bounded(values: Array) -> Array:
    return np.where(np.abs(values) < 1e100, values, np.nan)


def _decibels(gain: Array) -> Array:
    return np.asarray(20 * np.log10(np.clip(gain, 1e-100, 1e100)))
