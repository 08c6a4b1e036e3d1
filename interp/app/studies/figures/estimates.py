"""From the stacked tables of a study's runs to figures."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

import pandas as pd
import plotly.graph_objects as go

from interp.app.run_tables import RunTables
from interp.app.studies.figures.facets import estimates_figure
from interp.app.studies.figures.study_figure import MEASURED, PUBLISHED, StudyFigure
from interp.app.studies.tables import StudyTables
from interp.core.statistics import SIGNIFICANCE
from interp.core.statistics.paired import ESTIMATE
from interp.display.figures.style import captioned
from interp.display.formatting import MEASURES, cut_off_note
from interp.display.text_table import why_no_interval
from interp.runs.results.judging import ENDINGS

AnyStudy = StudyTables[Any]

HOLM_NOTE = "Filled points and * are significant after Holm's correction."
_PAIRED = ("baseline_mean", "change", "change_low", "change_high")
_TESTED = (*_PAIRED, "test", "p", "p_holm", "significant")
_NO_LABELS = (*ESTIMATE, *_TESTED, "baseline", "adr", "adr_low", "adr_high", *ENDINGS)


def stacked(
    study: AnyStudy, grids: Iterable[str], name: str | Callable[[RunTables], pd.DataFrame], work: str, **arguments: Any
) -> pd.DataFrame:
    """The rows of these grids, with the usual columns even where there are none."""
    table = study.table(name, work, grid=list(grids), **arguments)
    return table if len(table) else pd.DataFrame(columns=[*_NO_LABELS, "method", "condition", "measure", "top_k"])


def percent(table: pd.DataFrame, *measures: str) -> pd.DataFrame:
    """The rows of these measures, in this order and in percent."""
    rows = pd.concat([table[table["measure"] == measure] for measure in measures])
    scaled = [name for name in ("mean", "low", "high", *_PAIRED) if name in rows]
    return rows.assign(measure=rows["measure"].map(MEASURES), **{name: rows[name] * 100 for name in scaled})


def centred_on(table: pd.DataFrame, column: str) -> pd.DataFrame:
    """The rows that have a baseline, with the column `change` or `adr` in place of the mean."""
    rows = table.assign(mean=table[column], low=table[f"{column}_low"], high=table[f"{column}_high"])
    return rows[rows["baseline"].notna()].drop(columns=list(_PAIRED))


def marked(table: pd.DataFrame) -> pd.DataFrame:
    """The table with the column `significant`, at the level of each row's test."""
    return table.assign(significant=table["p"].astype(float) < table["test"].map(SIGNIFICANCE).astype(float))


def inside(run: RunTables) -> pd.DataFrame:
    """Mean PKS, attention on the gold or supporting passages, and attention entropy, as one table."""
    attention = run.attention()
    names = {
        "gold": "attention on the gold passage",
        "supporting": "attention on supporting passages",
        "entropy": "attention entropy (nats)",
    }
    parts = [attention[attention["measure"] == measure].assign(measure=name) for measure, name in names.items()]
    return pd.concat([run.mean_pks().assign(measure=f"PKS ({run.pks_unit})"), *parts])


def pks_controls(study: AnyStudy, grid: str, name: str) -> StudyFigure | None:
    """It stands beside every figure of the change in PKS."""
    table = stacked(study, [grid], "pks_controls", "probe").drop(columns="layers", errors="ignore")
    if table.empty:
        return None
    return study_figure(
        name,
        "Controls for the change in PKS",
        "The mean over the last quarter of the layers. A rise is no sign of memory if it lies in the target's later "
        "tokens, or is as large on unknown facts.",
        centred_on(table, "change").rename(columns={"token_group": "target_tokens"}),
        x="target_tokens",
        colour="facts",
        panels=["condition"],
        y=f"Change in PKS ({pks_unit(study)})",
        digits=4,
    )


def pks_unit(study: AnyStudy) -> str:
    return " or ".join(dict.fromkeys(run.pks_unit for _, run in study.runs()))


def study_figure(
    name: str,
    title: str,
    note: str,
    table: pd.DataFrame,
    *,
    x: str,
    colour: str,
    panels: Sequence[str] = (),
    y: str | None,
    kind: Literal["bars", "lines", "bands"] = "bars",
    digits: int = 1,
    published: pd.DataFrame | None = None,
    draw: Callable[[pd.DataFrame, list[str]], go.Figure] | None = None,
) -> StudyFigure | None:
    """Make a table of estimates into a figure, which keeps that table.

    Args:
        name: The name of its files.
        title: The title of its figure and its table.
        note: The end of its caption.
        table: One estimate in each row, with its labels.
        x: The label along the x axis.
        colour: The label that tells the series apart.
        panels: The labels that get panels. Any other that tells rows apart gets them too.
        y: The title of the y axis. Without one, each panel has its own axis, named by its measure.
        kind: The mark.
        digits: The decimals of its printed table.
        published: The original study's values, to show beside it.
        draw: Draws the figure in place of `kind`. It takes the table, and the labels that get panels.

    Returns:
        The figure, or None if the table has no rows.
    """
    if table.empty:
        return None
    labels = [column for column in table if column not in _NO_LABELS]
    numbers = [
        *ESTIMATE,
        *(column for column in (*_TESTED, *ENDINGS) if column in table and table[column].notna().any()),
    ]
    table = table.drop_duplicates([*(label for label in labels if label != "grid"), *ESTIMATE])
    caption = f"{subject_of(table)} {note}{cut_off_note(table)}{why_no_interval(table)}"
    table = table[[*labels, *numbers]].assign(source=MEASURED)
    facets = _facets(table, labels, [x, colour], panels)
    if published is not None and len(published):
        caption += _disclaimer(published, table)
        table = pd.concat([table, published.assign(source=PUBLISHED)])
    table = table[["source", *labels, *numbers]].astype({"n": "Int64"}).reset_index(drop=True)
    figure = draw(table, facets) if draw else estimates_figure(table, x, colour, facets, y, kind)
    printed = [label for label in ("source", "model", "dataset") if table[label].nunique() > 1 and label != colour]
    rows = list(dict.fromkeys([*printed, *facets, x]))
    return StudyFigure(name, title, caption, table, captioned(figure, title, caption), rows, colour, digits)


def _facets(table: pd.DataFrame, labels: list[str], axes: list[str], asked: Sequence[str]) -> list[str]:
    """The labels that get panels: those asked for, and any more that keep rows from being drawn over each other."""
    facets = [label for label in ("model", "dataset") if table[label].nunique() > 1 and label not in axes]
    facets += asked
    for label in sorted(labels, key=lambda label: label == "grid"):
        keys = list(dict.fromkeys([*axes, *facets]))
        if label not in keys and table.duplicated([*keys, label]).sum() < table.duplicated(keys).sum():
            facets.append(label)
    return facets


def subject_of(table: pd.DataFrame) -> str:
    counts = table.loc[table["n"] > 0, "n"].tolist() or [0]
    least = int(min(counts))
    most = int(max(counts))
    size = f"{least:,}" if least == most else f"{least:,} to {most:,}"
    return f"{_listed(table['model'])} on {_listed(table['dataset'])}; n = {size} questions; 95% intervals."


def _disclaimer(published: pd.DataFrame, table: pd.DataFrame) -> str:
    ours = " ".join(table["model"]).lower()
    another = not any(model.lower() in ours for model in published["model"])
    whose = "another model's" if another else "the original study's"
    note = f" Published values are {whose} ({_listed(published['model'])}), with other prompts, for comparison only."
    return f"{note} Their accuracy is plain containment." if "cut_off" in table else note


def _listed(values: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(values))
