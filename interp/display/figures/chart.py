"""A chart: panels in a grid, each with some series and the mark that draws them. Every figure is one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import plotly.graph_objects as go
from plotly.subplots import make_subplots

from interp.display.figures import paper
from interp.display.figures.marks import HeatMap, Mark
from interp.display.figures.series import Series
from interp.display.figures.style import WIDTH, as_text, is_for_a_paper, wrapped

_PANEL_HEIGHT = 230
_GAP = 125  # between rows of panels that each have their own x axis
_NARROW_GAP = 50


@dataclass(frozen=True)
class Panel:
    mark: Mark
    series: Sequence[Series]
    y_title: str
    title: str = ""


def chart(
    panels: Sequence[Panel], x_title: str = "", *, columns: int = 1, shared_y: bool = True, shared_x: bool = False
) -> go.Figure:
    """Draw panels row by row. The figure has their height, and still lacks its title and its style.

    Args:
        panels: What to draw. A series is in the legend once, however many panels have it.
        x_title: The title of every x axis.
        columns: How many panels stand side by side.
        shared_y: Whether all panels have one y axis.
        shared_x: Whether the panels of a column have one x axis, which is then titled once.
    """
    if not panels:
        return go.Figure(layout={"height": _PANEL_HEIGHT})
    columns = paper.columns_for(len(panels), columns) if is_for_a_paper() else min(columns, len(panels))
    figure = _grid([panel.title for panel in panels], columns, shared_y, shared_x)
    in_legend: set[str] = set()
    for index, panel in enumerate(panels):
        row, column = divmod(index, columns)
        place = {"row": row + 1, "col": column + 1}
        for series in panel.series:
            panel.mark.draw(
                figure, replace(series, in_legend=series.in_legend and series.label not in in_legend), place
            )
            in_legend.add(series.label)
        if column == 0 or not shared_y:
            figure.update_yaxes(title=as_text(panel.y_title), **place)
        if not isinstance(panel.mark, HeatMap):
            figure.update_yaxes(zeroline=True, zerolinecolor="#bbb", **place)
        if x_title and (index + columns >= len(panels) or not shared_x):
            figure.update_xaxes(title=as_text(x_title), **place)
    for mark in dict.fromkeys(panel.mark for panel in panels):
        mark.finish(figure)
    return figure


def _grid(titles: Sequence[str], columns: int, shared_y: bool, shared_x: bool) -> go.Figure:
    rows = math.ceil(len(titles) / columns)
    gap = _NARROW_GAP if shared_x else _GAP
    height = rows * (_PANEL_HEIGHT + gap) - gap if rows > 1 else _PANEL_HEIGHT + 50
    characters = WIDTH // 8 // columns
    spacing = 0.03 if shared_y else 0.09
    if is_for_a_paper():
        height, gap, characters = paper.grid_size(rows, columns, shared_x)
        spacing = 0.04 if shared_y else 0.13
    lines = [wrapped(title, characters, break_on_hyphens=False) or " " for title in titles]
    figure = make_subplots(
        rows,
        columns,
        specs=[
            [{} if row * columns + column < len(titles) else None for column in range(columns)] for row in range(rows)
        ],
        subplot_titles=lines if any(titles) else None,
        shared_xaxes=shared_x,
        horizontal_spacing=spacing,
        vertical_spacing=gap / height,
    )
    figure.update_annotations(font={"size": 13})
    figure.update_layout(height=height, meta={"rows": rows, "columns": columns, "shared_x": shared_x})
    if shared_y and len(titles) > 1:
        figure.update_yaxes(matches="y", showticklabels=False)
        figure.update_yaxes(showticklabels=True, col=1)
    return figure
