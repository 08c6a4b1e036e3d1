"""`TextTable`, and the cells that most tables have."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from interp.views.formatting import interval, number, p_value, series_name

Cell = Callable[[Mapping[str, Any]], str]  # from a DataFrame's row to one cell's text


@dataclass(frozen=True)
class TextTable:
    title: str
    note: str
    columns: list[str]
    rows: list[list[str]]


def text_table(title: str, note: str, table: pd.DataFrame, cells: Mapping[str, Cell]) -> TextTable:
    """Each row is named by its condition, and by whatever else tells it from the others."""
    rows = [[series_name(row, table), *(cell(row) for cell in cells.values())] for row in table.to_dict("records")]
    return TextTable(title, note + why_no_interval(table), ["", *cells], rows)


def why_no_interval(table: pd.DataFrame) -> str:
    """The end of a table's note."""
    notes = table["interval_note"].dropna() if "interval_note" in table else ()
    reasons = [reason for reason in dict.fromkeys(notes) if reason]
    return f" No interval is given where {', or where '.join(reasons)}." if reasons else ""


def cut_off(row: Mapping[str, Any], prefix: str = "") -> str:
    """How many responses the token limit ended, and how many of all end inside a `<think>` block."""
    if pd.isna(row[f"{prefix}cut_off"]):
        return ""
    unfinished = int(row[f"{prefix}unfinished"])
    return f"{int(row[f'{prefix}cut_off'])}" + (f" ({unfinished} unfinished)" if unfinished else "")


def cut_off_on_both_sides(row: Mapping[str, Any]) -> str:
    return f"{cut_off(row)} / {cut_off(row, 'versus_')}" if cut_off(row) else ""


def log_probability(side: str) -> Cell:
    """Of the gold answer or of the substitute, with its change."""

    def cell(row: Mapping[str, Any]) -> str:
        if pd.isna(row[f"{side}_logprob_change"]):
            return number(row[f"{side}_logprob"], 2)
        return f"{number(row[f'{side}_logprob'], 2)} ({number(row[f'{side}_logprob_change'], 2, signed=True)})"

    return cell


def column(name: str) -> Cell:
    return lambda row: str(row[name])


count = column("n")


def estimate(digits: int) -> Cell:
    return lambda row: interval(row["mean"], row["low"], row["high"], digits)


def named(name: str, digits: int, scale: float = 1) -> Cell:
    """A column with its `_low` and `_high`."""
    return lambda row: interval(row[name] * scale, row[f"{name}_low"] * scale, row[f"{name}_high"] * scale, digits)


def change(digits: int, prefix: str = "") -> Cell:
    return lambda row: interval(
        row[f"{prefix}change"], row[f"{prefix}change_low"], row[f"{prefix}change_high"], digits, signed=True
    )


def tested(row: Mapping[str, Any]) -> str:
    return p_value(row["p"])


def holm_tested(row: Mapping[str, Any]) -> str:
    return p_value(row["p_holm"])
