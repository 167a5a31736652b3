"""Parse the chosen columns of a table into numbers and times, and those into streams."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from sysid_ros.data.log import Array
from sysid_ros.data.streams import Integers, Mask, Stream
from sysid_ros.errors import InputError
from sysid_ros.logs.clock import SECOND
from sysid_ros.logs.records import MAX_VALUE, ReadReport
from sysid_ros.logs.tables import times
from sysid_ros.logs.tables.cells import Column, decimal_marks, numbers
from sysid_ros.logs.tables.clocks import aligned, own_clocks
from sysid_ros.logs.tables.columns import ColumnGroup, ColumnProduct, Table
from sysid_ros.logs.tables.dates import has_dates, read_dates
from sysid_ros.logs.tables.poses import planar_pose
from sysid_ros.logs.tables.rows import read_columns
from sysid_ros.logs.tables.units import NANOSECONDS, TO_SI
from sysid_ros.text import listing, shortened

_RECORD = 'Record it with `ros2 topic echo --csv --include-message-info`, or record a bag.'
_TOOL_UNITS = {'%time': 'ns', '__time': 's'}  # rostopic and PlotJuggler


def parse_numbers(columns: dict[int, Column], clocks: Collection[int | None]) -> dict[int, Array]:
    """Return the numbers of each column, but for those of the `clocks` that hold dates."""
    plain = {p: c for p, c in columns.items() if not (p in clocks and has_dates(c))}
    marks = zip(plain.items(), decimal_marks(list(plain.values())), strict=True)
    return {place: numbers(column, mark) for (place, column), mark in marks}


class TableValues:
    """The parsed numbers and times of a table's chosen groups of columns.

    Attributes:
        own_clocks: The place of each signal's time, if the signals do not share their rows.
    """

    def __init__(
        self, table: Table, groups: list[ColumnGroup], time: str | None, report: ReadReport
    ) -> None:
        self._table, self._notes, self._shared = table, report, len(groups) > 1
        places = {place for group in groups for place in group.places}
        self.own_clocks = own_clocks(table, places, time)
        self._clock = min(self.own_clocks.values()) if self.own_clocks else table.clock(time)
        if self._clock is None and (time or any(group.stamp is None for group in groups)):
            raise _no_time_error(table, time, groups)
        clocks = {self.clock(group) for group in groups} | {groups[0].stamp}
        clocks |= set(self.own_clocks.values())
        clocks |= {table.fraction(place) for place in clocks if place is not None}
        if self._clock in places:
            raise InputError(
                f'One column of {table.path} is chosen twice. Give --time, --command and '
                '--velocity one each.'
            )
        places |= {place for place in clocks if place is not None}
        self._columns = read_columns(table.layout, self.clock(groups[0]), places, report)
        _check_width(table, report)
        self._values = parse_numbers(self._columns, clocks)
        self._times: dict[int, tuple[Integers, Mask]] = {}
        self._backward: bool | None = None

    def clock(self, group: ColumnGroup) -> int:
        """The place of the time of a group's rows."""
        if self.own_clocks:
            return self.own_clocks[min(group.places)]
        place = group.stamp if self._clock is None else self._clock
        assert place is not None
        return place

    def measurements(self, group: ColumnGroup) -> Stream:
        """The rows that have a velocity or a pose."""
        if self.own_clocks:
            return self._separate(group, None)
        twist = {axis: self._product(term, axis) for axis, term in group.twist.items()}
        pose = planar_pose(self._table, group, {p: self._number(p) for p in group.pose.values()})
        filled = _any_value(twist) if twist else np.zeros(0, bool)
        filled = filled if filled.any() or not pose else _any_value(pose)
        self._check_filled(group, filled)
        received, timed = self._time(self.clock(group), filled, None)
        self._notes.drop('no time', np.count_nonzero(~timed & (filled | self._shared)))
        if not (self._shared and group.topic):  # there, such rows are those of other topics
            self._notes.drop('no velocity', np.count_nonzero(timed & ~filled))
        stamps = np.zeros(len(received), np.int64)
        if group.stamp not in (None, self.clock(group)):
            stamps = self._stamps(group, filled)
        stream = self._stream(group, received, stamps, twist, pose, filled & timed)
        self._check_resolution(stream, self.clock(group))
        return stream

    def commands(self, group: ColumnGroup, measured_at: Integers) -> Stream:
        """The rows that have a command. An empty cell holds the value before it."""
        if self.own_clocks:
            return self._separate(group, measured_at)
        cells = {str(place): self._number(place) for place in group.places}
        filled = _any_value(cells)
        self._check_filled(group, filled)
        received, timed = self._time(self.clock(group), filled, measured_at)
        if not self._shared:
            self._notes.drop('no time', np.count_nonzero(~timed))
            self._notes.drop('non-finite command', np.count_nonzero(timed & ~filled))
        stamps = np.zeros(len(received), np.int64)
        stream = self._stream(group, received, stamps, cells, {}, filled & timed)
        held = {int(place): _forward_fill(values) for place, values in stream.twist.items()}
        twist = {axis: self._product(term, axis, held) for axis, term in group.twist.items()}
        stream = replace(stream, twist=twist)
        if not self._shared:
            self._check_resolution(stream, self.clock(group))
        return stream

    def _separate(self, group: ColumnGroup, measured_at: Integers | None) -> Stream:
        """The rows of signals with their own times. With `measured_at` they are commands."""
        table, places, signals = self._table, sorted(group.places), list[Stream]()
        for place in places:
            values, clock = self._number(place), self.own_clocks[place]
            filled = np.isfinite(values)
            self._check_filled(ColumnGroup(group.role, {'': ColumnProduct((place,))}), filled)
            other = signals[0].received if signals and measured_at is None else measured_at
            received, timed = self._time(clock, filled, other)
            self._notes.drop('no time', np.count_nonzero(filled & ~timed))
            stamps = np.zeros(len(received), np.int64)
            signals.append(self._stream(group, received, stamps, {'': values}, {}, filled & timed))
            if measured_at is None:
                self._check_resolution(signals[-1], clock)
            if not table.layout.is_long:
                name, time = (shortened(table.names[own]) for own in (place, clock))
                self._notes.inform('table', f'{name} is timed by {time}, in column {clock + 1}.')
        names = f'{listing([table.names[place] for place in places])} in {table.path}'
        received, columns = aligned(
            [one.received for one in signals], [one.twist[''] for one in signals], names
        )
        if measured_at is not None:
            columns = list(map(_forward_fill, columns))
        by_place = dict(zip(places, columns, strict=True))
        twist = {axis: self._product(term, axis, by_place) for axis, term in group.twist.items()}
        pose, order = planar_pose(table, group, by_place), np.arange(len(received))
        return Stream(names, order, received, np.zeros_like(received), twist, pose)

    def _number(self, place: int) -> Array:
        values = self._values[place]
        return np.where(np.abs(values) < MAX_VALUE, values, np.nan)

    def _product(
        self, term: ColumnProduct, axis: str, held: dict[int, Array] | None = None
    ) -> Array:
        product = np.array(term.factor)
        for place in term.places:
            unit = self._table.units[place]
            factor = TO_SI.get(unit, 1.0)
            if factor != 1:
                name = shortened(self._table.names[place])
                self._notes.inform('table', f'{name} is converted from {unit} to SI units.', axis)
            product = product * factor * (held[place] if held else self._number(place))
            product = np.where(np.abs(product) < MAX_VALUE, product, np.nan)
        return product

    def _check_filled(self, group: ColumnGroup, filled: Mask) -> None:
        """Refuse an empty column. A message may leave some of its fields empty, but not all."""
        empty = [p for p in sorted(group.places) if np.isnan(self._number(p)).all()]
        if not filled.any() or (empty and not group.topic):
            name = shortened(self._table.names[min(empty or group.places)])
            raise InputError(
                f'The column {name} of {self._table.path} holds no numbers. Fill it in, or choose '
                'another.'
            )

    def _time(self, place: int, rows: Mask, other: Integers | None) -> tuple[Integers, Mask]:
        if place not in self._times:
            column = self._columns[place]
            if place in self._values:
                self._times[place] = self._in_unit(place, self._unit(place, rows, other))
            else:
                self._times[place] = read_dates(column)
        return self._times[place]

    def _in_unit(self, place: int, unit: str) -> tuple[Integers, Mask]:
        whole, timed = times.nanoseconds(self._columns[place], self._values[place], unit)
        fraction = self._table.fraction(place)
        if fraction is not None and fraction in self._values:
            part = self._values[fraction]
            timed &= (part >= 0) & (part < SECOND)
            whole += np.where(timed, part, 0).astype(np.int64)
        return whole, timed

    def _stated_unit(self, place: int) -> str | None:
        table = self._table
        if table.fraction(place) is not None:
            return 's'
        unit = table.units[place]
        return unit if unit in NANOSECONDS else _TOOL_UNITS.get(table.names[place])

    def _unit(self, place: int, rows: Mask, other: Integers | None) -> str:
        column, values = self._columns[place], self._values[place]
        values = values[rows & (np.abs(values) < 1e19)]
        if not len(values):
            raise InputError(
                f'{shortened(column.name)} in {column.path} has no time for any sample. '
                'Choose the time with --time.'
            )
        if unit := self._stated_unit(place) or times.unit_from_epoch(values):
            return unit
        if other is None:
            unit = times.unit_from_rate(column, values)
        else:  # commands may be sent only on change, so their pace says nothing
            unit = times.matching_unit(values, other)
        if unit != 's':
            self._notes.inform('table', f'{shortened(column.name)} is taken to be in {unit}.')
        return unit

    def _stamps(self, group: ColumnGroup, rows: Mask) -> Integers:
        """The header stamps. One that is no help is zero, which leaves the receive time."""
        place, clock = group.stamp, self.clock(group)
        assert place is not None
        if place not in self._values:
            stamps, timed = read_dates(self._columns[place])
            return stamps * timed
        values = self._values[place][rows & (np.abs(self._values[place]) < 1e19)]
        unit = self._stated_unit(place) or (len(values) and times.unit_from_epoch(values))
        stamps, timed = self._in_unit(place, unit or self._stated_unit(clock) or 's')
        return stamps * timed

    def _stream(
        self,
        group: ColumnGroup,
        received: Integers,
        stamps: Integers,
        twist: dict[str, Array],
        pose: dict[str, Array],
        kept: Mask,
    ) -> Stream:
        path, count = self._table.path, len(received)
        name = f'{group.topic} in {path}' if self._shared and group.topic else str(path)
        stream = Stream(name, np.arange(count), received, stamps, twist, pose)[kept]
        if not len(stream):
            raise InputError(f'{name} has no time for any sample. Choose the time with --time.')
        if self._backward is None:
            steps = np.diff(stream.received)
            self._backward = bool(np.sum(steps < 0) > 9 * np.sum(steps > 0))
        if self._backward:  # sorted with the newest first
            stream = stream[::-1]
            stream = replace(stream, order=count - stream.order)
        return stream

    def _check_resolution(self, stream: Stream, place: int) -> None:
        """Refuse times that cannot tell the samples apart."""
        name, path = shortened(self._table.names[place]), self._table.path
        repeated = np.diff(stream.received) == 0
        if len(stream) > 1 and repeated.all():
            if self._clock is None:
                raise InputError(f'The stamps in {path} never change, so it has no time. {_RECORD}')
            raise InputError(
                f'{name} never changes in {path}. Choose the time with --time, or export it with '
                'all its digits.'
            )
        values = np.nan_to_num(list({**stream.pose, **stream.twist}.values()))
        changed = (np.diff(values) != 0).any(axis=0)
        # A message that was recorded twice does no harm, so only those that differ count.
        share = min(repeated[changed].mean(), repeated.mean()) if changed.any() else 0.0
        if share > 0.05 and not stream.stamps.any():
            detail = (
                f'{name} in {path} is too coarse: {100 * np.mean(repeated):.0f} % of the samples '
                'have the time of the one before. Export it with all its digits; a spreadsheet '
                'saves only those that it shows.'
            )
            if share > 1 / 3:
                raise InputError(detail)
            self._notes.warn('table', detail)
        if self._clock is None:
            self._notes.inform(
                'clock',
                'Header stamps are the only time, so the delay includes any offset between the '
                'clocks that made them.',
            )


