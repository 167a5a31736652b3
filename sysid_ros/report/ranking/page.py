"""The ranking's report.html, from the parts of the calibration report."""

import numpy as np

from sysid_ros.report.page.environment import environment
from sysid_ros.report.ranking import charts, text
from sysid_ros.report.ranking.records import Ranking


def render(name: str, rankings: list[Ranking], notes: list[str]) -> str:
    """Return the HTML of the rankings' report. `name` is that of the log."""
    templates = environment()
    templates.globals.update(text=text, charts=charts)
    with np.errstate(all='ignore'):
        template = templates.get_template('ranking.html')
        return template.render(name=name, rankings=rankings, notes=notes)
