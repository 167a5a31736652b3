"""The ranking's report.html, from the parts of the calibration report."""

from itertools import count

import numpy as np

from sysid_ros.report.page.assembly import TEMPLATES
from sysid_ros.report.page.chart import Chart
from sysid_ros.report.page.drawing import NARROW, WIDE, draw
from sysid_ros.report.ranking import charts, text
from sysid_ros.report.ranking.records import Ranking
from sysid_ros.report.summary import printable


def render(name: str, rankings: list[Ranking], notes: list[str]) -> str:
    """Return the whole page."""
    import jinja2
    from markupsafe import Markup

    numbers = count()

    def svg(chart: Chart, wide: bool = False) -> Markup:
        return Markup(draw(chart, WIDE if wide else NARROW, f'chart{next(numbers)}'))

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: value if isinstance(value, Markup) else printable(str(value)),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(svg=svg, text=text, charts=charts)
    with np.errstate(all='ignore'):
        template = environment.get_template('ranking.html')
        return template.render(name=name, rankings=rankings, notes=notes)
