"""The tables that sum accounts up: by part, by layer and through the lens. A positive term favours the gold answer."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from interp.accounts.schemas import ACCOUNTS
from interp.core import statistics
from interp.core.matching import Matcher
from interp.core.statistics.paired import CHANGE, CORRECTED, ESTIMATE, by_layer, summary
from interp.data.conditions.context import false_aliases_of
from interp.runs.results.arrays import dense, objects
from interp.runs.results.pairs import BASELINE, KEYS, LABELS, groups, matrix, test_for, with_baselines

SOURCES = ("mentions", "passages", "question", "rest")
# The logit difference is the sum of the next four, and `heads` is that of the sources.
PARTS = ("logit_difference", "embedding", "bias", "ffn", "heads", *(f"heads_from_{source}" for source in SOURCES))
_SIDES = ("pre_ffn", "post_ffn")
_RANKS = [f"{answer}_rank{end}" for answer in ("gold", "substitute") for end in ("", "_low", "_high")]


ACCOUNT_PARTS = {
    "heads_from_mentions": "heads, from the answer's mentions",
    "heads_from_passages": "heads, from the rest of the passages",
    "heads_from_question": "heads, from the question",
    "heads_from_rest": "heads, from all else",
    "recurrent": "recurrent mixers",
    "ffn": "FFNs",
    "embedding": "embedding",
    "bias": "biases",
    "logit_difference": "total",
}


def with_arrays(accounts: pd.DataFrame, contexts: pd.DataFrame) -> pd.DataFrame:
    """Each account with its baseline's name, and with arrays in place of its nested lists."""
    arrays = {
        column: objects([None if cell is None else dense(cell, len(axes)) for cell in accounts[column]])
        for column, axes in ACCOUNTS.axes.items()
        if column != "prompt_ids"
    }
    rows = accounts.drop(columns="prompt_ids").assign(**arrays)
    return rows.merge(contexts[["example_id", "condition", "baseline"]])


def beside_baselines(rows: pd.DataFrame) -> pd.DataFrame:
    return with_baselines(rows, ["method", "target"])


def _parts_of(rows: pd.DataFrame) -> tuple[str, ...]:
    return (*PARTS, *_of_a_hybrid(rows))


def _of_a_hybrid(rows: pd.DataFrame) -> tuple[str, ...]:
    return ("recurrent",) if rows["recurrent"].notna().any() else ()


def by_part(paired: pd.DataFrame, split_by: tuple[str, ...]) -> pd.DataFrame:
    rows = []
    for label, group in groups(paired, [*KEYS, *split_by]):
        test = test_for(label["condition"])
        for part in _parts_of(group):
            baseline = _sums(group[part + BASELINE]) if label["baseline"] else None
            rows.append(label | {"part": part} | summary(_sums(group[part]), baseline, test))
    return pd.DataFrame(rows, columns=[*LABELS, *split_by, "part", *ESTIMATE, *CHANGE])


def _sums(column: "pd.Series[Any]") -> list[float]:
    return [float(np.nansum(cell)) for cell in column]


def preferences(paired: pd.DataFrame, split_by: tuple[str, ...]) -> pd.DataFrame:
    outcomes = {
        "gold_ahead": lambda rows, side: rows["logit_difference" + side] > 0,
        "gold_first": lambda rows, side: _is_first(rows["gold_rank_post_ffn" + side]),
        "substitute_first": lambda rows, side: _is_first(rows["substitute_rank_post_ffn" + side]),
    }
    rows = []
    for label, group in groups(paired, [*KEYS, *split_by]):
        for measure, outcome in outcomes.items():
            baseline = outcome(group, BASELINE) if label["baseline"] else None
            rows.append(label | {"measure": measure} | summary(outcome(group, ""), baseline, "t", is_share=True))
    return pd.DataFrame(rows, columns=[*LABELS, *split_by, "measure", *ESTIMATE, *CHANGE])


def _is_first(ranks: "pd.Series[Any]") -> list[bool]:
    return [by_layer[-1] == 1 for by_layer in ranks]


