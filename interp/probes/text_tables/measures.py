"""The summaries of a user's measures as text."""

from collections.abc import Sequence

import pandas as pd

from interp.display.formatting import digits_for, number
from interp.display.text_table import TextTable, change, column, count, estimate, holm_tested, text_table
from interp.probes.measure_view import MeasureView
from interp.probes.tables import ProbeTables

_MOST_PLACES = 100  # of one condition


def overall_table(run: ProbeTables, view: MeasureView) -> TextTable:
    axes = [*view.axes, *view.averaged]
    note = f"The mean over: {', '.join(axes)}." if axes else "One value for each probe."
    return _table(view, view.name, note, run.measure_summary(view.name, axes=()), [])


def by_axes_table(run: ProbeTables, view: MeasureView) -> TextTable:
    """Empty for a measure that is one number."""
    table = run.measure_summary(view.name, axes=view.axes)
    note = f"p is Holm-corrected across the places. {view.averaging}"
    by_condition = table.groupby(["method", "target", "condition"], sort=False)
    if len(table) and by_condition.size().max() > _MOST_PLACES:
        size = table["change"].fillna(table["mean"]).abs()
        ranks = size.groupby(by_condition.ngroup()).rank(ascending=False, method="first")
        table = table[ranks <= _MOST_PLACES]
        note += f" Of each condition the {_MOST_PLACES} largest are listed; Run.measure_summary has all."
    title = f"{view.name} by {' and '.join(view.axes)}"
    return _table(view, title, note, table if view.axes else table.iloc[:0], view.columns)


def _table(view: MeasureView, title: str, note: str, table: pd.DataFrame, places: Sequence[str]) -> TextTable:
    digits = digits_for(table["mean"], table["change"])
    return text_table(
        f"{title} ({view.unit})" if view.unit else title,
        note.strip(),
        table,
        {
            **{place.replace("_", " "): column(place) for place in places},
            "n": count,
            "mean": estimate(digits),
            "baseline": lambda row: number(row["baseline_mean"], digits),
            "change": change(digits),
            "p": holm_tested,
        },
    )
