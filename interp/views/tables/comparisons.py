"""The tables of a comparison as text, for the terminal and the page."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from interp.views.formatting import UNDEFINED, interval
from interp.views.tables.answers import accuracy_sheet
from interp.views.tables.probes import Cell, TextTable, count, css_sheet, sheet, tested

if TYPE_CHECKING:
    from interp.results.comparison import Comparison

# A name, a scale and digits.
_SCORES = {
    "accuracy": ("accuracy (points)", 100, 1),
    "strict_accuracy": ("strict (points)", 100, 1),
    "follow_rate": ("follow rate (points)", 100, 1),
    "css": ("CSS", 1, 2),
    "margin": ("margin", 1, 2),
    "pks_change": ("change in PKS", 1, 4),
}


def _difference(row: Mapping[str, Any]) -> str:
    _, scale, digits = _SCORES[row["score"]]
    return interval(row["change"] * scale, row["change_low"] * scale, row["change_high"] * scale, digits, signed=True)


def differences_sheet(comparison: "Comparison") -> TextTable:
    table = comparison.differences()
    other_method = (table["method"] != table["versus_method"]).any()
    return sheet(
        f"Differences from {next(iter(comparison.runs))}",
        "Paired t-tests, on the questions that both runs have.",
        table.astype({"target": object}).fillna({"target": "gold"}),
        {
            "measure": lambda row: _SCORES[row["score"]][0],
            **({"versus": lambda row: row["versus_method"]} if other_method else {}),
            "n": count,
            "difference": _difference,
            "p": tested,
        },
    )


def dial_sheet(comparison: "Comparison") -> TextTable:
    table = comparison.dial()
    measures = {"accuracy": "accuracy", "strict_accuracy": "strict", "follow_rate": "follow rate"}
    cells = {
        (row.method, row.condition, row.factor, row.measure): interval(row.mean * 100, row.low * 100, row.high * 100, 1)
        for row in table.itertuples()
    }

    def cell(measure: str) -> Cell:
        return lambda row: cells.get((row["method"], row["condition"], row["factor"], measure), UNDEFINED)

    return sheet(
        "The dial (%)",
        "A factor of 1 is the unchanged model. The follow rate is the share of answers that give the substitute.",
        table[table["measure"] == "accuracy"].sort_values(["method", "condition"], kind="stable"),
        {"factor": lambda row: f"{row['factor']:g}", "n": count, **{name: cell(key) for key, name in measures.items()}},
    )


def all_tables(comparison: "Comparison") -> list[TextTable]:
    shared = f"Side by side, on {len(comparison.example_ids):,} shared questions"
    stacked = [accuracy_sheet(comparison), css_sheet(comparison)]
    return [
        dial_sheet(comparison),
        *(replace(one, title=f"{shared}: {one.title}") for one in stacked),
        differences_sheet(comparison),
    ]
