"""Noise, covariance and tested ranges of an axis's calibration, each with its reader."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sysid_ros.bases import COMBINATIONS
from sysid_ros.data.estimate import Estimate, read_interval
from sysid_ros.data.fields import DocumentReader
from sysid_ros.data.log import Array
from sysid_ros.effects import EFFECTS

ACCELERATION_SPAN = 0.1  # s
_SIGNED = {'veer', *(effect.key for effect in EFFECTS.values() if effect.signed)}


@dataclass(frozen=True)
class Recursive:
    """Gain and drag as the recursive estimator had them at the end of the log."""

    gain: float
    drag: float


@dataclass(frozen=True)
class Noise:
    """Standard deviations of what the commands do not explain.

    Attributes:
        process: Of the true velocity about the model's. It fades with the time constant.
        sensor: Of one velocity reading.
        pose: Of one position reading, in m or rad, where the fit was to the pose.
    """

    process: float
    sensor: float
    pose: float | None = None


@dataclass(frozen=True)
class Covariance:
    """The covariance of the named parameters, in their own units."""

    parameters: tuple[str, ...]
    matrix: tuple[tuple[float, ...], ...]

    def correlation(self, first: str, second: str) -> float:
        """Return the correlation of two parameters, or 0 if either has no variance."""
        i, j = self.parameters.index(first), self.parameters.index(second)
        scale = math.sqrt(self.matrix[i][i]) * math.sqrt(self.matrix[j][j])
        return max(-1.0, min(1.0, self.matrix[i][j] / scale)) if scale else 0.0


@dataclass(frozen=True)
class Range:
    """The least and the greatest value seen."""

    low: float
    high: float

    def excludes(self, values: Array) -> NDArray[np.bool_]:
        """Mark the values that lie outside by over a twentieth of the range."""
        margin = (self.high - self.low) / 20
        return (values < self.low - margin) | (values > self.high + margin)


@dataclass(frozen=True)
class Envelope:
    """The ranges of command, speed and acceleration that were tested. Beyond, a model guesses.

    Attributes:
        acceleration: Signed, as means over ACCELERATION_SPAN.
    """

    command: Range
    speed: Range
    acceleration: Range | None = None

    def exceeded(self, commands: Array, speeds: Array, accelerations: Array) -> str | None:
        """Return a sentence on the first of these that leaves its range, if any does."""
        for name, values in zip(vars(self), (commands, speeds, accelerations), strict=True):
            ends = getattr(self, name)
            if ends and len(beyond := values[ends.excludes(values)]):
                return (
                    f'The {name} reaches {beyond[np.argmax(np.abs(beyond))]:.3g}, and the robot '
                    f'was tested from {ends.low:.3g} to {ends.high:.3g}. Calibrate over that range.'
                )
        return None


def read_combinations(parent: DocumentReader, key: str) -> tuple[str, ...]:
    names = tuple(parent.entries(key, DocumentReader.text))
    if not COMBINATIONS.keys() >= set(names):
        raise parent.damaged(key, f'has an entry that is none of {", ".join(COMBINATIONS)}')
    return names


def read_estimate(parent: DocumentReader, key: str) -> Estimate:
    part = parent.section(key)
    (part.number if key in _SIGNED else part.size if key == 'delay' else part.positive)('value')
    return read_interval(parent, key)


def read_recursive(parent: DocumentReader, key: str) -> Recursive:
    part = parent.section(key)
    return Recursive(part.number('gain'), part.positive('drag'))


def read_noise(parent: DocumentReader, key: str) -> Noise:
    part = parent.section(key)
    return Noise(
        part.size('process'), part.size('sensor'), part.optional('pose', DocumentReader.size)
    )


def read_covariance(parent: DocumentReader, key: str) -> Covariance:
    part = parent.section(key)
    names = tuple(part.entries('parameters', DocumentReader.text))
    rows = tuple(
        part.entries('matrix', lambda row, i: tuple(row.entries(i, DocumentReader.number)))
    )
    if (
        not {'steady_gain', 'time_constant'} <= set(names)
        or len(rows) != len(names)
        or any(len(row) != len(names) or row[i] < 0 for i, row in enumerate(rows))
    ):
        raise parent.damaged(key, "is not a covariance of the model's parameters")
    return Covariance(names, rows)


def read_envelope(parent: DocumentReader, key: str) -> Envelope:
    part = parent.section(key)
    command, speed = _read_range(part, 'command'), _read_range(part, 'speed')
    return Envelope(command, speed, part.optional('acceleration', _read_range))


def _read_range(parent: DocumentReader, key: str) -> Range:
    part = parent.section(key)
    ends = Range(part.number('low'), part.number('high'))
    if ends.low > ends.high:
        raise parent.damaged(key, 'has its low end above its high end')
    return ends
