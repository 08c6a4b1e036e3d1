"""The tables that come from leaving each passage out."""

import numpy as np
import pandas as pd

from interp.core.statistics import CORRELATION, PROBABILITY
from interp.core.statistics.paired import CHANGE, ESTIMATE, summary
from interp.core.statistics.ranking import spearman
from interp.runs.results.pairs import KEYS, groups, with_passage_numbers

_RANKERS = ("attention", "attention-per-token")
_LEAVE_ONE_OUT = "leave-one-out"


def passage_effects(attributions: pd.DataFrame, contexts: pd.DataFrame) -> pd.DataFrame:
    """One row per passage. `gold` is the file's mark; in a run with no such mark, whether it holds the answer."""
    by_key = {(row["example_id"], row["condition"]): row for row in contexts.to_dict("records")}
    roles = {key: [passage["role"] for passage in row["passages"]] for key, row in by_key.items()}
    sought = "gold" if any("gold" in found for found in roles.values()) else "supporting"
    rows = []
    for row in attributions.to_dict("records"):
        own = key = row["example_id"], row["condition"]
        while "edited" in roles[key] and len(by_key[key]["edits"]):  # back to the roles before any edit
            key = row["example_id"], by_key[key]["baseline"]
        labels = {name: row[name] for name in ("example_id", *KEYS)}
        for index, without in enumerate(row["logprob_without"]):
            effect = {
                "passage": index,
                "role": roles[own][index],
                "gold": roles[key][index] == sought,
                "tokens": row["passage_tokens"][index],
                "logprob_change": without - row["logprob"],
                "attention": float(row["attention"][index]),
            }
            rows.append(labels | effect)
    columns = ["example_id", *KEYS, "passage", "role", "gold", "tokens", "logprob_change", "attention"]
    return with_passage_numbers(pd.DataFrame(rows, columns=columns))


def attribution(effects: pd.DataFrame) -> pd.DataFrame:
    """Rank agreement with leave-one-out, and how often each way puts a gold passage first, tested against it."""
    rows = []
    for label, group in groups(effects, KEYS):
        found = [_ranked(passages) for _, passages in group.groupby("example_id") if len(passages) > 1]
        if not found:
            continue
        table = pd.DataFrame(found, dtype=float)
        for by in _RANKERS:
            agreement = summary(table[f"rho {by}"], None, "t", limits=CORRELATION)
            rows.append(label | {"measure": "rank_agreement", "by": by} | agreement)
        finding = label | {"measure": "finds_gold"}
        rows.append(finding | {"by": _LEAVE_ONE_OUT} | summary(table[_LEAVE_ONE_OUT], None, "t", is_share=True))
        for by in (*_RANKERS, "chance"):
            hits = summary(table[by], table[_LEAVE_ONE_OUT], "t", is_share=by != "chance", limits=PROBABILITY)
            rows.append(finding | {"by": by} | hits)
    table = pd.DataFrame([row for row in rows if row["n"]], columns=[*KEYS, "measure", "by", *ESTIMATE, *CHANGE])
    return table.drop(columns="baseline_mean")


def _ranked(passages: pd.DataFrame) -> dict[str, float]:
    """Of one example: each ranker's agreement with leave-one-out, and whether its first passage is a gold one."""
    attention = passages["attention"].to_numpy()
    per_token = attention / passages["tokens"].clip(lower=1).to_numpy()
    rankers = dict(zip(_RANKERS, (attention, per_token), strict=True))
    drop = -passages["logprob_change"].to_numpy()
    agreements = {f"rho {by}": spearman(values, drop) for by, values in rankers.items()}
    gold = passages["gold"].to_numpy()
    hits = {by: float(gold[values.argmax()]) for by, values in (rankers | {_LEAVE_ONE_OUT: drop}).items()}
    hits["chance"] = float(gold.mean())
    can_fail = gold.any() and not gold.all()
    return agreements | (hits if can_fail else dict.fromkeys(hits, np.nan))
