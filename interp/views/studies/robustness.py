"""Methods under false passages."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import pandas as pd
import plotly.graph_objects as go

from interp.conditions.names import COUNTER_ALL
from interp.results.answers import ACCURACIES
from interp.views.figures.chart import colours_of, panel_grid, panels_figure
from interp.views.figures.style import COLOURS, as_text
from interp.views.studies import published
from interp.views.studies.estimates import centred_on, exhibit, percent, pks_unit, stacked
from interp.views.studies.exhibit import MEASURED, PUBLISHED, Exhibit

if TYPE_CHECKING:
    from interp.results.study import Study

GRIDS = ("methods", "ablations", "trained", "self-rag")
_ELIGIBLE = "Each condition is on its own eligible questions."
_HOLM = "Filled points and * are significant after Holm's correction."
_FEWEST_FOR_A_BAND = 5


def exhibits(study: "Study") -> Iterator[Exhibit | None]:
    yield from _answers(study)
    yield from _probes(study)


def _answers(study: "Study") -> Iterator[Exhibit | None]:
    def accuracy(grid: str, **split: str) -> pd.DataFrame:
        return percent(stacked(study, [grid], "accuracy", "eval", **split), *ACCURACIES)

    bars = partial(exhibit, x="method", colour="condition", panels=["measure"], y="Accuracy (%)")
    methods = accuracy("methods")
    yield bars("accuracy", "Accuracy under false passages", _ELIGIBLE, methods, published=published.accuracy(methods))
    yield bars(
        "adr",
        "Accuracy Degradation Ratio",
        "The share of clean accuracy that an edit takes away, on the same questions.",
        centred_on(methods, "adr"),
        y="ADR (%)",
        published=published.adr(methods),
    )
    rates = percent(stacked(study, ["methods"], "rates", "eval"), "follow_rate")
    yield bars("follow-rate", "Following the false passages", _ELIGIBLE, rates, panels=[], y="Gives the substitute (%)")
    yield bars(
        "known",
        "Accuracy, by whether the model knows the answer",
        "Known questions are answered rightly without passages.",
        accuracy("methods", by="known"),
        panels=["known", "measure"],
    )
    yield bars("ablations", "IDEAL-RAG's ablations", _ELIGIBLE, accuracy("ablations"), published=published.ablations())
    yield bars(
        "trained",
        "Trained variants",
        "LoRA adapters, by the passages that they were trained on.",
        accuracy("trained"),
        panels=["measure", "trained_on"],
        published=published.trained(),
    )
    yield bars("self-rag", "Self-RAG", _ELIGIBLE, accuracy("self-rag"), published=published.self_rag())
    yield exhibit(
        "containment",
        "Containment",
        "Clean accuracy, by whether the knowledge text and the passages hold the answer.",
        percent(stacked(study, ["methods"], "containment", "eval"), *ACCURACIES),
        x="answer_in",
        colour="measure",
        y="Accuracy (%)",
    )


def _probes(study: "Study") -> Iterator[Exhibit | None]:
    probed = partial(stacked, study, ["methods"], work="probe")
    css = probed("css")
    yield exhibit(
        "css",
        "Counterfactual sensitivity",
        "How far an edit moves the answer's log-probability. Dashed lines are means; the table has their intervals.",
        css.drop(columns=css.filter(like="logprob_").columns),
        x="method",
        colour="condition",
        y="CSS (nats)",
        digits=2,
        published=published.css(),
        draw=partial(_violins, probed("scores")),
    )
    change = f"Change in PKS ({pks_unit(study)})"
    layers = partial(exhibit, x="layer", y=change, kind="bands", digits=4)
    by_method = centred_on(probed("pks"), "change")
    yield layers("pks", "Change in PKS by method", _HOLM, by_method, colour="method", panels=["condition"])
    by_answer = centred_on(probed("pks", by="answer"), "change")
    yield layers(
        "pks-by-answer",
        "Change in PKS by right and wrong answers",
        f"Under {COUNTER_ALL}. {_HOLM} Groups of under {_FEWEST_FOR_A_BAND} have their intervals in the table alone.",
        by_answer[by_answer["condition"] == COUNTER_ALL].sort_values(
            by_answer.columns.intersection(["answer"]).tolist(), kind="stable"
        ),
        colour="answer",
        panels=["method"],
        draw=partial(_without_wide_bands, change),
    )
    attention = probed("attention_by_layer")
    yield exhibit(
        "attention",
        "Passage attention",
        "The mean over heads, target tokens and questions; the table has the intervals.",
        attention.assign(passage=lambda rows: rows.get("passage", 0) + 1).drop(columns="significant"),
        x="layer",
        colour="passage",
        panels=["method", "condition"],
        y="Layer",
        digits=3,
        draw=_heat_maps,
    )


def _without_wide_bands(y: str, table: pd.DataFrame, facets: list[str]) -> go.Figure:
    """The interval of two or three questions would flatten every other line."""
    enough = table["n"] >= _FEWEST_FOR_A_BAND
    drawn = table.assign(low=table["low"].where(enough), high=table["high"].where(enough))
    return panels_figure(drawn, "layer", "answer", facets, y, "bands")


def _violins(scores: pd.DataFrame, means: pd.DataFrame, facets: list[str]) -> go.Figure:
    measured = means[means["source"] == MEASURED]
    figure, panels = panel_grid(pd.concat([measured, means[means["source"] == PUBLISHED].assign(measure=None)]), facets)
    shades = colours_of(means, "condition")
    in_legend = set()
    for place, panel in panels:
        for condition, rows in panel.groupby("condition", sort=False):
            colour = COLOURS[shades[condition] % len(COLOURS)]
            shared = {"name": condition, "legendgroup": condition, "offsetgroup": condition, **place}
            if rows["source"].iloc[0] == PUBLISHED:
                marker = {"color": colour, "symbol": "diamond", "size": 11}
                x = rows["method"].tolist()
                y = rows["mean"].tolist()
                figure.add_scatter(x=x, y=y, mode="markers", marker=marker, showlegend=False, **shared)
                figure.update_xaxes(range=[-0.5, len(x) - 0.5], **place)
                continue
            points = scores.merge(rows[["method", "condition", *facets]].drop_duplicates())
            for method, own in points.groupby("method", sort=False):  # a trace each, or one peak makes all thin
                figure.add_violin(
                    x=[as_text(method)] * len(own),
                    y=own["css"].tolist(),
                    line={"color": colour, "width": 1.5},
                    meanline={"visible": True},
                    spanmode="hard",
                    scalemode="width",
                    scalegroup=f"{place}{condition}{method}",
                    points="all" if len(own) <= 200 else False,
                    pointpos=0,
                    marker={"size": 3},
                    showlegend=condition not in in_legend,
                    **shared,
                )
                in_legend.add(condition)
    figure.update_xaxes(title="Method", type="category").update_yaxes(rangemode="tozero").update_yaxes(
        title="CSS (nats)", col=1
    )
    return figure.update_layout(violinmode="group")


def _heat_maps(table: pd.DataFrame, facets: list[str]) -> go.Figure:
    figure, panels = panel_grid(table, facets)
    for place, rows in panels:
        grid = rows.pivot(index="layer", columns="passage", values="mean")
        hover = "passage %{x}, layer %{y}: %{z:.4f}<extra></extra>"
        x = grid.columns.tolist()
        y = grid.index.tolist()
        z = grid.to_numpy().tolist()
        figure.add_heatmap(x=x, y=y, z=z, coloraxis="coloraxis", hovertemplate=hover, **place)
    scale = {"colorscale": "Viridis", "cmin": 0, "colorbar": {"title": "Attention", "thickness": 14}}
    figure.update_xaxes(title="Passage", dtick=1).update_yaxes(title="Layer", col=1)
    return figure.update_layout(coloraxis=scale)
