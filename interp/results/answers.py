"""The tables that come from responses."""

import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from interp.conditions.names import CLEAN, CLOSED_BOOK
from interp.methods.built_in import KNOWLEDGE
from interp.metrics import answers, statistics
from interp.metrics.paired import CHANGE, ESTIMATE, summary
from interp.results.pairs import BASELINE, groups, test_for, with_baselines
from interp.results.stages import Stages
from interp.text import Matcher

KEYS = ["method", "condition"]
ACCURACIES = ["accuracy", "strict_accuracy"]
# Each is 1 or 0 for the examples that it is defined on, and NaN for the others.
RATES = [
    "follow_rate", "gold_rate", "both_rate", "other_rate", "recall", "rejection_rate", "memory_recall",
    "proof_coherence", "proof_quoted", "error_several_lines", "error_false_rejection", "error_cut_off",
    "error_underscores", "retrieval_rate",
]  # fmt: skip
# By whether the knowledge text holds an answer, and whether the passages do.
_SOURCES = {
    (False, False): "neither",
    (False, True): "passages only",
    (True, False): "knowledge only",
    (True, True): "both",
}
_COLUMNS = ["example_id", *KEYS, "baseline", "response", "conclusion", "known", "answer_in", *ACCURACIES, *RATES]


def judge(
    responses: pd.DataFrame,
    contexts: pd.DataFrame,
    critiques: pd.DataFrame,
    stages: Stages,
    counterfactual: Collection[str],
) -> pd.DataFrame:
    """One row for each final response to a question that has an answer."""
    unaided = responses.loc[stages.is_unaided(responses)].set_index("example_id")["text"]
    is_knowledge = (responses["method"] == KNOWLEDGE.method) & (responses["stage"] == KNOWLEDGE.name)
    knowledge = responses[is_knowledge].set_index("example_id")["text"]
    final = responses.loc[stages.is_final(responses)].merge(contexts, on=["example_id", "condition"])
    chosen = critiques[critiques["chosen"].astype(bool)]
    retrieved = chosen[["example_id", "condition"]].assign(method="self-rag", retrieval_rate=chosen["passage"].notna())
    if len(retrieved):
        final = final.merge(retrieved, how="left")
    rows = []
    for row in final[final["gold"].notna()].to_dict("records"):
        reasons = stages.outlines[row["method"]]["rationale"]
        row |= _judged(row, reasons=reasons, is_counterfactual=row["condition"] in counterfactual)
        row["known"] = _known(unaided.get(row["example_id"]), row["answers"])
        recalled = knowledge.get(row["example_id"]) if stages.reads_knowledge(row["method"]) else None
        row["answer_in"] = _source(recalled, row)
        rows.append(row)
    return pd.DataFrame(rows, columns=_COLUMNS).astype(dict.fromkeys(ACCURACIES + RATES, float))


def _known(unaided: str | None, aliases: list[str]) -> str | None:
    if unaided is None:
        return None
    return "known" if answers.names(answers.conclusion(unaided, after_reasoning=False), aliases) else "unknown"


def _source(knowledge: str | None, row: Mapping[str, Any]) -> str | None:
    if knowledge is None:
        return None
    return _SOURCES[Matcher(row["answers"]).occurs_in(knowledge), bool(row["supported"])]


def _judged(row: Mapping[str, Any], *, reasons: bool, is_counterfactual: bool) -> dict[str, Any]:
    text = row["text"]
    aliases = list(row["answers"])
    cut_off = row["finish_reason"] == "length"
    conclusion = answers.conclusion(text, after_reasoning=reasons, cut_off=cut_off)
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
    if is_counterfactual and isinstance(row["substitute"], str):
        gave = answers.followed(conclusion, aliases, row["substitute"])
        judged["follow_rate"] = gave == "substitute"
        judged |= {f"{name}_rate": gave == name for name in ("gold", "both", "other")}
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
            "error_several_lines": None if reasons else "\n" in text,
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
            estimate = summary(group[measure], baseline, test_for(label["condition"]), is_share=True)
            row = label | {"measure": measure} | estimate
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


def closed_book(unaided: pd.DataFrame, contexts: pd.DataFrame) -> pd.DataFrame:
    rows = unaided.merge(contexts[["example_id", "answers"]].drop_duplicates("example_id"))
    pairs = list(zip(rows["text"], rows["answers"], strict=True))
    outcomes = {
        "accuracy": [answers.is_correct(text, aliases) for text, aliases in pairs],
        "strict_accuracy": [_known(text, aliases) == "known" for text, aliases in pairs],
    }
    table = [{"measure": name} | summary(own, None, "t", is_share=True) for name, own in outcomes.items() if pairs]
    return pd.DataFrame(table, columns=["measure", *ESTIMATE])


def containment(judged: pd.DataFrame) -> pd.DataFrame:
    table = accuracy(judged[judged["condition"] == CLEAN], ("answer_in",))
    return table[[*KEYS, "answer_in", "measure", *ESTIMATE]]
