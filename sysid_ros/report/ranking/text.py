"""A ranking in words, for the terminal and the page."""

from sysid_ros.report.ranking.records import CLOSE, PHYSICAL, MethodResult, Ranking
from sysid_ros.report.summary import aligned
from sysid_ros.text import printable


def title(ranking: Ranking) -> str:
    if ranking.axis:
        return f'Axis {ranking.axis}'
    names = (', '.join(map(column_label, part)) for part in (ranking.inputs, ranking.outputs))
    return 'From {} to {}'.format(*names)


def basis(ranking: Ranking) -> str:
    """Return what the models were fitted to and scored on."""
    split = ranking.split
    assert split is not None
    parts = f' in {len(split.y)} experiments' if len(split.y) > 1 else ''
    step = f', {split.step:.4g} s apart' if split.step else ''
    return (
        f'Fitted to {sum(map(len, split.y)):,} samples{parts}{step}. '
        f'Scored by a free run over {len(split.times):,} later ones.'
    )


def conclusion(ranking: Ranking) -> str:
    """Return the sentence that says which model is best, or why none is."""
    if ranking.failure:
        return ranking.failure
    if not ranking.is_useful:
        return (
            'No model predicts the held-out data better than their mean. Check that the inputs '
            'drive the outputs, and that they vary in both parts of the data.'
        )
    best, physical = ranking.entries[0], ranking.physical
    if physical and (physical.settings['verdict'] == 'fail'):
        text = f'{best.method} is the best. `sysid fit` would not accept the physical model.'
    elif physical is best:
        text = 'The physical model is the best. Keep it: `sysid fit` gives it.'
    elif ranking.is_physical_enough:
        text = f'The physical model is within {CLOSE:g} points of the best. Keep it.'
    elif physical:
        text = f'{best.method} beats the physical model by {best.fit - physical.fit:.1f} points.'
    else:
        close = sum(best.fit - entry.fit < CLOSE for entry in ranking.entries[1:])
        others = f'{close} more are' if close > 1 else 'one more is'
        text = f'{best.method} is the best'
        text += f', and {others} within {CLOSE:g} points.' if close else '.'
    if poor := ranking.unexplained:
        which = f' of {", ".join(map(column_label, poor))}' if len(ranking.outputs) > 1 else ''
        text += f' Yet much{which} is unexplained: noise, a missing input, or a plant that drifts.'
    return text


def rows(ranking: Ranking) -> list[list[str]]:
    """Return the table's cells, header first."""
    each = list(map(column_label, ranking.outputs)) if len(ranking.outputs) > 1 else []
    table = [['method', 'held-out fit', *each, 'structure']]
    for entry in ranking.entries:
        fits = ['failed', *[''] * len(each)]
        if entry.fits is not None:
            fits = [percent(fit) for fit in (entry.fit, *entry.fits[: len(each)])]
        table.append([entry.method, *fits, _structure(entry)])
    return table


def remarks(ranking: Ranking) -> list[str]:
    """Return the sentences under the table. The JSON has every model's notes, too."""
    methods: dict[str, list[str]] = {}
    for entry in ranking.entries:
        notes = entry.notes if entry is ranking.entries[0] or entry.method == PHYSICAL else ()
        for sentence in (entry.failure,) if entry.failure else notes:
            methods.setdefault(sentence, []).append(entry.method)
    return [*ranking.notes, *(f'{", ".join(names)}: {text}' for text, names in methods.items())]


def lines(rankings: list[Ranking], notes: list[str]) -> list[str]:
    """Return the terminal's text."""
    text = []
    for ranking in rankings:
        text.append(title(ranking))
        if ranking.split:
            text += [basis(ranking), '', *(f'  {row}' for row in aligned(rows(ranking))), '']
        warnings = (f'Warning: {warning}' for warning in ranking.warnings)
        text += [conclusion(ranking), *warnings, *remarks(ranking), '']
    return [printable(line) for line in (text + notes if notes else text[:-1])]


def percent(fit: float) -> str:
    return f'{fit:5.1f} %' if fit > -100 else '< -100 %'


def column_label(name: str) -> str:
    """Return how text names a table's column, which may have only a number."""
    return f'column {name}' if name.isdecimal() else name


def _structure(entry: MethodResult) -> str:
    if entry.method == PHYSICAL:
        return str(entry.settings.get('structure', ''))
    return ' '.join(
        f'{key}={",".join(map(str, value)) if isinstance(value, tuple) else value}'
        for key, value in entry.settings.items()
    )
