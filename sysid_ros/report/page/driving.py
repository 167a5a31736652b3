"""Charts of a log's commands, velocities and path. They need no model."""

from collections.abc import Sequence

import numpy as np

from sysid_ros.bases import QUANTITIES, UNITS
from sysid_ros.bases.planar import AXES
from sysid_ros.data.log import Array, Log, Segment
from sysid_ros.motion.dynamics.lag import ZeroOrderHold
from sysid_ros.motion.estimation.series import LARGEST
from sysid_ros.motion.fitting import FitWithEvidence
from sysid_ros.report.page import chart as styles
from sysid_ros.report.page.chart import Chart, Panel, PlotSeries
from sysid_ros.report.page.decimation import stride, with_gaps
from sysid_ros.report.page.section import has_speed_commands

_COMPARABLE = 5.0  # ratio of sizes up to which a command and a velocity share a panel


def script(fitted: FitWithEvidence) -> Chart | None:
    """Return a chart of the commands and velocities of the whole log."""
    axes = list(fitted.calibration.axes) or fitted.log.axes
    if not (panels := [panel for axis in axes for panel in _panels(fitted, axis)]):
        return None
    caption = 'The velocity should follow each command, a little late.'
    if any(curve.style is styles.HELD_OUT for panel in panels for curve in panel.curves):
        caption += ' The shaded part was kept from the model that the tests judge.'
    if fitted.calibration.log.get('dropped', {}).get('spike'):
        caption += ' Spikes far off the scale are not drawn.'
    return Chart('Commands and response', caption, 'time, s', panels, wide=True)


def log_only(fitted: FitWithEvidence, axes: Sequence[str]) -> Chart | None:
    """Return a chart of the commands and velocities of axes that have no prediction."""
    if not (panels := [panel for axis in axes for panel in _panels(fitted, axis)]):
        return None
    caption = (
        'There is no prediction on held-out data, so this is the log as it was read. A fit needs '
        'commands that change often, and a velocity that follows them.'
    )
    return Chart(f'What was logged: {", ".join(axes)}', caption, 'time, s', panels, wide=True)


def is_same_scale(log: Log, commands: Array, velocities: Array) -> bool:
    """Return whether commands and velocities can share one vertical scale."""
    smaller, larger = sorted(
        float(np.abs(one[np.isfinite(one)]).max(initial=0)) for one in (commands, velocities)
    )
    return has_speed_commands(log) and (not smaller or larger <= _COMPARABLE * smaller)


def _panels(fitted: FitWithEvidence, axis: str) -> list[Panel]:
    log, unit = fitted.log, UNITS[axis]
    if not any(axis in part.commands or axis in part.velocities for part in log.segments):
        return []
    commanded = PlotSeries(styles.COMMAND, 'command', *_commands(log, axis))
    times = np.concatenate([part.times for part in log.segments])
    bound = _spike_threshold(fitted, axis)
    values = np.concatenate([_velocity(part, axis, bound) for part in log.segments])
    known = np.isfinite(values)
    measured = PlotSeries(styles.MEASURED, 'measured', *with_gaps(times[known], values[known]))
    shade, evidence = [], fitted.evidence.get(axis)
    if evidence and evidence.validation:
        unseen = evidence.validation.unseen.times
        ends = np.array((unseen.min(), unseen.max()))
        shade = [PlotSeries(styles.HELD_OUT, 'held out', ends, ends)]
    if is_same_scale(log, commanded.y, measured.y):
        return [Panel(f'{axis} {QUANTITIES[axis]}, {unit}', [commanded, measured, *shade])]
    return [
        Panel(f'{axis} command, {unit if has_speed_commands(log) else "as logged"}', [commanded]),
        Panel(f'{axis} {QUANTITIES[axis]}, {unit}', [measured, *shade]),
    ]


def _commands(log: Log, axis: str) -> tuple[Array, Array]:
    """Return the corners of the held commands, with a break after each segment."""
    times, levels = [np.empty(0)], [np.empty(0)]
    for part in log.segments:
        if len(part.commands.get(axis, ())) and len(part.times):
            held = ZeroOrderHold.compressed(part.command_times, _bounded(part.commands[axis]))
            edges = np.clip(np.append(held.times, np.inf), part.times[0], part.times[-1])
            times.append(np.repeat(edges, 2)[1:])
            levels.append(np.append(np.repeat(held.levels, 2), np.nan))
    return np.concatenate(times), np.concatenate(levels)


def _spike_threshold(fitted: FitWithEvidence, axis: str) -> float:
    """Return the size past which a velocity is a spike that would flatten or bend the picture."""
    evidence = fitted.evidence.get(axis)
    return 2 * float(np.abs(evidence.fit.series.values).max()) if evidence else LARGEST


def _velocity(part: Segment, axis: str, bound: float) -> Array:
    return _bounded(part.velocities.get(axis, np.full(len(part.times), np.nan)), bound)


def _bounded(values: Array, bound: float = LARGEST) -> Array:
    return np.where(np.abs(values) < bound, values, np.nan)


def path(fitted: FitWithEvidence) -> Chart | None:
    """Return the integral of the measured velocities: a map, or against time for a single axis."""
    parts = [part for part in fitted.log.segments if len(part.times)]
    if not parts:
        return None
    bound = {axis: _spike_threshold(fitted, axis) for axis in AXES}
    moves = {a: np.concatenate([_displacements(part, a, bound[a]) for part in parts]) for a in AXES}
    if not (moved := [axis for axis in AXES if moves[axis].any()]):
        return None
    if len(moved) == 1:
        axis, times = moved[0], np.concatenate([part.times for part in parts])
        label = 'heading, rad' if axis == 'yaw' else f'distance along {axis}, m'
        panel = Panel(
            label, [PlotSeries(styles.MODEL, '', *with_gaps(times, np.cumsum(moves[axis])))]
        )
        caption = 'The integral of the measured velocity. The log shows motion on this axis only.'
        return Chart('Path driven', caption, 'time, s', [panel])
    heading = np.cumsum(moves['yaw']) - moves['yaw'] / 2
    places = np.cumsum((moves['x'] + 1j * moves['y']) * np.exp(1j * heading))
    places = np.append(places[:: stride(len(places), 3000)], places[-1])
    curves = [
        PlotSeries(styles.CURVE, 'path', places.real, places.imag),
        PlotSeries(styles.POINT, 'start', np.zeros(1), np.zeros(1)),
    ]
    caption = 'Seen from above. It is the integral of the measured velocities, so it drifts'
    caption += ', and skips any motion between segments.' if len(parts) > 1 else ' as they do.'
    panel = Panel('left of the start, m', curves)
    return Chart('Path driven', caption, 'ahead of the start, m', [panel], to_scale=True)


def _displacements(part: Segment, axis: str, bound: float) -> Array:
    """Return how far the axis moved in the step before each sample."""
    values = _velocity(part, axis, bound)
    known = np.isfinite(values)
    if not known.any():
        return np.zeros(len(values))
    if not known.all():
        values = np.interp(part.times, part.times[known], values[known])
    means = values[1:] if axis in part.positions else (values[1:] + values[:-1]) / 2
    return np.append(0.0, means * np.diff(part.times))
