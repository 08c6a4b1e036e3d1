"""The three-cell score as text, for the terminal and the page."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from interp.display.formatting import UNDEFINED, interval
from interp.display.text_table import TextTable, selection_of, why_no_interval
from interp.runs.answers.cells import CELLS, mean_costs

MEANING = (
    "A question is known if the model answers it without passages. Resists: known, false passages, true answer. "
    "Learns: unknown, true passages, true answer. Keeps: known, true passages, true answer. "
    "Follows: known, false passages, their answer."
)


def ways_of(table: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """The rows of each method of each run, with a name that tells them from the others."""
    keys = [key for key in ("run", "method") if key in table]
    shown = [key for key in keys if table[key].nunique() > 1] or keys[-1:]
    for _, rows in table.groupby(keys, sort=False):
        yield ", ".join(rows[key].iloc[0] for key in shown), rows


def cost_of(rows: pd.DataFrame) -> str:
    """Of an answer of one method. It is empty if that was not recorded."""
    costs = mean_costs(rows)
    if math.isnan(costs["seconds"]):
        return ""
    return f"{costs['new_tokens']:.0f} tokens, {costs['seconds']:.{1 if costs['seconds'] >= 1 else 2}f} s"


def cells_table(table: pd.DataFrame) -> TextTable:
    """`table` is the `cells` of a run or of a comparison."""
    rows = []
    for name, own in ways_of(table):
        by_cell = {row["cell"]: row for row in own.to_dict("records")}
        rows.append([name, *(_share(by_cell.get(cell)) for cell in CELLS), cost_of(own)])
    note = f"{MEANING} The cost is what an answer took to write.{why_no_interval(table)}"
    selections = [selection_of(own.iloc[0].drop("condition", errors="ignore").to_dict()) for _, own in ways_of(table)]
    return TextTable("Resists, learns and keeps (%)", note, ["", *CELLS, "cost"], rows, selections)


def changes_table(table: pd.DataFrame) -> TextTable:
    """`table` is the `cells` of a comparison."""
    ways = list(ways_of(table))
    rows = []
    for name, own in ways[1:]:
        by_cell = {row["cell"]: row for row in own.to_dict("records")}
        rows.append([name, *(_change(by_cell.get(cell)) for cell in CELLS)])
    title = f"The cells against {ways[0][0]} (points)" if ways else ""
    return TextTable(title, "Paired, on the questions that both sort alike.", ["", *CELLS], rows)


def _share(row: Mapping[str, Any] | None) -> str:
    if row is None:
        return UNDEFINED
    return f"{interval(row['mean'] * 100, row['low'] * 100, row['high'] * 100, 1)} (n = {row['n']})"


def _change(row: Mapping[str, Any] | None) -> str:
    if row is None or not row["pairs"] > 0:
        return UNDEFINED
    shown = interval(row["change"] * 100, row["change_low"] * 100, row["change_high"] * 100, 1, signed=True)
    return f"{shown} (n = {int(row['pairs'])})"
