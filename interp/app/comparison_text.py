"""The tables of a comparison as text, for the terminal and the page."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from interp.accounts.text_tables import parts_table
from interp.app import log_comparison
from interp.app.comparison_tables import ComparisonTables
from interp.display.formatting import UNDEFINED, digits_for, interval
from interp.display.text_table import (
    Cell,
    TextTable,
    count,
    cut_off,
    cut_off_on_both_sides,
    log_probability,
    selection_of,
    tested,
    text_table,
)
from interp.probes.text_tables.scores import css_table, pks_controls_table
from interp.runs.answers.cell_text import cells_table, changes_table
from interp.runs.answers.text_tables import accuracy_table

# A name, a scale and digits.
_SCORES = {
    "accuracy": ("accuracy (points)", 100, 1),
    "strict_accuracy": ("strict (points)", 100, 1),
    "follow_rate": ("follow rate (points)", 100, 1),
    "css": ("CSS", 1, 2),
    "margin": ("margin", 1, 2),
    "pks_change": ("change in PKS", 1, 4),
}


def _shown(row: Mapping[str, Any]) -> tuple[str, int, int]:
    return _SCORES.get(row["score"]) or (row["score"], 1, digits_for([row["mean"]], [row["change"]]))


def _difference(row: Mapping[str, Any]) -> str:
    _, scale, digits = _shown(row)
    return interval(row["change"] * scale, row["change_low"] * scale, row["change_high"] * scale, digits, signed=True)


def _beside(row: Mapping[str, Any]) -> str:
    if row["score"] == "margin":
        gold, substitute = (log_probability(side)(row) for side in ("gold", "substitute"))
        return f"log p(gold) {gold}, log p(substitute) {substitute}"
    return f"cut off: {cut_off_on_both_sides(row)}" if cut_off(row) else ""


def differences_table(comparison: ComparisonTables[Any]) -> TextTable:
    table = comparison.differences()
    other_method = (table["method"] != table["versus_method"]).any()
    printed = text_table(
        f"Differences from {next(iter(comparison.runs))}",
        "Paired tests, on the questions that both runs have. Responses that were cut off are counted for each run.",
        table.astype({"target": object}).fillna({"target": "gold"}),
        {
            "measure": lambda row: _shown(row)[0],
            **({"versus": lambda row: row["versus_method"]} if other_method else {}),
            "n": count,
            "difference": _difference,
            "p": tested,
            "beside it": _beside,
        },
    )
    return replace(printed, selections=list(map(selection_of, table.to_dict("records"))))  # a response has no target


def dial_table(comparison: ComparisonTables[Any]) -> TextTable:
    table = comparison.dial()
    measures = {"accuracy": "accuracy", "strict_accuracy": "strict", "follow_rate": "follow rate"}
    cells = {
        (row.method, row.condition, row.factor, row.measure): interval(row.mean * 100, row.low * 100, row.high * 100, 1)
        for row in table.itertuples()
    }

    def cell(measure: str) -> Cell:
        return lambda row: cells.get((row["method"], row["condition"], row["factor"], measure), UNDEFINED)

    return text_table(
        "The dial (%)",
        "A factor of 1 is the unchanged model. The follow rate is the share of answers that give the substitute.",
        table[table["measure"] == "accuracy"].sort_values(["method", "condition"], kind="stable"),
        {
            "factor": lambda row: f"{row['factor']:g}",
            "n": count,
            "cut off": cut_off,
            **{name: cell(key) for key, name in measures.items()},
        },
    )


def all_tables(comparison: ComparisonTables[Any], *, prefixed: bool = True) -> list[TextTable]:
    """A terminal shows them after each run's own, so there they are `prefixed` with what they are about."""
    prefix = f"Side by side, on {len(comparison.example_ids):,} shared questions: " if prefixed else ""
    cells = comparison.cells()
    stacked = [
        accuracy_table(comparison),
        css_table(comparison),
        pks_controls_table(comparison),
        parts_table(comparison),
    ]
    return [
        log_comparison.verdicts_table(comparison),
        log_comparison.changes_table(comparison),
        dial_table(comparison),
        *(replace(one, title=prefix + one.title) for one in stacked),
        differences_table(comparison),
        cells_table(cells),
        changes_table(cells),
    ]
