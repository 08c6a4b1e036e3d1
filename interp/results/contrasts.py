"""Paired tests of one score between methods, or between conditions, on the examples that both have."""

from itertools import combinations

import pandas as pd

from interp.errors import unknown_name
from interp.metrics.paired import CHANGE, ESTIMATE, summary

_KEYS = ("method", "target", "condition")


def contrasts(per_example: pd.DataFrame, score: str, across: str) -> pd.DataFrame:
    if across not in ("method", "condition"):
        raise unknown_name("comparison", across, ("method", "condition"))
    shared = [key for key in _KEYS if key != across and key in per_example]
    rows = []
    for values, group in per_example.dropna(subset=score).groupby(shared, sort=False):
        wide = group.pivot(index="example_id", columns=across, values=score)
        for first, second in combinations(group[across].unique(), 2):
            label = {"score": score, **dict(zip(shared, values, strict=True)), across: second, "versus": first}
            rows.append(label | summary(wide[second], wide[first], "t"))
    table = pd.DataFrame(rows, columns=["score", *shared, across, "versus", *ESTIMATE, *CHANGE])
    return table.rename(columns={"baseline_mean": "versus_mean"})
