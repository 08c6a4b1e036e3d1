"""Ways of steering, each scored on the three cells."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pandas as pd

from interp.app.studies.figures.estimates import AnyStudy, marked, study_figure, subject_of
from interp.app.studies.figures.study_figure import MEASURED, StudyFigure
from interp.core.statistics.paired import ESTIMATE
from interp.display.figures.style import captioned
from interp.display.text_table import why_no_interval
from interp.runs.answers.cell_text import MEANING, cost_of
from interp.runs.answers.cells import COSTS, FOLLOWS, RESISTS, against_the_first
from interp.runs.answers.figures import tradeoff_chart

_TITLES = {
    "memory": "Steering towards memory",
    "passages": "Steering towards the passages",
    "real-passages": "The same heads on real passages",
}
GRIDS = tuple(_TITLES)
_GROUP = ["model", "dataset"]
_IN_PERCENT = ("mean", "low", "high", "baseline_mean", "change", "change_low", "change_high")


def figures(study: AnyStudy) -> Iterator[StudyFigure | None]:
    for grid, title in _TITLES.items():
        table = _cells(study, grid)
        if table.empty:
            continue
        yield _tradeoff(grid, title, table, FOLLOWS if grid == "passages" else RESISTS)
        changes = marked(table[table["pairs"] > 0])
        ends = {"n": "pairs", "mean": "change", "low": "change_low", "high": "change_high"}
        changes = changes.assign(**{name: changes[source] for name, source in ends.items()})
        baseline = table["baseline"].iloc[0]
        if table["baseline"].nunique() > 1:  # as when a study is unfinished, and one data set lacks its first way
            baseline = "the first way of each model and data set"
            changes = changes.assign(way=changes["way"] + " against " + changes["baseline"])
        yield study_figure(
            f"{grid}-changes",
            f"{title}: against {baseline}",
            "Paired by question. * is significant by McNemar's test, with no correction for the number of ways.",
            changes[["grid", *_GROUP, "way", "cell", *ESTIMATE, "test", "p", "significant"]],
            x="way",
            colour="cell",
            y="Change (points)",
        )


def _cells(study: AnyStudy, grid: str) -> pd.DataFrame:
    """In percent. Within one model and data set, every way is paired with the first."""
    groups: dict[tuple[str, ...], list[tuple[dict[str, Any], pd.DataFrame]]] = defaultdict(list)
    for labels, run in study.runs("eval"):
        if labels["grid"] == grid and len(run._outcomes):
            groups[tuple(labels[name] for name in _GROUP)].append((labels, run._outcomes))
    frames = []
    for members in groups.values():
        tables = against_the_first([outcomes for _, outcomes in members])
        baseline = _ways(members[0][0], tables[0]["method"]).iloc[0]
        for (labels, _), table in zip(members, tables, strict=True):
            shown = {name: labels[name] for name in ("grid", *_GROUP)}
            frames.append(table.assign(**shown, way=_ways(labels, table["method"]), baseline=baseline))
    if not frames:
        return pd.DataFrame()
    stacked = pd.concat(frames, ignore_index=True)
    return stacked.assign(**{name: stacked[name].astype(float) * 100 for name in _IN_PERCENT})


def _ways(labels: dict[str, Any], methods: "pd.Series[str]") -> "pd.Series[str]":
    """A run's name is what its grid varies. Its method is added where that alone would not tell its rows apart."""
    usual = ("grid", *_GROUP, "top_k", "form", "trained_on")
    own = [str(value) if name == "way" else f"{name} {value}" for name, value in labels.items() if name not in usual]
    is_enough = own and methods.nunique() == 1
    return methods.map(lambda method: ", ".join(own if is_enough else [*own, method]))


def _tradeoff(grid: str, title: str, table: pd.DataFrame, cell: str) -> StudyFigure:
    groups = table.groupby(_GROUP, sort=False)
    several = [name for name in _GROUP if table[name].nunique() > 1]
    panels = [
        (
            ", ".join(rows[name].iloc[0] for name in several),
            [(str(way), own) for way, own in rows.groupby("way", sort=False)],
        )
        for _, rows in groups
    ]
    by_way = table.groupby([*_GROUP, "way"], sort=False)
    costs = pd.concat([pd.Series(cost_of(rows), rows.index) for _, rows in by_way])
    shown = table.assign(source=MEASURED, cost=costs)
    shown = shown[["source", "grid", *_GROUP, "way", "cost", "cell", *ESTIMATE, *COSTS]].astype({"n": "Int64"})
    caption = f"{subject_of(table)} {MEANING} The cost is what an answer took to write.{why_no_interval(table)}"
    figure = captioned(tradeoff_chart(panels, cell), title, caption)
    return StudyFigure(grid, title, caption, shown, figure, [*several, "way", "cost"], "cell", 1)
