"""Signals with times of their own: which column times each, and how they become rows."""

from collections.abc import Collection, Sequence
from contextlib import suppress

import numpy as np

from sysid_ros.data.log import Array
from sysid_ros.data.streams import Integers
from sysid_ros.errors import InputError
from sysid_ros.logs.clock import JUMP
from sysid_ros.logs.tables.columns import Table, letters
from sysid_ros.logs.tables.times import usual_step

_TOGETHER = 5_000_000  # ns at most between readings that belong to one row
_PACES = (1e-9, 1e-6, 1e-3, 1.0, 1e3, 1e6, 1e9)  # of clocks that differ only in their unit


def own_clocks(table: Table, places: Collection[int], time: str | None) -> dict[int, int]:
    """Return the place of each signal's time, or nothing if one time serves all the rows.

    A signal is timed by the column that is named after it, as `cmd_x` is by `cmd_time`, or else by
    the nearest one to its left. A time that is evident or chosen serves all signals, unless their
    own times advance at another pace from row to row.
    """
    if table.layout.is_long:
        return dict.fromkeys(places, 0) if time is None or table.find(time) == 0 else {}
    labels = {p: label for p, label in table.time_labels.items() if p not in places}
    if len(labels) < 2:
        return {}
    try:
        shared = table.clock(time)
    except InputError:  # several could be the time
        shared = None
    if time is not None and shared not in labels:
        return {}
    is_open = shared is None or (time or '').endswith((']', ')'))
    is_open |= shared is not None and table.names.count(table.names[shared]) > 1
    clocks = {}
    for place in places:
        name = letters(table.stems[place])
        named = [
            p for p, own in labels.items() if own and own in (name[: len(own)], name[-len(own) :])
        ]
        left = [p for p, own in labels.items() if p < place and (is_open or not own)]
        if not (named or left):
            return {}
        clocks[place] = max(named, key=lambda p: len(labels[p])) if named else max(left)
    used = set(clocks.values())
    if len(used) < 2 or (shared is not None and shared not in used):
        return {}
    if not is_open and shared is not None and all(_in_step(table, shared, p) for p in used):
        return {}
    return clocks


def aligned(
    times: Sequence[Integers], values: Sequence[Array], names: str
) -> tuple[Integers, list[Array]]:
    """Return the times of all signals, and each signal's values at those, with NaN for none.

    Readings that are much closer together than the samples of any signal share a row.
    """
    if all(np.array_equal(own, times[0]) for own in times):
        return times[0], list(values)
    epochs = [np.cumsum(np.diff(own, prepend=own[0]) < -JUMP) for own in times]
    if len({int(own[-1]) for own in epochs}) > 1:
        raise InputError(
            f'Time jumps back more often in one of {names} than in another, so they cannot be '
            'matched. Give each drive its own file, in the order of time.'
        )
    steps = [usual_step((own - own[0]).astype(np.float64)) for own in times]
    near = min([_TOGETHER, *(step / 4 for step in steps if step)])
    moments = np.concatenate(times)
    order = np.lexsort((moments, np.concatenate(epochs)))
    begins = np.append(True, np.abs(np.diff(moments[order])) > near)
    rows = np.empty(len(order), np.intp)
    rows[order] = np.cumsum(begins) - 1
    columns = [np.full(np.count_nonzero(begins), np.nan) for _ in values]
    own_rows = np.split(rows, np.cumsum([len(own) for own in times])[:-1])
    for column, at, own in zip(columns, own_rows, values, strict=True):
        column[at] = own
    return moments[order][begins], columns


def _in_step(table: Table, one: int, other: int) -> bool:
    """Whether two columns of time advance alike over the first rows, or that cannot be told."""
    pairs = []
    for row in table.layout.sample:
        with suppress(ValueError, IndexError):
            pairs.append([float(row[place].replace(',', '.')) for place in (one, other)])
    if len(pairs) < 2:
        return True
    own, others = (last - first for first, last in zip(pairs[0], pairs[-1], strict=True))
    return not (own > 0 and others > 0) or any(0.9 < own / others / p < 1.1 for p in _PACES)
