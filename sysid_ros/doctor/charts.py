"""The chart that shows the evidence of each finding."""

import numpy as np

from sysid_ros.bases import UNITS
from sysid_ros.data.log import Array, Log, Segment
from sysid_ros.doctor.case import Case
from sysid_ros.motion.dynamics.response import friction_of, targets_of
from sysid_ros.motion.estimation.series import Series
from sysid_ros.motion.stopping import stopping_distance
from sysid_ros.report.page import chart as styles
from sysid_ros.report.page import sensors
from sysid_ros.report.page.chart import Chart, Panel, PlotSeries
from sysid_ros.report.page.decimation import random_sample, with_gaps

_SPAN = 20.0  # s


def response(
    case: Case, caption: str, *axes: str, at: float | None = None, span: float = _SPAN
) -> Chart | None:
    """Return commands and velocities round a time, or else where the first axis moves most."""
    log = case.fitted.log if 'steer' in axes else case.whole
    axes = axes or log.axes
    if not (found := _window(log, axes[0], at, span)):
        return None
    part, (start, end) = found
    rows, sent = ((t >= start) & (t <= end) for t in (part.times, part.command_times))
    panels = []
    for axis in axes:
        curves = [_measured(part, axis, rows, styles.MEASURED, 'measured')]
        if axis in part.commands and sent.any():
            times, levels = part.command_times[sent], part.commands[axis][sent]
            corners = np.repeat(times, 2)[1:], np.repeat(levels, 2)[:-1]
            curves.append(PlotSeries(styles.COMMAND, 'command', *corners))
        panels.append(Panel(f'{axis}, {UNITS[axis]}', curves))
    return Chart('Commands and response', caption, 'time, s', panels, wide=True)


def twist_and_pose(case: Case, axis: str, has_twist: bool = True) -> Chart | None:
    """Return one axis's velocity by the odometry's twist, and by its pose."""
    curves, at = [], None
    for source, style in (('pose', styles.MEASURED), ('twist', styles.MODEL))[: 1 + has_twist]:
        if found := _window(case.reread(source), axis, at, _SPAN):
            part, (start, end) = found
            rows, at = (part.times >= start) & (part.times <= end), (start + end) / 2
            curves.append(_measured(part, axis, rows, style, f'by the {source}'))
    panel = Panel(f'{axis}, {UNITS[axis]}', curves)
    return Chart('Twist and pose', 'The two should agree.', 'time, s', [panel], wide=True)


def steady_response(case: Case, axis: str) -> Chart:
    """Return the velocity that each command leads to, with the lag taken out."""
    model, series = case.axes[axis].model, case.fitted.evidence[axis].series
    commands = series.commands(model.delay)
    grid = np.linspace(commands.min(), commands.max(), 201)
    friction = friction_of(model)
    cap = model.effects.get('speed-cap', np.inf)

    def reached(targets: Array) -> Array:
        return np.asarray((targets - targets.clip(-friction, friction)).clip(-cap, cap))

    settled = reached(targets_of(model, commands)) + series.errors(model)
    curves = [
        PlotSeries(styles.CLOUD, 'measured', *random_sample(commands, settled)),
        PlotSeries(styles.BOUNDS, 'as commanded', grid, grid),
        PlotSeries(styles.CURVE, 'model', grid, reached(targets_of(model, grid))),
    ]
    caption = "Each dot is the model's settled velocity plus one sample's error."
    panel = Panel(f'{axis} once settled, {UNITS[axis]}', curves)
    return Chart('Velocity against command', caption, 'command', [panel])


def command_intervals(case: Case) -> Chart:
    """Return the time from each command to the next."""
    parts = [(times[:-1], np.diff(times)) for times, _ in case.sent_commands()]
    times, intervals = np.hstack(parts)
    curves = [PlotSeries(styles.MEASURED, 'interval', *with_gaps(times, intervals))]
    panel = Panel('seconds to the next command', curves, from_zero=True)
    return Chart('Gaps between commands', '', 'time, s', [panel], wide=True)


def path_by_odometry(case: Case) -> Chart | None:
    """Return the held-out path by the odometry as it is, as corrected, and by the reference."""
    return next(iter(sensors.paths(case.fitted.holdout)), None) if case.fitted.holdout else None


