"""The page, from its words, charts and templates."""

import numpy as np

from sysid_ros.motion.fitting import Examination
from sysid_ros.report.page import certainty, driving, leftovers, prediction, words
from sysid_ros.report.page.chart import Chart
from sysid_ros.report.page.environment import environment
from sysid_ros.report.page.subject import Subject, subjects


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
    templates = environment()
    templates.globals.update(words=words, charts_of=charts_of)
    fits = subjects(examination)
    with np.errstate(all='ignore'):
        first = [prediction.held_out(fit) for fit in fits]
        if not fits and examination.log.axes:
            first = [driving.data_alone(examination, examination.log.axes)]
        return templates.get_template('report.html').render(
            examination=examination,
            calibration=examination.calibration,
            fits=fits,
            first=list(filter(None, first)),
            driven=list(filter(None, (driving.script(examination), driving.path(examination)))),
        )
