"""The table that comes from per-head scores."""

from itertools import product

import numpy as np
import pandas as pd

from interp.errors import unknown_name
from interp.metrics import statistics
from interp.results.pairs import groups
from interp.results.probes import KEYS

SCORES = ("answer_attention", "attention", "ecs")


def ranked_heads(heads: pd.DataFrame, by: str) -> pd.DataFrame:
    if by not in SCORES:
        raise unknown_name("head score", by, SCORES)
    columns = [f"{score}{part}" for score in SCORES for part in ("_n", "", "_low", "_high")]
    tables = []
    for label, group in groups(heads, KEYS):
        places = list(product(*map(range, np.stack(group["attention"].iloc[0]).shape)))
        found = []
        for score in SCORES:
            values = np.array([np.concatenate(layers) for layers in group[score].dropna()]).reshape(-1, len(places))
            found.append([list(vars(statistics.mean(column)).values()) for column in values.T])
        rows = [
            [*(label[key] for key in KEYS), *place, *a, *b, *c] for place, a, b, c in zip(places, *found, strict=True)
        ]
        table = pd.DataFrame(rows, columns=[*KEYS, "layer", "head", *columns]).sort_values(
            by, ascending=False, kind="stable"
        )
        tables.append(table.assign(rank=table[by].rank(ascending=False, method="first")))
    empty = pd.DataFrame(columns=[*KEYS, "layer", "head", *columns, "rank"])
    return pd.concat(tables or [empty], ignore_index=True).astype({"rank": "Int64"})
