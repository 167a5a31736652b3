"""Pair the columns of commands with those of velocities, within one table or across two."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

from sysid_ros.errors import InputError
from sysid_ros.logs.tables.columns import (
    ColumnGroup,
    ColumnProduct,
    ColumnRole,
    Table,
    normalise_name,
    role_by_name,
)
from sysid_ros.text import listing, shortened

_COMMAND, _VELOCITY = ColumnRole.COMMAND, ColumnRole.VELOCITY
_NOUNS = {_COMMAND: 'commands', _VELOCITY: 'velocities'}
_COLUMN_OPTIONS = {_COMMAND: '--command', _VELOCITY: '--velocity'}
TOPIC_OPTIONS = {_COMMAND: '--cmd-topic', _VELOCITY: '--odom-topic'}
_USUAL = {_COMMAND: 'cmd_vel', _VELOCITY: 'odom'}


@dataclass(frozen=True, eq=False)
class TableSide:
    """The table and the columns that hold a log's commands, or its velocities.

    Attributes:
        others: The topics that were passed over.
        guessed: Only the lack of another shows that this group has the role.
    """

    table: Table
    group: ColumnGroup
    others: tuple[str, ...] = ()
    guessed: bool = False


def pair(
    tables: Sequence[Table], columns: dict[ColumnRole, str], topics: dict[ColumnRole, str]
) -> list[tuple[TableSide | None, TableSide]]:
    """Return the commands and the velocities of each log.

    A table that has both is a log. Of the others, the first with commands goes with the first
    with velocities, and so on. Velocities that are left over get None for their commands.
    `columns` and `topics` are what the user chose.
    """
    pairs: list[tuple[TableSide | None, TableSide]] = []
    sides: dict[ColumnRole, list[TableSide]] = {_COMMAND: [], _VELOCITY: []}
    unknown: list[dict[ColumnRole, TableSide]] = []
    # Files of one type all have the named column, so there it says nothing of their role.
    ambiguous = {
        role
        for role, text in columns.items()
        if len(tables) > 1 and all(table.term(text) for table in tables)
    }
    for table in tables:
        sent, seen = _candidates(table, columns, topics, ambiguous)
        if sent and seen and sent.group.places & seen.group.places:
            unknown.append({_COMMAND: sent, _VELOCITY: seen})
        elif sent and seen:
            pairs.append((sent, seen))
        elif side := sent or seen:
            sides[_COMMAND if sent else _VELOCITY].append(side)
        else:
            raise missing_columns_error(table, [_COMMAND, _VELOCITY], columns)
    if unknown:
        wanting = len(sides[_VELOCITY]) - len(sides[_COMMAND])
        if len(unknown) != abs(wanting):
            raise _ambiguous_role_error(
                [both[_COMMAND].table for both in unknown], len(tables), columns
            )
        role = _COMMAND if wanting > 0 else _VELOCITY
        sides[role] += (replace(both[role], guessed=True) for both in unknown)
        sides[role].sort(key=lambda side: tables.index(side.table))
    if len(sides[_COMMAND]) > len(sides[_VELOCITY]):
        raise missing_columns_error(sides[_COMMAND][-1].table, [_VELOCITY], columns)
    return pairs + list(zip_longest(sides[_COMMAND], sides[_VELOCITY]))


def matches_topic(topic: str, name: str) -> bool:
    """Whether a name, in full or as its last words, can mean this topic."""
    own, wanted = (
        '_' + normalise_name(topic),
        '_' + normalise_name(name.removesuffix('.csv')).strip('_'),
    )
    return bool(topic) and own.endswith(wanted)


def _candidates(
    table: Table,
    columns: dict[ColumnRole, str],
    topics: dict[ColumnRole, str],
    ambiguous: set[ColumnRole],
) -> tuple[TableSide | None, TableSide | None]:
    """The table's best commands and its best velocities, which may be the same columns."""
    found: dict[ColumnRole, list[ColumnGroup]] = {}
    for role, other in ((_COMMAND, _VELOCITY), (_VELOCITY, _COMMAND)):
        if role in columns:
            term = table.term(columns[role])
            alone = role in ambiguous and _has_one_role(table, columns)
            fits = not alone or role in _role_of(table, topics)
            found[role] = [_named(table, term, role)] if term and fits else []
            continue
        groups = [group for group in table.groups if role is _VELOCITY or group.twist]
        if role in topics:
            called = [s for s in groups if not s.topic or matches_topic(s.topic, topics[role])]
            exact = normalise_name(topics[role]).strip('_')
            groups = [s for s in called if normalise_name(s.topic).strip('_') == exact] or called
            found[role] = [s for s in groups if s.topic or role in s.role]
        elif other in topics:
            rest = [s for s in groups if not matches_topic(s.topic, topics[other])]
            alone = len(table.groups) == 1 and role is _VELOCITY
            found[role] = [s for s in rest if role in s.role or (alone and s.topic)]
        else:
            found[role] = [s for s in groups if role in s.role]
    sent = _best(table, found[_COMMAND], _COMMAND)
    taken = sent.group.places if sent else set()
    seen = _best(table, [s for s in found[_VELOCITY] if not s.places & taken], _VELOCITY)
    if sent and not seen and found[_VELOCITY]:
        seen = TableSide(table, found[_VELOCITY][0])
    return sent, seen


