"""Checks of the numbers and arrays that callers pass in."""

import math
from datetime import date, timedelta
from numbers import Integral, Real
from typing import TypeGuard

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sysid_ros.errors import InputError

Array = NDArray[np.float64]

_TIMES = date, timedelta, np.datetime64, np.timedelta64
_TIMED = (
    ' It holds dates or durations. Leave out a column of time, or convert it to seconds: '
    "(t - start) / np.timedelta64(1, 's')."
)


def number(name: str, value: object) -> float:
    """Return `value` as a finite float."""
    if isinstance(value, timedelta | np.timedelta64):
        raise InputError(
            f"{name} is a duration. Give it in seconds: {name} / np.timedelta64(1, 's')."
        )
    if isinstance(value, Real) and not isinstance(value, bool):
        try:
            if math.isfinite(value):
                return float(value)
        except OverflowError:
            raise InputError(f'{name} is too large. Give a finite number.') from None
    raise InputError(f'{name} is {value!r:.40}. Give a finite number.')


def positive(name: str, value: object) -> float:
    """Return `value` as a finite float above zero."""
    result = number(name, value)
    if result <= 0:
        raise InputError(f'{name} is {result:g}. Give a number above zero.')
    return result


def weight(name: str, value: object) -> float:
    """Return `value` as a float in (0, 1]."""
    result = number(name, value)
    if not 0 < result <= 1:
        raise InputError(f'{name} is {result:g}. Give a weight above 0 and at most 1.')
    return result


def _is_integer(value: object) -> TypeGuard[Integral]:
    return isinstance(value, Integral) and not isinstance(value, bool | np.timedelta64)


def count(name: str, value: object) -> int:
    """Return `value` as a whole number, one or more."""
    if not _is_integer(value) or int(value) < 1:
        raise InputError(f'{name} is {value!r:.40}. Give a whole number, 1 or more.')
    return int(value)


def numbers(name: str, values: ArrayLike, *, finite: bool = True) -> Array:
    """Return `values` as an array of floats, of any shape."""
    timed = False
    try:
        given = np.asarray(values)
        kind = given.dtype.kind
        timed = kind in 'mM' or (kind == 'O' and any(isinstance(v, _TIMES) for v in given.flat))
        if timed or kind == 'c':
            raise TypeError
        if np.ma.is_masked(values):
            values = np.ma.filled(np.ma.asarray(values, dtype=np.float64), np.nan)
        elif kind != 'O':
            values = given
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        hint = _TIMED if timed else ''
        raise InputError(f'{name} must be an array of numbers.{hint}') from None
    if finite and not np.isfinite(array).all():
        raise InputError(f'{name} holds NaN or infinity. Remove those entries.')
    return array


def vector(name: str, values: ArrayLike, *, finite: bool = True) -> Array:
    """Return `values` as an array of shape (n,), which may be empty."""
    array = numbers(name, values, finite=finite)
    if array.ndim != 1:
        raise InputError(f'{name} has shape {array.shape}. Give a flat array or list.')
    return array


def same_length(name: str, values: Array, other_name: str, other: Array) -> None:
    """Refuse two arrays that do not pair up."""
    if len(values) != len(other):
        raise InputError(
            f'{name} has {len(values)} values and {other_name} has {len(other)}. '
            'Give the same number of each.'
        )


def whole(name: str, value: object) -> int:
    """Return `value` as a whole number, zero or more."""
    if not _is_integer(value) or int(value) < 0:
        raise InputError(f'{name} is {value!r:.40}. Give a whole number, 0 or more.')
    return int(value)


def frozen(values: ArrayLike) -> Array:
    """Return a copy that cannot be written to."""
    array = np.array(values, dtype=np.float64)
    array.flags.writeable = False
    return array


def switch(name: str, value: object) -> bool:
    """Return `value` if it is True or False."""
    if not isinstance(value, bool | np.bool_):
        raise InputError(f'{name} is {value!r:.40}. Give True or False.')
    return bool(value)
