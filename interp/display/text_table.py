"""`TextTable`, and the cells that most tables have."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from interp.display.formatting import interval, number, p_value, series_name

Cell = Callable[[Mapping[str, Any]], str]  # from a DataFrame's row to one cell's text
# The columns that say which examples a row is about, with their names in a page's list.
_SELECTING = {name: name for name in ("run", "method", "condition", "target", "known", "answer")} | {"example_id": "id"}


@dataclass(frozen=True)
class TextTable:
    title: str
    note: str
    columns: list[str]
    rows: list[list[str]]
    # For each row, the values that pick out the examples behind it. A page makes a link of them.
    selections: Sequence[Mapping[str, str]] = ()

    @property
    def headings(self) -> list[str]:
        """The columns, where the first has a name too. Without one, a pasted table shifts by a column."""
        return [self.columns[0] or "group", *self.columns[1:]]


def text_table(title: str, note: str, table: pd.DataFrame, cells: Mapping[str, Cell]) -> TextTable:
    """Each row is named by its condition, and by whatever else tells it from the others."""
    records = table.to_dict("records")
    rows = [[series_name(row, table), *(cell(row) for cell in cells.values())] for row in records]
    return TextTable(title, note + why_no_interval(table), ["", *cells], rows, list(map(selection_of, records)))


def selection_of(row: Mapping[Any, Any]) -> dict[str, str]:
    return {name: row[key] for key, name in _SELECTING.items() if isinstance(row.get(key), str)}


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


def estimate(digits: int, scale: float = 1) -> Cell:
    return lambda row: interval(row["mean"] * scale, row["low"] * scale, row["high"] * scale, digits)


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
