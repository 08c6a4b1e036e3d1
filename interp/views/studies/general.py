"""What any grid shows."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import regex

from interp.results.answers import ACCURACIES
from interp.views.studies.estimates import centred_on, exhibit, percent, pks_unit, stacked
from interp.views.studies.exhibit import Exhibit

if TYPE_CHECKING:
    from interp.results.study import Study

_KEYS = ("grid", "model", "dataset", "method", "condition", "target")


def exhibits(study: "Study", grid: str, number: int) -> Iterator[Exhibit | None]:
    """Along the grid's own first axis, or else by method."""
    cells = [cell["labels"] for cell in study.manifest["cells"].values() if cell["labels"]["grid"] == grid]
    x = next((label for label in cells[0] if label not in _KEYS), "method")
    name = grid if regex.fullmatch(r"[a-z0-9][a-z0-9_-]{0,60}", grid) else f"grid-{number}"  # it names files
    note = f"Grid {grid}. Each condition is on its own eligible questions."
    accuracy = percent(stacked(study, [grid], "accuracy", "eval"), *ACCURACIES)
    axes: dict[str, Any] = {"x": x, "colour": "condition"}
    yield exhibit(f"{name}-accuracy", "Accuracy", note, accuracy, **axes, panels=["measure"], y="Accuracy (%)")
    css = stacked(study, [grid], "css", "probe")
    css = css.drop(columns=css.filter(like="logprob_").columns)
    yield exhibit(f"{name}-css", "Counterfactual sensitivity", note, css, **axes, y="CSS (nats)", digits=2)
    yield exhibit(
        f"{name}-pks",
        "Change in PKS",
        f"Grid {grid}. Filled points and * are significant after Holm's correction.",
        centred_on(stacked(study, [grid], "pks", "probe"), "change"),
        x="layer",
        colour=x,
        panels=["condition"],
        y=f"Change in PKS ({pks_unit(study)})",
        kind="bands",
        digits=4,
    )
