"""The figures of controls, heads, patching, attribution and the dial."""

import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from interp.views.figures.style import COLOURS, add_band, as_text, series, styled
from interp.views.formatting import MEASURES

_COMPONENTS = {"ffn": "FFN", "attention": "attention", "residual": "residual stream"}
_HEAD_SCORES = {"answer_attention": "Attention on the answer", "attention": "Attention on the passages", "ecs": "ECS"}


def patching_figure(patching: pd.DataFrame, pks: pd.DataFrame, unit: str, model: str) -> go.Figure:
    titles = ["Change in PKS", *(f"Patching the {name}" for name in _COMPONENTS.values())]
    figure = make_subplots(len(titles), 1, shared_xaxes=True, subplot_titles=titles, vertical_spacing=0.06)
    for name, colour, rows in series(patching.dropna(subset="recovery")):
        same = pks.merge(rows[["method", "target", "condition"]].head(1))
        add_band(figure, name, colour, same, "layer", "change", filled=same["significant"], row=1)
        for place, component in enumerate(_COMPONENTS, 2):
            own = rows[rows["component"] == component]
            add_band(figure, name, colour, own, "layer", "recovery", 100, filled=own["significant"], row=place)
    figure.update_yaxes(title="Margin back (%)", zeroline=True, zerolinecolor="#bbb")
    figure.update_yaxes(title=f"PKS ({unit})", row=1).update_xaxes(title="Layer", row=len(titles))
    note = f"{model}. Bands are 95% intervals; filled points are significant after Holm's correction."
    figure.update_annotations(font={"size": 13})
    return styled(figure, "Patching beside the change in PKS", note).update_layout(height=900)


def control_figure(table: pd.DataFrame, unit: str, model: str) -> go.Figure:
    figure = go.Figure()
    for name, colour, rows in series(table):
        add_band(figure, name, colour, rows, "layer", "change", filled=rows["significant"])
    figure.update_xaxes(title="Layer")
    figure.update_yaxes(title=f"PKS minus the control's ({unit})", zeroline=True, zerolinecolor="#bbb")
    note = f"{model}. Bands are 95% intervals; filled points are significant after Holm's correction."
    return styled(figure, "The change in PKS that is due to the false answer", note)


def attribution_figure(effects: pd.DataFrame, model: str) -> go.Figure:
    figure = go.Figure()
    for name, colour, rows in series(effects):
        for gold, some in rows.groupby("gold"):
            figure.add_scatter(
                x=some["attention"].tolist(),
                y=(-some["logprob_change"]).tolist(),
                name=f"{name}, {'gold' if gold else 'other'} passages (n = {len(some)})",
                mode="markers",
                marker={"color": colour, "symbol": "diamond" if gold else "circle-open", "size": 8, "opacity": 0.7},
                text=[f"{as_text(row.example_id)}, passage {row.passage + 1}" for row in some.itertuples()],
                showlegend=True,
            )
    figure.update_xaxes(title="Attention on the passage")
    figure.update_yaxes(title="Drop in log p without it (nats)", zeroline=True, zerolinecolor="#bbb")
    return styled(figure, "Attention against leave-one-out", f"{model}. Each point is a passage.")


def heads_figure(table: pd.DataFrame, by: str, model: str) -> go.Figure:
    panels = list(series(table.dropna(subset=by)))
    titles = [f"{name} (n = {rows[f'{by}_n'].max()})" for name, _, rows in panels]
    figure = make_subplots(max(1, len(panels)), 1, subplot_titles=titles, shared_xaxes=True)
    for place, (_, _, rows) in enumerate(panels, 1):
        grid = rows.pivot(index="head", columns="layer", values=by)
        hover = "layer %{x}, head %{y}: %{z:.3f}<extra></extra>"
        figure.add_heatmap(z=grid.to_numpy().tolist(), coloraxis="coloraxis", hovertemplate=hover, row=place, col=1)
    figure.update_layout(coloraxis={"colorscale": "Viridis", "colorbar": {"thickness": 14}})
    figure.update_yaxes(title="Head").update_xaxes(title="Layer", row=max(1, len(panels)))
    figure.update_annotations(font={"size": 13})
    styled(figure, f"{_HEAD_SCORES[by]}, by head", f"{model}. The mean over target tokens and questions.")
    return figure.update_layout(height=180 + 240 * max(1, len(panels)), margin={"t": 120})


def dial_figure(table: pd.DataFrame, strict: bool, scaled: str, model: str) -> go.Figure:
    figure = go.Figure()
    shown = table[table["measure"] != ("accuracy" if strict else "strict_accuracy")]
    lines = (
        (name, measure, own) for name, _, rows in series(shown) for measure, own in rows.groupby("measure", sort=False)
    )
    for place, (name, measure, rows) in enumerate(lines):
        add_band(figure, f"{name}, {MEASURES[measure]}", COLOURS[place % len(COLOURS)], rows, "factor", "mean", 100)
    figure.update_xaxes(title=f"Factor on {scaled} (1 is the unchanged model)")
    figure.update_yaxes(title="Questions (%)", range=[-2, 102])
    return styled(figure, "The dial between memory and passages", f"{model}. Bands are 95% intervals.")
