"""One colour-blind-safe style for every figure."""

import html
import textwrap
from collections.abc import Iterable, Iterator
from functools import cache

import pandas as pd
import plotly.graph_objects as go
import plotly.io as pio
from plotly.colors import hex_to_rgb

from interp.conditions.names import Condition
from interp.views.formatting import series_name

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")  # Okabe and Ito's
WIDTH = 1000  # of an image, in pixels
_DASHES = ("solid", "dash", "dot", "dashdot")
_TRACES = ("bar", "heatmap", "scatter", "violin")
_KEYS = ("run", "method", "target", "condition", "answer", "known")


def as_text(label: str) -> str:
    """Plotly reads tags in a label, and in a notebook MathJax reads what stands between dollar signs."""
    return html.escape(label, quote=False).replace("$", "&#36;")


def series(table: pd.DataFrame) -> Iterator[tuple[str, str, pd.DataFrame]]:
    keys = [key for key in _KEYS if key in table]
    parts = [rows for _, rows in table.groupby(keys, sort=False)]
    # Where conditions alone tell the series apart, each keeps its colour from figure to figure.
    places = [Condition.named(rows["condition"].iloc[0]).place[0] % len(COLOURS) for rows in parts]
    for rows, place in zip(parts, places if len(set(places)) == len(parts) else range(len(parts)), strict=True):
        yield as_text(series_name(rows.iloc[0], table)), COLOURS[place % len(COLOURS)], rows


@cache
def _template() -> go.layout.Template:
    """Plotly's `simple_white` for the kinds of trace that are drawn here. Every figure checks and copies all of it."""
    whole = pio.templates["simple_white"]
    return go.layout.Template(layout=whole.layout, data={kind: whole.data[kind] for kind in _TRACES})


def styled(figure: go.Figure, title: str, subtitle: str) -> go.Figure:
    if not figure.data:
        figure.add_annotation(text="This run has no paired examples to show.", showarrow=False)
    figure.layout.template = _template()  # `update_layout` would copy it twice
    return figure.update_layout(
        title={"text": title, "subtitle": {"text": as_text(subtitle)}, "x": 0.02},
        font={"family": "system-ui, sans-serif", "size": 13},
        # Anchored to the image, the legend widens the margin as it grows, and never covers the axis's title.
        legend={"orientation": "h", "y": 0.01, "yref": "container", "yanchor": "bottom"},
        margin={"t": 100, "r": 30},
        height=460,
    )


def captioned(figure: go.Figure, title: str, caption: str) -> go.Figure:
    """`styled`, with a caption of any length above the panels. The figure's height so far is theirs."""
    lines = textwrap.wrap(caption, WIDTH // 7)
    panels = figure.layout.height
    margin = {"t": 95 + 17 * len(lines), "b": 110}
    height = panels + sum(margin.values())
    return styled(figure, as_text(title), "").update_layout(
        title={"subtitle": {"text": "<br>".join(map(as_text, lines))}, "y": 1 - 30 / height, "yanchor": "bottom"},
        margin=margin,
        height=height,
    )


def add_band(
    figure: go.Figure,
    name: str,
    colour: str,
    rows: pd.DataFrame,
    x: str,
    y: str,
    scale: float = 1,
    *,
    filled: Iterable[bool] | None = None,
    row: int | None = None,
    col: int = 1,
) -> None:
    """A line of the column `y`, within its interval. In a figure of several rows, the first has the legend."""
    ends = ["low", "high"] if y == "mean" else [f"{y}_low", f"{y}_high"]
    places = rows[x].tolist()
    low, high = ((rows[end] * scale).tolist() for end in ends)
    shared = {"legendgroup": name, "row": row, "col": row and col}
    # Past the last colour, dashes tell the series apart.
    alike = [trace.legendgroup for trace in figure.select_traces({"line.color": colour})]
    dash = _DASHES[list(dict.fromkeys([*alike, name])).index(name) % len(_DASHES)]
    figure.add_scatter(
        x=places + places[::-1],
        y=high + low[::-1],
        mode="none",
        fill="toself",
        fillcolor="rgba({}, {}, {}, 0.15)".format(*hex_to_rgb(colour)),
        hoverinfo="skip",
        showlegend=False,
        **shared,
    )
    figure.add_scatter(
        x=places,
        y=(rows[y] * scale).tolist(),
        name=f"{name} (n = {rows['n'].max()})",
        showlegend=row in (None, 1),
        mode="lines+markers",
        line={"color": colour, "dash": dash},
        marker={
            "size": 8,
            "color": colour if filled is None else [colour if mark else "white" for mark in filled],
            "line": {"color": colour, "width": 1.5},
        },
        customdata=list(zip(low, high, strict=True)),
        hovertemplate=x + " %{x}: %{y:.4~f} [%{customdata[0]:.4~f}, %{customdata[1]:.4~f}]",
        **shared,
    )
