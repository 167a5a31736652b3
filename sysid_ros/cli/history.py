"""`sysid history`. The parser imports this, so anything heavy is loaded on use."""

import argparse
import json
import sys
from typing import Any
from urllib.parse import unquote

from sysid_ros.errors import InputError
from sysid_ros.report.summary import aligned
from sysid_ros.settings import values
from sysid_ros.store.folders import home
from sysid_ros.text import printable

PURPOSE = "list a robot's calibrations, or make an earlier one current again"
_LISTED = 40
_SHOWN = ('steady_gain', 'response_time', 'gain', 'drag')


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    add = parser.add_argument
    add('robot', nargs='?', metavar='NAME', help='the name of the robot; default: the only one')
    add('--name', '--namespace', metavar='NAME', help='the same')
    add('--restore', metavar='REVISION', help='make this entry current, as a new revision')
    add('--all', action='store_true', help=f'list every entry, not only the last {_LISTED}')
    add('--json', action='store_true', help='put the list on stdout as JSON')


def run(options: argparse.Namespace) -> int:
    """Print the history, after restoring an entry if that is asked for."""
    from sysid_ros.store.robot import RobotStore

    name = _choose(options.robot or options.name)
    lines = [] if options.restore is None else [_restore(name, options.restore)]
    stores = [RobotStore(name, simulated=simulated) for simulated in (False, True)]
    current = {found.revision for store in stores if (found := _current(store))}
    stored = stores[0].history()
    listed = stored if options.all else stored[-_LISTED:]
    entries = [_described(entry) | {'current': entry.revision in current} for entry in listed]
    if older := len(stored) - len(listed):
        lines.insert(0, f'--all lists {older} older entries too.')
    lines = [*_table(name, entries), *lines]
    print('\n'.join(map(printable, lines)), file=sys.stderr if options.json else sys.stdout)
    if options.json:
        print(json.dumps({'format': 1, 'name': name, 'entries': entries}, indent=2))
    return 0


def _choose(name: str | None) -> str:
    files = [*home().glob('*/calibration*.yaml'), *home().glob('*/history')]
    known = sorted({unquote(path.parent.name) for path in files})
    if name is None and (len(known) == 1 or 'robot' in known):
        return known[0] if len(known) == 1 else 'robot'
    for spelling in (name, (name or '').strip('/')):
        if spelling in known:
            return str(spelling)
    if not known:
        raise InputError(f'No calibration is stored in {home()}. Run sysid calibrate first.')
    missing = f'No calibration of {name!r} is stored.' if name else 'Several robots are stored.'
    raise InputError(f'{missing} Give one of these names: {", ".join(known)}.')


def _restore(name: str, text: str) -> str:
    from sysid_ros.store.robot import RobotStore

    try:
        revision = values.whole(text)
    except ValueError as expected:
        raise InputError(f'restore is {text!r}. Give a revision: {expected}.') from None
    for entry in RobotStore(name, simulated=False).history():
        if entry.revision == revision:
            new = RobotStore(name, simulated=entry.simulated).restore(entry).revision
            return (
                f'Revision {revision} is current again, as {new}. A running monitor publishes it.'
            )
    raise InputError(f'{name} has no revision {revision}. `sysid history` lists those that it has.')


def _current(store: Any) -> Any:
    try:
        return store.current()
    except InputError as error:
        print(f'{printable(str(error))} --restore replaces it.', file=sys.stderr)
        return None


def _described(entry: Any) -> dict[str, Any]:
    from sysid_ros.store.files import load

    told = {'revision': entry.revision, 'simulated': entry.simulated, 'path': str(entry.path)}
    try:
        found = load(entry.path)
    except InputError as error:
        return told | {'error': str(error)}
    newest = max(found.axes.values(), key=lambda axis: axis.created, default=None)
    how = 'monitored' if newest and newest.monitored else 'driven'
    if 'restored_from' in found.log:
        how = f'restored from {found.log["restored_from"]}'
    document = found.to_dict()
    axes = {name: {key: axis[key] for key in _SHOWN} for name, axis in document['axes'].items()}
    keys = ('created', 'source', 'verdict', 'dt')
    return told | {key: document[key] for key in keys} | {'how': how, 'axes': axes}


def _table(name: str, entries: list[dict[str, Any]]) -> list[str]:
    axes = list(dict.fromkeys(axis for entry in entries for axis in entry.get('axes', ())))
    table = [['revision', 'created', 'source', 'how', 'verdict', *axes]]
    for entry in entries:
        if 'error' not in entry:
            source = entry['source'] + ', simulated' * (
                entry['simulated'] and entry['source'] == 'floor'
            )
            cells = (_cell(entry['axes'].get(axis)) for axis in axes)
            revision = f'{entry["revision"]}{" *" * entry["current"]}'
            table.append(
                [revision, entry['created'], source, entry['how'], entry['verdict'], *cells]
            )
    return [
        f'Calibrations of {name}: steady gain and response time of each axis. * is current.',
        *aligned(table),
        *(entry['error'] for entry in entries if 'error' in entry),
    ]


def _cell(axis: dict[str, Any] | None) -> str:
    if not axis or not axis['steady_gain'] or axis['steady_gain']['value'] is None:
        return ''
    return f'{axis["steady_gain"]["value"]:.3f}, {axis["response_time"]["value"]:.3f} s'
