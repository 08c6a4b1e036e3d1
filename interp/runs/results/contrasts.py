"""Paired tests of one score between methods, or between conditions, on the examples that both have."""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any

import pandas as pd

from interp.core.errors import unknown_name
from interp.core.statistics.paired import CHANGE, ESTIMATE

OTHER = "_versus"  # the suffix of the columns that a score is compared with
_KEYS = ("method", "target", "condition")


def contrasts(
    per_example: pd.DataFrame,
    score: str,
    across: str,
    compared: Callable[[pd.DataFrame, str], dict[str, Any]],
    beside: Sequence[str],
) -> pd.DataFrame:
    """`compared` sums up pairs of a score and its `OTHER`, and `beside` are the columns that it adds to the usual."""
    if across not in ("method", "condition"):
        raise unknown_name("comparison", across, ("method", "condition"))
    shared = [key for key in _KEYS if key != across and key in per_example]
    rows = []
    for values, group in per_example.dropna(subset=score).groupby(shared, sort=False):
        for (first, versus), (second, own) in combinations(group.groupby(across, sort=False), 2):
            label = {"score": score, **dict(zip(shared, values, strict=True)), across: second, "versus": first}
            rows.append(label | compared(own.merge(versus, on="example_id", suffixes=("", OTHER)), score))
    columns = ["score", *shared, across, "versus", *ESTIMATE, *CHANGE, *beside]
    return pd.DataFrame(rows, columns=columns).rename(columns={"baseline_mean": "versus_mean"})
