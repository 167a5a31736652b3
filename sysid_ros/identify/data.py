"""Checking the input and output arrays that every identification method takes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sysid_ros.data.arguments import Array, numbers, positive
from sysid_ros.errors import InputError

Signals = ArrayLike | Sequence[ArrayLike]

_LARGEST, _SMALLEST = 1e50, 1e-50  # the square of any two signals' ratio must not overflow
_MAX_ROW_WIDTH = 12  # signals in what may be one sample


@dataclass(frozen=True, eq=False)
class Data:
    """Validated input-output experiments. Iterating gives each one's `u, y`, as read-only views.

    Attributes:
        u: For each experiment, shape (n, inputs).
        y: For each experiment, shape (n, outputs).
        dt: Seconds between samples, if known.
        flat: Whether the caller's y had shape (n,).
    """

    u: tuple[Array, ...]
    y: tuple[Array, ...]
    dt: float | None = None
    flat: bool = False

    def __iter__(self) -> Iterator[tuple[Array, Array]]:
        return zip(self.u, self.y, strict=True)

    @property
    def inputs(self) -> int:
        return int(self.u[0].shape[1])

    @property
    def outputs(self) -> int:
        return int(self.y[0].shape[1])

    def rows(self, lags: int = 0) -> int:
        """Return the number of samples that have `lags` samples before them."""
        return sum(max(0, len(y) - lags) for y in self.y)

    def require(
        self, unknowns: int, lags: int = 0, remedy: str = 'Record more, or lower the orders.'
    ) -> None:
        """Refuse data with no more than `unknowns` samples after each experiment's first `lags`."""
        if self.rows(lags) <= unknowns:
            available = f'there are {self.rows()}'
            if len(self.y) > 1:
                available = f'the longest of {len(self.y)} experiments has {max(map(len, self.y))}'
            raise InputError(
                f'Too little data: this needs {unknowns + lags + 1} samples, and {available}. '
                + remedy
            )


def check_experiments(u: Signals, y: Signals, dt: float | None = None) -> Data:
    """Return validated data for a fit, in which no input is all zero and no output constant."""
    data = check_pairs(u, y, dt)
    for index in range(data.inputs):
        if not any(_is_varying(part[:, index], 0.0) for part in data.u):
            raise InputError(
                f'{column_name("u", index, data.inputs)} is always zero, so its effect cannot be '
                'found. Excite it, or leave it out.'
            )
    for index in range(data.outputs):
        if not any(_is_varying(part[:, index], data.y[0][0, index]) for part in data.y):
            raise InputError(
                f'{column_name("y", index, data.outputs)} never changes, so there is nothing to '
                'fit. Check the sensor, or leave it out.'
            )
    return data


def check_pairs(u: Signals, y: Signals, dt: float | None = None) -> Data:
    """Return `u` and `y` as `Data`, after checking that they are finite and equally long."""
    inputs, outputs = signals('u', u), signals('y', y)
    if len(inputs) != len(outputs):
        raise InputError(
            f'u holds {len(inputs)} experiments and y holds {len(outputs)}. Give one array each, '
            'or lists with one numpy array for each experiment.'
        )
    for index, (one, other) in enumerate(zip(inputs, outputs, strict=True)):
        if len(one) != len(other):
            where = f' in experiment {index}' if len(inputs) > 1 else ''
            raise InputError(
                f'u has {len(one)} samples and y has {len(other)}{where}. '
                'Give the same number of each, with time down the rows.'
            )
    if all(len(part) < part.shape[1] for part in outputs):
        raise InputError(
            f'y has shape {outputs[0].shape}: more signals than samples. '
            'Time runs down the rows: transpose it.'
        )
    return Data(inputs, outputs, None if dt is None else positive('dt', dt), is_flat(y))


def signals(name: str, values: Signals) -> tuple[Array, ...]:
    """Return each experiment as a read-only view of shape (n, signals)."""
    if not is_experiment_list(values):
        return (_signal(name, values),)
    assert isinstance(values, Sequence)
    parts = tuple(_signal(f'{name}[{index}]', part) for index, part in enumerate(values))
    if _is_list_of_rows(values):
        raise InputError(
            f'{name} is a list of {len(parts)} arrays of length {len(parts[0])}. If they are '
            f'samples, give np.array({name}). If they are experiments, give each shape (n, 1).'
        )
    widths = sorted({part.shape[1] for part in parts})
    if len(widths) > 1:
        raise InputError(
            f'The experiments of {name} have {widths[0]} and {widths[-1]} columns. '
            'Give the same signals in each, with time down the rows.'
        )
    return parts


def is_experiment_list(values: object) -> bool:
    """Return whether `values` is a list of experiments, and not one array written as lists."""
    if not isinstance(values, list | tuple) or not values:
        return False
    if getattr(values[0], 'ndim', 0):
        return True
    first = values[0]
    if not isinstance(first, list | tuple) or not first:
        return False
    return isinstance(first[0], list | tuple) or len(first) > len(values)


def is_flat(values: Signals) -> bool:
    """Return whether the (first) experiment has shape (n,)."""
    first = values[0] if is_experiment_list(values) and isinstance(values, Sequence) else values
    return np.asarray(first).ndim == 1


def column_name(name: str, index: int, total: int) -> str:
    """Return how messages name one column of `u` or `y`."""
    return name if total == 1 else f'{name}[:, {index}]'


def _is_list_of_rows(values: Sequence[Any]) -> bool:
    """Return whether a list of arrays could as well be the rows that a loop collected."""
    shape = np.shape(values[0])
    if len(shape) != 1 or shape[0] > _MAX_ROW_WIDTH or len(values) <= 4 * shape[0]:
        return False
    return all(np.shape(part) == shape for part in values)


def _is_varying(column: Array, level: float) -> bool:
    """Return whether a column ever differs from `level`."""
    return bool(abs(column[-1] - level) > _SMALLEST or np.abs(column - level).max() > _SMALLEST)


def _signal(name: str, values: Signals) -> Array:
    """Return one experiment as a finite, read-only array of shape (n, signals)."""
    array = numbers(name, values, finite=False)  # type: ignore[arg-type]
    if array.ndim not in (1, 2) or not array.size:
        raise InputError(
            f'{name} has shape {array.shape}. Give shape (samples,) or (samples, signals), '
            'or a list of such arrays for several experiments.'
        )
    array = array.reshape(len(array), -1)
    if not -_LARGEST < array.min() <= array.max() < _LARGEST:
        row = int(np.argmin((np.abs(array) < _LARGEST).all(axis=1)))
        if np.isfinite(array[row]).all():
            raise InputError(f'{name} exceeds {_LARGEST:g} in row {row}. Correct or rescale it.')
        raise InputError(
            f'{name} holds NaN or infinity, first in row {row}. Fill the gap, or split the data '
            'there into a list of experiments.'
        )
    array.flags.writeable = False
    return array
