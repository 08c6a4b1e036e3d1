"""The figures of accounts: one example's waterfall, the head map, the split by source and the logit lens."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from interp.accounts.summaries import ACCOUNT_PARTS
from interp.display.figures.chart import Panel, chart
from interp.display.figures.common import bands_note
from interp.display.figures.marks import Bands, Bars, HeatMap, Steps
from interp.display.figures.series import Series, counted_series
from interp.display.figures.style import titled
from interp.display.formatting import series_name

_DIFFERENCE = "Gold − substitute (logits)"
_SHADES = {"embedding and biases": 7, "heads": 0, "FFN": 1, "recurrent mixer": 2, "total": 6}
_HEAD_SCORES = {"term": "Each head's term", "effect": "The estimated effect of silencing each head"}


def waterfall_figure(accounts: pd.DataFrame, question: str, model: str) -> go.Figure:
    """A panel for each of one example's accounts, which hold arrays."""
    panels = []
    for row in accounts.to_dict("records"):
        steps = _steps(row)
        series = [Series(part, _SHADES[str(part)], rows) for part, rows in steps.groupby("part", sort=False)]
        title = f'{series_name(row, accounts)}: "{row["gold_token"].strip()}" − "{row["substitute_token"].strip()}"'
        panels.append(Panel(Steps(width=0.42), series, _DIFFERENCE, f"{title} = {row['logit_difference']:+.2f}"))
    figure = chart(panels, "Layer", shared_x=True)
    note = f"{model}. {question[:120]}"
    return titled(figure, "How the choice builds up through the layers", note, height=figure.layout.height + 230)


def _steps(account: Any) -> pd.DataFrame:
    steps = [("embedding and biases", -1.0, "embedding and biases", account["embedding"] + account["bias"])]
    for layer, (heads, ffn) in enumerate(zip(account["heads"].sum(1), account["ffn"], strict=True)):
        steps.append(("heads", layer - 0.24, f"heads of layer {layer}", heads))
        if account["recurrent"] is not None:
            name = f"recurrent mixer of layer {layer}"
            steps.append(("recurrent mixer", layer - 0.24, name, account["recurrent"][layer]))
        steps.append(("FFN", layer + 0.24, f"FFN of layer {layer}", ffn))
    steps.append(("total", len(account["ffn"]) + 0.2, "total", account["logit_difference"]))
    table = pd.DataFrame(steps, columns=["part", "x", "name", "term"]).dropna()
    return table.assign(start=np.where(table["part"] == "total", 0, table["term"].cumsum() - table["term"]))


def head_map_figure(table: pd.DataFrame, score: str, model: str) -> go.Figure:
    mark = HeatMap("layer", "head", score, "logits", is_change=True)
    figure = chart([Panel(mark, [one], "Head", one.label) for one in counted_series(table)], "Layer", shared_x=True)
    note = f"{model}. The mean over questions. Red moves the choice towards gold, and blue towards the substitute."
    return titled(figure, _HEAD_SCORES[score], note, height=figure.layout.height + 180)


def sources_figure(table: pd.DataFrame, model: str) -> go.Figure:
    series = counted_series(table.assign(part=table["part"].map(ACCOUNT_PARTS)))
    figure = chart([Panel(Bars("part"), series, _DIFFERENCE)])
    note = f"{model}. The parts add up to the total. Error bars are 95% intervals over questions."
    return titled(figure, "Where the choice comes from", note, height=520)


def lens_figure(table: pd.DataFrame, model: str) -> go.Figure:
    depth = table["layer"] + np.where(table["side"] == "post_ffn", 0.5, 0)
    series = counted_series(table.assign(layer=depth).drop(columns="significant"))
    panels = [Panel(Bands("layer"), series, _DIFFERENCE, "The two tokens' logit difference")]
    for answer, name in (("gold", "the gold token"), ("substitute", "the substitute's token")):
        lines = [replace(one, in_legend=False) for one in series]
        panels.append(Panel(Bands("layer", f"{answer}_rank"), lines, "Median rank", f"The rank of {name}"))
    figure = chart(panels, "Layer: before its FFN, and half a step later after it", shared_y=False, shared_x=True)
    for row in range(2, len(panels) + 1):
        figure.update_yaxes(type="log", autorange="reversed", dtick=1, row=row)
    return titled(figure, "The logit lens at the deciding token", bands_note(model, tested=False), height=900)
