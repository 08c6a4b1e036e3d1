"""The ways in which a series is drawn. Each takes a DataFrame's columns by name."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import pandas as pd
import plotly.graph_objects as go
from plotly.colors import hex_to_rgb

from interp.display.figures.series import Series
from interp.display.figures.style import COLOURS, as_text, wrapped

Place = dict[str, int]  # a panel's row and col

_DASHES = ("solid", "dash", "dot", "dashdot")
SYMBOLS = ("circle", "square", "diamond", "triangle-up", "cross", "x", "star")
_POINT_HOVER = "%{customdata[0]}: %{y:.4g} [%{customdata[1]:.4g}, %{customdata[2]:.4g}], n = %{customdata[3]}"
_MOST_POINTS = 300  # beside a violin


class Mark(ABC):
    @abstractmethod
    def draw(self, figure: go.Figure, series: Series, place: Place) -> None: ...

    def finish(self, figure: go.Figure) -> None:  # noqa: B027
        """Called once, after all series are drawn."""


@dataclass(frozen=True)
class Estimates(Mark):
    """A mark for the column `y` with its interval: `low` and `high` for `mean`, or else `Y_low` and `Y_high`."""

    x: str
    y: str = "mean"
    scale: float = 1
    marks_significant: bool = True  # where the rows have the column `significant`

    def _values(self, rows: pd.DataFrame) -> list["pd.Series[Any]"]:
        ends = ["low", "high"] if self.y == "mean" else [f"{self.y}_low", f"{self.y}_high"]
        return [rows[column] * self.scale for column in (self.y, *ends)]

    def _significant(self, rows: pd.DataFrame) -> list[bool] | None:
        if not (self.marks_significant and "significant" in rows):
            return None
        return [mark is True for mark in rows["significant"].tolist()]

    def _stars(self, rows: pd.DataFrame) -> list[str]:
        return ["*" if mark else "" for mark in self._significant(rows) or [False] * len(rows)]

    def _error_bars(self, rows: pd.DataFrame, colour: str) -> dict[str, Any]:
        centre, low, high = self._values(rows)
        look = {"visible": bool(low.notna().any()), "thickness": 1, "width": 2, "color": colour}
        return {"array": (high - centre).tolist(), "arrayminus": (centre - low).tolist(), **look}


class Bands(Estimates):
    """A line within its interval. A point is filled if it is significant."""

    def draw(self, figure: go.Figure, series: Series, place: Place) -> None:
        colour = series.colour
        places = series.rows[self.x].tolist()
        means, *ends = self._values(series.rows)
        centre, low, high = (values.tolist() for values in (means, *ends))
        # A gap would tear the band, so it closes up where there is no interval.
        lower_edge, upper_edge = (end.fillna(means).tolist() for end in ends)
        filled = self._significant(series.rows)
        figure.add_scatter(
            x=places + places[::-1],
            y=upper_edge + lower_edge[::-1],
            mode="none",
            fill="toself",
            fillcolor="rgba({}, {}, {}, 0.15)".format(*hex_to_rgb(colour)),
            hoverinfo="skip",
            showlegend=False,
            legendgroup=as_text(series.label),
            **place,
        )
        figure.add_scatter(
            x=places,
            y=centre,
            mode="lines+markers",
            line={"color": colour, "dash": _DASHES[series.shade // len(COLOURS) % len(_DASHES)]},
            marker={
                "size": 8,
                "color": colour if filled is None else [colour if mark else "white" for mark in filled],
                "line": {"color": colour, "width": 1.5},
            },
            customdata=list(zip(low, high, strict=True)),
            hovertemplate=as_text(self.x) + " %{x}: %{y:.4~f} [%{customdata[0]:.4~f}, %{customdata[1]:.4~f}]",
            **_legend(series),
            **place,
        )


class Lines(Estimates):
    """Points with error bars, joined. A star marks one that is significant."""

    def draw(self, figure: go.Figure, series: Series, place: Place) -> None:
        rows = series.rows.sort_values(self.x)
        places = rows[self.x]
        centre, low, high = self._values(rows)
        figure.add_scatter(
            x=(places + series.shift * (places.max() - places.min())).tolist(),
            y=centre.tolist(),
            error_y=self._error_bars(rows, series.colour),
            mode="lines+markers+text",
            text=self._stars(rows),
            textposition="top right",
            textfont={"size": 18, "color": series.colour},
            cliponaxis=False,
            line={"color": series.colour},
            marker={"size": 8, "symbol": SYMBOLS[series.shade % len(SYMBOLS)]},
            customdata=pd.concat([places, low, high, rows["n"]], axis=1).astype(float).to_numpy().tolist(),
            hovertemplate=_POINT_HOVER,
            **_legend(series),
            **place,
        )

    def finish(self, figure: go.Figure) -> None:
        places = {point[0] for trace in figure.data for point in trace.customdata}
        figure.update_xaxes(tickvals=sorted(places))


class Bars(Estimates):
    """Bars with error bars, side by side. A star marks one that is significant, and stripes a published one."""

    def draw(self, figure: go.Figure, series: Series, place: Place) -> None:
        rows = series.rows
        labels = [wrapped(str(value), 12, break_long_words=False) for value in rows[self.x]]
        centre, _, high = self._values(rows)
        pattern = {"shape": "/" if series.is_published else "", "fgcolor": "white", "fillmode": "overlay"}
        group = {"offsetgroup": as_text(series.label), **place}
        figure.add_bar(
            x=labels,
            y=centre.tolist(),
            error_y=self._error_bars(rows, "#333"),
            marker={"color": series.colour, "pattern": pattern},
            **_legend(series),
            **group,
        )
        if any(stars := self._stars(rows)):
            figure.add_scatter(
                x=labels,
                y=high.tolist(),
                text=stars,
                mode="text",
                textposition="top center",
                textfont={"size": 18},
                cliponaxis=False,
                hoverinfo="skip",
                **_legend(series) | {"showlegend": False},
                **group,
            )

    def finish(self, figure: go.Figure) -> None:
        figure.update_xaxes(type="category")
        figure.update_layout(barmode="group", scattermode="group")


@dataclass(frozen=True)
class Steps(Mark):
    """The bars of a waterfall. Each stands at `x`, starts at `start`, and rises or falls by `term`."""

    width: float

    def draw(self, figure: go.Figure, series: Series, place: Place) -> None:
        rows = series.rows
        figure.add_bar(
            x=rows["x"].tolist(),
            y=rows["term"].tolist(),
            base=rows["start"].tolist(),
            width=self.width,
            marker={"color": series.colour, "line": {"color": series.colour, "width": 1}},
            customdata=[[as_text(name), term] for name, term in zip(rows["name"], rows["term"], strict=True)],
            hovertemplate="%{customdata[0]}: %{customdata[1]:+.3f}<extra></extra>",
            **_legend(series),
            **place,
        )

    def finish(self, figure: go.Figure) -> None:
        figure.update_layout(barmode="overlay")


@dataclass(frozen=True)
class HeatMap(Mark):
    """The column `z` over two others. All panels share one scale."""

    x: str
    y: str
    z: str
    unit: str = ""
    is_change: bool = False  # the scale then diverges from 0
    from_zero: bool = False

    def draw(self, figure: go.Figure, series: Series, place: Place) -> None:
        grid = series.rows.pivot(index=self.y, columns=self.x, values=self.z)
        x, y = (as_text(name.replace("_", " ")) for name in (self.x, self.y))
        figure.add_heatmap(
            x=[as_text(value) if isinstance(value, str) else value for value in grid.columns.tolist()],
            y=grid.index.tolist(),
            z=grid.to_numpy().tolist(),
            coloraxis="coloraxis",
            hovertemplate=f"{x} %{{x}}, {y} %{{y}}: %{{z:.4g}}<extra></extra>",
            **place,
        )

    def finish(self, figure: go.Figure) -> None:
        scale: dict[str, Any] = {"colorscale": "RdBu_r", "cmid": 0} if self.is_change else {"colorscale": "Viridis"}
        if self.from_zero and not self.is_change:
            scale["cmin"] = 0
        figure.update_layout(coloraxis={**scale, "colorbar": {"title": as_text(self.unit), "thickness": 14}})


@dataclass(frozen=True)
class Violins(Mark):
    """Every example's `y`: one violin for a series, or one for each of its values of `x`."""

    y: str
    x: str | None = None

    def draw(self, figure: go.Figure, series: Series, place: Place) -> None:
        parts = series.rows.groupby(self.x, sort=False) if self.x else [(series.label, series.rows)]
        for number, (value, rows) in enumerate(parts):  # a trace each, or one peak would make all thin
            beside = {"offsetgroup": as_text(series.label), "pointpos": 0, "marker": {"size": 3}} if self.x else {}
            figure.add_violin(
                x=[as_text(value)] * len(rows),
                y=rows[self.y].tolist(),
                text=[as_text(id_) for id_ in rows["example_id"]],
                line={"color": series.colour, "width": 1.5},
                box={"visible": not self.x},
                meanline={"visible": True},
                spanmode="hard",
                scalemode="width",
                scalegroup=f"{place} {series.label} {value}",
                points="all" if len(rows) <= _MOST_POINTS else "outliers",
                **_legend(series) | {"showlegend": series.in_legend and bool(self.x) and number == 0},
                **beside,
                **place,
            )

    def finish(self, figure: go.Figure) -> None:
        figure.update_xaxes(type="category")
        figure.update_layout(violinmode="group" if self.x else "overlay")


@dataclass(frozen=True)
class Points(Mark):
    """One point for each row. `text` names a column that is shown on hovering."""

    x: str
    y: str
    symbol: str = "diamond"
    text: str | None = None

    def draw(self, figure: go.Figure, series: Series, place: Place) -> None:
        rows = series.rows
        symbol = rows[self.symbol].iloc[0] if self.symbol in rows else self.symbol
        figure.add_scatter(
            x=[as_text(value) if isinstance(value, str) else value for value in rows[self.x].tolist()],
            y=rows[self.y].tolist(),
            mode="markers",
            marker={"color": series.colour, "symbol": symbol, "size": 9, "opacity": 0.75},
            text=[as_text(text) for text in rows[self.text]] if self.text else None,
            **_legend(series),
            **place,
        )


def _legend(series: Series) -> dict[str, Any]:
    name = as_text(series.label)
    return {"name": name, "legendgroup": name, "showlegend": series.in_legend}
