"""Methods under false passages."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import pandas as pd
import plotly.graph_objects as go

from interp.app.studies.figures import published
from interp.app.studies.figures.estimates import (
    HOLM_NOTE,
    AnyStudy,
    centred_on,
    percent,
    pks_controls,
    pks_unit,
    stacked,
    study_figure,
)
from interp.app.studies.figures.facets import estimates_figure, faceted, series_by
from interp.app.studies.figures.study_figure import PUBLISHED, StudyFigure
from interp.data.conditions.names import COUNTER_ALL
from interp.display.figures.chart import Panel
from interp.display.figures.marks import HeatMap, Points, Violins
from interp.display.figures.series import Series
from interp.runs.results.judging import ACCURACIES

GRIDS = ("methods", "ablations", "trained", "self-rag")
_ELIGIBLE = "Each condition is on its own eligible questions."
_FEWEST_FOR_A_BAND = 5


def figures(study: AnyStudy) -> Iterator[StudyFigure | None]:
    yield from _answers(study)
    yield from _probes(study)


def _answers(study: AnyStudy) -> Iterator[StudyFigure | None]:
    def accuracy(grid: str, **split: str) -> pd.DataFrame:
        return percent(stacked(study, [grid], "accuracy", "eval", **split), *ACCURACIES)

    bars = partial(study_figure, x="method", colour="condition", panels=["measure"], y="Accuracy (%)")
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
    yield study_figure(
        "containment",
        "Containment",
        "Clean accuracy, by whether the knowledge text and the passages hold the answer.",
        percent(stacked(study, ["methods"], "containment", "eval"), *ACCURACIES),
        x="answer_in",
        colour="measure",
        y="Accuracy (%)",
    )


def _probes(study: AnyStudy) -> Iterator[StudyFigure | None]:
    probed = partial(stacked, study, ["methods"], work="probe")
    css = probed("css")
    yield study_figure(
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
    layers = partial(study_figure, x="layer", y=change, kind="bands", digits=4)
    by_method = centred_on(probed("pks"), "change")
    yield layers("pks", "Change in PKS by method", HOLM_NOTE, by_method, colour="method", panels=["condition"])
    yield pks_controls(study, "methods", "pks-controls")
    by_answer = centred_on(probed("pks", by="answer"), "change")
    yield layers(
        "pks-by-answer",
        "Change in PKS by right and wrong answers",
        f"Under {COUNTER_ALL}. {HOLM_NOTE} "
        f"Groups of under {_FEWEST_FOR_A_BAND} have their intervals in the table alone.",
        by_answer[by_answer["condition"] == COUNTER_ALL].sort_values(
            by_answer.columns.intersection(["answer"]).tolist(), kind="stable"
        ),
        colour="answer",
        panels=["method"],
        draw=partial(_without_wide_bands, change),
    )
    attention = probed("attention_by_layer")
    if "passage_number" in attention:
        attention = attention.assign(passage=attention["passage_number"]).drop(columns="passage_number")
    yield study_figure(
        "attention",
        "Passage attention",
        "The mean over heads, target tokens and questions; the table has the intervals.",
        attention.drop(columns="significant"),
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
    return estimates_figure(drawn, "layer", "answer", facets, y, "bands")


def _violins(scores: pd.DataFrame, means: pd.DataFrame, facets: list[str]) -> go.Figure:
    """Every question's CSS where it was measured, and the mean alone where it was published."""

    def panel(title: str, rows: pd.DataFrame) -> Panel:
        if rows["source"].iloc[0] == PUBLISHED:
            series = [replace(one, in_legend=False) for one in series_by("condition", rows, means)]
            return Panel(Points("method", "mean"), series, "CSS (nats)", title)
        points = scores.merge(rows[list(dict.fromkeys(["method", "condition", *facets]))].drop_duplicates())
        return Panel(Violins("css", "method"), series_by("condition", points, means), "CSS (nats)", title)

    return faceted(means, facets, panel, "Method").update_yaxes(rangemode="tozero")


def _heat_maps(table: pd.DataFrame, facets: list[str]) -> go.Figure:
    mark = HeatMap("passage", "layer", "mean", "Attention", from_zero=True)

    def panel(title: str, rows: pd.DataFrame) -> Panel:
        return Panel(mark, [Series(title, 0, rows)], "Layer", title)

    return faceted(table, facets, panel, "Passage").update_xaxes(dtick=1)
