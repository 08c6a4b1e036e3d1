"""A study's table as a chart: a panel for each combination of some labels, and a series for each value of another."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from interp.app.studies.figures.study_figure import PUBLISHED, named
from interp.display.figures.chart import Panel, chart
from interp.display.figures.marks import Bands, Bars, Estimates, Lines
from interp.display.figures.series import Series, shades_of
from interp.display.formatting import axis_title, capitalised

_MARKS: dict[str, type[Estimates]] = {"bars": Bars, "lines": Lines, "bands": Bands}
_SHIFT = 0.012


def estimates_figure(
    table: pd.DataFrame, x: str, colour: str, facets: Sequence[str], y: str | None, kind: str
) -> go.Figure:
    """Without `y`, each panel's measure is its own axis."""
    mark = _MARKS[kind](x)

    def panel(title: str, rows: pd.DataFrame) -> Panel:
        return Panel(mark, series_by(colour, rows, table), y or capitalised(rows["measure"].iloc[0]), title)

    figure = faceted(table, facets, panel, axis_title(x), shared_y=y is not None)
    return figure.update_yaxes(rangemode="tozero") if y else figure


def faceted(
    table: pd.DataFrame,
    facets: Sequence[str],
    panel: Callable[[str, pd.DataFrame], Panel],
    x_title: str,
    *,
    shared_y: bool = True,
) -> go.Figure:
    """`panel` takes each panel's title and rows. Published values have panels of their own, at the end."""
    panels = [panel(title, rows) for title, rows in _parts(table, facets)]
    inner = table[facets[-1]].nunique() if facets else 1
    return chart(panels, x_title, columns=_columns(len(panels), inner), shared_y=shared_y)


def series_by(label: str, rows: pd.DataFrame, whole: pd.DataFrame) -> list[Series]:
    """The series of one panel. Each value of the label has one colour in all the panels of the `whole` table."""
    values: list[Any] = list(dict.fromkeys(whole[label]))
    shades = shades_of(values) if label == "condition" else range(len(values))
    series = []
    for value, own in rows.groupby(label, sort=False):
        place = values.index(value)
        series.append(
            Series(
                named(label, value),
                shades[place],
                own,
                in_legend=len(values) > 1,
                shift=(place - (len(values) - 1) / 2) * _SHIFT,
                is_published="source" in own and own["source"].iloc[0] == PUBLISHED,
            )
        )
    return series


def _parts(table: pd.DataFrame, facets: Sequence[str]) -> Iterator[tuple[str, pd.DataFrame]]:
    for source, part in table.groupby("source", sort=False):
        keys = list(facets)
        prefix = ""
        if source == PUBLISHED:
            model = ["model"] if part["model"].nunique() == 1 else []
            keys = list(dict.fromkeys(["dataset", *model, *keys]))
            prefix = "Published: "
        for values, rows in part.groupby(keys, sort=False, dropna=False) if keys else [((), part)]:
            names = [named(key, value) for key, value in zip(keys, values, strict=True) if pd.notna(value)]
            yield prefix + ", ".join(names), rows


def _columns(panels: int, inner: int) -> int:
    """A row holds the values of the innermost facet, where that many fit."""
    if panels <= 3:
        return panels
    if 2 <= inner <= 4:
        return inner
    return 2 if panels == 4 else 3
