"""A sample's mean and its paired change, as the columns of a table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from interp.metrics import statistics

ESTIMATE = ["n", "mean", "low", "high"]
CHANGE = ["baseline_mean", "change", "change_low", "change_high", "test", "p"]
CORRECTED = ["p_holm", "significant"]


def summary(
    own: ArrayLike, baseline: ArrayLike | None, test: statistics.Test, *, is_share: bool = False
) -> dict[str, Any]:
    """The `ESTIMATE` columns and, given a baseline, the `CHANGE` ones. Pairs with a NaN are left out."""
    values = np.asarray(own, dtype=np.float64)
    partners = values if baseline is None else np.asarray(baseline, dtype=np.float64)
    defined = ~(np.isnan(values) | np.isnan(partners))
    values = values[defined]
    partners = partners[defined]
    estimate = statistics.share(values) if is_share else statistics.mean(values)
    row: dict[str, Any] = vars(estimate).copy()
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


def corrected(rows: Sequence[dict[str, Any]], test: statistics.Test) -> list[dict[str, Any]]:
    """The summaries of one family of tests, with the `CORRECTED` columns of Holm's correction."""
    adjusted = statistics.holm([row.get("p", np.nan) for row in rows])
    level = statistics.SIGNIFICANCE[test]
    return [row | {"p_holm": p, "significant": bool(p < level)} for row, p in zip(rows, adjusted, strict=True)]


def by_layer(own: np.ndarray, baseline: np.ndarray | None, test: statistics.Test) -> list[dict[str, Any]]:
    """A summary of each column of `[example, layer]`, with Holm's correction across the layers."""
    rows = [
        {"layer": layer, **summary(own[:, layer], None if baseline is None else baseline[:, layer], test)}
        for layer in range(own.shape[1])
    ]
    return corrected(rows, test)
