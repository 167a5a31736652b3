"""A chart as inline SVG. Only this module imports matplotlib, and only when it draws."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from sysid_ros.report.page.chart import Chart, Panel, PlotSeries
from sysid_ros.report.page.decimation import min_max_decimate, stride

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Lengths are in the SVG's own unit, about a pixel on the page.
NARROW, WIDE = 360, 700
_LEFT, _RIGHT, _ABOVE, _BELOW = 46, 14, 29, 38
_INK, _RULE = '#4d5660', '#aab2bb'
_STYLE: dict[str, Any] = {
    'svg.fonttype': 'none',
    'font.size': 11.5,
    'path.simplify': False,
    'path.snap': False,
    'text.color': _INK,
    'axes.edgecolor': _RULE,
    'axes.facecolor': 'none',
    'axes.grid': True,
    'axes.axisbelow': True,
    'axes.xmargin': 0.02,
    'axes.ymargin': 0.07,
    'axes.spines.top': False,
    'axes.spines.right': False,
    'axes.spines.left': False,
    'grid.color': '#dfe3e8',
    'grid.linewidth': 0.6,
    'xtick.color': _INK,
    'ytick.color': _INK,
    'xtick.bottom': False,
    'ytick.left': False,
    'xtick.major.pad': 2,
    'ytick.major.pad': 2,
}


def draw(chart: Chart, width: int, name: str) -> str:
    """Return the `svg` element. `name` keeps its identifiers apart from those of the others."""
    from matplotlib.figure import Figure

    count = len(chart.panels)
    heights = (220, 135, 95) if width == WIDE else (170, 100, 85) if chart.wide else (170, 80)
    each = 280 if chart.to_scale else heights[min(count, len(heights)) - 1]
    height, inner = count * (each + _ABOVE) + _BELOW, width - _LEFT - _RIGHT
    text = io.StringIO()
    with _styled(name):
        figure = Figure(figsize=(width / 72, height / 72), dpi=72, frameon=False)
        stack = []
        for index, panel in enumerate(chart.panels):
            bottom = height - (index + 1) * (each + _ABOVE)
            axes = figure.add_axes((_LEFT / width, bottom / height, inner / width, each / height))
            _fill(axes, panel, inner, each)
            axes.tick_params(labelbottom=index == count - 1)
            figure.text(1 / width, (bottom + each + 9) / height, panel.label)
            stack.append(axes)
        figure.text((_LEFT + inner / 2) / width, 5 / height, chart.label, ha='center')
        ends = [end for axes in stack if axes.has_data() for end in axes.get_xlim()] or [0, 1]
        for axes in stack:
            axes.set_xlim(min(ends), max(ends))
        if chart.to_scale:
            _equalise(stack[0], inner, each)
        figure.savefig(text, format='svg')
    return f'<svg viewBox="0 0 {width} {height}" aria-hidden="true">{_compact(text.getvalue())}'


@contextmanager
def _styled(name: str) -> Iterator[None]:
    """Set our style over matplotlib's own, whatever the user's matplotlibrc says."""
    from matplotlib import style

    with style.context(['default', _STYLE | {'svg.hashsalt': name}]):
        yield


def _fill(axes: 'Axes', panel: Panel, width: int, height: int) -> None:
    from matplotlib.ticker import FuncFormatter, MaxNLocator

    for curve in panel.curves:
        _plot(axes, curve, round(width / 1.5))
    for axis, room in ((axes.xaxis, min(width // 46, 10)), (axes.yaxis, max(4, height // 26))):
        axis.set_major_locator(MaxNLocator(room, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(FuncFormatter(_tick))
    if panel.limits:
        axes.set_ylim(*panel.limits)
    if panel.from_zero:
        axes.set_ylim(bottom=0)


def _tick(value: float, _: object) -> str:
    return re.sub(r'e\+?(-?)0*', r'e\1', f'{round(value, 14) + 0.0:.6g}').replace('-', '−')


def _plot(axes: 'Axes', curve: PlotSeries, columns: int) -> None:
    style, x, y = curve.style, curve.x, curve.y
    if style.shape == 'span':
        axes.axvspan(x[0], x[-1], color=style.colour, linewidth=0, zorder=0)
        return
    if curve.top is not None:
        keep = np.arange(len(x)) % stride(len(x), 2 * columns) == 0
        keep |= np.isnan(y)
        axes.fill_between(
            x[keep], y[keep], curve.top[keep], color=style.colour, linewidth=0, zorder=0
        )
        return
    if style.shape == 'trace':
        x, y = min_max_decimate(x, y, columns)
    elif style.shape != 'line':
        # A dot is a stroke of no length with round ends: a fifth the size of a marker in SVG.
        foot = y if style.shape == 'dots' else np.zeros(len(y))
        x, y = np.repeat(x, 3), np.column_stack((foot, y, np.full(len(y), np.nan))).ravel()
    axes.plot(
        x,
        y,
        color=style.colour,
        linewidth=style.width,
        alpha=style.opacity,
        linestyle=(0, tuple(one / style.width for one in style.dashes)) if style.dashes else '-',
        solid_capstyle='round' if style.shape == 'dots' else 'butt',
    )


def _equalise(axes: 'Axes', width: int, height: int) -> None:
    """Give both axes the same scale."""
    (left, right), (low, high) = axes.get_xlim(), axes.get_ylim()
    half = 0.53 * max((right - left) / width, (high - low) / height)
    axes.set_xlim((left + right) / 2 - half * width, (left + right) / 2 + half * width)
    axes.set_ylim((low + high) / 2 - half * height, (low + high) / 2 + half * height)


def _compact(svg: str) -> str:
    """Return an SVG's content, without its metadata, fonts and excess digits."""
    svg = svg[svg.index('>', svg.index('<svg')) + 1 :]
    svg = re.sub(r'<(metadata|style)\b.*?</\1>|<!--.*?-->', '', svg, flags=re.S)
    svg = re.sub(r'<g id="[^"]*"', '<g', svg)
    svg = re.sub(r'\bfont(-size|-family)?: [^;"]*;? ?', '', svg)
    svg = re.sub(r' d="([^"]*)"', lambda found: f' d="{_path(found[1])}"', svg)
    return re.sub(r'>\s+<', '><', svg).strip()


def _path(data: str) -> str:
    """Cut the coordinates to a tenth, and leave out the strokes that then go nowhere."""
    steps = re.sub(r'(?<=\.\d)\d+', '', data).replace('L ', 'L').replace('M ', 'M').split('\n')
    return ''.join(
        now.strip() for now, before in zip(steps, ['', *steps], strict=False) if now != before
    )
