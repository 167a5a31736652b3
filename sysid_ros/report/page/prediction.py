"""Charts of a model on data that its fit did not see."""

from collections.abc import Iterator

import numpy as np

from sysid_ros.bases import UNITS
from sysid_ros.bases.wording import integral_unit
from sysid_ros.data.log import Array
from sysid_ros.motion.estimation.series import Mask, Series
from sysid_ros.report.page import chart as styles
from sysid_ros.report.page.chart import Chart, Panel, PlotSeries
from sysid_ros.report.page.decimation import with_gaps
from sysid_ros.report.page.driving import is_same_scale, log_only
from sysid_ros.report.page.section import Section

_WINDOW = 30.0  # seconds in which single responses can still be told apart


def held_out(section: Section) -> Chart | None:
    """Return measured against predicted, or the data alone where nothing was predicted."""
    tested = section.evidence.validation if section.evidence else None
    if tested is None:
        return log_only(section.fitted, section.axes)
    series, panels = tested.unseen, []
    times, commands = series.times, series.commands()
    start, end = _window(
        times, commands, max(_WINDOW, 30 * tested.training_fit.model.response_time)
    )
    predicted = series.values - tested.prediction_errors.errors
    for axis in section.axes:
        shown = _of_axis(series, axis) & (times >= start) & (times <= end)
        if not shown.any():
            continue
        columns = (series.values, predicted, tested.band, commands)
        at, measured, model, band, commanded = with_gaps(
            times[shown], *(one[shown] for one in columns)
        )
        name = 'predicted' if section.result.accepted else 'rejected model'
        curves = [
            PlotSeries(styles.MEASURED, 'measured', at, measured),
            PlotSeries(styles.MODEL, name, at, model),
            PlotSeries(styles.BAND, '95 % band', at, model - band, model + band),
        ]
        if is_same_scale(section.fitted.log, commanded, measured):
            curves.insert(0, PlotSeries(styles.COMMAND, 'command', at, commanded))
        panels.append(Panel(f'{axis} velocity, {UNITS[axis]}', curves))
    caption = 'Predicted from the commands. The measured line should stay in the band.'
    if (seconds := float(np.ptp(times))) > end - start:
        caption += f' Of {seconds:.0f} s, the {end - start:.0f} s of most varied commands.'
    return Chart(f'On held-out data: {section.name}', caption, 'time, s', panels, wide=True)


def _of_axis(series: Series, axis: str) -> Mask:
    return series.join(lambda part: np.full(len(part.times), float(part.axis == axis))) > 0


def _window(times: Array, commands: Array, seconds: float) -> tuple[float, float]:
    """Return the stretch with the most varied commands. The model's errors have no say in it."""
    first, last = float(times.min()), float(times.max())
    if last - first <= 1.5 * seconds:
        return first, last
    _, block = np.unique((times - first) // seconds, return_inverse=True)
    counts, sums, squares = (np.bincount(block, commands**power) for power in range(3))
    inside = times[block == np.argmax(squares - sums**2 / counts)]
    start = min(float(inside.min()), last - seconds)
    return start, start + seconds


def horizons(section: Section) -> Iterator[Chart]:
    """Yield the errors of velocity and of position, against how far ahead they are predicted."""
    validation = section.result.validation
    if not (validation and validation.horizon):
        return
    seconds = np.array(validation.horizon.seconds)
    for name, errors, unit, caption in (
        (
            'Velocity',
            validation.horizon.velocity,
            section.unit,
            'Lower is better. The floor is what the noise of the training data would leave.',
        ),
        (
            'Position',
            validation.horizon.position,
            ' or '.join(map(integral_unit, section.unit.split(' or '))),
            'How far off a planner would be. The identity takes the command for the velocity.',
        ),
    ):
        models = (
            (styles.MODEL, 'this model', errors.model),
            (styles.FLOOR, 'noise floor', errors.noise_floor),
            (styles.COMMAND, 'identity', errors.as_told),
            (styles.NOMINAL, 'nominal', errors.nominal),
        )
        curves = [
            PlotSeries(style, label, seconds, np.array(one)) for style, label, one in models if one
        ]
        panel = Panel(f'RMS error, {unit}', curves, from_zero=True)
        yield Chart(f'{name} error against horizon', caption, 'time ahead, s', [panel])


def closed_loop(section: Section) -> Iterator[Chart]:
    """Yield, for each axis that drove them, the passes of the speed profile over one another."""
    for axis in section.axes:
        trials = [t for t in section.fitted.log.trials if t.axis == axis and len(t.times)]
        if not trials:
            continue
        panels = []
        for model in dict.fromkeys(trial.model for trial in trials):
            curves = [
                PlotSeries(style, label, trial.times - trial.times[0], values)
                for trial in trials
                if trial.model == model
                for style, label, values in (
                    (styles.MEASURED, 'measured', trial.measured),
                    (styles.MODEL, 'wanted', trial.wanted),
                )
            ]
            panels.append((f'on the {model} model: velocity, {UNITS[axis]}', curves))
        bound = 1.1 * max(float(np.abs((t.measured, t.wanted)).max()) for t in trials) or 1.0
        yield Chart(
            f'Closed loop: {axis}',
            'A controller built on the model follows a speed profile. Closer is better.',
            'time into the profile, s',
            [Panel(label, curves, (-bound, bound)) for label, curves in panels],
            wide=True,
        )
