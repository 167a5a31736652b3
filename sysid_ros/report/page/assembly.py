"""Builds a calibration's report.html from its sentences, charts and template."""

import numpy as np

from sysid_ros.motion.fitting import FitWithEvidence
from sysid_ros.report import next_step
from sysid_ros.report.page import (
    driving,
    prediction,
    residuals,
    sensors,
    sentences,
    trial,
    uncertainty,
)
from sysid_ros.report.page.chart import Chart
from sysid_ros.report.page.environment import environment
from sysid_ros.report.page.section import Section, sections_of
from sysid_ros.report.sensors import rows as sensor_rows
from sysid_ros.report.summary import headline, unmeasured_slip
from sysid_ros.report.trial import method
from sysid_ros.report.wheels import wheel_advice


def charts_of(section: Section) -> list[Chart]:
    """Return the charts of one fit's section: those that its evidence can support."""
    makers = (
        prediction.horizons,
        uncertainty.envelope,
        residuals.residuals,
        uncertainty.ellipse,
        uncertainty.convergence,
        prediction.closed_loop,
    )
    return [chart.reworded(section.axes[0]) for make in makers for chart in make(section)]


def render(fitted: FitWithEvidence) -> str:
    """Return the whole of report.html."""
    templates = environment()
    templates.globals.update(sentences=sentences, charts_of=charts_of)
    sections, document = sections_of(fitted), fitted.calibration.to_dict()
    with np.errstate(all='ignore'):
        held_out_charts = [
            chart and chart.reworded(one.axes[0])
            for one in sections
            for chart in [prediction.held_out(one)]
        ]
        if not sections and fitted.log.axes:
            held_out_charts = [driving.log_only(fitted, fitted.log.axes)]
        driving_charts = (driving.script(fitted), driving.path(fitted))
        first = next(iter(fitted.calibration.axes), 'x')
        return templates.get_template('report.html').render(
            fitted=fitted,
            calibration=fitted.calibration,
            headline=headline(document),
            wheel_advice=wheel_advice(fitted.calibration) + unmeasured_slip(document),
            sensor_table=sensor_rows(document),
            sensor_charts=sensors.charts(fitted.holdout),
            trial_charts=trial.charts(document),
            trial_method=method(document['trial'])
            if document.get('trial', {}).get('plain')
            else '',
            program=next_step.program(),
            sections=sections,
            held_out_charts=[one for one in held_out_charts if one],
            driving_charts=[one.reworded(first) for one in driving_charts if one],
        )
