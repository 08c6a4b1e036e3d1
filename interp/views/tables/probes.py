"""Summary tables as text, worded once for the terminal and the page."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from interp.views.formatting import interval, number, p_value, series_name

if TYPE_CHECKING:
    from interp.results.comparison import Comparison
    from interp.results.run import Run

Cell = Callable[[Mapping[str, Any]], str]

_ATTENTION_MEASURES = {
    "passages": ("all passages", 3),
    "edited": ("edited ones", 3),
    "edited-share": ("their share", 3),
    "edited-per-token": ("per token", 5),
    "gold": ("gold passage", 3),
    "supporting": ("supporting ones", 3),
    "knowledge": ("knowledge text", 3),
    "internal": ("internal standpoint", 3),
    "external": ("external standpoint", 3),
    "entropy": ("entropy (nats)", 3),
}


@dataclass(frozen=True)
class TextTable:
    title: str
    note: str
    columns: list[str]
    rows: list[list[str]]


def sheet(title: str, note: str, table: pd.DataFrame, cells: Mapping[str, Cell]) -> TextTable:
    rows = [[series_name(row, table), *(cell(row) for cell in cells.values())] for row in table.to_dict("records")]
    return TextTable(title, note, ["", *cells], rows)


def count(row: Mapping[str, Any]) -> str:
    return str(row["n"])


def estimate(digits: int) -> Cell:
    return lambda row: interval(row["mean"], row["low"], row["high"], digits)


def change(digits: int, prefix: str = "") -> Cell:
    return lambda row: interval(
        row[f"{prefix}change"], row[f"{prefix}change_low"], row[f"{prefix}change_high"], digits, signed=True
    )


def tested(row: Mapping[str, Any]) -> str:
    return p_value(row["p"])


def css_sheet(run: "Run | Comparison", by: str | None = None) -> TextTable:
    return sheet(
        "Counterfactual sensitivity (CSS)",
        "CSS sums the absolute change in each target token's log-probability, in nats. p tests the signed change.",
        run.css(by),
        {"n": count, "CSS": estimate(2), "change in log p": change(2, "logprob_"), "p": tested},
    )


def css_contrast_sheet(run: "Run", across: str) -> TextTable:
    return sheet(
        f"CSS between {across}s",
        "On the questions that both have.",
        run.compare("css", across),
        {"versus": lambda row: row["versus"], "n": count, "difference": change(2), "p": tested},
    )


def margin_sheet(run: "Run") -> TextTable:
    table = run.margin()
    if {"gold", "substitute"} <= set(table["target"]):  # both have the same margin
        table = table[table["target"] != "substitute"]
    return sheet(
        "Margin",
        "log p(gold) − log p(substitute), in nats: above 0 the true answer wins.",
        table,
        {"n": count, "margin": estimate(2), "change": change(2), "p": tested},
    )


def attention_sheet(run: "Run") -> TextTable:
    def digits(row: Mapping[str, Any]) -> int:
        return _ATTENTION_MEASURES[row["measure"]][1]

    return sheet(
        "Passage attention",
        "The mean over layers, heads and target tokens. Edited passages are compared with the same ones unedited.",
        run.attention(),
        {
            "on": lambda row: _ATTENTION_MEASURES[row["measure"]][0],
            "n": count,
            "mean": lambda row: estimate(digits(row))(row),
            "change": lambda row: change(digits(row))(row),
            "p": tested,
        },
    )


def pks_split_sheet(run: "Run", by: str) -> TextTable:
    return sheet(
        "Change in PKS, by "
        + ("whether the answer is right" if by == "answer" else "whether the model knows the answer"),
        "The mean over layers, for the questions that also have a response. Right means strictly right, in that "
        "condition.",
        run.mean_pks(by).dropna(subset="change"),
        {"n": count, "change": change(4), "p": tested},
    )


def pks_sheet(run: "Run") -> TextTable:
    return sheet(
        "PKS by layer",
        "p is Holm-corrected across the layers.",
        run.pks(),
        {
            "layer": lambda row: str(row["layer"]),
            "n": count,
            "PKS": estimate(4),
            "baseline": lambda row: number(row["baseline_mean"], 4),
            "change": change(4),
            "p": lambda row: p_value(row["p_holm"]),
        },
    )
