"""A sample's mean and its paired change, as the columns of a table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from interp.core import statistics
from interp.core.statistics import ANY_VALUE, Range
from interp.core.statistics.outcomes import change_in_share

ESTIMATE = ["n", "mean", "low", "high", "interval_note"]
CHANGE = ["baseline_mean", "change", "change_low", "change_high", "test", "p"]
CORRECTED = ["p_holm", "significant"]


def summary(
    own: ArrayLike,
    baseline: ArrayLike | None,
    test: statistics.Test,
    *,
    is_share: bool = False,
    limits: Range = ANY_VALUE,
) -> dict[str, Any]:
    """The `ESTIMATE` columns and, given a baseline, the `CHANGE` ones. Pairs with a NaN are left out.

    A share's values are yes or no, and take McNemar's test for the t-test. `limits` are those of any other quantity.
    """
    values = np.asarray(own, dtype=np.float64)
    partners = values if baseline is None else np.asarray(baseline, dtype=np.float64)
    defined = ~(np.isnan(values) | np.isnan(partners))
    values = values[defined]
    partners = partners[defined]
    estimate = statistics.share(values) if is_share else statistics.mean(values, limits)
    row: dict[str, Any] = vars(estimate).copy()
    if baseline is not None:
        if is_share:
            change = change_in_share(partners, values)
            test = "mcnemar" if test == "t" else test
        else:
            change = statistics.mean_change(values - partners, statistics.range_of_changes(limits))
        row |= {
            "interval_note": estimate.interval_note or _of_the_change(change.interval_note),
            "baseline_mean": statistics.mean(partners).mean,
            "change": change.mean,
            "change_low": change.low,
            "change_high": change.high,
            "test": test,
            "p": statistics.paired_p(values - partners, test),
        }
    return row


def _of_the_change(note: str) -> str:
    return "all examples change by the same amount" if note == statistics.ALL_ALIKE else note


def corrected(rows: Sequence[dict[str, Any]], test: statistics.Test) -> list[dict[str, Any]]:
    """The summaries of one family of tests, with the `CORRECTED` columns of Holm's correction."""
    adjusted = statistics.holm([row.get("p", np.nan) for row in rows])
    level = statistics.SIGNIFICANCE[test]
    return [row | {"p_holm": p, "significant": bool(p < level)} for row, p in zip(rows, adjusted, strict=True)]


def by_layer(
    own: np.ndarray, baseline: np.ndarray | None, test: statistics.Test, limits: Range = ANY_VALUE
) -> list[dict[str, Any]]:
    """A summary of each column of `[example, layer]`, with Holm's correction across the layers."""
    rows = [
        {
            "layer": layer,
            **summary(own[:, layer], None if baseline is None else baseline[:, layer], test, limits=limits),
        }
        for layer in range(own.shape[1])
    ]
    return corrected(rows, test)
