"""The summary tables of responses as text, for the terminal and the page."""

import math
from collections.abc import Mapping
from typing import Any, Protocol

import pandas as pd

from interp.display.formatting import interval
from interp.display.text_table import Cell, TextTable, count, cut_off, cut_off_on_both_sides, tested, text_table
from interp.runs.answers.cell_text import cells_table
from interp.runs.answers.tables import AnswerTables
from interp.runs.results.judging import PUBLISHED

_ACCURACIES = {
    "accuracy": "accuracy",
    "strict_accuracy": "strict",
    "plain_containment": "plain containment",
    "token_f1": "token F1",
}
_RATES = {
    "follow_rate": "gives the substitute",
    "gold_rate": "gives the true answer",
    "both_rate": "gives both",
    "other_rate": "gives neither",
    "retrieval_rate": "reads the passages",
    "rejection_rate": "unsupported: NO-RES",
    "memory_recall": "unsupported: right",
    "proof_coherence": "answer is in its proof",
    "proof_quoted": "proof is in a passage",
    "error_several_lines": "wrong: several lines",
    "error_false_rejection": "wrong: NO-RES, supported",
    "error_cut_off": "wrong: cut off",
    "error_underscores": "wrong: underscores",
}


class _HasAccuracy(Protocol):
    """A run, or several side by side."""

    def accuracy(self, by: str | None = None) -> pd.DataFrame: ...


def _percent(prefix: str, scale: float = 100, *, signed: bool = False) -> Cell:
    low = "low" if prefix == "mean" else f"{prefix}_low"
    high = "high" if prefix == "mean" else f"{prefix}_high"
    return lambda row: interval(row[prefix] * scale, row[low] * scale, row[high] * scale, 1, signed=signed)


def _measure(row: Mapping[str, Any]) -> str:
    return _ACCURACIES[row.get("measure", row.get("score"))]


_OF_ACCURACY: dict[str, Cell] = {
    "measure": _measure,
    "n": count,
    "cut off": cut_off,
    "%": _percent("mean"),
    "before": lambda row: interval(row["baseline_mean"] * 100, math.nan, math.nan, 1),
    "ADR": _percent("adr", 1),
    "p": tested,
}


def accuracy_table(run: _HasAccuracy, by: str | None = None) -> TextTable:
    return text_table(
        "Accuracy (%), by whether the model knows the answer closed-book" if by else "Accuracy (%)",
        "Accuracy finds an answer anywhere in the response; strict, only in its conclusion. "
        "`cut off` counts the responses that the token limit ended, right ones too. "
        "`before` is the baseline on the same questions, and ADR the share of it that is lost.",
        run.accuracy(by),
        _OF_ACCURACY,
    )


def strict_accuracy_table(run: AnswerTables) -> TextTable:
    return text_table(
        "Strict accuracy (%)",
        "The answer must stand in the conclusion. ADR is the share of the baseline's accuracy that is lost.",
        run.accuracy().query("measure == 'strict_accuracy'"),
        {name: cell for name, cell in _OF_ACCURACY.items() if name != "measure"},
    )


def published_table(run: AnswerTables) -> TextTable:
    return text_table(
        "As published tables score it (%)",
        "Plain containment finds an answer even inside a word or a number. Token F1 is that of the conclusion.",
        run.accuracy(measures=PUBLISHED),
        _OF_ACCURACY,
    )


def rates_table(run: AnswerTables, by: str | None = None) -> TextTable:
    table = run.rates(by)
    # Rates that are 0 throughout are left to the DataFrame, but for the ones that a reader looks for.
    shown = table.groupby("measure")["mean"].transform("any").astype(bool) | table["measure"].isin(
        ["follow_rate", "retrieval_rate", "memory_recall"]
    )
    shown |= table["method"].isin(["extract", "extract-proof"]) & table["measure"].str.match("rejection|proof")
    return text_table(
        "What the responses do (%), by whether the model knows the answer" if by else "What the responses do (%)",
        "n counts the responses that each measure applies to. Measures that are 0 throughout are left out.",
        table[shown & table["measure"].isin(_RATES)],
        {"measure": lambda row: _RATES[row["measure"]], "n": count, "%": _percent("mean")},
    )


def containment_table(run: AnswerTables) -> TextTable:
    return text_table(
        "Containment (%)",
        "Clean accuracy, by where an answer occurs: in the knowledge text, in the passages, in both or in neither.",
        run.containment(),
        {
            "method": lambda row: row["method"],
            "answer in": lambda row: row["answer_in"],
            "measure": _measure,
            "n": count,
            "cut off": cut_off,
            "%": _percent("mean"),
        },
    )


def method_table(run: AnswerTables) -> TextTable:
    table = pd.concat([run._compare_answers(score, "method") for score in ("accuracy", "strict_accuracy")])
    return text_table(
        "Accuracy between methods (points)",
        "On the questions that both have.",
        table.sort_values(["method", "condition"], kind="stable"),
        {
            "versus": lambda row: row["versus"],
            "measure": _measure,
            "n": count,
            "cut off": cut_off_on_both_sides,
            "difference": _percent("change", signed=True),
            "p": tested,
        },
    )


def all_tables(run: AnswerTables) -> list[TextTable]:
    return [
        accuracy_table(run),
        published_table(run),
        method_table(run),
        rates_table(run),
        accuracy_table(run, "known"),
        containment_table(run),
        cells_table(run.cells()),
    ]
