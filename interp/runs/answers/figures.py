"""The figures of accuracy, and of resists against learns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pandas as pd
import plotly.graph_objects as go

from interp.display.figures.chart import Panel, chart
from interp.display.figures.marks import SYMBOLS, Bars, Mark, Place
from interp.display.figures.series import Series, shades_of
from interp.display.figures.style import as_text, titled
from interp.display.formatting import cut_off_note
from interp.runs.answers.cell_text import cost_of, ways_of
from interp.runs.answers.cells import FOLLOWS, LEARNS, RESISTS

_PANEL_HEIGHT = 520
_LINE = 0.042  # the height of a label, as a share of the axis
_Y_TITLES = {RESISTS: "Resists false passages (%)", FOLLOWS: "Follows contradicting passages (%)"}

Way = tuple[str, pd.DataFrame]  # a name, and that method's rows of a three-cell table, in percent


@dataclass(frozen=True)
class _Tradeoff(Mark):
    """A point with both its intervals. A line leads from it to its name and its cost, which stand at the right."""

    def draw(self, figure: go.Figure, series: Series, place: Place) -> None:
        point = series.rows.iloc[0]
        bars = {
            f"error_{axis}": {
                "array": [point[f"{axis}_high"] - point[axis]],
                "arrayminus": [point[axis] - point[f"{axis}_low"]],
                "thickness": 1,
                "width": 2,
                "color": series.colour,
            }
            for axis in "xy"
        }
        figure.add_scatter(
            x=[point["x"], point["label_x"]],
            y=[point["y"], point["label_y"]],
            mode="lines+text",
            line={"color": series.colour, "width": 0.7, "dash": "dot"},
            text=["", " " + as_text(point["label"])],
            textposition="middle right",
            textfont={"color": series.colour},
            cliponaxis=False,
            hoverinfo="skip",
            showlegend=False,
            **place,
        )
        figure.add_scatter(
            x=[point["x"]],
            y=[point["y"]],
            mode="markers",
            marker={"color": series.colour, "size": 10, "symbol": SYMBOLS[series.shade % len(SYMBOLS)]},
            name=as_text(series.label),
            hovertemplate="learns %{x:.1f}%; %{y:.1f}%",
            showlegend=False,
            **bars,
            **place,
        )
        ticks = [tick for tick in range(0, 101, 5 if point["least_x"] > 60 else 10) if tick >= point["least_x"]]
        figure.update_xaxes(range=[point["least_x"], point["most_x"]], tickvals=ticks, **place)

    def finish(self, figure: go.Figure) -> None:
        figure.update_yaxes(range=[-4, 104], zeroline=False)  # it would strike a label through


def tradeoff_chart(panels: Sequence[tuple[str, Iterable[Way]]], cell: str = RESISTS) -> go.Figure:
    """A panel for each title and its ways. It still lacks its title and its style."""
    drawn = [Panel(_Tradeoff(), _points(ways, cell), _Y_TITLES[cell], title) for title, ways in panels]
    figure = chart(drawn, "Learns from true passages (%)", shared_y=False)
    meta = {**(figure.layout.meta or {}), "is_wide": True} if panels else None  # its labels stand beside it
    return figure.update_layout(height=_PANEL_HEIGHT * max(1, len(panels)), meta=meta)


def cells_figure(table: pd.DataFrame, model: str) -> go.Figure:
    """`table` is the `cells` of a run or of a comparison."""
    in_percent = table.assign(**{name: table[name] * 100 for name in ("mean", "low", "high")})
    note = f"{model}. Bars are 95% intervals. Each point has the tokens and the time that an answer took to write."
    return titled(tradeoff_chart([("", ways_of(in_percent))]), "Resists against learns", note, height=620)


def _points(ways: Iterable[Way], cell: str) -> list[Series]:
    """A way that lacks one of the two cells has no point."""
    points = []
    for name, rows in ways:
        by_cell = rows.set_index("cell")
        if {cell, LEARNS} <= set(by_cell.index):
            point = {"name": name, "label": ": ".join(filter(None, (name, cost_of(rows))))}
            for axis, row in (("x", by_cell.loc[LEARNS]), ("y", by_cell.loc[cell])):
                point |= {axis: row["mean"], f"{axis}_low": row["low"], f"{axis}_high": row["high"]}
            points.append(point)
    if not points:
        return []
    table = pd.DataFrame(points)
    least = min(table[["x", "x_low"]].min().min() - 2, 80)
    width = 100 - least
    table = table.assign(least_x=least, label_x=100 + 0.06 * width, most_x=100 + 0.7 * width)
    table["label_y"] = _spread(table["y"])
    return [Series(table["name"].iloc[index], index, table.iloc[[index]]) for index in range(len(table))]


def _spread(heights: "pd.Series[float]") -> "pd.Series[float]":
    """Each label as near to its point's height as the others allow."""
    gap = min(100 * _LINE, 100 / len(heights))
    ordered = heights.sort_values(kind="stable")
    steps = pd.Series(range(len(ordered)), ordered.index) * gap
    return (ordered - steps).cummax().clip(upper=100 - steps.iloc[-1]) + steps


def accuracy_figure(table: pd.DataFrame, strict: bool, model: str) -> go.Figure:
    shown = table[table["measure"] == ("strict_accuracy" if strict else "accuracy")]
    if "run" in shown:
        shown = shown.assign(method=shown["run"] + ", " + shown["method"])
    by_condition = dict(list(shown.groupby("condition", sort=False)))
    series = [
        Series(condition, shade, rows).with_count()
        for (condition, rows), shade in zip(by_condition.items(), shades_of(list(by_condition)), strict=True)
    ]
    title = "Strict accuracy" if strict else "Accuracy"
    figure = chart([Panel(Bars("method", scale=100), series, f"{title} (%)")]).update_yaxes(range=[0, 102])
    note = f"{model}. Each condition on its own eligible questions, with 95% intervals."
    return titled(figure, title, note + cut_off_note(shown))
