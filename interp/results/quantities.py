"""What kind of quantity each score is. That decides its interval, its test and what stands beside it."""

import math
from typing import Any

import pandas as pd

from interp.metrics.paired import summary
from interp.metrics.statistics import (
    ANY_VALUE,
    CORRELATION,
    FROM_ZERO,
    PROBABILITY,
    UP_TO_ZERO,
    Range,
    range_of_changes,
)
from interp.results import answers, judging, margins

OTHER = "_versus"  # the suffix of the columns that a score is compared with


def range_of_pks(divergence: str) -> Range:
    return (0, math.log(2)) if divergence == "jsd" else FROM_ZERO


def range_of(name: str, pks: Range) -> Range:
    """Of a column of `Run.scores`, or of a built-in array such as "heads.ecs"."""
    if name.startswith("patches.") and not name.endswith("logprob"):  # these are margins
        return ANY_VALUE
    column = name.rpartition(".")[2]
    if "logprob" in column and not column.endswith("_change"):
        return UP_TO_ZERO
    if column.endswith("attention"):
        return PROBABILITY
    ranges = {"pks": pks, "pks_change": range_of_changes(pks), "ecs": CORRELATION}
    return ranges.get(column, FROM_ZERO if column in ("css", "attention_entropy") else ANY_VALUE)


def is_yes_or_no(values: Any) -> bool:
    """A user's measure does not say what it is. One that gives 0 and 1 and nothing else is taken for a share."""
    return {value for value in values if not math.isnan(value)} == {0, 1}


def compared(pairs: pd.DataFrame, score: str, pks: Range) -> dict[str, Any]:
    """The paired summary of a column against its `OTHER`. The column of a user's measure is called "value"."""
    own = pairs[score]
    other = pairs[score + OTHER]
    if score in judging.SCORES:
        cut_off = {f"versus_{name}": count for name, count in answers.endings(pairs, OTHER).items()}
        return answers.summary_of(score, own, other, "t") | answers.endings(pairs) | cut_off
    is_share = score == "value" and is_yes_or_no([*own, *other])
    row = summary(own, other, "t", is_share=is_share, limits=range_of(score, pks))
    return row | margins.sides(pairs, OTHER) if score.startswith("margin") else row


def columns_beside(score: str) -> list[str]:
    """Those that `compared` adds for this score."""
    if score in judging.SCORES:
        return [*judging.ENDINGS, *(f"versus_{name}" for name in judging.ENDINGS)]
    return margins.SIDE_COLUMNS if score.startswith("margin") else []
