"""Paired tests of one score between methods, or between conditions, on the examples that both have."""

from itertools import combinations

import pandas as pd

from interp.errors import unknown_name
from interp.metrics.paired import CHANGE, ESTIMATE
from interp.metrics.statistics import Range
from interp.results.quantities import OTHER, columns_beside, compared

_KEYS = ("method", "target", "condition")


def contrasts(per_example: pd.DataFrame, score: str, across: str, pks_range: Range) -> pd.DataFrame:
    if across not in ("method", "condition"):
        raise unknown_name("comparison", across, ("method", "condition"))
    shared = [key for key in _KEYS if key != across and key in per_example]
    rows = []
    for values, group in per_example.dropna(subset=score).groupby(shared, sort=False):
        for (first, versus), (second, own) in combinations(group.groupby(across, sort=False), 2):
            label = {"score": score, **dict(zip(shared, values, strict=True)), across: second, "versus": first}
            rows.append(label | compared(own.merge(versus, on="example_id", suffixes=("", OTHER)), score, pks_range))
    columns = ["score", *shared, across, "versus", *ESTIMATE, *CHANGE, *columns_beside(score)]
    return pd.DataFrame(rows, columns=columns).rename(columns={"baseline_mean": "versus_mean"})
