"""One table of a study, with its figure and caption."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from interp.views.formatting import interval
from interp.views.tables.probes import TextTable

MEASURED = "measured"
PUBLISHED = "published"


def named(label: str, value: Any) -> str:
    """A label's value, as it reads on its own."""
    if isinstance(value, str):
        return f"trained on {value}" if label == "trained_on" else value
    return {"top_k": "k = {:g}", "added": "{:g} added"}.get(label, label + " {:g}").format(value)


@dataclass(frozen=True, eq=False)
class Exhibit:
    """`table` has one estimate in each row: its labels, then `n`, `mean`, `low` and `high` in the figure's unit."""

    name: str
    title: str
    caption: str
    table: pd.DataFrame
    figure: go.Figure
    rows: Sequence[str]  # the labels down the side of the printed table
    across: str  # and the one along its top
    digits: int

    def __repr__(self) -> str:
        return f"Exhibit({self.name!r}: {self.title})"

    def _repr_mimebundle_(self, **options: Any) -> Any:
        return self.figure._repr_mimebundle_(**options)

    def sheet(self) -> TextTable:
        columns = list(dict.fromkeys(self.table[self.across]))
        lines = self.table.groupby(list(self.rows), sort=False, dropna=False)
        shared_n = bool((lines["n"].nunique() <= 1).all())
        rows = []
        for labels, line in lines:
            cells = {row[self.across]: self._cell(row, not shared_n) for row in line.to_dict("records")}
            counts = [str(int(n)) for n in line["n"].dropna()[:1]] or [""]
            rows.append([*map(str, labels), *counts * shared_n, *(cells.get(column, "") for column in columns)])
        headings = [name.replace("_", " ") for name in self.rows] + ["n"] * shared_n
        return TextTable(self.title, self.caption, [*headings, *(named(self.across, value) for value in columns)], rows)

    def _cell(self, row: dict[str, Any], with_n: bool) -> str:
        shown = interval(row["mean"], row["low"], row["high"], self.digits) + "*" * (row.get("significant") is True)
        shown = f"{row['mean']:g}" if row["source"] == PUBLISHED else shown
        return f"{shown} (n = {int(row['n'])})" if with_n and pd.notna(row["n"]) else shown
