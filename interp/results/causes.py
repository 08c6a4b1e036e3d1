"""The tables that come from patching, from leaving passages out, and from the control condition."""

from typing import Any

import numpy as np
import pandas as pd

from interp.conditions.names import CONTROL, COUNTER_ALL, COUNTER_MIX
from interp.metrics import statistics
from interp.metrics.ranking import spearman
from interp.results.pairs import BASELINE, CHANGE, CORRECTED, ESTIMATE, by_layer, groups, summary, test_for
from interp.results.probes import KEYS, LABELS, scores

COMPONENTS = ("ffn", "attention", "residual")
_TOP_LAYERS = 5
_RANKERS = ("attention", "attention-per-token")


def _matrix(column: pd.Series) -> np.ndarray:
    return np.stack(column.tolist()).astype(np.float64)


def patching(patches: pd.DataFrame) -> pd.DataFrame:
    """`mean` is the patched margin, `change` what came back, and `recovery` that as a share of what was lost."""
    rows = []
    for label, group in groups(patches, KEYS):
        edited = group["margin"].to_numpy()
        lost = (group["baseline_margin"] - group["margin"]).to_numpy()
        if label["condition"] == CONTROL:  # it is meant to lose nothing, and a share of that would be noise
            lost = np.zeros_like(lost)
        for component in COMPONENTS:
            patched = _matrix(group[component])
            layers = by_layer(patched, np.broadcast_to(edited[:, None], patched.shape), test_for(label["condition"]))
            for row, share in zip(layers, _shares(patched - edited[:, None], lost), strict=True):
                recovery = {"recovery": share.mean, "recovery_low": share.low, "recovery_high": share.high}
                rows.append(label | {"component": component} | row | recovery)
    columns = [
        *LABELS,
        "component",
        "layer",
        *ESTIMATE,
        *CHANGE,
        *CORRECTED,
        "recovery",
        "recovery_low",
        "recovery_high",
    ]
    return pd.DataFrame(rows, columns=columns).rename(columns={"baseline_mean": "unpatched_mean"})


def _shares(regained: np.ndarray, lost: np.ndarray) -> list[statistics.Estimate]:
    """A ratio of sums: an example that lost almost nothing would swamp a mean of ratios."""
    return statistics.bootstrap(len(lost), lambda drawn: regained[drawn].sum(0) / (lost[drawn].sum() or np.nan))


def patch_agreement(patches: pd.DataFrame, paired: pd.DataFrame) -> pd.DataFrame:
    """Whether the layers whose PKS rises most are those whose patch brings most back."""
    both = patches.merge(paired[["example_id", *KEYS, "pks", "pks" + BASELINE]])
    rows = []
    for label, group in groups(both, KEYS):
        pks = _matrix(group["pks"]) - _matrix(group["pks" + BASELINE])
        for component in COMPONENTS[:2]:
            regained = _matrix(group[component]) - group["margin"].to_numpy()[:, None]
            rows.append(label | {"component": component} | _agreement(pks, regained))
    return pd.DataFrame(rows, columns=[*LABELS, "component", *ESTIMATE, "pks_layers", "patch_layers", "shared"])


