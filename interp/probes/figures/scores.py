"""The figures of PKS, CSS, attention and accuracy."""

import pandas as pd
import plotly.graph_objects as go

from interp.display.figures.chart import Panel, chart
from interp.display.figures.common import bands_note, map_figure
from interp.display.figures.marks import Bands, HeatMap, Violins
from interp.display.figures.series import counted_series, series_of
from interp.display.figures.style import titled, with_line
from interp.display.formatting import series_name
from interp.probes.findings import pks_controls_sentence
from interp.runs.results.pairs import KEYS

_ATTENTION_UNITS = {"mass": "attention", "share": "share", "per-token": "per token"}


_PKS_SPLITS = {
    "token_group": ", and by the kind of token",
    "answer": ", and by whether the answer is right",
    "known": ", and by whether the model knows the answer",
}


def pks_figure(table: pd.DataFrame, change: bool, unit: str, model: str) -> go.Figure:
    mark = Bands("layer", "change" if change else "mean", marks_significant=change)
    name = "Change in PKS" if change else "PKS"
    panel = Panel(mark, counted_series(table.dropna(subset=mark.y)), f"{name} ({unit})")
    split = "".join(words for column, words in _PKS_SPLITS.items() if column in table)
    return titled(chart([panel], "Layer"), f"{name} by layer{split}", bands_note(model, tested=change))


def with_pks_controls(figure: go.Figure, controls: pd.DataFrame) -> go.Figure:
    """A figure of the change in PKS, with the controls of the condition whose late layers change most."""
    overall = controls[(controls["facts"] == "all") & (controls["token_group"] == "all")]
    if overall.empty:
        return figure
    keys = [key for key in ("run", *KEYS) if key in controls]
    largest = overall.loc[[overall["change"].abs().idxmax()], keys]
    name = series_name(largest.iloc[0], controls[keys])
    return with_line(figure, f"Controls for {name}. {pks_controls_sentence(controls.merge(largest))}")


def css_figure(scores: pd.DataFrame, model: str) -> go.Figure:
    series = [one.with_count(len(one.rows)) for one in series_of(scores.dropna(subset="css"))]
    figure = chart([Panel(Violins("css"), series, "CSS (nats)")]).update_yaxes(rangemode="tozero")
    note = f"{model}. Each point is a question; the dashed line is the mean."
    return titled(figure, "Counterfactual sensitivity", note)


def attention_figure(table: pd.DataFrame, view: str, change: bool, model: str) -> go.Figure:
    passage = "passage_number" if "passage_number" in table else "passage"
    value = "change" if change else "mean"
    mark = HeatMap(passage, "layer", value, _ATTENTION_UNITS[view], is_change=change, from_zero=True)
    title = "Change in passage attention" if change else "Passage attention"
    note = f"{model}. The mean over heads, target tokens and questions."
    figure = map_figure(mark, counted_series(table.dropna(subset=value)), ("Passage", "Layer"), title, note)
    return figure.update_xaxes(type="category")
