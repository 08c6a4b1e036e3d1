"""What kind of quantity each score is. That decides its interval, its test and what stands beside it."""

import math
from typing import Any

import pandas as pd

from interp.core.statistics import ANY_VALUE, CORRELATION, FROM_ZERO, PROBABILITY, UP_TO_ZERO, Range, range_of_changes
from interp.core.statistics.paired import summary
from interp.probes.summaries import margins
from interp.runs.answers import summaries as answers
from interp.runs.results import judging
from interp.runs.results.arrays import is_yes_or_no
from interp.runs.results.contrasts import OTHER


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


def compared(pairs: pd.DataFrame, score: str, pks: Range) -> dict[str, Any]:
    """The paired summary of a column against its `OTHER`. The column of a user's measure is called "value"."""
    own = pairs[score]
    other = pairs[score + OTHER]
    if score in judging.SCORES:
        return answers.compared(pairs, score)
    is_share = score == "value" and is_yes_or_no([*own, *other])
    row = summary(own, other, "t", is_share=is_share, limits=range_of(score, pks))
    return row | margins.sides(pairs, OTHER) if score.startswith("margin") else row


def columns_beside(score: str) -> list[str]:
    """Those that `compared` adds for this score."""
    if score in judging.SCORES:
        return answers.BESIDE_A_COMPARISON
    return margins.SIDE_COLUMNS if score.startswith("margin") else []
