"""Charts of the figure of eight, as it was driven without and with compensation."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sysid_ros.motion.trial_errors import distances_from_figure
from sysid_ros.report.page import chart as styles
from sysid_ros.report.page.chart import Chart, Panel, PlotSeries
from sysid_ros.report.trial import TITLES, error_text

_STYLES = {'plain': styles.PLAIN_PATH, 'compensated': styles.CURVE}


def charts(calibration: Mapping[str, Any]) -> list[Chart]:
    """Return each pass over the figure, on one scale, and then their errors along it."""
    trial = calibration.get('trial') or {}
    if not all(trial.get(name) for name in TITLES):
        return []
    radius = trial['radius']
    paths = {n: 1j * np.array(trial[n]['x']) - np.array(trial[n]['y']) for n in TITLES}
    circle = radius * (np.exp(1j * np.linspace(0, 2 * np.pi, 100)) - 1)
    figure, every = np.concatenate((circle, -circle)), np.concatenate(list(paths.values()))
    wanted = PlotSeries(styles.BOUNDS, 'wanted', figure.real, figure.imag)
    ends = [[part.min(), part.max()] for part in (every.real, every.imag)]
    frame, found, errors = PlotSeries(styles.UNSEEN, '', *np.array(ends)), [], []
    for name, path in paths.items():
        driven = PlotSeries(_STYLES[name], 'driven', path.real, path.imag)
        panel = Panel('ahead of the start, m', [frame, wanted, driven])
        title = f'{TITLES[name]}: {error_text(trial[name])}'
        found.append(Chart(title, '', 'right of the start, m', [panel], to_scale=True))
        off = distances_from_figure(path / 1j, radius)
        along = np.cumsum(np.abs(np.diff(path, prepend=0)))
        errors.append(PlotSeries(_STYLES[name], TITLES[name].lower(), along, 1000 * off))
    panel = Panel('distance from the figure, mm', errors, from_zero=True)
    return [*found, Chart('Path error', '', 'distance driven, m', [panel])]
