"""Distracting and random passages."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pandas as pd

from interp.app.studies.figures import published
from interp.app.studies.figures.estimates import AnyStudy, inside, marked, percent, stacked, study_figure
from interp.app.studies.figures.study_figure import StudyFigure
from interp.data.conditions.names import ConditionName
from interp.runs.results.judging import RATES

GRIDS = ("arrangements", "retrieved", "ladder", "precision")
_WILCOXON = "* differs from no added passages, by Wilcoxon's test at 0.01."
_ERRORS = [rate for rate in RATES if rate.startswith("error_")]
_FIGURES: dict[str, tuple[str, dict[str, Any]]] = {
    "arrangements": ("Noise around the gold passage", {"x": "added", "colour": "position", "kind": "lines"}),
    "retrieved": ("Retrieved plus random passages", {"x": "added", "colour": "top_k", "kind": "lines"}),
    "ladder": ("From the raw prompt to the open instructions", {"x": "rung", "colour": "added"}),
    "precision": ("The precision of the weights", {"x": "precision", "colour": "added"}),
}
_NOTES = {
    "arrangements": "The gold passage stands far from the question, in the middle or near it.",
    "retrieved": "Random passages are added to the top k.",
    "ladder": "Each rung keeps the changes before it; concise replaces extract-open. Random passages are added.",
    "precision": "Random passages are added to the gold one.",
}


def figures(study: AnyStudy) -> Iterator[StudyFigure | None]:
    for grid, (title, axes) in _FIGURES.items():
        show: Callable[..., StudyFigure | None] = partial(study_figure, **axes)
        noise = ["noise"] if grid == "arrangements" else []
        yield show(
            grid,
            title,
            f"{_NOTES[grid]} {_WILCOXON}",
            _by_noise(marked(percent(stacked(study, [grid], "accuracy", "eval"), "accuracy"))),
            panels=noise,
            y="Accuracy (%)",
            published=published.ladder() if grid == "ladder" else None,
        )
        yield show(
            f"{grid}-errors",
            f"{title}: error patterns",
            "Shares of the wrong answers. One answer may show several patterns.",
            _by_noise(percent(stacked(study, [grid], "rates", "eval"), *_ERRORS)),
            panels=[*noise, "measure"],
            y="Wrong answers (%)",
        )
        yield show(
            f"{grid}-inside",
            f"{title}: inside the model",
            f"At the gold answer's tokens; means over the layers. {_WILCOXON} Attention on gold is not tested.",
            _by_noise(marked(stacked(study, [grid], inside, "probe"))),
            panels=[*noise, "measure"],
            y=None,
            digits=4,
        )


def _by_noise(table: pd.DataFrame) -> pd.DataFrame:
    """The condition as `noise`, `position` and `added`. A baseline is the 0 of every series that is paired with it."""
    conditions = filter(None, map(ConditionName.parse, dict.fromkeys(table["condition"])))
    points = [
        {"condition": name, "noise": condition.kind, "position": condition.position, "added": added}
        for condition in sorted(conditions, key=lambda condition: condition.place)
        if condition.count
        for name, added in ((condition.baseline, 0), (condition.name, condition.count))
    ]
    if not points:
        return table.iloc[:0]
    rows = table.merge(pd.DataFrame(points).drop_duplicates())
    return rows.sort_values("noise", kind="stable")
