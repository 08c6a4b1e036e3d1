"""Setting each row beside the same example's row in its baseline condition, and summing up the pairs."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from interp.conditions.names import Condition
from interp.metrics import statistics

ESTIMATE = ["n", "mean", "low", "high"]
CHANGE = ["baseline_mean", "change", "change_low", "change_high", "test", "p"]
CORRECTED = ["p_holm", "significant"]
BASELINE = "_baseline"  # the suffix of the baseline's columns


def with_baselines(rows: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    """Rows whose baseline is missing are left out, so that both sides of a pair are the same examples."""
    on = ["example_id", *keys]
    rows = rows.astype({"baseline": object})  # pandas takes a column without any baseline for one of numbers
    partners = rows.drop(columns="baseline").rename(columns={"condition": "baseline"})
    partners = partners.rename(columns=lambda name: name if name in (*on, "baseline") else name + BASELINE)
    joined = rows.merge(partners, on=[*on, "baseline"], how="left", indicator=True)
    return joined[joined["baseline"].isna() | (joined["_merge"] == "both")].drop(columns="_merge")


def groups(rows: pd.DataFrame, keys: Sequence[str]) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """The rows of each combination of `keys`, labelled, with the condition's baseline."""
    for values, group in rows.groupby(list(keys), sort=False):
        label = dict(zip(keys, values, strict=True))
        yield {**label, "baseline": Condition.named(label["condition"]).baseline}, group


def test_for(condition: str) -> statistics.Test:
    return "wilcoxon" if Condition.named(condition).count else "t"


def summary(
    own: ArrayLike, baseline: ArrayLike | None, test: statistics.Test, *, is_share: bool = False
) -> dict[str, Any]:
    """The `ESTIMATE` columns and, given a baseline, the `CHANGE` ones. Pairs with a NaN are left out."""
    values = np.asarray(own, dtype=np.float64)
    partners = values if baseline is None else np.asarray(baseline, dtype=np.float64)
    defined = ~(np.isnan(values) | np.isnan(partners))
    values = values[defined]
    partners = partners[defined]
    row: dict[str, Any] = vars((statistics.share if is_share else statistics.mean)(values)).copy()
    if baseline is not None:
        change = statistics.mean(values - partners)
        row |= {
            "baseline_mean": statistics.mean(partners).mean,
            "change": change.mean,
            "change_low": change.low,
            "change_high": change.high,
            "test": test,
            "p": statistics.paired_p(values - partners, test),
        }
    return row


def by_layer(own: np.ndarray, baseline: np.ndarray | None, test: statistics.Test) -> list[dict[str, Any]]:
    """A summary of each column of `[example, layer]`, with Holm's correction across the layers."""
    rows = [
        {"layer": layer, **summary(own[:, layer], None if baseline is None else baseline[:, layer], test)}
        for layer in range(own.shape[1])
    ]
    adjusted = statistics.holm([row.get("p", np.nan) for row in rows])
    return [
        row | {"p_holm": p, "significant": bool(p < statistics.SIGNIFICANCE[test])}
        for row, p in zip(rows, adjusted, strict=True)
    ]
