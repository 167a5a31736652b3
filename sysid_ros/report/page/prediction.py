"""Charts of a model on data that its fit did not see."""

from collections.abc import Iterator

import numpy as np

from sysid_ros.bases.planar import UNITS
from sysid_ros.data.log import Array
from sysid_ros.motion.estimation.series import Mask, Series
from sysid_ros.report.page import chart as pens
from sysid_ros.report.page.chart import Chart, Panel, PlotSeries
from sysid_ros.report.page.decimation import with_gaps
from sysid_ros.report.page.driving import comparable, data_alone
from sysid_ros.report.page.section import Section

_WINDOW = 30.0  # seconds in which single responses can still be told apart


def held_out(subject: Section) -> Chart | None:
    """Return measured against predicted, or the data alone where nothing was predicted."""
    tested = subject.evidence.validation if subject.evidence else None
    if tested is None:
        return data_alone(subject.examination, subject.axes)
    series, panels = tested.unseen, []
    times, commands = series.times, series.commands()
    start, end = _window(times, commands, max(_WINDOW, 30 * tested.basis.model.response_time))
    predicted = series.values - tested.forecast.errors
    for axis in subject.axes:
        shown = _of_axis(series, axis) & (times >= start) & (times <= end)
        if not shown.any():
            continue
        columns = (series.values, predicted, tested.band, commands)
        at, measured, model, band, told = with_gaps(times[shown], *(one[shown] for one in columns))
        name = 'predicted' if subject.result.accepted else 'rejected model'
        marks = [
            PlotSeries(pens.MEASURED, 'measured', at, measured),
            PlotSeries(pens.MODEL, name, at, model),
            PlotSeries(pens.BAND, '95 % band', at, model - band, model + band),
        ]
        if comparable(subject.examination.log, told, measured):
            marks.insert(0, PlotSeries(pens.COMMAND, 'command', at, told))
        panels.append(Panel(f'{axis} velocity, {UNITS[axis]}', marks))
    reading = 'Predicted from the commands. The measured line should stay in the band.'
    if (seconds := float(np.ptp(times))) > end - start:
        reading += f' Of {seconds:.0f} s, the {end - start:.0f} s of most varied commands.'
    return Chart(f'On held-out data: {subject.name}', reading, 'time, s', panels, wide=True)


def _of_axis(series: Series, axis: str) -> Mask:
    return series.join(lambda piece: np.full(len(piece.times), float(piece.axis == axis))) > 0


def _window(times: Array, commands: Array, seconds: float) -> tuple[float, float]:
    """Choose by the commands alone, so that the model's errors have no say in what is shown."""
    first, last = float(times.min()), float(times.max())
    if last - first <= 1.5 * seconds:
        return first, last
    _, block = np.unique((times - first) // seconds, return_inverse=True)
    counts, sums, squares = (np.bincount(block, commands**power) for power in range(3))
    inside = times[block == np.argmax(squares - sums**2 / counts)]
    start = min(float(inside.min()), last - seconds)
    return start, start + seconds


def horizons(subject: Section) -> Iterator[Chart]:
    """Yield the errors of velocity and of position, against how far ahead they are predicted."""
    ladder = subject.result.validation
    if not (ladder and ladder.horizon):
        return
    seconds = np.array(ladder.horizon.seconds)
    for name, errors, unit, reading in (
        (
            'Velocity',
            ladder.horizon.velocity,
            subject.unit,
            'Lower is better. The floor is what the noise of the training data would leave.',
        ),
        (
            'Position',
            ladder.horizon.position,
            subject.unit.replace('/s', ''),
            'How far off a planner would be. “As told” takes the command for the velocity.',
        ),
    ):
        curves = (
            (pens.MODEL, 'this model', errors.model),
            (pens.FLOOR, 'noise floor', errors.noise_floor),
            (pens.COMMAND, 'as told', errors.as_told),
            (pens.NOMINAL, 'nominal', errors.nominal),
        )
        marks = [
            PlotSeries(pen, label, seconds, np.array(one)) for pen, label, one in curves if one
        ]
        panel = Panel(f'RMS error, {unit}', marks, from_zero=True)
        yield Chart(f'{name} error against horizon', reading, 'time ahead, s', [panel])


def closed_loop(subject: Section) -> Iterator[Chart]:
    """Yield, for each axis that drove them, the passes of the speed profile over one another."""
    for axis in subject.axes:
        trials = [t for t in subject.examination.log.trials if t.axis == axis and len(t.times)]
        if not trials:
            continue
        panels = []
        for model in dict.fromkeys(trial.model for trial in trials):
            marks = [
                PlotSeries(pen, label, trial.times - trial.times[0], values)
                for trial in trials
                if trial.model == model
                for pen, label, values in (
                    (pens.MEASURED, 'measured', trial.measured),
                    (pens.MODEL, 'wanted', trial.wanted),
                )
            ]
            panels.append((f'on the {model} model: velocity, {UNITS[axis]}', marks))
        reach = 1.1 * max(float(np.abs((t.measured, t.wanted)).max()) for t in trials) or 1.0
        yield Chart(
            f'Closed loop: {axis}',
            'A controller built on the model follows a speed profile. Closer is better.',
            'time into the profile, s',
            [Panel(label, marks, (-reach, reach)) for label, marks in panels],
            wide=True,
        )
