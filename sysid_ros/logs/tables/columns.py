"""Recognise a table's columns by their names: the time, commands and measurements.

A topic or file with `cmd`, `command`, `teleop`, `reference`, `setpoint`, `target` or `desired` in
its name is a command. One with a pose, or with `odom`, `measur`, `feedback`, `mocap` or `actual` in
its name, is a measurement. Any other twist takes the role that is left. Among several, `cmd_vel`
and an Odometry called `odom` win.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Flag, auto
from functools import cached_property

from sysid_ros.bases import ALL_AXES
from sysid_ros.errors import InputError
from sysid_ros.logs.tables import units
from sysid_ros.logs.tables.layout import TableLayout
from sysid_ros.text import listing, shortened

# In order of preference. The stamp of a message's header comes last: see `Table.clock`.
_TIME_NAMES = (
    'time',
    'timestamp|t|(?:elapsed|ros|bag|log|recv|receive|received|unix|rosbag)(?:time|timestamp)?',
    'datetime|stamp|stampsecs?|secs?|seconds|millis|milliseconds|micros|zeit|temps|tiempo|tempo',
    '.*time.*',
    'date',
)
_TIME_WORD = re.compile(r'timestamp|time|(?<![a-z])t(?![a-z])')
_AXES = {f'{v}{axis}': axis for axis in ALL_AXES for v in ('', 'v')} | {'wz': 'yaw', '': 'x'}
_PLAIN = re.compile(
    r'(?:(cmd|command)(?:vel)?|vel|velocity|speed|odom(?:vel|(?=[vw]))|(?=v[xy]|wz))'
    f'({"|".join(_AXES)})'
)
_FIELD = re.compile(
    r'(?:^|_)(?:(?:twist_){0,2}(linear_[xyz]|angular_z|drive_(?:speed|steering_angle))'
    r'|(?:pose_){0,2}(?:(?:position|pose)_([xy])|(orientation_[xyzw]))'
    r'|header_(stamp(?:_secs?)?))$'
)
_TWIST = {'linear_x': 'x', 'linear_y': 'y', 'angular_z': 'yaw', 'linear_z': 'z'}
_TWIST |= {'drive_speed': 'x', 'drive_steering_angle': 'steer'}
_COMMAND_WORDS = re.compile('cmd|command|teleop|reference|setpoint|target|desired')
_MEASURED_WORDS = re.compile('odom|measur|feedback|mocap|actual')


class ColumnRole(Flag):
    """Whether a group of columns can be the commands, the velocities, or either."""

    COMMAND = auto()
    VELOCITY = auto()
    EITHER = COMMAND | VELOCITY


@dataclass(frozen=True)
class ColumnProduct:
    """A product of columns, by their places, and of a constant."""

    places: tuple[int, ...]
    factor: float = 1.0


@dataclass(frozen=True)
class ColumnGroup:
    """Columns that belong together: the commands, the velocities, or the fields of one topic.

    Attributes:
        topic: Its name, or that of the file if the columns have none; '' for plain columns.
        pose: The places of x, y and either yaw or the quaternion's qx, qy, qz and qw; or nothing.
        stamp: The place of the header's stamp, or of its seconds.
        duplicates: The places of columns with the same meaning, which makes the group unusable.
    """

    role: ColumnRole
    twist: dict[str, ColumnProduct]
    topic: str = ''
    pose: dict[str, int] = field(default_factory=dict)
    stamp: int | None = None
    duplicates: tuple[int, ...] = ()

    @property
    def places(self) -> set[int]:
        """The indices of the columns of the twist and the pose."""
        return {
            *(place for term in self.twist.values() for place in term.places),
            *self.pose.values(),
        }


def normalise_name(name: str) -> str:
    """A name in lower case, with `_` for each sign, so that every tool's spelling is the same."""
    return ''.join(letter.lower()[0] if letter.isalnum() else '_' for letter in name)


def letters(name: str) -> str:
    """A name in lower case, with only its letters and digits."""
    return normalise_name(name).replace('_', '')


