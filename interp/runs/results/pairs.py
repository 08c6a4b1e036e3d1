"""Setting each row beside the same example's row in its baseline condition."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from interp.core import statistics
from interp.core.errors import unknown_name
from interp.data.conditions.names import is_noise

BASELINE = "_baseline"  # the suffix of the baseline's columns
KEYS = ["method", "target", "condition"]
LABELS = [*KEYS, "baseline"]


def with_baselines(rows: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    """Rows whose baseline is missing are left out, so that both sides of a pair are the same examples."""
    on = ["example_id", *keys]
    rows = rows.astype({"baseline": object})  # pandas takes a column without any baseline for one of numbers
    partners = rows.drop(columns="baseline").rename(columns={"condition": "baseline"})
    partners = partners.rename(columns=lambda name: name if name in (*on, "baseline") else name + BASELINE)
    joined = rows.merge(partners, on=[*on, "baseline"], how="left", indicator=True)
    return joined[joined["baseline"].isna() | (joined["_merge"] == "both")].drop(columns="_merge")


def groups(rows: pd.DataFrame, keys: Sequence[str]) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """The rows of each combination of `keys`, with those values and the rows' baseline as a label."""
    for values, group in rows.groupby(list(keys), sort=False):
        baseline = group["baseline"].iloc[0] if "baseline" in group else None
        label = dict(zip(keys, values, strict=True))
        yield {**label, "baseline": baseline if isinstance(baseline, str) else None}, group


def matrix(column: "pd.Series[Any]") -> np.ndarray:
    """A column of vectors as `[example, place]`."""
    return np.stack(column.tolist()).astype(np.float64)


def checked_split(by: str | None, allowed: tuple[str, ...]) -> tuple[str, ...]:
    if by is not None and by not in allowed:
        raise unknown_name("split", by, allowed)
    return (by,) if by else ()


def test_for(condition: str) -> statistics.Test:
    return "wilcoxon" if is_noise(condition) else "t"


def arrangements(contexts: pd.DataFrame) -> pd.DataFrame:
    """Each context's baseline and roles, whether it `has_edits`, and whether it `keeps_places` of the baseline's."""
    texts = {
        (row.example_id, row.condition): [(passage["title"], passage["text"]) for passage in row.passages]
        for row in contexts.itertuples()
    }
    has_edits = [len(edits) > 0 for edits in contexts["edits"]]
    unchanged = [
        texts.get((row.example_id, row.baseline)) == texts[row.example_id, row.condition]
        for row in contexts.itertuples()
    ]
    return contexts[["example_id", "condition", "baseline"]].assign(
        roles=[[passage["role"] for passage in passages] for passages in contexts["passages"]],
        has_edits=has_edits,
        keeps_places=[edited or same for edited, same in zip(has_edits, unchanged, strict=True)],
    )


def pairs_by_passage(group: pd.DataFrame) -> bool:
    """An edit keeps the passages in their places. After any other arrangement, a place holds another passage."""
    return bool(group["keeps_places"].all() and group["has_edits"].any())


def with_passage_numbers(table: pd.DataFrame) -> pd.DataFrame:
    """`passage` is an index from 0. `passage_number` counts from 1, as the prompt, the page and `block_passage` do."""
    whole_numbers = "Int64" if table["passage"].isna().any() else "int64"
    return table.assign(passage_number=table["passage"].astype(whole_numbers) + 1)
