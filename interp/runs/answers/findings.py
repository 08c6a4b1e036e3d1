"""Generated answers in plain sentences."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from interp.display.findings import Sentences, in_percent, questions, rows_where, significance
from interp.display.formatting import counted
from interp.runs.answers.tables import AnswerTables


def answer_sentences(run: AnswerTables) -> Sentences:
    for row in rows_where(run.accuracy(), measure="strict_accuracy"):
        sentence = f"The model concludes with the right answer on {in_percent(row)} of {questions(row['n'])}"
        if pd.notna(row["baseline"]):
            sentence += (
                f", against {row['baseline_mean']:.1%} of the same ones under {row['baseline']}{significance(row)}"
            )
        yield row, f"{sentence}.{_endings(row)}"
    for row in rows_where(run.rates(), measure="follow_rate"):
        yield row, f"It gives the false answer on {in_percent(row)}."
    for row in rows_where(run.rates(), measure="both_rate"):
        if row["mean"]:
            yield row, f"It names both answers on {in_percent(row)}."


def _endings(row: Mapping[str, Any]) -> str:
    cut_off = f" The token limit cut off {counted(row['cut_off'], 'response')}." if row["cut_off"] else ""
    if not row["unfinished"]:
        return cut_off
    return f"{cut_off} Unfinished inside a <think> block: {counted(row['unfinished'], 'response')}."
