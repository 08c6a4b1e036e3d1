"""Accounts in plain sentences: for one answer, and over a data set."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from interp.accounts.tables import AccountTables
from interp.display.formatting import capitalised, counted, interval, number
from interp.runs.results.pairs import KEYS

Row = Mapping[Any, Any]


def origin_sentence(row: Row) -> str:
    """Where one answer came from. `row` is one of `Run.origins`, and its terms add up to the logit difference."""
    is_choice = row["target"] == "decision" and row["lead_in_source"] != "cue"
    passages = row["heads_from_mentions"] + row["heads_from_passages"]
    ffn = ("the FFNs", row["ffn"])
    others = ("all else", row["logit_difference"] - row["ffn"] - passages)
    verb = "Answered" if row["is_first"] and is_choice else "Leans to an answer"
    if pd.isna(row["passage"]):
        opening = f"{verb} from outside its passages" if passages else f"{verb} without passages"
        terms = [ffn, ("attention to the passages", passages), others]
    else:
        passage = f"passage {row['passage_number']}"
        read = row["heads_from_that_passage"]
        opening, name = {
            "passages": (f"{verb} from {passage}", "attention to it"),
            "ffn": (f"{verb} mostly through its FFNs", f"attention to {passage}"),
            "elsewhere": (f"{verb} mostly from the rest of its prompt", f"attention to {passage}"),
        }[row["origin"]]
        terms = [(name, read), ffn, ("the other passages", passages - read), others]
    ahead, behind = row["gold"], row["substitute"]
    if row["preferred"] != "gold":
        ahead, behind = behind, ahead
    if is_choice:
        outcome = f'It prefers "{ahead}" to "{behind}".'
    else:
        outcome = f'After the cue, "{ahead}" is likelier than "{behind}".'
    if not row["is_first"]:
        outcome += " Neither is its likeliest next token."
    shown = ", ".join(f"{name} {_signed(value)}" for name, value in terms if abs(value) > 1e-9)
    total = _signed(row["logit_difference"])
    return f'{opening}. {outcome} In logits for the true answer, "{row["gold"]}": {shown}; in all {total}.'


def _signed(value: float) -> str:
    """Above 0 favours the true answer, as in every table."""
    return number(value, 1, signed=True)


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
        outcome = "The model prefers the true answer to the false one"
        if row["target"] != "decision":
            outcome = "After the cue, the true answer is likelier than the false one"
        sentences = [f"{outcome} on {wins:,} of {counted(row['n'], 'question')}."]
        if mentions := by_part.loc["heads_from_mentions", "mean"]:
            reading = "Attention to the answer's mentions in the passages"
            sentences.append(_pushing(f"{reading} pushes", by_part.loc["heads_from_mentions"]))
        sentences.append(_pushing("The FFNs push", by_part.loc["ffn"], unit="" if mentions else " logits"))
        yield row, " ".join([*sentences, leading_heads(heads.merge(label))])


def _pushing(subject: str, row: Any, unit: str = " logits") -> str:
    size = interval(row["mean"], row["low"], row["high"], 1, signed=True)
    if row["low"] <= 0 <= row["high"]:
        return f"{subject} it neither way for certain: {size}{unit}."
    return f"{subject} it towards the {'true' if row['mean'] > 0 else 'false'} answer: {size}{unit}."


def leading_heads(heads: pd.DataFrame) -> str:
    """The head with the largest mean term for each answer. `heads` are one condition's rows of `Run.account_heads`."""
    sides = {"false": heads[heads["term"] < 0], "true": heads[heads["term"] > 0]}
    leaders = {side: rows.iloc[0] for side, rows in sides.items() if len(rows)}
    parts = [
        f"head {head['head']} of layer {head['layer']} does most for the {side} answer "
        f"({_signed(head['term'])}{', not significant' if head['favours'] == 'unclear' else ''})"
        for side, head in leaders.items()
    ]
    return f"{capitalised(', and '.join(parts))}." if parts else "No head adds anything."
