"""The tables that come from citations, and from removing the cited sources."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from interp.citations.scores import ABLATION, WAYS
from interp.core import statistics
from interp.core.statistics.paired import ESTIMATE

OF_A_RESPONSE = ["example_id", "method", "condition"]
OF_A_STATEMENT = [*OF_A_RESPONSE, "statement_number"]
LITTLE_RELIANCE = 1.0  # nats
_LABELS = ["method", "condition", "cited_by"]
_SHARE = ["share", "share_low", "share_high"]
_RANGES = {
    "top_1_drop": statistics.ANY_VALUE,
    "top_3_drop": statistics.ANY_VALUE,
    "lds": statistics.CORRELATION,
    "seconds": statistics.FROM_ZERO,
}


def best_sources(citations: pd.DataFrame, count: int) -> pd.DataFrame:
    """Each statement's best rows, with their `rank` from 1. Of equal scores, the earlier source comes first."""
    ranks = citations.groupby(OF_A_STATEMENT, sort=False)["score"].rank(method="first", ascending=False)
    best = citations.assign(rank=ranks.astype(int))[ranks <= count]
    statement = best.groupby(OF_A_STATEMENT, sort=False).ngroup()
    return best.iloc[np.lexsort([best["rank"], statement])].reset_index(drop=True)


def carries(citations: pd.DataFrame, evidence: pd.DataFrame) -> np.ndarray:
    """For each row, whether its source bears its statement out. Where that was never checked, any source may."""
    found = np.ones(len(citations), dtype=bool)
    if evidence.empty:
        return found
    rows_of = citations.groupby(OF_A_STATEMENT, sort=False).indices
    passages, starts, ends = (citations[name].to_numpy() for name in ("passage", "source_start", "source_end"))
    for *statement, sources in evidence[[*OF_A_STATEMENT, "sources"]].itertuples(index=False):
        rows = rows_of.get(tuple(statement), [])
        found[rows] = False
        for passage, start, end in sources:  # a source that is a whole passage holds several of these
            found[rows] |= (passages[rows] == passage) & (starts[rows] < max(end, 1)) & (start < ends[rows].clip(1))
    return found


def named_sources(citations: pd.DataFrame, evidence: pd.DataFrame) -> pd.DataFrame:
    """A row for each statement, with the best of the sources that carry it, or with none."""
    of_a_source = ["passage", "passage_number", "source_start", "source_end", "source", "score"]
    best = best_sources(citations[citations["carries"]], 1)[[*OF_A_STATEMENT, *of_a_source]]
    best = best.astype(dict.fromkeys(of_a_source[:4], "Int64"))
    statements = citations.drop_duplicates(OF_A_STATEMENT).drop(columns=[*of_a_source, "carries"])
    markers = evidence["wrong_markers"].map(lambda own: " ".join(own) or None)
    checked = evidence[[*OF_A_STATEMENT, "finding"]].assign(wrong_markers=markers)
    rows = statements.merge(best, how="left").merge(checked, how="left")
    return rows[[*citations.columns.drop("carries"), "finding", "wrong_markers"]]


def faithfulness(removals: pd.DataFrame) -> pd.DataFrame:
    """A response counts once, with the mean over its statements. `share` sets each way against the ablations."""
    by_response = removals.groupby([*_LABELS, "example_id"], sort=False)[list(_RANGES)].mean()
    rows = []
    for (method, condition), own in by_response.groupby(["method", "condition"], sort=False):
        ways = own.droplevel(["method", "condition"])
        present = set(ways.index.get_level_values("cited_by"))
        for way in [name for name in WAYS if name in present] + sorted(present - set(WAYS)):
            label = {"method": method, "condition": condition, "cited_by": way}
            rows += [label | row for row in _measures(ways.loc[way], ways.loc[ABLATION])]
    return pd.DataFrame(rows, columns=[*_LABELS, "measure", *ESTIMATE, *_SHARE])


def _measures(own: Any, ablation: Any) -> Iterator[dict[str, Any]]:
    for measure, limits in _RANGES.items():
        pairs = pd.concat([own[measure], ablation[measure]], axis=1).dropna().to_numpy()
        share = statistics.ratio_of_means(pairs[:, 0], pairs[:, 1])
        estimate = statistics.mean(own[measure].dropna(), limits)
        yield (
            {"measure": measure} | vars(estimate) | dict(zip(_SHARE, (share.mean, share.low, share.high), strict=True))
        )


def best_of_each_passage(citations: pd.DataFrame) -> pd.DataFrame:
    """For each statement and passage, the `score` of the passage's best source."""
    keys = [*_LABELS, "example_id", "passage", "statement_number"]
    return citations.groupby(keys, sort=False)["score"].max().reset_index()


def cited_support(citations: pd.DataFrame, contexts: pd.DataFrame) -> pd.DataFrame:
    """How far the best cited passages are those that the data marks as gold, beside a ranking by chance.

    A passage's score is that of its best source, summed over the statements.
    """
    by_passage = best_of_each_passage(citations).groupby([*_LABELS, "example_id", "passage"], sort=False)["score"].sum()
    is_gold = {
        (row.example_id, row.condition): np.array([passage["role"] == "gold" for passage in row.passages])
        for row in contexts.itertuples()
    }
    found = []
    for (method, condition, way, example_id), scores in by_passage.groupby([*_LABELS, "example_id"], sort=False):
        gold = is_gold[example_id, condition]
        if gold.any() and not gold.all():
            ranked = gold[np.argsort(-scores.sort_index().to_numpy(), kind="stable")]
            found.append([method, condition, way, ranked[0], ranked[: gold.sum()].mean(), gold.mean()])
    table = pd.DataFrame(found, columns=[*_LABELS, "first_is_gold", "gold_found", "chance"])
    rows = []
    for values, own in table.groupby(_LABELS, sort=False):
        label = dict(zip(_LABELS, values, strict=True)) | {"chance": own["chance"].mean()}
        rows.append(label | {"measure": "first_is_gold"} | vars(statistics.share(own["first_is_gold"])))
        share = statistics.mean(own["gold_found"], statistics.PROBABILITY)
        rows.append(label | {"measure": "gold_found"} | vars(share))
    return pd.DataFrame(rows, columns=[*_LABELS, "measure", *ESTIMATE, "chance"])
