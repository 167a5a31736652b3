"""The outcomes of `validate` and `compare`, as lines of text."""

from collections.abc import Sequence

from sysid_ros.report.summary import LABELS, Document, aligned, estimate_cell, percent
from sysid_ros.text import printable


def revalidation_lines(retest: Document) -> list[str]:
    """Return a table of the axes, the sentence of each rung, and the reasons."""
    axes = retest['axes']
    lines = aligned(
        [
            ['', *axes],
            ['fit', *(percent(axis['fit_percent']) for axis in axes.values())],
            ['verdict', *(axis['verdict'] or 'not tested' for axis in axes.values())],
        ]
    )
    for name, axis in axes.items():
        own = [c for c in axis['checks'] if c['name'] == 'unchanged' or not axis['verdict']]
        steps = [*own, *(axis['validation'] or {}).get('rungs', ())]
        shown = [step for step in steps if f'{name}: {step["detail"]}' not in retest['reasons']]
        lines += [f'{name}, {step["name"].replace("_", " ")}: {step["detail"]}' for step in shown]
    return [*map(printable, [*lines, *retest['reasons']]), f'Verdict: {retest["verdict"]}']


def change_lines(comparison: Document) -> list[str]:
    """Return a table with a row for each quantity, and what it comes to."""
    changes: Sequence[Document] = comparison['changes']
    table = [['', 'before', 'after', 'change', 'beyond the intervals']]
    for change in sorted(changes, key=lambda one: (one['axis'], list(LABELS).index(one['key']))):
        label = LABELS[change['key']].format(dt=comparison['dt'])
        sides = (
            estimate_cell(change[s], seconds=label.endswith(', s')) for s in ('before', 'after')
        )
        relative = '-' if change['relative'] is None else f'{change["relative"] * 100:+.1f} %'
        only = 'only before' if change['before'] else 'only after'
        beyond = {True: 'yes', False: 'no', None: only}[change['significant']]
        table.append([f'{change["axis"]} {label}', *sides, relative, beyond])
    moved = dict.fromkeys(one['axis'] for one in changes if one['significant'])
    shared = {one['axis'] for one in changes if one['significant'] is not None}
    lone = dict.fromkeys(
        f'{one["axis"]} {LABELS[one["key"]].partition(",")[0]}'
        if one['axis'] in shared
        else f'the axis {one["axis"]}'
        for one in changes
        if one['significant'] is None
    )
    closing = 'No shared value differs by more than its intervals allow.'
    if moved:
        closing = f'Changed by more than the intervals allow: {", ".join(moved)}.'
    if not shared:
        closing = 'The two have no accepted axis in common.'
    elif lone:
        closing += f' Only one of the two has: {", ".join(lone)}.'
    return [*aligned(table), closing] if changes else [closing]
