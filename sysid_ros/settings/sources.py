"""Gathering settings: an argument beats the config file, which beats the default."""

import difflib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from sysid_ros.documents import check_format, read_yaml
from sysid_ros.errors import InputError
from sysid_ros.settings.table import SPECS, names_for

CONFIG_FORMAT = 1


def gather(command: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return the checked values that the arguments and their config file give.

    A config file may serve several commands, so its settings for the others are passed over.
    """
    names = names_for(command)
    for name in arguments:
        if name in SPECS and name not in names:
            users = ' and '.join(SPECS[name].commands)
            raise InputError(f'{name} is a setting of {users}, not of {command}. Leave it out.')
    given = _read_all(arguments, '', names)
    if 'config' not in given:
        return given
    stored = _read_config(Path(given.pop('config')))
    return {name: value for name, value in stored.items() if name in names} | given


def suggestion(name: str, names: Iterable[str]) -> str:
    """Return a sentence that helps with a name that is not among `names`."""
    names = list(names)
    close = difflib.get_close_matches(name.lower().replace('-', '_'), names, n=1, cutoff=0.7)
    return f'Did you mean {close[0]}?' if close else f'The names are {", ".join(names)}.'


def near_miss(name: str) -> bool:
    """Tell whether a name, which may belong to another package, is one typo away from a setting."""
    if name in SPECS:
        return False
    folded = name.lower().replace('-', '_')
    return any(
        _is_one_edit_apart(folded, known) and folded not in (known + 's', known + '_')
        for known in SPECS
        if len(known) >= 6 and not folded.removeprefix(known).isdigit()
    )


def _is_one_edit_apart(first: str, second: str) -> bool:
    """Tell whether at most one letter is added, dropped or changed, or two are swapped."""
    while first and second and first[0] == second[0]:
        first, second = first[1:], second[1:]
    while first and second and first[-1] == second[-1]:
        first, second = first[:-1], second[:-1]
    return max(len(first), len(second)) <= 1 or (len(first) == 2 and first == second[::-1])


def _read_all(entries: Mapping[str, Any], where: str, names: list[str]) -> dict[str, Any]:
    given = {}
    for name, value in entries.items():
        if name not in SPECS:
            raise InputError(f'{where}{name!r} is not a setting. {suggestion(str(name), names)}')
        if value is None or value == '':
            continue
        try:
            given[name] = SPECS[name].read(value)
        except ValueError as expected:
            raise InputError(f'{where}{name} is {value!r:.80}, but must be {expected}.') from None
    return given


def _read_config(path: Path) -> dict[str, Any]:
    document = read_yaml(path)
    if document is None:
        document = {}
    if not isinstance(document, dict):
        raise InputError(f'{path} holds no settings. Write one per line, as in `max_speed: 0.1`.')
    entries = dict(_without_node_names(document))
    check_format(entries.pop('format', CONFIG_FORMAT), CONFIG_FORMAT, str(path))
    if 'config' in entries:
        raise InputError(f'{path} names another config file. Put all settings in one.')
    for name in ('out', 'script'):
        value = entries.get(name)
        if isinstance(value, str) and value and not value.startswith('~'):
            beside = path.parent / value
            if name == 'out' or beside.is_file():
                entries[name] = str(beside)
    return _read_all(entries, f'{path}: ', list(SPECS))


def _without_node_names(document: dict[str, Any]) -> dict[str, Any]:
    """Unwrap a ROS parameter file that has one node, such as `/**: {ros__parameters: ...}`."""
    inner: Any = document
    while isinstance(inner, dict) and len(inner) == 1:
        ((key, inner),) = inner.items()
        if key == 'ros__parameters' and isinstance(inner, dict):
            return inner
    return document
