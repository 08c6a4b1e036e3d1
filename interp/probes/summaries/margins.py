"""The table of the margin. It always stands beside both its log-probabilities.

A damaged model loses log-probability on every token. So the margin over a longer answer grows, though neither
answer has gained. The two log-probabilities show that.
"""

from typing import Any

import pandas as pd

from interp.core.statistics.paired import CHANGE, ESTIMATE, summary
from interp.runs.results.pairs import BASELINE, KEYS, LABELS, groups, test_for

SIDES = ("gold_logprob", "substitute_logprob")
SIDE_COLUMNS = [*SIDES, *(f"{side}_change" for side in SIDES)]


def with_sides(probes: pd.DataFrame) -> pd.DataFrame:
    """A probe stores its own target's log-probabilities and the margin, which give the other answer's."""
    own = pd.Series([values.sum() for values in probes["logprobs"]], probes.index, dtype=float)
    gold = own.where(probes["target"] != "substitute", own + probes["margin"]).where(probes["margin"].notna())
    return probes.assign(gold_logprob=gold, substitute_logprob=gold - probes["margin"])


def sides(pairs: pd.DataFrame, other: str | None) -> dict[str, Any]:
    """The `SIDE_COLUMNS` of some rows. `other` is the suffix of the columns that they are compared with."""
    if other:
        pairs = pairs.dropna(subset=["margin", f"margin{other}"])
    means = {side: pairs[side].mean() for side in SIDES}
    return means | {f"{side}_change": (pairs[side] - pairs[side + other]).mean() for side in SIDES if other}


def margin(paired: pd.DataFrame, split_by: tuple[str, ...] = ()) -> pd.DataFrame:
    rows = []
    for label, group in groups(paired[paired["margin"].notna()], [*KEYS, *split_by]):
        baseline = group["margin" + BASELINE] if label["baseline"] else None
        rows.append(
            label
            | summary(group["margin"], baseline, test_for(label["condition"]))
            | {"gold_wins": (group["margin"] > 0).mean()}
            | sides(group, BASELINE if label["baseline"] else None)
        )
    return pd.DataFrame(rows, columns=[*LABELS, *split_by, *ESTIMATE, *CHANGE, "gold_wins", *SIDE_COLUMNS])
