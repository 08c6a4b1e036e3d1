"""Numbers and labels as people read them, for the terminal and the page alike."""

import math
from collections.abc import Mapping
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


def number(value: float, digits: int, *, signed: bool = False) -> str:
    return UNDEFINED if math.isnan(value) else f"{value:{'+' if signed else ''}.{digits}f}"


def interval(centre: float, low: float, high: float, digits: int, *, signed: bool = False) -> str:
    shown = number(centre, digits, signed=signed)
    return shown if math.isnan(low) else f"{shown} [{low:.{digits}f}, {high:.{digits}f}]"


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else number(p, 3)


def series_name(row: Mapping[str, Any], table: pd.DataFrame) -> str:
    """A row's condition, with whatever else tells it from the table's other rows."""
    parts = [row["run"]] if "run" in table else []
    parts += [row["method"]] if table["method"].nunique() > 1 or "versus" in table else []
    parts.append(row["condition"])
    if "target" in table and set(table["target"]) != {"gold"}:
        parts.append(f"target {row['target']}")
    return ", ".join(parts + [row[split] for split in ("answer", "known") if split in table])
