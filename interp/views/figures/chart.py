"""Estimates as bars, lines or bands, in a panel for each combination of some labels."""

import textwrap
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from interp.conditions.names import Condition
from interp.views.figures.style import COLOURS, WIDTH, add_band, as_text
from interp.views.studies.exhibit import PUBLISHED, named

Place = dict[str, int]

_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "cross", "x", "star")
_AXES = {"top_k": "Passages (k)", "added": "Passages added", "answer_in": "The answer occurs in"}
_PANEL_HEIGHT = 230
_GAP = 125


def panel_grid(
    table: pd.DataFrame, facets: Sequence[str], shared_y: bool = True
) -> tuple[go.Figure, list[tuple[Place, pd.DataFrame]]]:
    """An empty figure, and each panel's place and rows. Published values have panels of their own, at the end."""
    panels = list(_panels(table, facets))
    inner = table[facets[-1]].nunique() if facets else 1
    columns = len(panels) if len(panels) <= 3 else inner if 2 <= inner <= 4 else 2 if len(panels) == 4 else 3
    lines = -(-len(panels) // columns)
    height = lines * (_PANEL_HEIGHT + _GAP) - _GAP + 50 * (lines == 1)
    figure = make_subplots(
        lines,
        columns,
        specs=[
            [{} if line * columns + column < len(panels) else None for column in range(columns)]
            for line in range(lines)
        ],
        subplot_titles=[
            "<br>".join(map(as_text, textwrap.wrap(title, WIDTH // 8 // columns, break_on_hyphens=False))) or " "
            for title, _ in panels
        ],
        horizontal_spacing=0.03 if shared_y else 0.09,
        vertical_spacing=_GAP / height,
    )
    figure.update_annotations(font={"size": 13}).update_layout(height=height)
    if shared_y:
        figure.update_yaxes(matches="y", showticklabels=False).update_yaxes(showticklabels=True, col=1)
    places = [{"row": index // columns + 1, "col": index % columns + 1} for index in range(len(panels))]
    return figure, [(place, rows) for place, (_, rows) in zip(places, panels, strict=True)]


def _panels(table: pd.DataFrame, facets: Sequence[str]) -> Iterator[tuple[str, pd.DataFrame]]:
    for source, part in table.groupby("source", sort=False):
        keys = list(facets)
        if source == PUBLISHED:
            keys = list(dict.fromkeys(["dataset", *(["model"] if part["model"].nunique() == 1 else []), *keys]))
        for values, rows in part.groupby(keys, sort=False, dropna=False) if keys else [((), part)]:
            names = [named(key, value) for key, value in zip(keys, values, strict=True) if pd.notna(value)]
            yield "Published: " * (source == PUBLISHED) + ", ".join(names), rows


def colours_of(table: pd.DataFrame, label: str) -> dict[Any, int]:
    """A condition keeps its colour from figure to figure, where no other one shares it."""
    values = list(dict.fromkeys(table[label]))
    places = [Condition.named(value).place[0] for value in values] if label == "condition" else []
    return dict(zip(values, places if len(set(places)) == len(values) else range(len(values)), strict=True))


def panels_figure(
    table: pd.DataFrame, x: str, colour: str, facets: Sequence[str], y: str | None, kind: str
) -> go.Figure:
    figure, panels = panel_grid(table, facets, shared_y=y is not None)
    colours = colours_of(table, colour)
    in_legend = set()
    add: Callable[..., None] = {"bars": _bars, "lines": _lines, "bands": _bands}[kind]
    for place, panel in panels:
        for value, rows in panel.groupby(colour, sort=False):
            name = as_text(named(colour, value))
            legend = {"name": name, "legendgroup": name, "showlegend": value not in in_legend and len(colours) > 1}
            # Side by side, so that no interval hides another.
            shift = (list(colours).index(value) - (len(colours) - 1) / 2) * 0.012
            add(figure, rows, x, colours[value], shift, legend, place)
            in_legend.add(value)
        if y is None or place["col"] == 1:
            figure.update_yaxes(title=as_text(y or _capitalised(panel["measure"].iloc[0])), **place)
    figure.update_xaxes(title=_AXES.get(x, as_text(_capitalised(x.replace("_", " ")))))
    if kind == "bars":
        figure.update_xaxes(type="category")
    elif kind == "lines":
        figure.update_xaxes(tickvals=sorted(set(table[x])))
    if y is not None:
        figure.update_yaxes(rangemode="tozero", zeroline=True, zerolinecolor="#bbb")
    return figure.update_layout(barmode="group")


def _capitalised(words: str) -> str:
    return words[:1].upper() + words[1:]


def _errors(rows: pd.DataFrame, colour: str) -> dict[str, Any]:
    above = (rows["high"] - rows["mean"]).tolist()
    below = (rows["mean"] - rows["low"]).tolist()
    look = {"visible": bool(rows["low"].notna().any()), "thickness": 1, "width": 2, "color": colour}
    return {"array": above, "arrayminus": below, **look}


def _starred(rows: pd.DataFrame) -> list[bool]:
    return [mark is True for mark in rows["significant"].tolist()] if "significant" in rows else [False] * len(rows)


def _bars(
    figure: go.Figure, rows: pd.DataFrame, x: str, shade: int, _: float, legend: dict[str, Any], place: Place
) -> None:
    labels = [_tick(value) for value in rows[x]]
    pattern = {"shape": "/" if rows["source"].iloc[0] == PUBLISHED else "", "fgcolor": "white", "fillmode": "overlay"}
    marker = {"color": COLOURS[shade % len(COLOURS)], "pattern": pattern}
    group = {"offsetgroup": legend["name"], **place}
    figure.add_bar(x=labels, y=rows["mean"].tolist(), error_y=_errors(rows, "#333"), marker=marker, **legend, **group)
    if any(stars := _starred(rows)):
        figure.add_scatter(
            x=labels,
            y=rows["high"].tolist(),
            text=["*" * star for star in stars],
            mode="text",
            textposition="top center",
            textfont={"size": 18},
            cliponaxis=False,
            hoverinfo="skip",
            **legend | {"showlegend": False},
            **group,
        ).update_layout(scattermode="group")


def _tick(value: Any) -> str:
    return "<br>".join(map(as_text, textwrap.wrap(str(value), 12, break_long_words=False)))


def _lines(
    figure: go.Figure, rows: pd.DataFrame, x: str, shade: int, shift: float, legend: dict[str, Any], place: Place
) -> None:
    rows = rows.sort_values(x)
    colour = COLOURS[shade % len(COLOURS)]
    figure.add_scatter(
        x=(rows[x] + shift * (rows[x].max() - rows[x].min())).tolist(),
        y=rows["mean"].tolist(),
        error_y=_errors(rows, colour),
        mode="lines+markers+text",
        text=["*" * star for star in _starred(rows)],
        textposition="top right",
        textfont={"size": 18, "color": colour},
        cliponaxis=False,
        line={"color": colour},
        marker={"size": 8, "symbol": _SYMBOLS[shade % len(_SYMBOLS)]},
        customdata=rows[[x, "low", "high", "n"]].astype(float).to_numpy().tolist(),
        hovertemplate="%{customdata[0]}: %{y:.4g} [%{customdata[1]:.4g}, %{customdata[2]:.4g}], n = %{customdata[3]}",
        **legend,
        **place,
    )


def _bands(
    figure: go.Figure, rows: pd.DataFrame, x: str, shade: int, _: float, legend: dict[str, Any], place: Place
) -> None:
    filled = _starred(rows) if "significant" in rows else None
    add_band(figure, legend["name"], COLOURS[shade % len(COLOURS)], rows, x, "mean", filled=filled, **place)
    figure.data[-1].update(legend)
