"""The results of `sysid validate` and `sysid compare`, as lines of text."""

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
    label_of = labels() | {'veer': 'veer, rad/m'}
    changes = [one for one in comparison['changes'] if one['key'] not in ('gain', 'drag')]
    table = [['', 'before', 'after', 'change', 'beyond the intervals']]
    for change in sorted(changes, key=lambda one: (one['axis'], list(label_of).index(one['key']))):
        label = label_of[change['key']]
        sides = (
            estimate_cell(change[s], seconds=label.endswith(', s')) for s in ('before', 'after')
        )
        relative = '-' if change['relative'] is None else f'{change["relative"] * 100:+.1f} %'
        only = 'only before' if change['before'] else 'only after'
        beyond = {True: 'yes', False: 'no', None: only}[change['significant']]
        table.append([f'{change["axis"]} {label}', *sides, relative, beyond])
    moved = dict.fromkeys(one['axis'] for one in changes if one['significant'])
    shared = {one['axis'] for one in changes if one['significant'] is not None}
    one_sided = dict.fromkeys(
        f'{one["axis"]} {label_of[one["key"]].partition(",")[0]}'
        if one['axis'] in shared
        else f'the axis {one["axis"]}'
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
