"""Calling and recognising the user's own functions, which no model file holds.

A file keeps a function's name and its results at a few points. `bind` hands the function back to a
loaded model, and those results show whether it is the same one.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from sysid_ros.data.arguments import Array
from sysid_ros.errors import InputError

Function = Callable[..., Any]

_PROBES = 12


def name_of(role: str, function: object) -> str:
    """Return a function's name, or refuse an argument that is no function."""
    if not callable(function):
        raise InputError(f'{role} is {function!r:.40}. Give a function.')
    return str(getattr(function, '__name__', type(function).__name__))


def call_checked(call: str, function: Function, *arguments: object) -> Array:
    """Return a function's result as an array, or say what is wrong with it."""
    try:
        with np.errstate(all='ignore'):
            result = function(*arguments)
    except Exception as error:
        raise InputError(f'{call} raised {error!r:.200}. Check the function.') from error
    try:
        if result is None or np.iscomplexobj(result):
            raise TypeError
        return np.asarray(result, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f'{call} returned {result!r:.60}. Return a list of numbers.') from None


def probe_points(rows: Array) -> Array:
    """Return a few rows: some spread over the data, and the extremes of the first columns."""
    evenly = np.linspace(0, len(rows) - 1, _PROBES).astype(int)
    ends = rows[:, :_PROBES].argmin(axis=0), rows[:, :_PROBES].argmax(axis=0)
    return np.array(rows[np.unique(np.concatenate([evenly, *ends]))])


def verify(name: str, found: Array, expected: Array) -> None:
    """Refuse a function whose results are not the saved ones."""
    tolerance = 1e-7 * np.abs(expected).max(axis=0)
    if found.shape != expected.shape or not (np.abs(found - expected) <= tolerance).all():
        raise InputError(
            f'This does not give the results of {name!r:.60}, with which the model was fitted. '
            'Bind that function, or fit again.'
        )


def unbound_error(name: str) -> InputError:
    """Return the error for running a loaded model that lacks its function."""
    return InputError(
        f'A file holds no code, so this model lacks {name!r:.60}. '
        'Hand it back: model = identify.load(path).bind(function).'
    )
