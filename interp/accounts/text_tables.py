"""The summaries of accounts as text, for the terminal and the page."""

from collections.abc import Mapping
from typing import Any, Protocol

import pandas as pd

from interp.accounts.findings import origin_sentence
from interp.accounts.head_summaries import TOP_HEADS
from interp.accounts.summaries import ACCOUNT_PARTS
from interp.accounts.tables import AccountTables
from interp.display.formatting import counted, interval, number, series_name
from interp.display.text_table import TextTable, change, column, count, estimate, named, tested, text_table
from interp.runs.results.pairs import KEYS

_HEADS_OF_A_SIDE = 4
_ORIGINS_SHOWN = 200
_MAIN_PARTS = ("heads_from_mentions", "ffn", "logit_difference")
_SERIES_ON_A_SCREEN = 3
_SIGNS = "Terms are in logits: above 0 favours the true answer, and below 0 the false one."
_CONFIRMED = {
    "correlation": "Pearson's correlation",
    "same_sign": "share with the right sign",
    "absolute_error": "mean error (logits)",
    "absolute_effect": "mean real effect (logits)",
}
_PREFERENCES = {
    "gold_ahead": "the true answer is ahead of the false one",
    "gold_first": "the true answer is the likeliest token",
    "substitute_first": "the false answer is the likeliest token",
}


class _HasAccounts(Protocol):
    """A run, or several side by side."""

    def account(self, by: str | None = None) -> pd.DataFrame: ...


def all_tables(run: AccountTables) -> list[TextTable]:
    if run.accounts.empty:
        return []
    parts = [parts_table(run), parts_table(run, "known")]
    return [preferences_table(run), *parts, heads_table(run), agreement_table(run), confirmation_table(run)]


def shown_parts(table: pd.DataFrame) -> pd.DataFrame:
    """The parts of `Run.account` that add up to the total, and then that. Most models have no biases."""
    is_shown = table["part"].isin(ACCOUNT_PARTS) & ((table["part"] != "bias") | (table["mean"] != 0))
    series = table.groupby([key for key in ("run", *KEYS, "known") if key in table], sort=False).ngroup()
    ordered = table.assign(series=series, place=table["part"].map({part: n for n, part in enumerate(ACCOUNT_PARTS)}))
    return ordered[is_shown].sort_values(["series", "place"]).drop(columns=["series", "place"])


def preferences_table(run: AccountTables) -> TextTable:
    def percent(row: Mapping[str, Any]) -> str:
        return interval(100 * row["mean"], 100 * row["low"], 100 * row["high"], 1)

    return text_table(
        "Which answer wins at the deciding token",
        "The deciding token is the first at which the two answers differ.",
        run.preferences(),
        {"outcome": lambda row: _PREFERENCES[row["measure"]], "n": count, "%": percent},
    )


def parts_table(run: _HasAccounts, by: str | None = None) -> TextTable:
    return text_table(
        "Where the choice comes from" + (", by whether the model knows the answer" if by else ""),
        f"{_SIGNS} The parts add up to the total. They are direct effects: a head may also act through later FFNs.",
        shown_parts(run.account(by)),
        {
            "part": lambda row: ACCOUNT_PARTS[row["part"]],
            "n": count,
            "term": estimate(2),
            "change": change(2),
            "p": tested,
        },
    )


def main_parts_table(run: AccountTables) -> TextTable:
    """For one screen: the parts down the side, and the first few conditions along the top."""
    table = run.account()
    parts = {part: ACCOUNT_PARTS[part] for part in _MAIN_PARTS}
    series = [rows.set_index("part") for _, rows in table.groupby(KEYS, sort=False)][:_SERIES_ON_A_SCREEN]
    rows = [[name, *(estimate(2)(dict(own.loc[part])) for own in series)] for part, name in parts.items()]
    rest = [own["mean"]["logit_difference"] - own["mean"][list(_MAIN_PARTS[:-1])].sum() for own in series]
    rows.insert(-1, ["all other parts", *(number(value, 2) for value in rest)])
    names = [f"{series_name(dict(own.iloc[0]), table)}, n={own['n'].iloc[0]}" for own in series]
    return TextTable("Where the choice comes from", _SIGNS, ["part", *names], rows if series else [])


def heads_table(run: AccountTables) -> TextTable:
    table = run.account_heads()
    largest = table.groupby([*KEYS, table["term"] > 0], sort=False).head(_HEADS_OF_A_SIDE)
    return text_table(
        "The heads that do most for each answer",
        f"{_SIGNS} The effect is the estimated change if the head is silenced. "
        "A head favours an answer if its term is significant after Holm's correction across all heads.",
        largest,
        {
            "layer": column("layer"),
            "head": column("head"),
            "n": count,
            "favours": column("favours"),
            "term": named("term", 2),
            "from mentions": lambda row: number(row["term_from_mentions"], 2),
            "effect": named("effect", 2),
        },
    )


def agreement_table(run: AccountTables, other: AccountTables | None = None) -> TextTable:
    sides = f"{run.path} and in {other.path}" if other else "two halves of the questions"
    return text_table(
        "Does the ranking of the heads hold?",
        f"Spearman's correlation over all heads, between their means in {sides}.",
        run.head_agreement(other),
        {
            "by": column("score"),
            "n": lambda row: f"{row['n']} + {row['versus_n']}",
            "correlation": estimate(2),
            f"shared of the top {TOP_HEADS}": column("shared"),
        },
    )


def confirmation_table(run: AccountTables) -> TextTable:
    table = run.head_confirmation()
    silenced = counted(table["heads"].max() if len(table) else 0, "head")
    return text_table(
        "Estimated against real effects",
        f"In each prompt, the {silenced} with the largest estimates were really silenced, one at a time.",
        table,
        {"measure": lambda row: _CONFIRMED[row["measure"]], "n": count, "mean": estimate(2)},
    )


def origins_table(run: AccountTables) -> TextTable:
    shown = run.only(run.accounts["example_id"].unique()[:_ORIGINS_SHOWN])
    table = shown.origins().merge(shown.contexts[["example_id", "condition", "question"]])
    return text_table(
        "Where each answer came from",
        f"The first {_ORIGINS_SHOWN} questions at most. Run.origins() has them all.",
        table,
        {"id": column("example_id"), "question": column("question"), "account": origin_sentence},
    )
