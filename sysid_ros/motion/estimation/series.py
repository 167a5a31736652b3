"""The usable samples and commands of one axis, or of several axes that share their parameters."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sysid_ros.data.arrays import sampled_median
from sysid_ros.data.log import Array, Log, Segment
from sysid_ros.effects import in_stage
from sysid_ros.effects.definition import Stage
from sysid_ros.effects.rolling_mean import ROLLING_MEAN
from sysid_ros.motion.dynamics.lag import ZeroOrderHold, recurrence
from sysid_ros.motion.dynamics.response import Response, Simulation
from sysid_ros.motion.model import AxisModel

Mask = NDArray[np.bool_]

LARGEST = 1e12  # no robot's command or velocity; squares of it still fit a float
SMALLEST = 1e-9  # a command below this is none, and times closer than this are one
_SETTLING = 1.0  # seconds left out where a segment begins in motion
_SMOOTHING = 0.2  # seconds over which a velocity from the pose is taken, to be scored


@dataclass(frozen=True, eq=False)
class AxisSegment:
    """The commands and measured velocities of one axis, in one unbroken segment of a log.

    Attributes:
        begins: If each value is the mean over a step, when that step began.
        others: The simulated velocity of other axes at each sample, for couplings.
    """

    axis: str
    commands: ZeroOrderHold
    times: Array
    values: Array
    begins: Array | None = None
    others: Mapping[str, Array] = field(default_factory=dict)

    def select(self, keep: Mask | slice) -> 'AxisSegment':
        """Return the segment with only these samples, and all its commands."""
        if not isinstance(keep, slice) and (count := np.count_nonzero(keep)):
            first = int(np.argmax(keep))
            if keep[first : first + count].all():  # then nothing need be copied
                keep = slice(first, first + count)
        begins = None if self.begins is None else self.begins[keep]
        others = {axis: values[keep] for axis, values in self.others.items()}
        return AxisSegment(
            self.axis, self.commands, self.times[keep], self.values[keep], begins, others
        )

    @property
    def centres(self) -> Array:
        """The instant that each value best stands for."""
        return self.times if self.begins is None else (self.begins + self.times) / 2

    @property
    def is_start(self) -> Mask:
        """A mask of the samples that start a run: they do not follow on from the one before."""
        fresh = np.zeros(len(self.times), dtype=bool)
        fresh[:1] = True
        if self.begins is not None:
            fresh[1:] = self.begins[1:] != self.times[:-1]
        return fresh

    def measure(self, model: AxisModel, velocity: Response, step: float) -> Array:
        """Return what the model would measure every `step` seconds, given its response."""
        effects, ends = model.effects, self.times - model.delay
        if self.begins is not None:
            values = velocity.mean(self.begins - model.delay, ends)
        elif window := effects.get(ROLLING_MEAN.name):
            # Each reading in the mean stands for the half step on either side of it.
            values = velocity.mean(ends + step / 2 - window, ends + step / 2)
        else:
            values = velocity.at(ends)
        for effect in in_stage(Stage.COUPLING, tuple(effects)):
            if effect.other_axis and effect.other_axis in self.others:
                values += effects[effect.name] * self.others[effect.other_axis]
        return values


@dataclass(frozen=True, eq=False)
class Series:
    """The data of a fit: segments end to end. Every array here has one entry for each sample.

    Attributes:
        from_pose: The values are differences of positions, and carry that kind of noise.
    """

    segments: tuple[AxisSegment, ...]
    from_pose: bool = False

    @classmethod
    def of(
        cls, log: Log, axes: Sequence[str], others: Mapping[str, AxisModel] | None = None
    ) -> 'Series':
        """Gather the samples that are finite and whose commands are known.

        `others` has the models of the axes that these may be coupled to.
        """
        found = (_piece(part, axis, others or {}) for axis in axes for part in log.segments)
        segments = tuple(segment for segment in found if segment and len(segment.times))
        return cls(
            segments, bool(segments) and all(segment.begins is not None for segment in segments)
        )

    def __len__(self) -> int:
        return len(self.values)

    def join(self, read: Callable[[AxisSegment], Array]) -> Array:
        """Return the concatenation of an array that is read from each segment."""
        parts = [read(segment) for segment in self.segments]
        return parts[0] if len(parts) == 1 else np.concatenate(parts or [np.empty(0)])

    def split(self, values: Array) -> list[Array]:
        """Return an array with an entry for each sample as one array for each segment."""
        return [values[part] for part in self._slices()]

    def select(self, keep: Mask) -> 'Series':
        """Return the series with only these samples."""
        if keep.all():
            return self
        parts = zip(self.segments, self._slices(), strict=True)
        return replace(self, segments=tuple(p.select(keep[s]) for p, s in parts if keep[s].any()))

    @cached_property
    def times(self) -> Array:
        return self.join(lambda segment: segment.times)

    @cached_property
    def values(self) -> Array:
        return self.join(lambda segment: segment.values)

    @cached_property
    def is_start(self) -> Mask:
        return self.join(lambda segment: segment.is_start.astype(np.float64)) > 0

    @cached_property
    def firsts(self) -> NDArray[np.intp]:
        """The indices of the samples that start a run."""
        return np.flatnonzero(self.is_start)

    @cached_property
    def steps(self) -> Array:
        """Seconds since the sample before; infinite where none leads up to it."""
        centres = self.join(lambda segment: segment.centres)
        return np.where(self.is_start, np.inf, np.diff(centres, prepend=0.0))

    @cached_property
    def elapsed(self) -> Array:
        """Seconds since the start of the run."""
        total = np.cumsum(np.where(self.is_start, 0.0, self.steps))
        total -= np.repeat(total[self.firsts], np.diff(self.firsts, append=len(total)))
        return total

    @cached_property
    def spans(self) -> Array:
        """Seconds over which each value is a mean."""
        return self.join(lambda p: p.times - (p.times if p.begins is None else p.begins))

    @cached_property
    def step(self) -> float:
        """The median time between samples, in seconds."""
        return 1.0 if self.is_start.all() else sampled_median(self.steps[~self.is_start])

    @cached_property
    def std(self) -> float:
        """The standard deviation of the values."""
        return float(self.values.std())

    @cached_property
    def directions(self) -> Array:
        """The sign of each value; 0 where noise could have given it."""
        return np.sign(self.values) * (np.abs(self.values) > 5 * _noise(self.values))

    @cached_property
    def one_way(self) -> Mask:
        """A mask of the samples that have the same direction as the one before."""
        return np.asarray((self.directions * np.roll(self.directions, 1) > 0) & ~self.is_start)

    @cached_property
    def full_command(self) -> float:
        """The size of the largest command in force at a sample."""
        return float(np.abs(self.commands()).max(initial=SMALLEST))

    @property
    def axis(self) -> str:
        """The name of its first axis."""
        return self.segments[0].axis

    @property
    def has_step_means(self) -> bool:
        """Whether the values are means over a step, as differences of a pose are."""
        return self.segments[0].begins is not None

    def command_sizes(self) -> Array:
        """Return zero and the distinct magnitudes of the commands, in rising order."""
        return np.unique(np.abs(np.append(self.join(lambda segment: segment.commands.levels), 0.0)))

    def windows(self, length: int) -> NDArray[np.intp]:
        """Return the index of each sample that `length` more follow without a break."""
        if len(self.firsts) == 1:
            return np.arange(len(self) - length)
        run = np.cumsum(self.is_start)
        return np.flatnonzero(run[length:] == run[: max(0, len(run) - length)])

    def other_rms(self, axis: str) -> float:
        """Return the root mean square of another axis's velocity; 0 if that is not known."""
        parts = [segment.others[axis] for segment in self.segments if axis in segment.others]
        return math.sqrt(sum(float(part @ part) for part in parts) / len(self))

    def commands(self, delay: float = 0.0) -> Array:
        """Return the command that was in force `delay` seconds before each sample."""
        return self.join(lambda segment: segment.commands.at(segment.centres - delay))

    def simulate(self, model: AxisModel, near: Simulation | None = None) -> Simulation:
        """Return the model's response to each segment's commands, from rest."""
        return Simulation.of(model, [segment.commands for segment in self.segments], near=near)

    def predict(self, model: AxisModel, simulation: Simulation | None = None) -> Array:
        """Return the model's velocity at each sample, simulated from the commands alone."""
        if not (model.effects or any(segment.begins is not None for segment in self.segments)):
            lag, delay = model.time_constant, model.delay
            return model.steady_gain * self.join(lambda p: p.commands.lagged(lag, p.times - delay))
        responses = iter((simulation or self.simulate(model)).responses)
        return self.join(lambda segment: segment.measure(model, next(responses), self.step))

    def errors(self, model: AxisModel) -> Array:
        """Return measured less simulated velocity, in a free run from each segment's start."""
        errors = self.values - self.predict(model)
        first = self.join(lambda segment: (segment.times == segment.times[0]).astype(np.float64))
        elapsed = self.join(lambda segment: np.diff(segment.times, prepend=segment.times[0]))
        poles = (1 - first) * np.exp(-elapsed / model.time_constant)
        carried: Array = recurrence(poles, first * errors)
        return errors - carried

    def reshaped(self, shape: Callable[[Array], Array]) -> 'Series':
        """Return the series with a function, which must map 0 to 0, applied to its commands."""
        segments = (
            replace(
                segment,
                commands=ZeroOrderHold(segment.commands.times, shape(segment.commands.levels)),
            )
            for segment in self.segments
        )
        return replace(self, segments=tuple(segments))

    @cached_property
    def smooth(self) -> 'Series':
        """The series for scoring: velocities from a pose are averaged over longer steps."""
        if not self.from_pose:
            return self
        size = max(1, min(math.ceil(_SMOOTHING / self.step - 0.1), len(self) // 30))
        segments = tuple(segment for segment in (merged(p, size) for p in self.segments) if segment)
        return Series(segments if segments else self.segments)

    def _slices(self) -> Iterator[slice]:
        start = 0
        for segment in self.segments:
            yield slice(start, start + len(segment.times))
            start += len(segment.times)


def _piece(segment: Segment, axis: str, models: Mapping[str, AxisModel]) -> AxisSegment | None:
    if axis not in segment.velocities or not len(segment.commands.get(axis, ())):
        return None
    commands = ZeroOrderHold.compressed(segment.command_times, segment.commands[axis])
    times, values, begins = segment.times, segment.velocities[axis], None
    steps = np.diff(times, prepend=-np.inf)
    if axis in segment.positions:
        begins = np.concatenate((times[:1], times[:-1]))
        means = np.diff(segment.positions[axis], prepend=np.nan) / steps
        values = np.where(np.isnan(values), np.nan, means)
    known = (times if begins is None else begins) >= commands.times[0]
    centres = times if begins is None else (begins + times) / 2
    others = {
        name: model.simulate(segment.command_times, segment.commands[name], centres)
        for name, model in models.items()
        if name in segment.commands
    }
    whole = AxisSegment(axis, commands, times, values, begins, others)
    usable = whole.select(known & (steps > SMALLEST) & (np.abs(values) < LARGEST))
    # A robot that is moving already is still obeying commands that the log lacks.
    if np.abs(usable.values[:2]).min(initial=np.inf) > 4 * _noise(usable.values) + SMALLEST:
        return usable.select(usable.times >= commands.times[0] + _SETTLING)
    return usable


def _noise(values: Array) -> float:
    """Return a robust standard deviation of the noise, from second differences."""
    return sampled_median(np.abs(np.diff(values, 2))) / 1.65 if len(values) > 9 else 0.0


def merged(segment: AxisSegment, size: int) -> AxisSegment | None:
    """Return a segment of step means, averaged over whole runs of `size` steps."""
    assert segment.begins is not None
    index = np.arange(len(segment.times))
    place = index - np.maximum.accumulate(np.where(segment.is_start, index, 0))
    last = np.flatnonzero(place % size == size - 1)
    if not len(last):
        return None
    spans = segment.times - segment.begins
    begins, times = segment.begins[last - size + 1], segment.times[last]

    def means(values: Array) -> Array:
        return np.asarray(
            (values * spans)[last[:, None] - np.arange(size)].sum(1) / (times - begins)
        )

    others = {axis: means(values) for axis, values in segment.others.items()}
    return AxisSegment(segment.axis, segment.commands, times, means(segment.values), begins, others)
