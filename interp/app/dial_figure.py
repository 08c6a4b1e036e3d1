"""The figure of a dial."""

import pandas as pd
import plotly.graph_objects as go

from interp.display.figures.chart import Panel, chart
from interp.display.figures.common import bands_note
from interp.display.figures.marks import Bands
from interp.display.figures.series import Series, series_of
from interp.display.figures.style import titled
from interp.display.formatting import MEASURES, cut_off_note


def dial_figure(table: pd.DataFrame, strict: bool, scaled: str, model: str) -> go.Figure:
    shown = table[table["measure"] != ("accuracy" if strict else "strict_accuracy")]
    lines = [
        (f"{one.label}, {MEASURES[measure]}", rows)
        for one in series_of(shown)
        for measure, rows in one.rows.groupby("measure", sort=False)
    ]
    series = [Series(label, shade, rows).with_count() for shade, (label, rows) in enumerate(lines)]
    panel = Panel(Bands("factor", scale=100), series, "Questions (%)")
    figure = chart([panel], f"Factor on {scaled} (1 is the unchanged model)").update_yaxes(range=[-2, 102])
    return titled(figure, "The dial between memory and passages", bands_note(model, tested=False) + cut_off_note(shown))
