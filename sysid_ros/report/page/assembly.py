"""The page, from its words, charts and templates."""

import numpy as np

from sysid_ros.motion.fitting import FitWithEvidence
from sysid_ros.report.page import driving, prediction, residuals, sentences, uncertainty
from sysid_ros.report.page.chart import Chart
from sysid_ros.report.page.environment import environment
from sysid_ros.report.page.section import Section, sections_of


def charts_of(subject: Section) -> list[Chart]:
    """Return the charts of one fit's section: those that its evidence can support."""
    makers = (
        prediction.horizons,
        uncertainty.envelope,
        residuals.residuals,
        uncertainty.ellipse,
        uncertainty.convergence,
        prediction.closed_loop,
    )
    return [chart for make in makers for chart in make(subject)]


def render(examination: FitWithEvidence) -> str:
    """Return the whole of report.html."""
    templates = environment()
    templates.globals.update(words=sentences, charts_of=charts_of)
    fits = sections_of(examination)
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
