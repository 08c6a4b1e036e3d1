"""What any grid shows."""

from collections.abc import Iterator
from typing import Any

import regex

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
from interp.app.studies.figures.study_figure import StudyFigure
from interp.app.studies.tables import summary_of
from interp.display.formatting import digits_for
from interp.probes.measure_view import MeasureView
from interp.runs.results.judging import ACCURACIES

_KEYS = ("grid", "model", "dataset", "method", "condition", "target")


def figures(study: AnyStudy, grid: str, number: int) -> Iterator[StudyFigure | None]:
    name = _file_name(grid, number)
    x = _first_axis(study, grid)
    note = f"Grid {grid}. Each condition is on its own eligible questions."
    accuracy = percent(stacked(study, [grid], "accuracy", "eval"), *ACCURACIES)
    axes: dict[str, Any] = {"x": x, "colour": "condition"}
    yield study_figure(f"{name}-accuracy", "Accuracy", note, accuracy, **axes, panels=["measure"], y="Accuracy (%)")
    css = stacked(study, [grid], "css", "probe")
    css = css.drop(columns=css.filter(like="logprob_").columns)
    yield study_figure(f"{name}-css", "Counterfactual sensitivity", note, css, **axes, y="CSS (nats)", digits=2)
    yield study_figure(
        f"{name}-pks",
        "Change in PKS",
        f"Grid {grid}. {HOLM_NOTE}",
        centred_on(stacked(study, [grid], "pks", "probe"), "change"),
        x="layer",
        colour=x,
        panels=["condition"],
        y=f"Change in PKS ({pks_unit(study)})",
        kind="bands",
        digits=4,
    )
    yield pks_controls(study, grid, f"{name}-pks-controls")


def of_own_measures(study: AnyStudy, grid: str, number: int) -> Iterator[StudyFigure | None]:
    """Each measure's change along its first axis, or its mean where nothing is paired."""
    varied = _first_axis(study, grid)
    for measure, run in study._own_measures.items():
        view = MeasureView.of(run, measure, MeasureView.of(run, measure).axes[:1])
        table = study.table(summary_of(measure, axes=view.axes), grid=grid)
        if table.empty:
            continue
        if "passage" in view.axes:
            table = table.drop(columns="passage")
        title = measure
        note = f"Grid {grid}. {view.averaging}".strip()
        if table["change"].notna().any():
            table = centred_on(table, "change")
            title = f"Change in {measure}"
            note += f" {HOLM_NOTE}"
        else:
            table = table.drop(columns="significant")
        layout: dict[str, Any] = {"x": varied, "colour": "condition"}
        if view.axes:
            layout = {"x": view.columns[0], "colour": varied, "panels": ["condition"], "kind": "bands"}
        y = f"{title} ({view.unit})" if view.unit else title
        name = f"{_file_name(grid, number)}-measure-{measure}"
        yield study_figure(name, title, note, table, y=y, digits=digits_for(table["mean"]), **layout)


def _first_axis(study: AnyStudy, grid: str) -> str:
    """The first label that the grid varies, or else the method."""
    labels = next(cell["labels"] for cell in study.manifest["cells"].values() if cell["labels"]["grid"] == grid)
    return next((label for label in labels if label not in _KEYS), "method")


def _file_name(grid: str, number: int) -> str:
    return grid if regex.fullmatch(r"[a-z0-9][a-z0-9_-]{0,60}", grid) else f"grid-{number}"