class Table:
    """A table's layout, with the meaning and the unit of its columns.

    Attributes:
        stems: The names without their units.
        units: Of each column, or ''.
        groups: The commands and measurements that the names make evident.
        evident: The places of the columns in those groups.
    """

    def __init__(self, layout: TableLayout) -> None:
        self.layout, self.path, self.names = layout, layout.path, layout.names
        divided = [units.split_unit(name) for name in layout.names]
        self.stems = [name for name, _ in divided]
        # The names of a long table may be paths, such as NT:/Drive/cmd_x.
        self._bare = [letters(n.rpartition('/')[2] if layout.is_long else n) for n in self.stems]
        self._whole = [letters(name) for name in layout.names]
        self.units = [own or row for (_, own), row in zip(divided, layout.units, strict=True)]
        self.groups = self._plain() + self._topics()
        self.evident = {place for group in self.groups for place in group.places}

    @cached_property
    def time_labels(self) -> dict[int, str]:
        """For each column that is named as a time, the other letters of its name."""
        parts = {p: _TIME_WORD.split(self.stems[p].lower(), 1) for p in self.layout.numeric}
        labels = {p: letters(''.join(own)) for p, own in parts.items() if len(own) > 1}
        return {place: '' if label.isdecimal() else label for place, label in labels.items()}

    def contents(self) -> str:
        """A sentence that lists the columns worth choosing."""
        if not self.layout.has_header and self.names[0] == '1':
            return (
                f'It has no header, so its columns are called 1 to {len(self.names)}, unless '
                '--columns names them.'
            )
        names = [self.names[place] for place in self.layout.numeric]
        names = [name for name in names if name and 'covariance' not in name]
        return f'Its columns of numbers are {listing(names)}.'

    def find(self, name: str) -> int | None:
        """The place of a column that the user named, perhaps with a unit that the header lacks."""
        name = ' '.join(name.split())
        stem, unit = units.split_unit(name)
        for wanted, among in (
            (name, self.names),
            (letters(name), self._whole),
            (letters(name), self._bare),
            (letters(stem) if name.endswith((']', ')')) else '', self._bare),
        ):
            places = [place for place, own in enumerate(among) if own and own == wanted]
            has_unit = bool(unit) and name.endswith((']', ')'))
            # A unit may be stated at once for the times of several signals.
            if len(places) > 1 and not (has_unit and set(places) <= self.time_labels.keys()):
                raise self.duplicate_error(places)
            for place in places if has_unit else ():
                self.units[place] = unit
            if places:
                return places[0]
        return None

    def has(self, name: str) -> bool:
        """Whether at least one column has this name, in any spelling."""
        return letters(name) in (*self._whole, *self._bare)

    def matching(self, pattern: re.Pattern[str]) -> list[int]:
        """The places of the columns whose letters and digits, in lower case, match a pattern."""
        names = enumerate(zip(self._whole, self._bare, strict=True))
        return [place for place, both in names if any(map(pattern.fullmatch, both))]

    def term(self, text: str) -> ColumnProduct | None:
        """A column, or a product such as `throttle*enabled*0.5`; None if a column is missing."""
        if '*' not in text or text in self.names:
            place = self.find(text)
            return None if place is None else ColumnProduct((place,))
        places, factor = [], 1.0
        for part in text.split('*'):
            constant = re.fullmatch(r' *-?\d{1,9}(?:\.\d+)?(?:e-?\d)? *', part)
            if constant and part.strip() not in self.names:
                factor *= float(part)
            elif (place := self.find(part)) is not None:
                places.append(place)
            else:
                return None
        return ColumnProduct(tuple(places), factor) if places else None

    def label(self, term: ColumnProduct) -> str:
        """A term as the user would write it."""
        factor = [] if term.factor == 1 else [f'{term.factor:g}']
        return shortened('*'.join([*(self.names[place] for place in term.places), *factor]))

    def clock(self, name: str | None) -> int | None:
        """The place of the time: the one named, or the evident one, which no stamp is."""
        if name is not None:
            return self.find(name)
        if self.layout.is_long:
            return 0
        for pattern in _TIME_NAMES:
            places = [p for p, own in enumerate(self._bare) if re.fullmatch(pattern, own)]
            fractions = set(map(self.fraction, places))  # the seconds stand for both
            places = [place for place in places if place not in fractions]
            if pattern == '.*time.*' and any(group.stamp is not None for group in self.groups):
                return None  # such a name may be any field of a message
            if len(places) > 1:
                raise InputError(
                    f'{self.path} has several columns that could be the time: '
                    f'{listing([self.names[place] for place in places])}. Choose one with --time.'
                )
            if places:
                return places[0]
        return None

    def fraction(self, place: int) -> int | None:
        """The place of the nanoseconds that go with a column of whole seconds."""
        match = re.fullmatch('(.*)sec(?:ond)?s?', normalise_name(self.names[place]))
        for other in (place + 1, place - 1) if match else ():
            pattern = re.escape(match[1] if match else '') + 'n(?:ano)?sec(?:ond)?s?'
            if 0 <= other < len(self.names) and re.fullmatch(
                pattern, normalise_name(self.names[other])
            ):
                return other
        return None

    def _plain(self) -> list[ColumnGroup]:
        found: dict[tuple[ColumnRole, str], list[int]] = {}
        for place, name in enumerate(self._bare):
            if match := _PLAIN.fullmatch(name):
                role = ColumnRole.COMMAND if match[1] else ColumnRole.VELOCITY
                found.setdefault((role, _AXES[match[2]]), []).append(place)
        twists: dict[ColumnRole, dict[str, ColumnProduct]] = {}
        duplicated: dict[ColumnRole, tuple[int, ...]] = {}
        for (role, axis), places in found.items():
            usual = ('cmd' if role is ColumnRole.COMMAND else 'vel') + axis
            best = [place for place in places if self._bare[place] == usual] or places
            if len(best) > 1:
                duplicated[role] = tuple(best)
            twists.setdefault(role, {})[axis] = ColumnProduct((best[0],))
        return [
            ColumnGroup(role, twist, duplicates=duplicated.get(role, ()))
            for role, twist in twists.items()
        ]

    def _topics(self) -> list[ColumnGroup]:
        found: dict[str, dict[str, int]] = {}
        duplicated: dict[str, tuple[int, ...]] = {}
        for place, stem in enumerate(self.stems):
            name = self.names[place] if self.units[place] in units.NANOSECONDS else stem
            if match := _FIELD.search(normalise_name(name)):
                fields = found.setdefault(name[: match.start()], {})
                key = next(filter(None, match.groups()))
                if key in fields:
                    duplicated[name[: match.start()]] = (fields[key], place)
                fields[key] = place
        groups = []
        for prefix, fields in found.items():
            twist = {
                axis: ColumnProduct((fields[key],)) for key, axis in _TWIST.items() if key in fields
            }
            pose = {key: fields[key] for key in 'xy' if key in fields}
            pose |= {
                f'q{p}': fields[f'orientation_{p}'] for p in 'xyzw' if f'orientation_{p}' in fields
            }
            pose = pose if {'x', 'y', 'qz', 'qw'} <= pose.keys() else {}
            stamp = next((place for key, place in fields.items() if key.startswith('stamp')), None)
            topic = self.path.stem if letters(prefix) in ('', 'field', 'msg') else prefix
            if twist or pose:
                role = ColumnRole.VELOCITY if pose else role_by_name(topic)
                role = ColumnRole.COMMAND if 'steer' in twist else role
                groups.append(
                    ColumnGroup(
                        role, twist, shortened(topic), pose, stamp, duplicated.get(prefix, ())
                    )
                )
        return groups

    def duplicate_error(self, places: Sequence[int]) -> InputError:
        """The error for columns that cannot be told apart."""
        return InputError(
            f'{self.path} has {len(places)} columns for the same thing: '
            f'{listing([self.names[place] for place in places])}. Rename all but one, or choose '
            'with --command and --velocity.'
        )


def role_by_name(name: str) -> ColumnRole:
    """What the name of a topic or a file says that its twist is."""
    command, measured = (bool(p.search(name.lower())) for p in (_COMMAND_WORDS, _MEASURED_WORDS))
    return (
        ColumnRole.EITHER
        if command == measured
        else ColumnRole.COMMAND
        if command
        else ColumnRole.VELOCITY
    )