def _named(table: Table, term: ColumnProduct, role: ColumnRole) -> ColumnGroup:
    """The user's columns as axis x, with their message's stamp if they are fields of one."""
    stamps = (group.stamp for group in table.groups if group.places & set(term.places))
    return ColumnGroup(role, {'x': term}, stamp=next(stamps, None))


def _has_one_role(table: Table, columns: dict[ColumnRole, str]) -> bool:
    """Whether the user's choice leaves a table with commands or velocities, but not both."""
    terms = {term for text in columns.values() if (term := table.term(text))}
    if len(terms) != 1 or len(columns) == 2:
        return len(terms) == 1
    places = set(terms.pop().places)
    return len(table.groups) == 1 and places <= table.groups[0].places


def _role_of(table: Table, topics: dict[ColumnRole, str]) -> ColumnRole:
    """The role of a table as a whole."""
    for role, name in topics.items():
        if matches_topic(table.path.stem, name):
            return role
    topical = [group.role for group in table.groups if group.topic]
    return topical[0] if len(topical) == 1 else role_by_name(table.path.stem)


def _best(table: Table, groups: list[ColumnGroup], role: ColumnRole) -> TableSide | None:
    """The one evident group of columns, narrowed down as the topics of a bag are."""
    likely = groups
    for better in (
        [s for s in groups if not s.topic],
        [s for s in groups if s.role is role],
        [s for s in groups if role is _VELOCITY and s.pose and s.twist],
        [s for s in groups if matches_topic(s.topic, _USUAL[role])],
    ):
        likely = [s for s in likely if s in better] or likely
    if len(likely) > 1:
        raise InputError(
            f'{table.path} has several topics that could be the {_NOUNS[role]}: '
            f'{listing([s.topic for s in groups])}. Choose one with {TOPIC_OPTIONS[role]}.'
        )
    if not likely:
        return None
    if likely[0].duplicates:
        raise table.duplicate_error(likely[0].duplicates)
    others = tuple(s.topic for s in groups if s is not likely[0] and s.topic and s.role is role)
    return TableSide(table, likely[0], others, likely[0].role is ColumnRole.EITHER)


def _ambiguous_role_error(
    unknown: list[Table], count: int, columns: dict[ColumnRole, str]
) -> InputError:
    """The error for tables whose one twist may be the commands or the velocities."""
    path = unknown[0].path
    if count == 1 and (len(columns) == 2 or not any(s.topic for s in unknown[0].groups)):
        return InputError(
            f'One column of {path} is chosen twice. Give --command and --velocity one each.'
        )
    if count == 1:
        return InputError(
            f'{path} holds one twist, and a fit needs both commands and velocities. '
            'Give the table of the other beside it.'
        )
    return InputError(
        f'Nothing tells whether {listing([str(table.path) for table in unknown])} holds commands '
        'or velocities. Give one table of each for each log, and name that of the commands, as in '
        f'--cmd-topic={shortened(path.stem)}.'
    )


def missing_columns_error(
    table: Table, roles: list[ColumnRole], columns: dict[ColumnRole, str]
) -> InputError:
    """Return the error for a table that has no columns for these roles."""
    missing = [
        f'column {shortened(columns[role])}' if role in columns else f'evident {_NOUNS[role]}'
        for role in roles
    ]
    beside = f', or give the table of the {_NOUNS[roles[0]]} beside it' if len(roles) == 1 else ''
    return InputError(
        f'{table.path} has no {" and no ".join(missing)}. {table.contents()} '
        f'Choose with {" and ".join(_COLUMN_OPTIONS[role] for role in roles)}{beside}.'
    )
