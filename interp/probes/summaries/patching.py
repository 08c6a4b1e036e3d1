"""The tables that come from activation patching."""

from typing import Any

import numpy as np
import pandas as pd

from interp.core import statistics
from interp.core.statistics.paired import CHANGE, CORRECTED, ESTIMATE, by_layer
from interp.core.statistics.ranking import spearman
from interp.data.conditions.names import CONTROL
from interp.probes.map_design import COMPONENTS
from interp.probes.summaries.margins import SIDE_COLUMNS
from interp.runs.results.pairs import BASELINE, KEYS, LABELS, groups, matrix, test_for

RECOVERY = ["recovery", "recovery_low", "recovery_high"]
NOTHING_LOST = "the edit raised the margin, so there is no loss to take a share of"
_TOP_LAYERS = 5


def patching(patches: pd.DataFrame) -> pd.DataFrame:
    """`mean` is the patched margin, `change` what came back, and `recovery` that as a share of what was lost."""
    rows = []
    for label, group in groups(patches, KEYS):
        edited = group["margin"].to_numpy()[:, None]
        lost = (group["baseline_margin"] - group["margin"]).to_numpy()
        for component in COMPONENTS:
            patched = matrix(group[component])
            layers = by_layer(patched, np.broadcast_to(edited, patched.shape), test_for(label["condition"]))
            for row, regained, sides in zip(layers, (patched - edited).T, _sides(group, component), strict=True):
                if not np.isnan(regained).all():  # a hybrid's layer may lack the part
                    rows.append(with_recovery(label | {"component": component} | row | sides, regained, lost))
    columns = [*LABELS, "component", "layer", *ESTIMATE, *CHANGE, *CORRECTED, *RECOVERY, *SIDE_COLUMNS]
    return pd.DataFrame(rows, columns=columns).rename(columns={"baseline_mean": "unpatched_mean"})


def with_recovery(row: dict[str, Any], regained: np.ndarray, lost: np.ndarray) -> dict[str, Any]:
    """A ratio of means, since an example that lost almost nothing would swamp a mean of ratios.

    The control is meant to lose nothing, and a share of that would be noise. Where the edit raised the margin there is
    no share either: dividing by a negative loss would flip each patch's sign.
    """
    if row["condition"] == CONTROL:
        share = statistics.Estimate(len(lost))
    elif lost.mean() < 0:
        share = statistics.Estimate(len(lost), interval_note=NOTHING_LOST)
    else:
        share = statistics.ratio_of_means(regained, lost)
    recovery = dict(zip(RECOVERY, (share.mean, share.low, share.high), strict=True))
    return row | recovery | {"interval_note": row["interval_note"] or share.interval_note}


def _sides(group: pd.DataFrame, component: str) -> list[dict[str, float]]:
    """For each layer: both patched log-probabilities, and their changes. The first release did not store them."""
    margin = matrix(group[component]).mean(0)
    if group["gold_logprob"].isna().any():
        return [{} for _ in margin]
    gold = matrix(group[f"{component}_gold_logprob"]).mean(0)
    gold_change = gold - group["gold_logprob"].mean()
    margin_change = margin - group["margin"].mean()
    layers = zip(gold, gold - margin, gold_change, gold_change - margin_change, strict=True)
    return [dict(zip(SIDE_COLUMNS, values, strict=True)) for values in layers]


def patch_agreement(patches: pd.DataFrame, paired: pd.DataFrame) -> pd.DataFrame:
    """Whether the layers whose PKS rises most are those whose patch brings most back."""
    both = patches.merge(paired[["example_id", *KEYS, "pks", "pks" + BASELINE]])
    rows = []
    for label, group in groups(both, KEYS):
        pks = matrix(group["pks"]) - matrix(group["pks" + BASELINE])
        for component in ("ffn", "attention"):
            regained = matrix(group[component]) - group["margin"].to_numpy()[:, None]
            if (layers := np.flatnonzero(~np.isnan(pks + regained)[0])).size:  # a hybrid's may lack either
                rows.append(label | {"component": component} | _agreement(pks[:, layers], regained[:, layers], layers))
    return pd.DataFrame(rows, columns=[*LABELS, "component", *ESTIMATE, "pks_layers", "patch_layers", "shared"])


def _agreement(pks: np.ndarray, regained: np.ndarray, layers: np.ndarray) -> dict[str, Any]:
    (rho,) = statistics.bootstrap(len(pks), lambda drawn: [spearman(pks[drawn].mean(0), regained[drawn].mean(0))])
    count = max(1, min(_TOP_LAYERS, pks.shape[1] // 3))

    def top_layers(values: np.ndarray) -> list[int]:
        return layers[np.argsort(-values.mean(0), kind="stable")[:count]].tolist()

    by_pks = top_layers(pks)
    by_patch = top_layers(regained)
    return vars(rho) | {"pks_layers": by_pks, "patch_layers": by_patch, "shared": len({*by_pks} & {*by_patch})}