def _agreement(pks: np.ndarray, regained: np.ndarray) -> dict[str, Any]:
    (rho,) = statistics.bootstrap(len(pks), lambda drawn: [spearman(pks[drawn].mean(0), regained[drawn].mean(0))])
    count = max(1, min(_TOP_LAYERS, pks.shape[1] // 3))
    by_pks, by_patch = (np.argsort(-values.mean(0), kind="stable")[:count].tolist() for values in (pks, regained))
    return vars(rho) | {"pks_layers": by_pks, "patch_layers": by_patch, "shared": len({*by_pks} & {*by_patch})}


def passage_effects(attributions: pd.DataFrame, contexts: pd.DataFrame) -> pd.DataFrame:
    """One row per passage. `gold` is the file's mark; in a run with no such mark, whether it holds the answer."""
    roles = {(row.example_id, row.condition): [p["role"] for p in row.passages] for row in contexts.itertuples()}
    baselines = dict(zip(roles, contexts["baseline"], strict=True))
    sought = "gold" if any("gold" in found for found in roles.values()) else "supporting"
    rows = []
    for row in attributions.to_dict("records"):
        own = roles[row["example_id"], row["condition"]]
        unedited = roles[row["example_id"], baselines[row["example_id"], row["condition"]]] if "edited" in own else own
        values = zip(own, unedited, row["logprob_without"], row["attention"], row["passage_tokens"], strict=True)
        for index, (role, was, without, attention, tokens) in enumerate(values):
            found = [index, role, was == sought, tokens, without - row["logprob"], float(attention)]
            rows.append([row[key] for key in ("example_id", *KEYS)] + found)
    columns = ["example_id", *KEYS, "passage", "role", "gold", "tokens", "logprob_change", "attention"]
    return pd.DataFrame(rows, columns=columns)


def attribution(effects: pd.DataFrame) -> pd.DataFrame:
    """Rank agreement with leave-one-out, and how often each way puts a gold passage first, tested against it."""
    rows = []
    for label, group in groups(effects, KEYS):
        found = [_ranked(passages) for _, passages in group.groupby("example_id") if len(passages) > 1]
        if not found:
            continue
        table = pd.DataFrame(found, dtype=float)
        for by in _RANKERS:
            rows.append(label | {"measure": "rank_agreement", "by": by} | summary(table[f"rho {by}"], None, "t"))
        finding = label | {"measure": "finds_gold"}
        rows.append(finding | {"by": "leave-one-out"} | summary(table["leave-one-out"], None, "t", is_share=True))
        for by in (*_RANKERS, "chance"):
            rows.append(finding | {"by": by} | summary(table[by], table["leave-one-out"], "t", is_share=by != "chance"))
    table = pd.DataFrame([row for row in rows if row["n"]], columns=[*KEYS, "measure", "by", *ESTIMATE, *CHANGE])
    return table.drop(columns="baseline_mean")


def _ranked(passages: pd.DataFrame) -> dict[str, float]:
    attention = passages["attention"].to_numpy()
    gold = passages["gold"].to_numpy()
    ways = dict(zip(_RANKERS, (attention, attention / passages["tokens"].clip(lower=1).to_numpy()), strict=True))
    drop = -passages["logprob_change"].to_numpy()
    firsts = {by: gold[values.argmax()] for by, values in (ways | {"leave-one-out": drop}).items()}
    can_fail = gold.any() and not gold.all()
    return {f"rho {by}": spearman(values, drop) for by, values in ways.items()} | {
        by: float(hit) if can_fail else np.nan for by, hit in (firsts | {"chance": gold.mean()}).items()
    }


def _beside_control(rows: pd.DataFrame) -> pd.DataFrame:
    control = rows[rows["condition"] == CONTROL].drop(columns=["condition", "baseline"])
    edited = rows[rows["condition"].isin([COUNTER_MIX, COUNTER_ALL])]
    return edited.merge(control, on=["example_id", "method", "target"], suffixes=("", "_control"))


def against_control(paired: pd.DataFrame) -> pd.DataFrame:
    """`control_mean` is what editing does at all, and `change` what the false answer adds to that."""
    rows = [
        label | {"score": score} | summary(group[score], group[f"{score}_control"], "t")
        for label, group in groups(_beside_control(scores(paired)), KEYS)
        for score in ("css", "pks_change")
    ]
    table = pd.DataFrame(rows, columns=[*KEYS, "score", *ESTIMATE, *CHANGE])
    return table.rename(columns={"baseline_mean": "control_mean"})


def pks_against_control(paired: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for label, group in groups(_beside_control(paired), KEYS):
        clean = _matrix(group["pks" + BASELINE])
        rows += [
            label | row for row in by_layer(_matrix(group["pks"]) - clean, _matrix(group["pks_control"]) - clean, "t")
        ]
    table = pd.DataFrame(rows, columns=[*KEYS, "layer", *ESTIMATE, *CHANGE, *CORRECTED])
    return table.rename(columns={"baseline_mean": "control_mean"})
