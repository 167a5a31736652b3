"""A log of velocity commands and measured velocities, on one clock."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sysid_ros.bases import ALL_AXES
from sysid_ros.data.arguments import numbers
from sysid_ros.data.recorded_run import RecordedFigure
from sysid_ros.data.sensor_log import SensorLog
from sysid_ros.errors import InputError
from sysid_ros.verdict import Check

Array = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Segment:
    """An unbroken stretch of a log. No state carries over from one segment to the next.

    Times are seconds from the log's start, and rise strictly. A command holds from its time until
    the next one. Before the first, the command is unknown.

    Attributes:
        command_times: Shape (m,).
        commands: Per axis, shape (m,), finite.
        times: Times of the measurements, shape (n,).
        velocities: Per axis, shape (n,), in the body frame. NaN marks a sample that is missing
            or that must stay out of the fit.
        positions: Only for axes whose velocity had to be derived from the pose: the distance
            travelled along the body axis, or the unwrapped heading, shape (n,). The velocity of
            such an axis is the mean over the step that ends at each time, and NaN at the first.
    """

    command_times: Array
    commands: Mapping[str, Array]
    times: Array
    velocities: Mapping[str, Array]
    positions: Mapping[str, Array] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Reference:
    """An independent measurement of the robot's motion, such as an IMU's, on the log's clock.

    Attributes:
        axes: Those that its type can measure.
        segments: The log's commands with this sensor's samples, in the sensor's own frame.
        fault: Why it cannot be used and what to do, in words that follow the topic's name.
    """

    topic: str
    axes: tuple[str, ...] = ()
    segments: tuple[Segment, ...] = ()
    fault: str | None = None


@dataclass(frozen=True, eq=False)
class ClosedLoopTrial:
    """One whole pass of a speed profile. Its samples are in none of the log's segments.

    Attributes:
        model: Which one the controller was built on.
        times: Of the measurements, on the log's clock.
        wanted: The profile's velocity at those times.
        measured: The odometry's, finite.
    """

    axis: str
    model: Literal['identified', 'nominal']
    times: NDArray[np.float64]
    wanted: NDArray[np.float64]
    measured: NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Log:
    """Commands and measured velocities, from `read_log` or `Log.from_arrays`.

    Attributes:
        segments: The data, in order of time.
        held_out_from: When the validation script began, if the log is of a calibration run.
        dropped: How many samples the reader left out, by reason.
        findings: What the reader has to say, by axis, or under '' for the whole log.
        settings: The settings of the calibration run that recorded the log, if one did.
        origin: Where the data came from (file, topics, clock), as plain values.
        reference: What `reference_topic` measured, if there is one.
        trials: The closed-loop tests, if the run drove any.
        sensors: The odometry beside its outside measures, in stretches. A log that has these but
            no commands has no `segments`.
        figures: The passes of the run's figure of eight.
    """

    segments: tuple[Segment, ...]
    held_out_from: float | None = None
    dropped: Mapping[str, int] = field(default_factory=dict)
    findings: Mapping[str, tuple[Check, ...]] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    origin: Mapping[str, Any] = field(default_factory=dict)
    reference: Reference | None = None
    trials: tuple[ClosedLoopTrial, ...] = ()
    sensors: tuple[SensorLog, ...] = ()
    figures: tuple[RecordedFigure, ...] = ()

    @property
    def axes(self) -> tuple[str, ...]:
        """The axes that have both commands and velocities."""
        return tuple(
            axis
            for axis in ALL_AXES
            if any(axis in part.commands and axis in part.velocities for part in self.segments)
        )

    @property
    def origins(self) -> tuple[Mapping[str, Any], ...]:
        """`origin`, and then that of each log that was merged into this one."""
        return (self.origin, *self.origin.get('logs', ()))

    @classmethod
    def from_arrays(
        cls,
        times: ArrayLike,
        commands: ArrayLike | Mapping[str, ArrayLike],
        velocities: ArrayLike | Mapping[str, ArrayLike],
        *,
        command_times: ArrayLike | None = None,
    ) -> 'Log':
        """Build a log from arrays, which are copied.

        Args:
            times: Seconds, durations or dates, rising strictly, shape (n,). Dates without a time
                zone count as UTC.
            commands: One array, for axis x, or a mapping from axis to array.
            velocities: The same, at `times`. NaN marks a missing sample.
            command_times: When each command was sent, on the same clock. By default, at `times`.
        """
        measured_at, sent_at = _seconds(times, times if command_times is None else command_times)
        sent = _by_axis('commands', commands, len(sent_at))
        measured = _by_axis('velocities', velocities, len(measured_at))
        if sent.keys() != measured.keys():
            raise InputError(
                f'commands has the axes {list(sent)} and velocities has {list(measured)}. '
                'Give both for each axis.'
            )
        for axis in sent:
            if not np.isfinite(sent[axis]).all():
                raise InputError(f'The commands of {axis} hold NaN or infinity. Remove those rows.')
            measured[axis][np.isinf(measured[axis])] = np.nan
        start = min(measured_at[0], sent_at[0])
        return cls((Segment(sent_at - start, sent, measured_at - start, measured),))


def _vector(name: str, values: ArrayLike) -> Array:
    vector = numbers(name, values, finite=False).copy()
    if vector.ndim != 1 or not vector.size:
        raise InputError(f'{name} has shape {vector.shape}. Give one value for each sample.')
    return vector


def _seconds(times: ArrayLike, command_times: ArrayLike) -> tuple[Array, Array]:
    """Return both in seconds. Dates count from the first of `times`, which keeps their digits."""
    measured, sent = _numpy_times(times), _numpy_times(command_times)
    dates = [isinstance(one, np.ndarray) and one.dtype.kind == 'M' for one in (measured, sent)]
    if any(dates) and not all(dates):
        raise InputError(
            'Only one of times and command_times holds dates, so their clocks cannot be matched. '
            'Give both as dates, or both as seconds.'
        )
    if all(dates):
        start = next(measured.flat, np.datetime64(0, 's'))
        measured, sent = measured - start, sent - start
    return _times('times', measured), _times('command_times', sent)


def _numpy_times(values: ArrayLike) -> Any:
    """Return dates and durations as datetime64 and timedelta64, and anything else as it is."""
    with suppress(ValueError):
        given = np.asarray(values)
        if given.dtype.kind in 'mM':
            return given
        if given.ndim == 1 and all(isinstance(one, timedelta) for one in given):
            return given.astype('timedelta64[us]')
        if given.ndim == 1 and all(isinstance(one, datetime) for one in given):
            utc = [one.replace(tzinfo=None) - (one.utcoffset() or timedelta()) for one in given]
            return np.array(utc, dtype='datetime64[us]')
    return values


def _times(name: str, values: ArrayLike) -> Array:
    if isinstance(values, np.ndarray) and values.dtype.kind == 'm':
        with suppress(TypeError):  # months have no length, and are refused below
            values = values / np.timedelta64(1, 's')
    times = _vector(name, values)
    if not np.isfinite(times).all() or (np.diff(times) <= 0).any():
        raise InputError(f'{name} must be finite and rise strictly. Sort it and remove repeats.')
    return times


def _by_axis(
    name: str, values: ArrayLike | Mapping[str, ArrayLike], length: int
) -> dict[str, Array]:
    vectors = {}
    for axis, column in values.items() if isinstance(values, Mapping) else [('x', values)]:
        if axis not in ALL_AXES:
            raise InputError(f'{name} has the axis {axis!r}. The axes are {", ".join(ALL_AXES)}.')
        vectors[axis] = _vector(name, column)
        if len(vectors[axis]) != length:
            raise InputError(
                f'{name} has {len(vectors[axis])} values of {axis} for {length} times. '
                'Give one value for each time.'
            )
    return vectors
