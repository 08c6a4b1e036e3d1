"""`TextTable`, and the cells that most tables have."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from interp.views.formatting import interval, p_value, series_name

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
    return TextTable(title, note, ["", *cells], rows)


def column(name: str) -> Cell:
    return lambda row: str(row[name])


count = column("n")


def estimate(digits: int) -> Cell:
    return lambda row: interval(row["mean"], row["low"], row["high"], digits)


def change(digits: int, prefix: str = "") -> Cell:
    return lambda row: interval(
        row[f"{prefix}change"], row[f"{prefix}change_low"], row[f"{prefix}change_high"], digits, signed=True
    )


def tested(row: Mapping[str, Any]) -> str:
    return p_value(row["p"])


def holm_tested(row: Mapping[str, Any]) -> str:
    return p_value(row["p_holm"])
