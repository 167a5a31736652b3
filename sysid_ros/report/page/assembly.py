"""The page, from its words, charts and templates."""

from itertools import count
from pathlib import Path

import numpy as np

from sysid_ros.motion.fitting import Examination
from sysid_ros.report.page import certainty, driving, leftovers, prediction, words
from sysid_ros.report.page.chart import Chart
from sysid_ros.report.page.drawing import NARROW, WIDE, draw
from sysid_ros.report.page.subject import Subject, subjects
from sysid_ros.report.summary import printable

TEMPLATES = Path(__file__).parent / 'templates'


def charts_of(subject: Subject) -> list[Chart]:
    """Return the charts of one fit's section: those that its evidence can support."""
    makers = (
        prediction.horizons,
        certainty.envelope,
        leftovers.residuals,
        certainty.ellipse,
        certainty.settling,
        prediction.closed_loop,
    )
    return [chart for make in makers for chart in make(subject)]


def render(examination: Examination) -> str:
    """Return the whole of report.html."""
    import jinja2
    from markupsafe import Markup

    numbers = count()

    def svg(chart: Chart, wide: bool = False) -> Markup:
        return Markup(draw(chart, WIDE if wide else NARROW, f'chart{next(numbers)}'))

    def text(value: object) -> object:
        return value if isinstance(value, Markup) else printable(str(value))

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=text,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(svg=svg, words=words, charts_of=charts_of)
    fits = subjects(examination)
    with np.errstate(all='ignore'):
        first = [prediction.held_out(fit) for fit in fits]
        if not fits and examination.log.axes:
            first = [driving.data_alone(examination, examination.log.axes)]
        return environment.get_template('report.html').render(
            examination=examination,
            calibration=examination.calibration,
            fits=fits,
            first=list(filter(None, first)),
            driven=list(filter(None, (driving.script(examination), driving.path(examination)))),
        )