def _no_time_error(table: Table, time: str | None, groups: list[ColumnGroup]) -> InputError:
    if not time and table.layout.form == 'echo':
        return InputError(
            f'The messages in {table.path} have no stamps, so they have no time. Record them with '
            '`ros2 topic echo --include-message-info` or `rostopic echo -p`, or record a bag.'
        )
    if not time and not table.layout.has_header and table.names[0] == 'linear.x':
        return InputError(
            f'{table.path} looks like the Twists of `ros2 topic echo --csv`, which have no time, '
            f'so they cannot be matched with the other topic. {_RECORD}'
        )
    what = f'column {shortened(time)}' if time else 'evident column of time'
    return InputError(f'{table.path} has no {what}. {table.contents()} Choose with --time.')


def _check_width(table: Table, report: ReadReport) -> None:
    unfilled = [name for name in table.names[table.layout.width :] if name]
    # bagpy names the angular velocity of an Odometry, and does not write it.
    if unfilled and unfilled != ['angular.x', 'angular.y', 'angular.z']:
        report.warn(
            'table',
            f'The rows of {table.path.name} end before {listing(unfilled)}. Check that each name '
            'stands above its column.',
        )


def _any_value(columns: dict[str, Array]) -> Mask:
    return np.asarray(np.isfinite(list(columns.values())).any(axis=0))


def _forward_fill(values: Array) -> Array:
    """Fill each empty cell with the value above it."""
    return values[np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(values))))]
