"""The table that comes from per-head scores."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from interp.core import statistics
from interp.core.errors import unknown_name
from interp.runs.results.pairs import KEYS, groups

SCORES = ("answer_attention", "attention", "ecs")


def ranked_heads(heads: pd.DataFrame, by: str) -> pd.DataFrame:
    if by not in SCORES:
        raise unknown_name("head score", by, SCORES)
    estimates = [f"{score}{part}" for score in SCORES for part in ("_n", "", "_low", "_high")]
    columns = [*KEYS, "layer", "head", *estimates, "interval_note"]
    tables = []
    for label, group in groups(heads, KEYS):
        table = pd.DataFrame([label | row for row in _by_head(group)], columns=columns)
        table = table.sort_values(by, ascending=False, kind="stable")
        tables.append(table.assign(rank=table[by].rank(ascending=False, method="first")))
    empty = pd.DataFrame(columns=[*columns, "rank"])
    return pd.concat(tables or [empty], ignore_index=True).astype({"rank": "Int64"})


def _by_head(group: pd.DataFrame) -> list[dict[str, Any]]:
    layers, heads = np.stack(group["attention"].iloc[0]).shape
    rows: list[dict[str, Any]] = [
        {"layer": layer, "head": head} for layer, head in product(range(layers), range(heads))
    ]
    for score in SCORES:
        by_example = np.array([np.concatenate(by_layer) for by_layer in group[score].dropna()]).reshape(-1, len(rows))
        for row, values in zip(rows, by_example.T, strict=True):
            found = statistics.mean(values, statistics.CORRELATION if score == "ecs" else statistics.PROBABILITY)
            row |= {f"{score}_n": found.n, score: found.mean, f"{score}_low": found.low, f"{score}_high": found.high}
            row["interval_note"] = row.get("interval_note") or found.interval_note
    return rows
