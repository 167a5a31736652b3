"""Extract the closed-loop tests that end a run from the log's segments."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.ndimage import median_filter

from sysid_ros.data.log import Array, ClosedLoopTrial, Segment
from sysid_ros.data.recorded_run import RecordedRun, RecordedTrial
from sysid_ros.data.streams import Mask
from sysid_ros.logs.records import ReadReport

_LONGEST_GAP = 0.5  # s without a measurement in a whole pass
_POSE_SPAN = 0.08  # s, at least, over which a pose gives one velocity
_SPIKE = 6.0  # robust standard deviations


def truncate(segments: Sequence[Segment], time: float) -> tuple[Segment, ...]:
    """Return the segments without their commands and measurements after `time`."""
    kept = []
    for part in segments:
        seen, sent = part.times <= time, part.command_times <= time
        if np.count_nonzero(seen) > 1 and sent.any():
            kept.append(
                replace(
                    part,
                    command_times=part.command_times[sent],
                    commands={axis: values[sent] for axis, values in part.commands.items()},
                    times=part.times[seen],
                    velocities={axis: values[seen] for axis, values in part.velocities.items()},
                    positions={axis: values[seen] for axis, values in part.positions.items()},
                )
            )
    return tuple(kept)


def extract_trials(
    segments: Sequence[Segment],
    starts: Sequence[float | None],
    run: RecordedRun,
    report: ReadReport,
) -> tuple[ClosedLoopTrial, ...]:
    """Return the run's passes, which begin at `starts`, and say why any is missing."""
    trials = []
    for one, start in zip(run.passes, starts, strict=True):
        found = (_trial(part, one, start) for part in segments if start is not None)
        if trial := next(filter(None, found), None):
            trials.append(trial)
        else:
            _report_untested(report, one.axis, [one.model], 'the bag lacks part of its odometry')
    if run.omission:
        _report_untested(report, *run.omission)
    elif (run.get('settings') or {}).get('closed_loop') is True and len(run.passes) < 2:
        axis = run.passes[0].axis if run.passes else ''
        _report_untested(report, axis, ['nominal'] if run.passes else [], 'the run ended early')
    return tuple(trials)


def _report_untested(report: ReadReport, axis: str, models: Sequence[str], reason: str) -> None:
    which = f' on the {models[0]} model' if len(models) == 1 else ''
    report.inform('trials', f'The closed loop was not tested{which}: {reason}.', axis)


def _trial(part: Segment, one: RecordedTrial, start: float) -> ClosedLoopTrial | None:
    end = start + one.times[-1]
    inside = (part.times >= start) & (part.times <= end)
    if one.axis not in part.velocities or np.count_nonzero(inside) < 2:
        return None
    times, measured = part.times[inside], part.velocities[one.axis][inside]
    if np.diff([start, *times[np.isfinite(measured)], end]).max() > _LONGEST_GAP:
        return None
    if one.axis in part.positions:
        times, measured = _from_poses(times, part.positions[one.axis][inside])
    times, measured = times[np.isfinite(measured)], measured[np.isfinite(measured)]
    if not len(times):
        return None
    wanted = np.interp(times - start, one.times, one.speeds)
    kept = ~_spikes(measured - wanted, max(map(abs, one.speeds)))
    return ClosedLoopTrial(one.axis, one.model, times[kept], wanted[kept], measured[kept])


def _from_poses(times: Array, positions: Array) -> tuple[Array, Array]:
    """Velocities of which no two share a pose, so that their noise is white, as scoring needs."""
    span = max(1, int(np.searchsorted(times, times[0] + _POSE_SPAN - 1e-6)))
    first = np.arange(0, len(times) - span, span + 1)
    last = first + span
    speeds = (positions[last] - positions[first]) / (times[last] - times[first])
    return (times[first] + times[last]) / 2, speeds


def _spikes(errors: Array, peak: float) -> Mask:
    medians = median_filter(errors, 5, mode='mirror')
    std = 1.05 * float(np.median(np.abs(np.diff(errors, prepend=errors[0]))))
    return np.asarray(np.abs(errors - medians) > max(_SPIKE * std, peak / 2))