def smeared_scans(case: Case) -> Chart | None:
    """Return the held-out scans as the odometry, the transform and the stamps now place them."""
    return next(iter(sensors.overlays(case.fitted.holdout)), None) if case.fitted.holdout else None


def gyro_and_odometry(case: Case) -> Chart | None:
    """Return the gyro's readings against the odometry's turn rate."""
    for log in case.whole.sensors:
        if log.gyro and log.odometry:
            times, headings = log.odometry.times, np.unwrap(log.odometry.poses[:, 2])
            at = log.gyro.times
            ends = (np.interp(at + step, times, headings) for step in (0.1, -0.1))
            rates = (next(ends) - next(ends)) / 0.2
            line = np.array([rates.min(), rates.max()])
            curves = [
                PlotSeries(styles.CLOUD, 'readings', *random_sample(rates, log.gyro.rates)),
                PlotSeries(styles.BOUNDS, 'agreement', line, line * (log.gyro.up or 1)),
            ]
            label = "the odometry's turn rate, rad/s"
            return Chart('Gyro against odometry', '', label, [Panel('gyro, rad/s', curves)])
    return None


def noise(case: Case) -> Chart | None:
    """Return the scatter of the measured speed, which a covariance should state."""
    if not (axis := next(iter(case.axes), None)):
        return path_by_odometry(case)
    series: Series = case.fitted.evidence[axis].series
    errors = with_gaps(series.times, series.errors(case.axes[axis].model))
    panel = Panel(f'{axis}, {UNITS[axis]}', [PlotSeries(styles.MEASURED, '', *errors)])
    caption = 'A covariance of zero says that this line is flat.'
    return Chart('Measured less modelled', caption, 'time, s', [panel], wide=True)


def clock(case: Case, offset: float) -> Chart:
    """Return the line that was fitted to the stamps' lead over the recorder's clock."""
    times = np.array([0.0, max((part.times[-1] for part in case.whole.segments), default=1.0)])
    drift = next(iter(case.facts('clock_drift')), 0.0)
    curves = [
        PlotSeries(styles.MODEL, 'fitted', times, offset + drift * (times - times[1] / 2)),
        PlotSeries(styles.COMMAND, 'one clock', times, np.zeros(2)),
    ]
    return Chart('Clock offset', '', 'time, s', [Panel('lead of the stamps, s', curves)])


def stops(case: Case, top: float, room: float | None) -> Chart:
    """Return the stopping distance against the speed, and the room that the stop zone gives."""
    speeds, model = np.linspace(top / 20, top, 20), case.axes['x'].model
    distances = np.array([stopping_distance(model, speed) for speed in speeds])
    curves = [PlotSeries(styles.MODEL, 'stop', speeds, distances)]
    if room is not None:
        curves.append(PlotSeries(styles.COMMAND, 'stop zone', speeds[[0, -1]], np.full(2, room)))
    panel = Panel('distance, m', curves, from_zero=True)
    return Chart('Stopping distance', 'By the fitted model.', 'speed, m/s', [panel])


def _window(
    log: Log, axis: str, at: float | None, span: float
) -> tuple[Segment, tuple[float, float]] | None:
    if not (parts := [p for p in log.segments if len(p.times) and axis in p.velocities]):
        return None
    if at is None:
        part = max(parts, key=lambda one: np.count_nonzero(one.commands.get(axis, 0.0)))
        levels = np.abs(np.diff(part.commands.get(axis, part.command_times * 0), prepend=0.0))
        sums = np.cumsum(levels)
        later = np.interp(part.command_times + span, part.command_times, sums)
        at = float(part.command_times[np.argmax(later - sums)]) + span / 2
    else:
        part = min(parts, key=lambda one: max(one.times[0] - at, at - one.times[-1]))
    return part, (at - span / 2, at + span / 2)


def _measured(
    part: Segment, axis: str, rows: np.ndarray, style: styles.LineStyle, label: str
) -> PlotSeries:
    values = part.velocities.get(axis, part.times * np.nan)[rows]
    known = np.abs(values[np.isfinite(values)])
    is_spike = np.abs(values) > 3 * np.percentile(known, 98) if len(known) else False
    return PlotSeries(style, label, part.times[rows], np.where(is_spike, np.nan, values))
