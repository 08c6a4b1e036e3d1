"""Numbers and labels as people read them, for the terminal and the page alike."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

UNDEFINED = "–"
MEASURES = {
    "accuracy": "accuracy",
    "strict_accuracy": "strict accuracy",
    "follow_rate": "follow rate",
    "recall": "recall",
    "rejection_rate": "rejection",
    "memory_recall": "memory recall",
    "proof_coherence": "answer is in its proof",
    "proof_quoted": "proof is in a passage",
    "error_several_lines": "several lines",
    "error_false_rejection": "NO-RES despite support",
    "error_cut_off": "cut off",
    "error_underscores": "underscores",
}
TOKEN_GROUPS = {"all": "all tokens", "first": "first token", "later": "later tokens"}
_AXIS_TITLES = {
    "top_k": "Passages (k)",
    "added": "Passages added",
    "answer_in": "The answer occurs in",
    "passage_number": "Passage",
}
_MOST_DIGITS = 12


def digits_for(*columns: Iterable[float]) -> int:
    """Enough decimals for three figures of the largest value of each column."""
    largest = [max((abs(value) for value in values if not math.isnan(value)), default=0) for values in columns]
    needed = [2 - math.floor(math.log10(value)) for value in largest if value]
    return min(max([0, *needed]), _MOST_DIGITS)


def capitalised(words: str) -> str:
    return words[:1].upper() + words[1:]


def axis_title(column: str) -> str:
    return _AXIS_TITLES.get(column, capitalised(column.replace("_", " ")))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def layer_range(layers: Sequence[int]) -> str:
    """Of layers that follow one another."""
    return f"layers {layers[0]} to {layers[-1]}" if len(layers) > 1 else f"layer {layers[0]}"


def number(value: float, digits: int, *, signed: bool = False) -> str:
    return UNDEFINED if math.isnan(value) else f"{value:{'+' if signed else ''}.{digits}f}"


def interval(centre: float, low: float, high: float, digits: int, *, signed: bool = False) -> str:
    shown = number(centre, digits, signed=signed)
    return shown if math.isnan(low) else f"{shown} [{low:.{digits}f}, {high:.{digits}f}]"


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else number(p, 3)


def cut_off_note(table: pd.DataFrame) -> str:
    """The end of a figure's caption, for a table of accuracies."""
    if "cut_off" not in table or not table["cut_off"].any():
        return ""
    return f" Up to {(table['cut_off'] / table['n']).max():.0%} of a group's responses were cut off."


def series_name(row: Mapping[str, Any], table: pd.DataFrame) -> str:
    """A row's condition, with whatever else tells it from the table's other rows."""
    parts = [row["run"]] if "run" in table else []
    if table["method"].nunique() > 1 or "versus" in table:
        parts.append(row["method"])
    parts.append(row["condition"])
    if "target" in table and set(table["target"]) not in ({"gold"}, {"decision"}):
        parts.append(f"target {row['target']}")
    if "token_group" in table and "facts" not in table:
        parts.append(TOKEN_GROUPS[row["token_group"]])
    return ", ".join(parts + [row[split] for split in ("answer", "known") if split in table])


def stored_interval(row: Mapping[str, Any], names: tuple[str, str, str], digits: int, *, signed: bool = False) -> str:
    """A manifest has null for what is undefined."""
    centre, low, high = (math.nan if row[name] is None else row[name] for name in names)
    return interval(centre, low, high, digits, signed=signed)
