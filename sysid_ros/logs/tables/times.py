"""Find the unit of a numeric column of time, and convert it to nanoseconds."""

import re

import numpy as np

from sysid_ros.data.log import Array
from sysid_ros.data.streams import Integers, Mask
from sysid_ros.errors import InputError
from sysid_ros.logs.clock import SECOND
from sysid_ros.logs.tables.cells import Column
from sysid_ros.logs.tables.units import NANOSECONDS
from sysid_ros.text import shortened

UNITS = ('s', 'ms', 'µs', 'ns')
MAX_STEP = 2.0  # s between measurements, above which a unit is not believed
_SURE_STEP = 0.5  # s; between this and `MAX_STEP`, a unit a thousand times smaller fits too
_UNIX = (9.4e8, 4.2e9)  # s since 1970: the years 2000 to 2100
_SERIAL = (36_000, 74_000)  # the same in a spreadsheet's days since 1899
_SERIAL_1970 = 25_569
_LATEST = 4.6e18  # ns; differences of times below this fit in 64 bits


def usual_step(values: Array) -> float:
    """The usual distance of neighbours, over several so that bursts do not count."""
    distinct = values[np.diff(values, prepend=np.inf) != 0]
    reach = min(8, len(distinct) // 4) or 1
    steps = np.abs(distinct[reach:] - distinct[:-reach])
    return float(np.median(steps)) / reach if len(steps) else 0.0


def unit_from_epoch(values: Array) -> str | None:
    """The unit in which the values are dates of this century, if there is one."""
    middle, step = float(np.median(values)), usual_step(values)
    # Nanoseconds since a simulation began pass through the same numbers, but much faster.
    steady = np.mean(np.abs(values - middle) < 0.01 * middle) > 0.9
    for unit in UNITS:
        size = NANOSECONDS[unit] / SECOND
        if steady and _UNIX[0] < middle * size < _UNIX[1] and step * size < 1000:
            return unit
    return 'days' if _SERIAL[0] < middle < _SERIAL[1] and 0 < step * 86_400 < MAX_STEP else None


def unit_from_rate(column: Column, values: Array) -> str:
    """The unit in which measurements come at a rate that odometry has."""
    step, name = usual_step(values), shortened(column.name)
    for unit, smaller in zip(UNITS, (*UNITS[1:], ''), strict=True):
        seconds = step * NANOSECONDS[unit] / SECOND
        if seconds <= _SURE_STEP * 1.001 or (seconds <= MAX_STEP and not smaller):
            return unit
        if seconds <= MAX_STEP:
            raise InputError(
                f'{name} in {column.path} moves in steps of {step:.3g}, which may be {unit}, '
                f"{smaller} or a count of rows. State its unit, as in --time '{name} [{smaller}]'."
            )
    raise InputError(
        f'{name} in {column.path} moves in steps of {step:.3g}, which is too coarse in any unit. '
        'Choose the time with --time.'
    )


def matching_unit(values: Array, other: Integers) -> str:
    """The unit in which the values best cover the same time as `other`."""

    def overlap(unit: str) -> float:
        ends = np.array([values.min(), values.max()]) * NANOSECONDS[unit]
        starts, stops = sorted([ends[0], other.min()]), sorted([ends[1], other.max()])
        return float((stops[0] - starts[1]) / max(stops[1] - starts[0], 1))

    return max(UNITS, key=overlap)


def nanoseconds(column: Column, values: Array, unit: str) -> tuple[Integers, Mask]:
    """Return the values in ns, and which of them are times at all."""
    size = NANOSECONDS[unit]
    if size == NANOSECONDS['days'] and np.any(values > _SERIAL[0]):
        values = values - _SERIAL_1970
    timed: Mask = np.abs(values) < _LATEST / size
    values = np.where(timed, values, 0.0)
    largest = np.abs(values).max(initial=0)
    if largest > 1 << 53 and timed.all() and (exact := _exact(column)) is not None:
        return exact * size, timed
    # Digits that a float of this size cannot hold are noise.
    grain = 1000 if largest * size > 1e16 else 1
    whole = np.floor(values)
    fraction = np.rint((values - whole) * (size / grain)).astype(np.int64) * grain
    return whole.astype(np.int64) * size + fraction, timed


def _exact(column: Column) -> Integers | None:
    """Whole numbers that have more digits than a float, if that is what the cells are."""
    if any(re.search(r'[^\d\s]', block) for block in column.blocks):
        return None
    try:
        return np.array([cell for block in column.blocks for cell in map(int, block.split('\n'))])
    except ValueError:
        return None