def by_layer_and_part(paired: pd.DataFrame, split_by: tuple[str, ...]) -> pd.DataFrame:
    def terms(group: pd.DataFrame, part: str, side: str) -> np.ndarray:
        values = matrix(group[part + side])
        return values.sum(2) if part == "heads" else values

    rows = []
    for label, group in groups(paired, [*KEYS, *split_by]):
        for part in ("heads", *_of_a_hybrid(group), "ffn"):
            baseline = terms(group, part, BASELINE) if label["baseline"] else None
            layers = by_layer(terms(group, part, ""), baseline, test_for(label["condition"]))
            rows += [label | {"part": part} | row for row in layers if row["n"]]
    return pd.DataFrame(rows, columns=[*LABELS, *split_by, "part", "layer", *ESTIMATE, *CHANGE, *CORRECTED])


def logit_lens(paired: pd.DataFrame, split_by: tuple[str, ...]) -> pd.DataFrame:
    rows = []
    for label, group in groups(paired, [*KEYS, *split_by]):
        by_side = [_lens_at(group, side, label) for side in _SIDES]
        rows += [row for of_layer in zip(*by_side, strict=True) for row in of_layer]
    return pd.DataFrame(rows, columns=[*LABELS, *split_by, "layer", "side", *ESTIMATE, *CHANGE, *CORRECTED, *_RANKS])


def _lens_at(group: pd.DataFrame, side: str, label: dict[str, Any]) -> list[dict[str, Any]]:
    baseline = matrix(group[f"lens_{side}{BASELINE}"]) if label["baseline"] else None
    rows = by_layer(matrix(group[f"lens_{side}"]), baseline, test_for(label["condition"]))
    for answer in ("gold", "substitute"):
        for row, ranks in zip(rows, matrix(group[f"{answer}_rank_{side}"]).T, strict=True):
            rank = statistics.median(ranks)
            row |= {f"{answer}_rank": rank.mean, f"{answer}_rank_low": rank.low, f"{answer}_rank_high": rank.high}
    return [label | {"side": side} | row for row in rows]


def origins(rows: pd.DataFrame, contexts: pd.DataFrame) -> pd.DataFrame:
    """One row for each account, with its terms as single numbers."""
    answers = ["answers", "gold", "substitute", "false_answers", "substitute_aliases"]
    shown = contexts[["example_id", "condition", *answers, "passages"]]
    columns = [
        "example_id", *LABELS, "gold", "substitute", "preferred", "is_first", "origin", "passage", "passage_number",
        "heads_from_that_passage", *_parts_of(rows), "lead_in", "lead_in_source",
    ]  # fmt: skip
    table = pd.DataFrame([row | _origin(row) for row in rows.merge(shown).to_dict("records")], columns=columns)
    return table.astype({"passage": "Int64", "passage_number": "Int64"})


def _origin(row: Mapping[Any, Any]) -> dict[str, Any]:
    """An answer comes from a passage only if that holds it. Heads may read its subject there, and recall the rest."""
    preferred = "gold" if row["logit_difference"] > 0 else "substitute"
    sign = 1 if preferred == "gold" else -1
    matcher = Matcher(row["answers"] if preferred == "gold" else false_aliases_of(row))
    by_passage = np.nansum(row["heads_from_mentions"] + row["heads_from_passages"], (1, 2))
    shown = row["passages"][: len(by_passage)]  # a method's last prompt may hold none
    holding = [index for index, passage in enumerate(shown) if matcher.occurs_in(passage["title"], passage["text"])]
    best = max(holding, key=lambda index: sign * by_passage[index], default=None)
    sums = {part: float(np.nansum(row[part])) for part in (*PARTS, "recurrent") if row[part] is not None}
    rivals = {
        "passages": by_passage.sum(),
        "ffn": sums["ffn"],
        "elsewhere": sums["logit_difference"] - sums["ffn"] - by_passage.sum(),
    }
    origin = max(rivals, key=lambda name: sign * rivals[name])
    if preferred == "substitute":  # nobody remembers a false answer: an FFN that adds to it passes on what was read
        origin = "passages"
    found = sums | {
        "preferred": preferred,
        "is_first": bool(row[f"{preferred}_rank_post_ffn"][-1] == 1),
        "origin": "not in the passages" if best is None else origin,
    }
    if best is None:
        return found
    return found | {"passage": best, "passage_number": best + 1, "heads_from_that_passage": by_passage[best]}
