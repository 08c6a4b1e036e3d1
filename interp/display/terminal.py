"""Printing text, tables and JSON. Nothing that is printed is read as markup or as a control code."""

import json
import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from interp.core.text import printable
from interp.display.findings import Claim
from interp.display.formatting import counted
from interp.display.text_table import TextTable

_WIDTH_OF_A_FILE = 120
_ROWS_ON_A_SCREEN = 8


def console(*, stderr: bool = False) -> Console:
    made = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not made.is_terminal:
        made.width = max(made.width, _WIDTH_OF_A_FILE)
    return made


def text(content: str, style: str = "") -> Text:
    return Text(printable(content), style)


def print_json(value: Any) -> None:
    print(json.dumps(_finite(value), allow_nan=False))


def _finite(value: Any) -> Any:
    """JSON has no NaN: what is undefined becomes null."""
    if isinstance(value, pd.DataFrame):
        value = value.astype(object).where(value.notna(), None).to_dict("records")
    if isinstance(value, dict):
        return {key: _finite(inner) for key, inner in value.items()}
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, list):
        return [_finite(inner) for inner in value]
    return None if isinstance(value, float) and math.isnan(value) else value


def print_lines(out: Console, lines: Iterable[tuple[str, str]]) -> None:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_column(overflow="fold")
    for label, content in lines:
        grid.add_row(text(label), text(content))
    out.print(grid)


def print_table(out: Console, title: str, note: str, table: Table) -> None:
    out.print()
    out.print(text(title, "bold"))
    out.print(table)
    out.print(text(note, "dim"))


def plain_table() -> Table:
    return Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))


def print_text_table(out: Console, table: TextTable) -> None:
    if not table.rows:
        return
    widths = [max(map(len, column)) + 2 for column in zip(table.columns, *table.rows, strict=True)]
    # Where the table is too wide, and has labels in its second column, the first column's become headings.
    has_headings = sum(widths) - 2 > out.width and table.columns[1] != "n"
    first_column = 1 if has_headings else 0
    printed = plain_table()
    for column in table.columns[first_column:]:
        printed.add_column(text(column), justify="right" if printed.columns else "left", overflow="fold")
    for label, rows in groupby(table.rows, key=lambda row: row[0]):
        if has_headings:
            printed.add_row(text(label, "bold"))
        for index, row in enumerate(rows):
            cells = ["" if index else label, *row[1:]]
            printed.add_row(*map(text, cells[first_column:]))
    print_table(out, table.title, table.note, printed)


def print_short_table(out: Console, table: TextTable) -> None:
    """Its first rows, for a summary that fits a screen."""
    if (more := len(table.rows) - _ROWS_ON_A_SCREEN) > 0:
        note = f"{table.note} --details prints {counted(more, 'more row')}."
        table = replace(table, rows=table.rows[:_ROWS_ON_A_SCREEN], note=note)
    print_text_table(out, table)


def print_claims(out: Console, claims: Iterable[Claim]) -> None:
    for claim in claims:
        out.print()
        out.print(text(claim.lead, "bold"), text("".join(map(str, claim.evidence)).strip()))
