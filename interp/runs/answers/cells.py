"""The three-cell score: whether a method resists false passages, learns from true ones, and keeps what it knows."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from interp.core.statistics.paired import CHANGE, ESTIMATE
from interp.data.conditions.names import ANSWER_IN_QUESTION, ANSWER_SURVIVES, CLEAN, COUNTER_ALL
from interp.runs.answers.summaries import summary_of
from interp.runs.results.stages import StageKey

RESISTS = "resists"
LEARNS = "learns"
KEEPS = "keeps"
FOLLOWS = "follows"
COSTS = ["prompt_tokens", "new_tokens", "seconds"]
OUTCOMES = ["method", "cell", "example_id", "condition", "value"]


@dataclass(frozen=True)
class Cell:
    """Its questions, their passages, and the column of the judged responses that says whether one is right."""

    known: str
    condition: str
    score: str


CELLS = {
    RESISTS: Cell("known", COUNTER_ALL, "gold_rate"),
    LEARNS: Cell("unknown", CLEAN, "strict_accuracy"),
    KEEPS: Cell("known", CLEAN, "strict_accuracy"),
    FOLLOWS: Cell("known", COUNTER_ALL, "follow_rate"),  # the first cell's measure, for steering towards the passages
}


def can_be_scored(flags: Collection[str]) -> bool:
    """Not if the true answer can be copied from the question or from a false passage, which takes no memory."""
    return ANSWER_IN_QUESTION not in flags and ANSWER_SURVIVES not in flags


def outcomes(judged: pd.DataFrame, contexts: pd.DataFrame) -> pd.DataFrame:
    """One row for each response in each cell that it counts in, with a `value` of 1 or 0."""
    is_fair = contexts["flags"].map(can_be_scored).astype(bool)
    is_true = contexts["supported"].eq(True) | (contexts["condition"] != CLEAN)
    rows = judged.merge(contexts.loc[is_fair & is_true, ["example_id", "condition"]])
    parts = [
        rows[(rows["known"] == cell.known) & (rows["condition"] == cell.condition) & rows[cell.score].notna()]
        .assign(cell=name)
        .rename(columns={cell.score: "value"})[OUTCOMES]
        for name, cell in CELLS.items()
    ]
    return pd.concat(parts, ignore_index=True)


def with_costs(
    outcomes: pd.DataFrame, costs: pd.DataFrame, stages: Mapping[str, Iterable[tuple[StageKey, bool]]]
) -> pd.DataFrame:
    """Add what each response took, over all its stages. It is NaN if the cost of any of those was not recorded.

    Args:
        outcomes: The table of that name.
        costs: The stored table.
        stages: By method, each stage that an answer takes, and whether that is written anew for each condition.
    """
    by_key = {}
    for row in costs.to_dict("records"):
        by_key[row["example_id"], row["method"], row["stage"], row["condition"]] = row
        by_key[row["example_id"], row["method"], row["stage"], None] = row
    unrecorded = dict.fromkeys(COSTS, float("nan"))
    totals = []
    for outcome in outcomes.to_dict("records"):
        taken = [
            by_key.get((outcome["example_id"], *stage, outcome["condition"] if per_condition else None), unrecorded)
            for stage, per_condition in stages[outcome["method"]]
        ]
        totals.append([sum(one[name] for one in taken) for name in COSTS])
    return outcomes.join(pd.DataFrame(totals, columns=COSTS, dtype=float))


def summary(outcomes: pd.DataFrame, baseline: pd.DataFrame | None = None) -> pd.DataFrame:
    """One row for each method and cell. The outcomes of a `baseline` are paired by the questions that both have."""
    rows = []
    for method, of_method in outcomes.groupby("method", sort=False):
        for cell, own in of_method.groupby("cell", sort=False):
            row = {"method": method, "cell": cell} | summary_of("accuracy", own["value"], None, "t")
            if baseline is not None:
                row |= _change(own, baseline[baseline["cell"] == cell])
            rows.append(row | dict(own[COSTS].mean(skipna=False)))
    paired = ["pairs", *CHANGE] if baseline is not None else []
    return pd.DataFrame(rows, columns=["method", "cell", *ESTIMATE, *paired, *COSTS])


def against_the_first(outcomes: Sequence[pd.DataFrame]) -> list[pd.DataFrame]:
    """The summary of each run's outcomes. Every method is paired with the first run's first, but for that itself."""
    first = outcomes[0]
    is_baseline = first["method"].isin(first["method"].head(1))
    tables = [summary(own, first[is_baseline]) for own in outcomes]
    itself = tables[0]["method"].isin(first["method"].head(1))
    tables[0] = tables[0].assign(**{name: tables[0][name].mask(itself) for name in ("pairs", *CHANGE)})
    return tables


def mean_costs(table: pd.DataFrame) -> dict[str, float]:
    """Of one method's rows of a summary, over the responses of its three cells."""
    rows = table[table["cell"] != FOLLOWS]
    return {name: float((rows[name] * rows["n"]).sum(skipna=False) / rows["n"].sum()) for name in COSTS}


def _change(own: pd.DataFrame, baseline: pd.DataFrame) -> dict[str, Any]:
    pairs = own.merge(baseline, on="example_id", suffixes=("", "_baseline"))
    paired = summary_of("accuracy", pairs["value"], pairs["value_baseline"], "t")
    return {"pairs": len(pairs)} | {name: paired[name] for name in CHANGE}
