"""The figures of controls, heads, patching and attribution."""

from dataclasses import replace

import pandas as pd
import plotly.graph_objects as go

from interp.display.figures.chart import Panel, chart
from interp.display.figures.common import bands_note, map_figure
from interp.display.figures.marks import Bands, HeatMap, Points
from interp.display.figures.series import Series, counted_series, series_of
from interp.display.figures.style import titled
from interp.probes.map_design import DENOISE

_COMPONENTS = {"ffn": "FFN", "attention": "attention", "residual": "residual stream"}
_HEAD_SCORES = {"answer_attention": "Attention on the answer", "attention": "Attention on the passages", "ecs": "ECS"}


def patching_figure(patching: pd.DataFrame, pks: pd.DataFrame, unit: str, model: str) -> go.Figure:
    """If no condition lost any margin there are no shares, and the patches are drawn in nats."""
    has_shares = bool(patching["recovery"].notna().any())
    series = counted_series(patching.dropna(subset="recovery") if has_shares else patching)
    mark = Bands("layer", "recovery", 100) if has_shares else Bands("layer", "change")
    y_title = "Margin back (%)" if has_shares else "Gain (nats)"
    of_pks = [replace(one, rows=pks.merge(one.rows[["method", "target", "condition"]].head(1))) for one in series]
    panels = [Panel(Bands("layer", "change"), of_pks, f"PKS ({unit})", "Change in PKS")]
    for component, name in _COMPONENTS.items():
        patched = [replace(one, rows=one.rows[one.rows["component"] == component]) for one in series]
        panels.append(Panel(mark, patched, y_title, f"Patching the {name}"))
    figure = chart(panels, "Layer", shared_y=False, shared_x=True)
    return titled(figure, "Patching beside the change in PKS", bands_note(model, tested=True), height=900)


def patch_map_figure(table: pd.DataFrame, model: str) -> go.Figure:
    """It is in nats, so that the control, which loses nothing to take a share of, has the same scale."""
    first = table.iloc[0]
    y = {"heads": "head", "spans": "span", "layers": "part"}[first["over"]]
    table = table.astype({"head": int}) if y == "head" else table.assign(**{y: _in_order(table[y])})
    series = []
    for one in counted_series(table):
        by_part = list(one.rows.groupby("part", sort=False)) if y == "span" else [(None, one.rows)]
        series += [
            replace(one, label=f"{one.label}, {part}" if len(by_part) > 1 else one.label, rows=rows)
            for part, rows in by_part
        ]
    way = "the baseline into the edited run" if first["direction"] == DENOISE else "the edited run into the baseline"
    estimated = "" if table["is_exact"].all() else " All but the largest cells are estimates."
    note = f"{model}. The mean change in the margin, with each cell copied from {way}.{estimated}"
    mark = HeatMap("layer", y, "change", "nats", is_change=True)
    return map_figure(mark, series, ("Layer", y.title()), f"Patching by layer and {y}", note)


def _in_order(names: "pd.Series[str]") -> pd.Categorical:
    """The first is drawn at the top."""
    return pd.Categorical(names, names.unique()[::-1], ordered=True)


def control_figure(table: pd.DataFrame, unit: str, model: str) -> go.Figure:
    panel = Panel(Bands("layer", "change"), counted_series(table), f"PKS minus the control's ({unit})")
    title = "The change in PKS that is due to the false answer"
    return titled(chart([panel], "Layer"), title, bands_note(model, tested=True))


def attribution_figure(effects: pd.DataFrame, model: str) -> go.Figure:
    points = effects.assign(
        drop=-effects["logprob_change"],
        symbol=["diamond" if gold else "circle-open" for gold in effects["gold"]],
        name=[f"{row.example_id}, passage {row.passage_number}" for row in effects.itertuples()],
    )
    series = [
        Series(f"{one.label}, {'gold' if gold else 'other'} passages", one.shade, rows).with_count(len(rows))
        for one in series_of(points)
        for gold, rows in one.rows.groupby("gold")
    ]
    panel = Panel(Points("attention", "drop", "symbol", "name"), series, "Drop in log p without it (nats)")
    figure = chart([panel], "Attention on the passage")
    return titled(figure, "Attention against leave-one-out", f"{model}. Each point is a passage.")


def heads_figure(table: pd.DataFrame, by: str, model: str) -> go.Figure:
    series = [one.with_count(one.rows[f"{by}_n"].max()) for one in series_of(table.dropna(subset=by))]
    panels = [Panel(HeatMap("layer", "head", by), [one], "Head", one.label) for one in series]
    figure = chart(panels, "Layer", shared_x=True)
    note = f"{model}. The mean over target tokens and questions."
    return titled(figure, f"{_HEAD_SCORES[by]}, by head", note, height=figure.layout.height + 180)
