"""`sysid history`: list a robot's stored calibrations, or restore one."""

import argparse
import sys
from typing import Any
from urllib.parse import unquote

from sysid_ros.cli.display import show_document
from sysid_ros.errors import InputError
from sysid_ros.report import next_step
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

    name = _choose_robot(options.robot or options.name)
    lines = [] if options.restore is None else [_restore(name, options.restore)]
    stores = [RobotStore(name, simulated=simulated) for simulated in (False, True)]
    current = {found.revision for store in stores if (found := _current(store))}
    stored = stores[0].history()
    listed = stored if options.all else stored[-_LISTED:]
    entries = [_describe(entry) | {'current': entry.revision in current} for entry in listed]
    if older := len(stored) - len(listed):
        lines.insert(0, f'--all lists {older} older entries too.')
    lines = [*_table(name, entries), *lines]
    lines = [*map(printable, lines), next_step.line(_next_step(name, entries, options.restore))]
    show_document({'format': 1, 'name': name, 'entries': entries}, lines, options.json)
    return 0


def _next_step(name: str, entries: list[dict[str, Any]], restored: str | None) -> list[str]:
    """Compare the newest entry with the one before, or else export it. Repair a damaged store."""
    from sysid_ros.store.files import load

    readable = [entry for entry in entries if 'error' not in entry]
    if not readable:
        return ['calibrate', *next_step.flags({'robot': 'floor', 'name': name}), '--dry-run']
    newest = readable[-1]
    if not newest['current']:
        return ['history', *next_step.flags({'name': name, 'restore': newest['revision']})]
    earlier = [entry for entry in readable[:-1] if entry['simulated'] == newest['simulated']]
    if earlier and restored is None:
        return ['compare', earlier[-1]['path'], newest['path']]
    return next_step.after_result(load(newest['path']).to_dict(), newest['path'])


def _choose_robot(name: str | None) -> str:
    """Return the stored robot that a name means, or the only one."""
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
    """Return a store's current calibration. A damaged one is reported, and gives None."""
    try:
        return store.current()
    except InputError as error:
        print(f'{printable(str(error))} --restore replaces it.', file=sys.stderr)
        return None


def _describe(entry: Any) -> dict[str, Any]:
    """Return a history entry as it stands in the JSON document."""
    from sysid_ros.store.files import load

    location = {'revision': entry.revision, 'simulated': entry.simulated, 'path': str(entry.path)}
    try:
        found = load(entry.path)
    except InputError as error:
        return location | {'error': str(error)}
    newest = max(found.axes.values(), key=lambda axis: axis.created, default=None)
    how = 'monitored' if newest and newest.monitored else 'driven'
    if 'restored_from' in found.log:
        how = f'restored from {found.log["restored_from"]}'
    document = found.to_dict()
    axes = {name: {key: axis[key] for key in _SHOWN} for name, axis in document['axes'].items()}
    keys = ('created', 'source', 'verdict', 'dt')
    return location | {key: document[key] for key in keys} | {'how': how, 'axes': axes}


def _table(name: str, entries: list[dict[str, Any]]) -> list[str]:
    axes = list(dict.fromkeys(axis for entry in entries for axis in entry.get('axes', ())))
    table = [['revision', 'created', 'source', 'how', 'verdict', *axes]]
    for entry in entries:
        if 'error' not in entry:
            source = entry['source']
            if entry['simulated'] and source == 'floor':
                source += ', simulated'
            cells = (_cell(entry['axes'].get(axis)) for axis in axes)
            revision = f'{entry["revision"]} *' if entry['current'] else str(entry['revision'])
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
