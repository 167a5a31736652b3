"""The results of `sysid validate` and `sysid compare`, as lines of text."""

from sysid_ros.report import sensors
from sysid_ros.report.summary import Document, aligned, estimate_cell, labels, percent
from sysid_ros.text import printable


def revalidation_lines(result: Document, *, explain: bool = False) -> list[str]:
    """Return the verdict, each axis's fit and the findings; with `explain`, every test too."""
    axes = result['axes']
    table = [
        ['', *axes],
        ['fit', *(percent(axis['fit_percent']) for axis in axes.values())],
        ['verdict', *(axis['verdict'] or 'not tested' for axis in axes.values())],
    ]
    lines = [f'Verdict: {result["verdict"]}', *aligned(table), *result['reasons']]
    for name, axis in axes.items():
        tests = [c for c in axis['checks'] if c['name'] == 'unchanged' or not axis['verdict']]
        if explain and axis['validation']:
            tests += axis['validation']['rungs']
        lines += [
            f'{name}, {test["name"].replace("_", " ")}: {test["detail"]}'
            for test in tests
            if f'{name}: {test["detail"]}' not in result['reasons']
        ]
    return [printable(line) for line in lines]


def change_lines(comparison: Document) -> list[str]:
    """Return what changed, and then a table of the values. Gain and drag at `dt` are left out."""
    changes = [one | {'label': label} for one in comparison['changes'] if (label := _label(one))]
    table = [['', 'before', 'after', 'change', 'beyond the intervals']]
    order = [*labels(), 'veer']
    axes = [one for one in changes if one['axis'] not in sensors.TITLES]
    axes.sort(key=lambda one: (one['axis'], order.index(one['key'])))
    for change in axes + [one for one in changes if one['axis'] in sensors.TITLES]:
        relative = '-' if change['relative'] is None else f'{change["relative"] * 100:+.1f} %'
        only = 'only before' if change['before'] else 'only after'
        beyond = {True: 'yes', False: 'no', None: only}[change['significant']]
        sides = (_cell(change, side) for side in ('before', 'after'))
        table.append([change['label'], *sides, relative, beyond])
    moved = dict.fromkeys(_part(one, '') for one in changes if one['significant'])
    shared = {one['axis'] for one in changes if one['significant'] is not None}
    one_sided = dict.fromkeys(
        one['label'].partition(',')[0] if one['axis'] in shared else _part(one, 'the axis ')
        for one in changes
        if one['significant'] is None
    )
    finding = 'No shared value differs by more than its intervals allow.'
    if moved:
        finding = f'Changed by more than the intervals allow: {", ".join(moved)}.'
    if not shared:
        finding = 'The two have no accepted axis in common.'
    elif one_sided:
        finding += f' Only one of the two has: {", ".join(one_sided)}.'
    return [finding, *aligned(table)] if changes else [finding]


def _label(change: Document) -> str | None:
    """Return the label of a change's row, or None if it has none."""
    axis, key = change['axis'], change['key']
    if axis in sensors.QUANTITIES:
        return sensors.QUANTITIES[axis].get(key, (None,))[0]
    label = (labels() | {'veer': 'veer, rad/m'}).get(key)
    return label and f'{axis} {label}'


def _cell(change: Document, side: str) -> str:
    if quantities := sensors.QUANTITIES.get(change['axis']):
        return sensors.cell(change[side], quantities[change['key']][1])
    return estimate_cell(change[side], seconds=change['label'].endswith(', s'))


def _part(change: Document, before_axis: str) -> str:
    title = sensors.TITLES.get(change['axis'])
    return f'the {title}' if title else before_axis + str(change['axis'])
