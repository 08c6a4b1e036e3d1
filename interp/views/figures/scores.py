"""The figures of PKS, CSS, attention and accuracy."""

import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from interp.conditions.names import Condition
from interp.views.figures.style import COLOURS, add_band, as_text, series, styled

_ATTENTION_UNITS = {"mass": "attention", "share": "share", "per-token": "per token"}


def pks_figure(table: pd.DataFrame, change: bool, unit: str, model: str) -> go.Figure:
    centre = "change" if change else "mean"
    figure = go.Figure()
    for name, colour, rows in series(table.dropna(subset=centre)):
        add_band(figure, name, colour, rows, "layer", centre, filled=rows["significant"] if change else None)
    figure.update_xaxes(title="Layer")
    figure.update_yaxes(title=f"{'Change in PKS' if change else 'PKS'} ({unit})", zeroline=True, zerolinecolor="#bbb")
    marks = "; filled points are significant after Holm's correction" if change else ""
    return styled(
        figure, "Change in PKS by layer" if change else "PKS by layer", f"{model}. Bands are 95% intervals{marks}."
    )


def accuracy_figure(table: pd.DataFrame, strict: bool, model: str) -> go.Figure:
    figure = go.Figure()
    shown = table[table["measure"] == ("strict_accuracy" if strict else "accuracy")]
    for condition, rows in shown.groupby("condition", sort=False):
        mean, low, high = (rows[column] * 100 for column in ("mean", "low", "high"))
        labels = rows["run"] + ", " + rows["method"] if "run" in rows else rows["method"]
        figure.add_bar(
            x=[as_text(label) for label in labels],
            y=mean.tolist(),
            error_y={"array": (high - mean).tolist(), "arrayminus": (mean - low).tolist(), "thickness": 1},
            name=f"{condition} (n = {rows['n'].max()})",
            marker={"color": COLOURS[Condition.named(condition).place[0] % len(COLOURS)]},
            showlegend=True,
        )
    title = "Strict accuracy" if strict else "Accuracy"
    figure.update_yaxes(title=f"{title} (%)", range=[0, 102])
    return styled(figure, title, f"{model}. Each condition on its own eligible questions, with 95% intervals.")


def css_figure(scores: pd.DataFrame, model: str) -> go.Figure:
    figure = go.Figure()
    for name, colour, rows in series(scores.dropna(subset="css")):
        figure.add_violin(
            y=rows["css"].tolist(),
            name=f"{name} (n = {len(rows)})",
            line={"color": colour},
            box={"visible": True},
            meanline={"visible": True},
            spanmode="hard",
            points="all" if len(rows) <= 300 else "outliers",
            text=[as_text(id_) for id_ in rows["example_id"]],
            showlegend=False,
        )
    figure.update_yaxes(title="CSS (nats)", rangemode="tozero")
    return styled(
        figure, "Counterfactual sensitivity", f"{model}. Each point is a question; the dashed line is the mean."
    )


def attention_figure(table: pd.DataFrame, view: str, change: bool, model: str) -> go.Figure:
    value = "change" if change else "mean"
    panels = list(series(table.dropna(subset=value)))
    columns = max(1, min(3, len(panels)))
    lines = max(1, -(-len(panels) // columns))
    titles = [f"{name} (n = {rows['n'].max()})" for name, _, rows in panels]
    figure = make_subplots(
        lines, columns, subplot_titles=titles, shared_yaxes=True, horizontal_spacing=0.03, vertical_spacing=0.25 / lines
    )
    for index, (_, _, rows) in enumerate(panels):
        grid = rows.pivot(index="layer", columns="passage", values=value)
        figure.add_heatmap(
            z=grid.to_numpy().tolist(),
            x=[passage if isinstance(passage, str) else str(passage + 1) for passage in grid.columns],
            y=grid.index.tolist(),
            coloraxis="coloraxis",
            hovertemplate="passage %{x}, layer %{y}: %{z:.4f}<extra></extra>",
            row=index // columns + 1,
            col=index % columns + 1,
        )
    scale = {"colorscale": "RdBu_r", "cmid": 0} if change else {"colorscale": "Viridis", "cmin": 0}
    figure.update_layout(coloraxis={**scale, "colorbar": {"title": _ATTENTION_UNITS[view], "thickness": 14}})
    figure.update_xaxes(title="Passage", type="category").update_yaxes(title="Layer", col=1)
    figure.update_annotations(font={"size": 13})
    title = "Change in passage attention" if change else "Passage attention"
    subtitle = f"{model}. The mean over heads, target tokens and questions."
    return styled(figure, title, subtitle).update_layout(height=140 + 380 * lines, margin={"t": 120})
