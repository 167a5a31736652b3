"""The Jinja environment of the reports, which escapes all text from logs and users."""

from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from sysid_ros.report.page.chart import Chart
from sysid_ros.report.page.drawing import NARROW, WIDE, draw
from sysid_ros.text import printable

if TYPE_CHECKING:
    import jinja2


def environment() -> 'jinja2.Environment':
    """Return the templates for one page, with `svg` to draw its charts."""
    import jinja2
    from markupsafe import Markup

    numbers = count()

    def svg(chart: Chart, wide: bool = False) -> Markup:
        return Markup(draw(chart, WIDE if wide else NARROW, f'chart{next(numbers)}'))

    def text(value: object) -> object:
        return value if isinstance(value, Markup) else printable(str(value))

    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / 'templates'),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=text,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals['svg'] = svg
    return templates
