"""An examination as lines for the terminal, and as a page to attach to a bug report."""

import textwrap
from collections.abc import Iterator, Sequence

from sysid_ros import __version__
from sysid_ros.doctor.examination import Examination
from sysid_ros.report.page.environment import environment
from sysid_ros.text import printable

_IN_FULL = 4  # findings; the others get one line, unless all is asked for


def headline(found: Examination) -> str:
    """Return the count of the findings as a sentence."""
    count, serious = len(found.findings), sum(one.is_serious for one in found.findings.values())
    if not count:
        return (
            'No fault was found.' if found.has_model else 'This log shows too little to judge by.'
        )
    return f'{count} finding{"s" * (count > 1)}{f", {serious} serious" * bool(serious)}.'


def lines(found: Examination, width: int, *, explain: bool) -> Iterator[str]:
    """Yield the findings, and then what is fine and what was not checked."""

    def wrapped(text: str, lead: str = '') -> list[str]:
        return textwrap.wrap(
            printable(text),
            width,
            initial_indent=lead,
            subsequent_indent='   ',
            break_long_words=False,
            break_on_hyphens=False,
        )

    yield headline(found)
    shown: dict[str, int] = {}
    for number, (name, one) in enumerate(found.findings.items(), 1):
        title = f'{number}. {name}{" (serious)" * one.is_serious}: {one.detail}'
        if number > _IN_FULL and not explain:
            yield from wrapped(title)
            continue
        yield from wrapped(f'{title} {one.cause}')
        same = f' The diff of {shown[one.diff]} does that too.' if one.diff in shown else ''
        yield from wrapped(f'Fix: {one.remedy}{same} Expected: {one.effect}', '   ')
        if one.diff and shown.setdefault(one.diff, number) == number:
            yield one.diff.removesuffix('\n')  # as it is, for `patch`
    if len(found.findings) > _IN_FULL and not explain:
        yield '--explain prints the cause and the fix of each.'
    for caveat in found.caveats:
        yield from wrapped(f'Log: {caveat}')
    if found.fine:
        yield from wrapped(f'Ruled out: {", ".join(found.fine)}.')
    if needs := [f'{", ".join(names)} ({need})' for need, names in found.unchecked.items()]:
        yield from wrapped(f'Not checked: {"; ".join(needs)}.')


def page(found: Examination, logs: Sequence[str], created: str) -> str:
    """Return the whole page, with one chart for each finding."""
    charts = {name: one.chart() for name, one in found.findings.items()}
    return (
        environment()
        .get_template('doctor.html')
        .render(
            found=found,
            headline=headline(found),
            charts=charts,
            logs=logs,
            created=created,
            version=__version__,
        )
    )
