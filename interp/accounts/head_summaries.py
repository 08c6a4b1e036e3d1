"""The heads of a run's accounts: which favour which answer, how well that holds, and how good the estimates are."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from interp.core import statistics
from interp.core.errors import InterpError
from interp.core.files import digest
from interp.core.statistics.paired import ESTIMATE
from interp.core.statistics.ranking import agreement_of_means
from interp.runs.results.pairs import BASELINE, KEYS, LABELS, groups, matrix

SCORES = {"term": "heads", "effect": "head_effects"}  # each with its column of `accounts`
TOP_HEADS = 10
_ESTIMATED = (*SCORES, "term_change")


def by_head(paired: pd.DataFrame, split_by: tuple[str, ...]) -> pd.DataFrame:
    estimates = [f"{name}{end}" for name in _ESTIMATED for end in ("", "_low", "_high")]
    columns = [*LABELS, *split_by, "rank", "layer", "head", "n", "favours", *estimates]
    rows = [label | row for label, group in groups(paired, [*KEYS, *split_by]) for row in _ranked(group, label)]
    return pd.DataFrame(rows, columns=[*columns, "term_from_mentions", "p_holm", "interval_note"])


def _ranked(group: pd.DataFrame, label: dict[str, Any]) -> list[dict[str, Any]]:
    """The largest mean term comes first, whatever its sign."""
    values = {name: matrix(group[column]) for name, column in SCORES.items()}
    terms = values["term"]
    if label["baseline"]:
        values["term_change"] = terms - matrix(group["heads" + BASELINE])
    with_passages = (cell.sum(0) for cell in group["heads_from_mentions"] if len(cell))
    from_mentions = sum(with_passages, np.zeros(terms.shape[1:])) / len(group)
    places = np.argwhere(~np.isnan(terms[0])).tolist()  # a hybrid has layers without heads
    p_values = statistics.holm([statistics.paired_p(terms[:, layer, head]) for layer, head in places])
    rows: list[dict[str, Any]] = []
    for (layer, head), p in zip(places, p_values, strict=True):
        row = {"layer": layer, "head": head, "n": len(group), "term_from_mentions": from_mentions[layer, head]}
        for name, by_example in values.items():
            found = statistics.mean_change(by_example[:, layer, head])  # a term is tested against 0 too
            row |= {name: found.mean, f"{name}_low": found.low, f"{name}_high": found.high}
            row.setdefault("interval_note", found.interval_note)
        side = "gold" if row["term"] > 0 else "substitute"
        rows.append(row | {"p_holm": p, "favours": side if p < statistics.SIGNIFICANCE["t"] else "unclear"})
    rows.sort(key=lambda row: -abs(row["term"]))
    return [row | {"rank": rank} for rank, row in enumerate(rows, 1)]


def agreement(rows: pd.DataFrame, others: pd.DataFrame | None) -> pd.DataFrame:
    """Between two runs' accounts, or between two halves of one run's questions."""
    found = []
    for label, first, second in _samples(rows, others):
        for score, column in SCORES.items():
            own, other = (matrix(sample[column]).reshape(len(sample), -1) for sample in (first, second))
            own, other = (side[:, ~np.isnan(side[0])] for side in (own, other))
            top = [set(np.argsort(-abs(side.mean(0)), kind="stable")[:TOP_HEADS]) for side in (own, other)]
            counts = {"n": len(own), "versus_n": len(other), "shared": len(top[0] & top[1])}
            found.append(label | {"score": score} | vars(agreement_of_means(own, other)) | counts)
    return pd.DataFrame(found, columns=[*KEYS, "score", *ESTIMATE, "versus_n", "shared"])


def _samples(
    rows: pd.DataFrame, others: pd.DataFrame | None
) -> Iterator[tuple[dict[str, Any], pd.DataFrame, pd.DataFrame]]:
    if others is not None and rows[KEYS].merge(others[KEYS].drop_duplicates()).empty:
        raise InterpError("These runs have no accounts of the same method, target and condition. Give two that do.")
    for label, group in groups(rows, KEYS):
        if others is None:  # ids often run by topic, so the halves follow their digests
            shuffled = group.sort_values("example_id", key=lambda ids: ids.map(lambda id_: digest(["halves", id_])))
            first = shuffled.iloc[::2]
            second = shuffled.iloc[1::2]
        else:
            first = group
            second = others.merge(group[KEYS].head(1))
        if len(second):
            yield label, first, second


def confirmation(rows: pd.DataFrame) -> pd.DataFrame:
    """Each measure is taken within an example, over its silenced heads, and then averaged over the examples."""
    limits = {
        "correlation": statistics.CORRELATION,
        "same_sign": statistics.PROBABILITY,
        "absolute_error": statistics.FROM_ZERO,
        "absolute_effect": statistics.FROM_ZERO,
    }
    found = []
    for label, group in groups(rows[rows["silenced_effects"].map(len) > 0], KEYS):
        measures = pd.DataFrame(map(_estimated_against_real, group.itertuples()))
        heads = len(group["silenced_effects"].iloc[0])
        for measure, within in limits.items():
            estimate = statistics.mean(measures[measure].dropna(), within)
            found.append(label | {"measure": measure, "heads": heads} | vars(estimate))
    return pd.DataFrame(found, columns=[*KEYS, "measure", "heads", *ESTIMATE])


def _estimated_against_real(account: Any) -> dict[str, float]:
    estimated = account.head_effects[tuple(account.silenced_heads.T)]
    real = account.silenced_effects
    can_correlate = len(real) > 2 and np.ptp(estimated) > 0 and np.ptp(real) > 0
    return {
        "correlation": float(np.corrcoef(estimated, real)[0, 1]) if can_correlate else math.nan,
        "same_sign": float(np.mean(np.sign(estimated) == np.sign(real))),
        "absolute_error": float(np.mean(abs(estimated - real))),
        "absolute_effect": float(np.mean(abs(real))),
    }
