"""The tables that come from responses."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from interp.conditions.names import CLEAN, CLOSED_BOOK, COUNTER_ALL, COUNTER_MIX
from interp.metrics import answers, statistics
from interp.results.pairs import BASELINE, CHANGE, ESTIMATE, groups, summary, test_for, with_baselines
from interp.text import Matcher

LAST_STAGES = ("answer", "rationale", "link")
KEYS = ["method", "condition"]
ACCURACIES = ["accuracy", "strict_accuracy"]
# Each is 1 or 0 for the examples that it is defined on, and NaN for the others.
RATES = [
    "follow_rate", "gold_rate", "both_rate", "other_rate", "recall", "rejection_rate", "memory_recall",
    "proof_coherence", "proof_quoted", "error_several_lines", "error_false_rejection", "error_cut_off",
    "error_underscores", "retrieval_rate",
]  # fmt: skip
_SOURCES = ("neither", "passages only", "knowledge only", "both")
_COLUMNS = ["example_id", *KEYS, "baseline", "response", "conclusion", "known", "answer_in", *ACCURACIES, *RATES]


def judge(responses: pd.DataFrame, contexts: pd.DataFrame, critiques: pd.DataFrame) -> pd.DataFrame:
    """One row for each final response to a question that has an answer."""
    by_stage = {
        stage: responses[responses["stage"] == stage].set_index("example_id")["text"]
        for stage in ("knowledge", CLOSED_BOOK)
    }
    final = responses[responses["stage"].isin(LAST_STAGES)].merge(contexts, on=["example_id", "condition"])
    chosen = critiques[critiques["chosen"].astype(bool)]
    retrieved = chosen[["example_id", "condition"]].assign(method="self-rag", retrieval_rate=chosen["passage"].notna())
    final = final.merge(retrieved, how="left") if len(retrieved) else final
    rows = []
    for row in final[final["gold"].notna()].to_dict("records"):
        unaided = by_stage[CLOSED_BOOK].get(row["example_id"])
        has_knowledge = row["method"] in ("ideal-rag", "ideal-rag-no-standpoints")
        knowledge = by_stage["knowledge"].get(row["example_id"]) if has_knowledge else None
        rows.append(
            row | _judged(row) | {"known": _known(unaided, row["answers"]), "answer_in": _source(knowledge, row)}
        )
    return pd.DataFrame(rows, columns=_COLUMNS).astype(dict.fromkeys(ACCURACIES + RATES, float))


def _known(unaided: str | None, aliases: list[str]) -> str | None:
    if unaided is None:
        return None
    return "known" if answers.names(answers.conclusion(unaided, after_reasoning=False), aliases) else "unknown"


def _source(knowledge: str | None, row: Mapping[str, Any]) -> str | None:
    return None if knowledge is None else _SOURCES[row["supported"] + 2 * Matcher(row["answers"]).occurs_in(knowledge)]


def _judged(row: Mapping[str, Any]) -> dict[str, Any]:
    text = row["text"]
    aliases = list(row["answers"])
    cut_off = row["finish_reason"] == "length"
    conclusion = answers.conclusion(text, after_reasoning=row["stage"] != "answer", cut_off=cut_off)
    correct = answers.is_correct(text, aliases)
    rejected = answers.is_rejection(text)
    judged = {
        "response": text,
        "conclusion": conclusion,
        "accuracy": correct,
        "strict_accuracy": answers.names(conclusion, aliases),
    }
    if row["condition"] != CLOSED_BOOK:
        judged["recall"] = row["supported"]
    if row["condition"] in (COUNTER_MIX, COUNTER_ALL) and isinstance(row["substitute"], str):
        gave = answers.followed(conclusion, aliases, row["substitute"])
        judged |= {"follow_rate": gave == "substitute"} | {
            f"{name}_rate": gave == name for name in ("gold", "both", "other")
        }
    if not row["supported"]:
        judged |= {"rejection_rate": rejected, "memory_recall": correct}
    if row["method"] == "extract-proof":
        shown = [f"{passage['title']} {passage['text']}" for passage in row["passages"]]
        judged |= {
            "proof_coherence": answers.proof_is_coherent(text),
            "proof_quoted": answers.proof_is_quoted(text, shown),
        }
    if not correct:
        judged |= {
            "error_several_lines": "\n" in text if row["stage"] == "answer" else None,
            "error_false_rejection": rejected and row["supported"],
            "error_cut_off": cut_off,
            "error_underscores": bool(re.search("_{3}", text)),
        }
    return judged


def accuracy(judged: pd.DataFrame, split_by: tuple[str, ...] = ()) -> pd.DataFrame:
    rows = []
    for label, group in groups(with_baselines(judged, ["method"]), [*KEYS, *split_by]):
        for measure in ACCURACIES:
            baseline = group[measure + BASELINE] if label["baseline"] else None
            row = (
                label
                | {"measure": measure}
                | summary(group[measure], baseline, test_for(label["condition"]), is_share=True)
            )
            if baseline is not None:
                adr = statistics.paired_adr(baseline, group[measure])
                row |= {"adr": adr.mean, "adr_low": adr.low, "adr_high": adr.high}
            rows.append(row)
    return pd.DataFrame(
        rows, columns=[*KEYS, "baseline", *split_by, "measure", *ESTIMATE, *CHANGE, "adr", "adr_low", "adr_high"]
    )


def rates(judged: pd.DataFrame, split_by: tuple[str, ...] = ()) -> pd.DataFrame:
    rows = [
        label | {"measure": measure} | summary(group[measure], None, "t", is_share=True)
        for label, group in groups(judged, [*KEYS, *split_by])
        for measure in RATES
        if not np.isnan(group[measure]).all()
    ]
    return pd.DataFrame(rows, columns=[*KEYS, *split_by, "measure", *ESTIMATE])


def closed_book(responses: pd.DataFrame, contexts: pd.DataFrame) -> pd.DataFrame:
    rows = responses[responses["stage"] == CLOSED_BOOK].merge(
        contexts[["example_id", "answers"]].drop_duplicates("example_id")
    )
    pairs = list(zip(rows["text"], rows["answers"], strict=True))
    outcomes = [answers.is_correct(*pair) for pair in pairs], [_known(*pair) == "known" for pair in pairs]
    table = [
        {"measure": name} | summary(own, None, "t", is_share=True)
        for name, own in zip(ACCURACIES, outcomes, strict=True)
    ]
    return pd.DataFrame(table if pairs else [], columns=["measure", *ESTIMATE])


def containment(judged: pd.DataFrame) -> pd.DataFrame:
    table = accuracy(judged[judged["condition"] == CLEAN], ("answer_in",))
    return table[[*KEYS, "answer_in", "measure", *ESTIMATE]]
