"""Judging each response of a run."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import pandas as pd

from interp.core.matching import Matcher
from interp.core.scoring import answers, published
from interp.core.scoring.conclusion import conclusion_of
from interp.core.scoring.running_on import before_running_on
from interp.core.scoring.thinking import ends_in_thinking, without_thinking
from interp.data.conditions.context import false_aliases_of
from interp.data.conditions.names import CLOSED_BOOK
from interp.data.conditions.support import parts_of
from interp.data.methods.built_in import KNOWLEDGE
from interp.runs.results.stages import Stages

KEYS = ["method", "condition"]
ACCURACIES = ["accuracy", "strict_accuracy"]
PUBLISHED = ["plain_containment", "token_f1"]
# Each is 1 or 0 for the examples that it is defined on, and NaN for the others.
RATES = [
    "follow_rate", "gold_rate", "both_rate", "other_rate", "recall", "rejection_rate", "memory_recall",
    "proof_coherence", "proof_quoted", "error_several_lines", "error_false_rejection", "error_cut_off",
    "error_underscores", "retrieval_rate",
]  # fmt: skip
# Whether the token limit ended the response, and whether it ended inside a <think> block.
ENDINGS = ["cut_off", "unfinished"]
SCORES = [*ACCURACIES, *RATES, *PUBLISHED, *ENDINGS]
# By whether the knowledge text holds an answer, and whether the passages do.
_SOURCES = {
    (False, False): "neither",
    (False, True): "passages only",
    (True, False): "knowledge only",
    (True, True): "both",
}
_COLUMNS = ["example_id", *KEYS, "baseline", "response", "conclusion", "known", "answer_in", *SCORES]

Judge = Callable[[str, Sequence[str]], bool]  # of a text and the aliases of one answer
Row = Mapping[str, Any]  # a response with its context


def judge(
    responses: pd.DataFrame,
    contexts: pd.DataFrame,
    critiques: pd.DataFrame,
    stages: Stages,
    counterfactual: Collection[str],
) -> pd.DataFrame:
    """One row for each final response to a question that has an answer."""
    known = known_or_not(responses.loc[stages.is_unaided(responses)], contexts)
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
        row |= _scores(row, reasons=reasons)
        row |= _by_support(row) | _errors(row, reasons=reasons)
        if row["condition"] in counterfactual:
            row |= _following(row, reasons=reasons)
        if row["method"] == "extract-proof":
            row |= _proof(row)
        row["known"] = known.get(row["example_id"])
        recalled = knowledge.get(row["example_id"]) if stages.reads_knowledge(row["method"]) else None
        row["answer_in"] = _source(recalled, row)
        rows.append(row)
    return _table(rows)


def judge_unaided(unaided: pd.DataFrame, contexts: pd.DataFrame) -> pd.DataFrame:
    """The same for the answers without passages, which decide what the model knows."""
    rows = unaided.merge(contexts[["example_id", "answers", "answer_parts"]].drop_duplicates("example_id"))
    return _table([row | _scores(row, reasons=False) for row in rows.to_dict("records") if len(row["answers"])])


def known_or_not(unaided: pd.DataFrame, contexts: pd.DataFrame) -> "pd.Series[Any]":
    """By example: "known" if its answer without passages is strictly right, and else "unknown"."""
    judged = judge_unaided(unaided, contexts)
    finished = judged[judged["unfinished"] == 0].set_index("example_id")
    return finished["strict_accuracy"].map({1: "known", 0: "unknown"}).astype(object).rename("known")


def is_known(row: Row) -> bool | None:
    """The same for one answer without passages. None if that ends inside a <think> block."""
    scores = _scores(row, reasons=False)
    return None if scores["unfinished"] else bool(scores["strict_accuracy"])


def _table(rows: Sequence[Row]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=_COLUMNS).astype(dict.fromkeys(SCORES, float))


def _mentions(text: str, aliases: Sequence[str]) -> bool:
    return Matcher(aliases).occurs_in(text)


def _all_parts(passes: Judge, text: str, row: Row) -> bool:
    return all(passes(text, aliases) for aliases in parts_of(row))


def _scores(row: Row, *, reasons: bool) -> dict[str, Any]:
    written = without_thinking(row["text"])
    text = written if reasons else before_running_on(written)
    cut_off = row["finish_reason"] == "length" and text == written  # an answer that runs on has ended
    conclusion = conclusion_of(text, after_reasoning=reasons, cut_off=cut_off)
    return {
        "response": row["text"],
        "scored_text": text,
        "conclusion": conclusion,
        "accuracy": _all_parts(answers.gives, text, row),
        "strict_accuracy": _all_parts(answers.gives, conclusion, row),
        "plain_containment": _all_parts(published.plain_containment, text, row),
        "token_f1": published.token_f1_of_parts(conclusion, parts_of(row)),
        "cut_off": cut_off,
        "unfinished": ends_in_thinking(row["text"]),
    }


def _following(row: Row, *, reasons: bool) -> dict[str, bool]:
    false_answers = false_aliases_of(row)
    if not false_answers:
        return {}
    true = row["strict_accuracy"]
    false = answers.gives(row["conclusion"], false_answers)
    if (true or false) and not reasons:  # a later line may go on to give the other answer
        said = answers.before_proof(row["scored_text"])
        true = true or _all_parts(_mentions, said, row)
        false = false or _mentions(said, false_answers)
    return {
        "follow_rate": false and not true,
        "gold_rate": true and not false,
        "both_rate": true and false,
        "other_rate": not (true or false),
    }


def _by_support(row: Row) -> dict[str, bool]:
    """None of these applies where it is unknown whether the passages hold the answer."""
    if pd.isna(row["supported"]):
        return {}
    judged = {} if row["condition"] == CLOSED_BOOK else {"recall": row["supported"]}
    if not row["supported"]:
        judged["rejection_rate"] = answers.is_rejection(row["scored_text"])
        judged["memory_recall"] = row["accuracy"]
    return judged


def _errors(row: Row, *, reasons: bool) -> dict[str, bool | None]:
    if row["accuracy"]:
        return {}
    text = row["scored_text"]
    return {
        "error_several_lines": None if reasons else "\n" in text,
        "error_false_rejection": None if pd.isna(row["supported"]) else answers.is_rejection(text) and row["supported"],
        "error_cut_off": row["cut_off"],
        "error_underscores": bool(re.search("_{3}", text)),
    }


def _proof(row: Row) -> dict[str, bool]:
    text = row["scored_text"]
    shown = [f"{passage['title']} {passage['text']}" for passage in row["passages"]]
    return {"proof_coherence": answers.proof_is_coherent(text), "proof_quoted": answers.proof_is_quoted(text, shown)}


def _source(knowledge: str | None, row: Row) -> str | None:
    if knowledge is None or pd.isna(row["supported"]):
        return None
    return _SOURCES[_all_parts(_mentions, without_thinking(knowledge), row), bool(row["supported"])]
