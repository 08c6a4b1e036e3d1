"""Accounts in plain sentences: for one answer, and over a data set."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from interp.results.account_tables import AccountTables
from interp.results.pairs import KEYS
from interp.views.formatting import counted, interval

Row = Mapping[Any, Any]


def origin_sentence(row: Row) -> str:
    """Where one answer came from. `row` is one of `Run.origins`, and its numbers add up to the preference."""
    sign = 1 if row["preferred"] == "gold" else -1
    passages = row["heads_from_mentions"] + row["heads_from_passages"]
    ffn = ("the FFNs", row["ffn"], True)
    others = ("all else", row["logit_difference"] - row["ffn"] - passages, False)
    verb = "Answered" if row["is_first"] else "Leans to an answer"
    if pd.isna(row["passage"]):
        opening = f"{verb} from outside its passages" if passages else f"{verb} without passages"
        terms = [ffn, ("attention to the passages", passages, False), others]
    else:
        passage = f"passage {row['passage_number']}"
        read = row["heads_from_that_passage"]
        opening, name = {
            "passages": (f"{verb} from {passage}", "attention to it"),
            "ffn": (f"{verb} mostly through its FFNs", f"attention to {passage}"),
            "elsewhere": (f"{verb} mostly from the rest of its prompt", f"attention to {passage}"),
        }[row["origin"]]
        terms = [(name, read, False), ffn, ("the other passages", passages - read, True), others]
    shown = [_adding(name, sign * value, is_plural) for name, value, is_plural in terms if abs(value) > 1e-9]
    preferred, other = (row["gold"], row["substitute"])[::sign]
    sentence = f"{opening}: {', '.join(shown)}. "
    sentence += f'It prefers "{preferred}" to "{other}" by {abs(row["logit_difference"]):.1f} logits.'
    return sentence if row["is_first"] else f"{sentence} Neither is its likeliest next token."


def _adding(name: str, value: float, is_plural: bool) -> str:
    verb = ("add", "take away") if is_plural else ("adds", "takes away")
    return f"{name} {verb[bool(value < 0)]} {abs(value):.1f}"


def account_sentences(run: AccountTables) -> Iterator[tuple[Row, str]]:
    """For each method, target and condition: which answer wins, through which parts, and through which heads."""
    preferences = run.preferences().query("measure == 'gold_ahead'")
    if preferences.empty:
        return
    parts = run.account()
    heads = run.account_heads()
    for row in preferences.to_dict("records"):
        label = pd.DataFrame([{key: row[key] for key in KEYS}])
        by_part = parts.merge(label).set_index("part")
        wins = round(row["mean"] * row["n"])
        sentences = [
            f"The model prefers the true answer to the false one on {wins:,} of {counted(row['n'], 'question')}."
        ]
        if mentions := by_part.loc["heads_from_mentions", "mean"]:
            reading = "Attention to the answer's mentions in the passages"
            sentences.append(_pushing(f"{reading} pushes", by_part.loc["heads_from_mentions"]))
        sentences.append(_pushing("The FFNs push", by_part.loc["ffn"], unit="" if mentions else " logits"))
        yield row, " ".join([*sentences, *_leading_heads(heads.merge(label))])


def _pushing(subject: str, row: Any, unit: str = " logits") -> str:
    if row["low"] <= 0 <= row["high"]:
        size = interval(row["mean"], row["low"], row["high"], 1, signed=True)
        return f"{subject} it neither way for certain: {size}{unit} towards the true answer."
    low, high = sorted([abs(row["low"]), abs(row["high"])])
    side = "true" if row["mean"] > 0 else "false"
    return f"{subject} it towards the {side} answer by {interval(abs(row['mean']), low, high, 1)}{unit}."


def _leading_heads(heads: pd.DataFrame) -> Iterator[str]:
    """Only heads whose side is significant are named."""
    if (heads["favours"] == "unclear").all():
        yield (
            "There are too few questions to say which heads do this."
            if heads["n"].max() < 30
            else "No head stands out."
        )
    for favours, side in (("substitute", "false"), ("gold", "true")):
        for head in heads[heads["favours"] == favours].head(1).to_dict("records"):
            place = f"Head {head['head']} of layer {head['layer']}"
            yield f"{place} reliably does most for the {side} answer ({abs(head['term']):.1f})."
