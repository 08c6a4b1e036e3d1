"""The figure of any measure: bars without an axis, bands along one, and heat maps over two."""

from dataclasses import replace

import pandas as pd
import plotly.graph_objects as go

from interp.display.figures.chart import Panel, chart
from interp.display.figures.common import bands_note, map_figure
from interp.display.figures.marks import Bands, Bars, HeatMap
from interp.display.figures.series import counted_series
from interp.display.figures.style import titled
from interp.display.formatting import axis_title
from interp.probes.measure_view import MeasureView


def measure_figure(view: MeasureView, table: pd.DataFrame, change: bool | None, model: str) -> go.Figure:
    """`table` is the summary over the view's axes. With `change=None`, the change is shown if there is any."""
    if change is None:
        change = bool(table["change"].notna().any())
    value = "change" if change else "mean"
    name = f"Change in {view.name}" if change else view.name
    y_title = f"{name} ({view.unit})" if view.unit else name
    series = counted_series(table.dropna(subset=value))
    if not view.axes:
        bars = [replace(one, rows=one.rows.assign(measure=view.name)) for one in series]
        figure = chart([Panel(Bars("measure", value, marks_significant=change), bars, y_title)])
        return titled(figure, name, f"{model}. Error bars are 95% intervals. {view.averaging}")
    title = f"{name} by {' and '.join(view.axes)}"
    if len(view.axes) == 1:
        panel = Panel(Bands(view.columns[0], value, marks_significant=change), series, y_title)
        figure = chart([panel], axis_title(view.axes[0]))
        return titled(figure, title, f"{bands_note(model, tested=change)} {view.averaging}")
    x, y = view.columns
    axis_titles = axis_title(view.axes[0]), axis_title(view.axes[1])
    note = f"{model}. The mean over questions. {view.averaging}"
    return map_figure(HeatMap(x, y, value, view.unit, is_change=change), series, axis_titles, title, note)
