"""The summaries of probes as text."""

from collections.abc import Mapping
from typing import Any, Protocol

import pandas as pd

from interp.display.formatting import TOKEN_GROUPS, number
from interp.display.text_table import (
    TextTable,
    change,
    column,
    count,
    estimate,
    holm_tested,
    log_probability,
    tested,
    text_table,
)
from interp.probes.tables import ProbeTables

# A label, and digits.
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


class _HasScores(Protocol):
    """A run, or several side by side."""

    def css(self, by: str | None = None) -> pd.DataFrame: ...

    def pks_controls(self) -> pd.DataFrame: ...


def css_table(run: _HasScores, by: str | None = None) -> TextTable:
    return text_table(
        "Counterfactual sensitivity (CSS)" + (", by whether the model knows the answer" if by == "known" else ""),
        "CSS sums the absolute change in each target token's log-probability, in nats. p tests the signed change.",
        run.css(by),
        {"n": count, "CSS": estimate(2), "change in log p": change(2, "logprob_"), "p": tested},
    )


def css_contrast_table(run: ProbeTables, across: str) -> TextTable:
    return text_table(
        f"CSS between {across}s",
        "On the questions that both have.",
        run.compare("css", across),
        {"versus": column("versus"), "n": count, "difference": change(2), "p": tested},
    )


def margin_table(run: ProbeTables) -> TextTable:
    table = run.margin()
    if {"gold", "substitute"} <= set(table["target"]):  # both have the same margin
        table = table[table["target"] != "substitute"]
    return text_table(
        "Margin",
        "log p(gold) − log p(substitute), in nats: above 0 the true answer wins. "
        "Each log p has its change in brackets: where both fall, the margin may only show which answer is longer.",
        table,
        {
            "n": count,
            "margin": estimate(2),
            "change": change(2),
            "p": tested,
            "log p(gold)": log_probability("gold"),
            "log p(substitute)": log_probability("substitute"),
        },
    )


def attention_table(run: ProbeTables) -> TextTable:
    def shown(row: Mapping[str, Any]) -> tuple[str, int]:
        return _ATTENTION_MEASURES.get(row["measure"], (f"text of {row['measure']}", 3))  # a stage of the user's

    def digits(row: Mapping[str, Any]) -> int:
        return shown(row)[1]

    return text_table(
        "Passage attention",
        "The mean over layers, heads and target tokens. Edited passages are compared with the same ones unedited.",
        run.attention(),
        {
            "on": lambda row: shown(row)[0],
            "n": count,
            "mean": lambda row: estimate(digits(row))(row),
            "change": lambda row: change(digits(row))(row),
            "p": tested,
        },
    )


def pks_split_table(run: ProbeTables, by: str) -> TextTable:
    split = "the answer is right" if by == "answer" else "the model knows the answer"
    return text_table(
        f"Change in PKS, by whether {split}",
        "The mean over layers, for the questions that also have a response. Right means strictly right, in that "
        "condition.",
        run.mean_pks(by).dropna(subset="change"),
        {"n": count, "change": change(4), "p": tested},
    )


def pks_controls_table(run: _HasScores) -> TextTable:
    table = run.pks_controls()
    note = (
        "A rise is no sign of memory if it lies in later tokens, which finish a word already begun, or is as large on "
        "facts that the model does not know."
    )
    if set(table["facts"]) == {"all"}:
        note += " Add --known to see known and unknown facts apart, or compare with --dataset demo-invented."
    return text_table(
        "Controls for the change in PKS, in the last quarter of the layers",
        note,
        table,
        {
            "facts": column("facts"),
            "target": lambda row: TOKEN_GROUPS[row["token_group"]],
            "n": count,
            "change": change(4),
            "p": tested,
        },
    )


def pks_table(run: ProbeTables) -> TextTable:
    return text_table(
        "PKS by layer",
        "p is Holm-corrected across the layers.",
        run.pks(),
        {
            "layer": column("layer"),
            "n": count,
            "PKS": estimate(4),
            "baseline": lambda row: number(row["baseline_mean"], 4),
            "change": change(4),
            "p": holm_tested,
        },
    )
