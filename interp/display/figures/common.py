"""A caption and a chart that several features draw."""

from collections.abc import Sequence

import plotly.graph_objects as go

from interp.display.figures.chart import Panel, chart
from interp.display.figures.marks import HeatMap
from interp.display.figures.series import Series
from interp.display.figures.style import titled

_MAPS_IN_A_ROW = 3


def bands_note(model: str, *, tested: bool) -> str:
    marks = "; filled points are significant after Holm's correction" if tested else ""
    return f"{model}. Bands are 95% intervals{marks}."


def map_figure(
    mark: HeatMap, series: Sequence[Series], axis_titles: tuple[str, str], title: str, note: str
) -> go.Figure:
    """A heat map for each series."""
    x_title, y_title = axis_titles
    figure = chart([Panel(mark, [one], y_title, one.label) for one in series], x_title, columns=_MAPS_IN_A_ROW)
    return titled(figure, title, note, height=figure.layout.height + 240)
