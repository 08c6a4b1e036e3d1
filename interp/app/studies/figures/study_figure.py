"""One table of a study, with its figure and caption."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from interp.display.formatting import interval
from interp.display.text_table import TextTable
from interp.runs.results.judging import ENDINGS

MEASURED = "measured"
PUBLISHED = "published"


def named(label: str, value: Any) -> str:
    """A label's value, as it reads on its own."""
    if isinstance(value, str):
        return f"trained on {value}" if label == "trained_on" else value
    return {"top_k": f"k = {value:g}", "added": f"{value:g} added"}.get(label, f"{label} {value:g}")


@dataclass(frozen=True, eq=False)
class StudyFigure:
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
        return f"StudyFigure({self.name!r}: {self.title})"

    def _repr_mimebundle_(self, **options: Any) -> Any:
        return self.figure._repr_mimebundle_(**options)

    def untitled_figure(self) -> go.Figure:
        """For a page, which has the title above it already."""
        return go.Figure(self.figure).update_layout(title={"text": " "})

    def text_table(self) -> TextTable:
        """Lay the table out as a paper prints it.

        Returns:
            Its title, note, headings and rows, all as text.
        """
        columns = list(dict.fromkeys(self.table[self.across]))
        lines = self.table.groupby(list(self.rows), sort=False, dropna=False)
        has_one_n = bool((lines["n"].nunique() <= 1).all())  # in each line, where it then gets a column
        rows = []
        for labels, line in lines:
            row = list(map(str, labels))
            if has_one_n:
                row.append(next((str(int(n)) for n in line["n"].dropna()), ""))
            cells = {cell[self.across]: self._cell(cell, with_n=not has_one_n) for cell in line.to_dict("records")}
            rows.append(row + [cells.get(column, "") for column in columns])
        headings = [name.replace("_", " ") for name in self.rows]
        if has_one_n:
            headings.append("n")
        return TextTable(self.title, self.caption, [*headings, *(named(self.across, value) for value in columns)], rows)

    def _cell(self, row: dict[str, Any], *, with_n: bool) -> str:
        if row["source"] == PUBLISHED:
            shown = f"{row['mean']:g}"
        else:
            shown = interval(row["mean"], row["low"], row["high"], self.digits)
        if row.get("significant") is True:
            shown += "*"
        counts = [f"n = {int(row['n'])}"] if with_n and pd.notna(row["n"]) else []
        counts += [f"{int(row[name])} {name.replace('_', ' ')}" for name in ENDINGS if row.get(name, 0) > 0]
        return f"{shown} ({', '.join(counts)})" if counts else shown
