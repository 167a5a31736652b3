"""A chart as plain data. Its words are our own: no text from a log is ever drawn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from sysid_ros.bases.wording import for_axis
from sysid_ros.data.log import Array

_BLUE, _ORANGE, _GREY = '#0b63a8', '#c85a00', '#7b848e'


@dataclass(frozen=True)
class LineStyle:
    """How a series is drawn. Styles that share a chart differ in more than their hue.

    Attributes:
        shape: A `trace` is a line whose x never falls, so that it can be thinned column by column.
            A `band` fills from y to `top`, and a `span` the whole height between two x.
    """

    shape: Literal['trace', 'line', 'dots', 'stems', 'band', 'span']
    colour: str
    width: float = 0.0
    dashes: tuple[float, ...] = ()
    opacity: float = 1.0


MEASURED = LineStyle('trace', '#22282f', 0.8)
MODEL = LineStyle('trace', _BLUE, 2.0)
COMMAND = LineStyle('trace', _ORANGE, 1.1, (4, 2))
NOMINAL = LineStyle('trace', _GREY, 1.5, (7, 2, 1.5, 2))
FLOOR = LineStyle('trace', '#22282f', 1.3, (1.3, 2.4))
BAND = LineStyle('band', '#cfe2f3')
HELD_OUT = LineStyle('span', '#e9edf1')
CLOUD = LineStyle('dots', _GREY, 2.6, opacity=0.55)
POINT = LineStyle('dots', '#22282f', 8.0)
STEMS = LineStyle('stems', _BLUE, 4.0)
CURVE = LineStyle('line', _BLUE, 1.6)
BOUNDS = LineStyle('line', '#22282f', 1.0, (4, 3))
OLD_PATH = LineStyle('line', _ORANGE, 1.4, (4, 2))
PLAIN_PATH = LineStyle('line', _ORANGE, 2.4)
FIXES = LineStyle('dots', '#22282f', 3.4)
RETURNS = LineStyle('dots', '#22282f', 1.3, opacity=0.8)
UNSEEN = LineStyle('dots', _GREY, 1.0, opacity=0.0)  # it only sets the limits


@dataclass(frozen=True, eq=False)
class PlotSeries:
    """One curve of a panel. NaN breaks the line, and a label puts it in the legend."""

    style: LineStyle
    label: str
    x: Array
    y: Array
    top: Array | None = None


@dataclass(frozen=True, eq=False)
class Panel:
    """One pair of axes. `label` is the vertical quantity, with its unit."""

    label: str
    curves: Sequence[PlotSeries]
    limits: tuple[float, float] | None = None
    from_zero: bool = False


@dataclass(frozen=True, eq=False)
class Chart:
    """Panels stacked over one horizontal axis.

    Attributes:
        caption: How to read it.
        label: The horizontal quantity, with its unit.
        wide: It is drawn twice: wide, and for a phone.
        to_scale: Both axes have the same scale.
    """

    title: str
    caption: str
    label: str
    panels: Sequence[Panel]
    wide: bool = False
    to_scale: bool = False

    def reworded(self, axis: str) -> 'Chart':
        """Return it with words that name what an axis measures."""
        title, caption, label = (for_axis(t, axis) for t in (self.title, self.caption, self.label))
        panels = [replace(panel, label=for_axis(panel.label, axis)) for panel in self.panels]
        return replace(self, title=title, caption=caption, label=label, panels=panels)

    @property
    def legend(self) -> dict[str, LineStyle]:
        curves = (curve for panel in self.panels for curve in panel.curves)
        return {curve.label: curve.style for curve in curves if curve.label}
