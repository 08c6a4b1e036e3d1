"""The false answer against the control, which edits something other than the answer."""

import pandas as pd

from interp.core.statistics import Range, range_of_changes
from interp.core.statistics.paired import CHANGE, CORRECTED, ESTIMATE, by_layer, summary
from interp.data.conditions.names import CONTROL, COUNTERFACTUAL
from interp.probes.summaries.probes import scores
from interp.probes.summaries.quantities import range_of
from interp.runs.results.pairs import BASELINE, KEYS, groups, matrix


def against_control(paired: pd.DataFrame, pks_range: Range) -> pd.DataFrame:
    """`control_mean` is what editing does at all, and `change` what the false answer adds to that."""
    rows = [
        label
        | {"score": score}
        | summary(group[score], group[f"{score}_control"], "t", limits=range_of(score, pks_range))
        for label, group in groups(_beside_control(scores(paired)), KEYS)
        for score in ("css", "pks_change")
    ]
    table = pd.DataFrame(rows, columns=[*KEYS, "score", *ESTIMATE, *CHANGE])
    return table.rename(columns={"baseline_mean": "control_mean"})


def pks_against_control(paired: pd.DataFrame, pks_range: Range) -> pd.DataFrame:
    limits = range_of_changes(pks_range)
    rows = []
    for label, group in groups(_beside_control(paired), KEYS):
        clean = matrix(group["pks" + BASELINE])
        layers = by_layer(matrix(group["pks"]) - clean, matrix(group["pks_control"]) - clean, "t", limits)
        rows += [label | row for row in layers]
    table = pd.DataFrame(rows, columns=[*KEYS, "layer", *ESTIMATE, *CHANGE, *CORRECTED])
    return table.rename(columns={"baseline_mean": "control_mean"})


def _beside_control(rows: pd.DataFrame) -> pd.DataFrame:
    control = rows[rows["condition"] == CONTROL].drop(columns=["condition", "baseline"])
    edited = rows[rows["condition"].isin(COUNTERFACTUAL)]
    return edited.merge(control, on=["example_id", "method", "target"], suffixes=("", "_control"))
