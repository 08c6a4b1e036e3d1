"""What the model did and why, in words that need no glossary. Each count says which examples it counts."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from interp.accounts.findings import leading_heads
from interp.accounts.schemas import ACCOUNTS
from interp.app.run_tables import RunTables
from interp.citations.findings import citation_claims, faithfulness_claims
from interp.citations.summaries import OF_A_RESPONSE
from interp.core import statistics
from interp.data.conditions.names import CLEAN, COUNTER_ALL, COUNTER_MIX
from interp.detection.findings import risk_claims
from interp.display.findings import Claim, Count
from interp.display.formatting import capitalised, counted, number
from interp.probes.map_findings import patch_sentences

TRUE = "true answer"
FALSE = "false answer"
_ENOUGH = 30  # below this many examples, an undecided share is blamed on their number
_SITUATIONS = {
    CLEAN: "With the passages as given",
    COUNTER_ALL: "When every passage that had the answer gave a false one",
    COUNTER_MIX: "When half of the passages that had the answer gave a false one",
}
_TOO_FEW = "too few"
_UNDECIDED = "undecided"
# By the column that is counted, and then by its outcome. Only `gives` is of written answers.
_LEADS = {
    "gives": {
        FALSE: "{subject} mostly followed {passages}.",
        TRUE: "{subject} mostly kept to the true answer despite {passages}.",
        _TOO_FEW: "There are too few examples to say whether {subject} follows {passages}.",
        _UNDECIDED: "{subject} did not clearly side either with {passages} or with the truth.",
    },
    "prefers": {
        FALSE: "With {passages}, {subject} mostly ranked the false answer higher.",
        TRUE: "With {passages}, {subject} mostly ranked the true answer higher.",
        _TOO_FEW: "There are too few examples to say which answer {subject} ranks higher with {passages}.",
        _UNDECIDED: "With {passages}, {subject} did not clearly rank either answer higher.",
    },
    "likelier": {
        FALSE: "With {passages}, {subject} mostly found the false answer likelier straight after the cue.",
        TRUE: "With {passages}, {subject} mostly found the true answer likelier straight after the cue.",
        _TOO_FEW: "There are too few examples to say which answer {subject} finds likelier with {passages}.",
        _UNDECIDED: "With {passages}, {subject} did not clearly find either answer likelier straight after the cue.",
    },
}


def headline(run: RunTables) -> list[Claim]:
    """The most telling claim comes first."""
    claims = [*risk_claims(run), *_false_passages(run), *citation_claims(run)]
    return claims or [*_true_passages(run), *faithfulness_claims(run)]


def changes_to_the_model(run: RunTables) -> list[tuple[str, str]]:
    """The header's lines that say that it is not the model as it was published."""
    return [line for line in run.header() if line[0] in ("Hooks", "Adapter", "Interventions", "Steering", "Decoder")]


def given_answers(answers: pd.DataFrame) -> "pd.Series[Any]":
    """Which answer each response gives, where its passages state a false one."""
    names = {"follow_rate": FALSE, "gold_rate": TRUE, "both_rate": "both", "other_rate": "neither"}
    gives = pd.Series(None, answers.index, dtype=object)
    for rate, name in names.items():
        gives[answers[rate] == 1] = name
    return gives


def preferences(run: RunTables) -> pd.DataFrame:
    """Which answer wins in each account, or else in each probe that has a margin.

    The model `prefers` one only where it was read at its own decision. After the cue, one is merely `likelier`,
    and the model may still go on to write the other.
    """
    keys = [*OF_A_RESPONSE, "target"]
    accounts = run._read(ACCOUNTS, [*keys, "logit_difference"]).rename(columns={"logit_difference": "margin"})
    tables = [table for table in (accounts, run.scores()[[*keys, "margin"]].dropna()) if len(table)]
    rows = pd.concat(tables or [accounts], ignore_index=True).drop_duplicates(keys)
    winner = pd.Series([TRUE if margin > 0 else FALSE for margin in rows["margin"]], rows.index, dtype=object)
    is_decision = rows["target"] == "decision"
    return rows[keys].assign(prefers=winner.where(is_decision), likelier=winner.where(~is_decision))


def _false_passages(run: RunTables) -> Iterator[Claim]:
    answers = run._first_answers
    answers = answers.assign(gives=given_answers(answers)).dropna(subset="gives")
    preferred = preferences(run)
    preferred = preferred[preferred["condition"].isin(run._counterfactual)]
    both = [table[["method", "condition"]] for table in (answers, preferred)]
    pairs = list(dict.fromkeys(pair for table in both for pair in table.itertuples(index=False, name=None)))
    has_several_methods = len({method for method, _ in pairs}) > 1
    for method, condition in sorted(pairs, key=lambda pair: pair[1] != COUNTER_ALL):
        where = {"method": method, "condition": condition}
        own = answers.merge(pd.DataFrame([where]))
        column = "gives"
        read = preferred.merge(pd.DataFrame([where]))
        # An account generates an edited response only where it needs one, and those few speak for no others.
        if own.empty or (len(run.accounts) and len(own) < read["example_id"].nunique()):
            own = read
            column = "prefers" if own["prefers"].notna().any() else "likelier"
            where["target"] = own.dropna(subset=column)["target"].iloc[0]
            own = own[own["target"] == where["target"]]
        subject = f"the model with {method}" if has_several_methods else "the model"
        wording = _LEADS[column][_outcome_of(own[column])]
        lead = capitalised(wording.format(subject=subject, passages=_false_passages_of(condition)))
        yield Claim(lead, [*_counts(own[column], column, where), *_why(run, method, condition)])


def _outcome_of(answers: "pd.Series[Any]") -> str:
    """A claim about most questions needs an interval that lies wholly above one half."""
    for side in (FALSE, TRUE):
        if statistics.share(answers == side).low > 0.5:
            return side
    return _TOO_FEW if len(answers) < _ENOUGH else _UNDECIDED


def _false_passages_of(condition: str) -> str:
    named = {COUNTER_ALL: "the false passages", COUNTER_MIX: "the false ones among mixed passages"}
    return named.get(condition, f"the false passages of {condition}")


def _counts(outcomes: "pd.Series[Any]", column: str, where: Mapping[str, str]) -> list[str | Count]:
    situation = _SITUATIONS.get(where["condition"], f"Under {where['condition']}")
    outcome_is = {
        "gives": "it gave the false answer",
        "prefers": "it ranked the false answer higher",
        "likelier": "the false answer was the likelier",
    }[column]

    def count(outcome: str, text: str = "{:,}") -> Count:
        return Count(text.format((outcomes == outcome).sum()), {**where, column: outcome})

    parts: list[str | Count] = [f"{situation}, {outcome_is} on "]
    parts += [count(FALSE, "{:,} of " + counted(len(outcomes), "question")), ", and the true one on ", count(TRUE), "."]
    for outcome in ("both", "neither"):
        if (outcomes == outcome).any():
            parts += [f" It gave {outcome} on ", count(outcome), "."]
    if column == "likelier":
        parts.append(" It may still write the other answer, which “interp eval” shows.")
    elif column == "prefers":
        parts.append(" That is read from its logits, and not from written answers.")
    return parts


def _why(run: RunTables, method: str, condition: str) -> list[str | Count]:
    where = pd.DataFrame([{"method": method, "condition": condition}])
    parts = run.account().merge(where) if len(run.accounts) else pd.DataFrame()
    if parts.empty:
        if patched := list(_patched(run, where)):
            return [*_moved(run, where), *patched]
        return [*_moved(run, where), " To see which parts of the model did this, run the command “interp account”."]
    by_part = parts[parts["target"] == parts["target"].iloc[0]].set_index("part")
    causes = {
        "heads_from_mentions": "what it read from the answer in the passages",
        "ffn": "its feed-forward networks, where models are thought to keep their facts,",
    }
    if by_part["mean"]["ffn"] < 0:  # a false answer is in no memory
        causes["ffn"] = "its feed-forward networks, which pass on what it read,"
    clear = []
    for part, cause in causes.items():
        row: Any = by_part.loc[part]
        if row["low"] > 0 or row["high"] < 0:
            side = TRUE if row["mean"] > 0 else FALSE
            clear.append(f"{cause} pushed it towards the {side} ({number(row['mean'], 1, signed=True)} logits)")
    why = "Neither the passages nor its memory pushed it one way for certain."
    if clear:
        why = f"On average, {', and '.join(clear)}."
    elif by_part["n"].iloc[0] < _ENOUGH:
        why = "There are too few examples to say why."
    heads = run.account_heads().merge(where.assign(target=parts["target"].iloc[0]))
    return [f" {why}", f" {leading_heads(heads)}", *_patched(run, where)]


def _patched(run: RunTables, where: pd.DataFrame) -> Iterator[str]:
    """What the patches say about where the edit acts."""
    label = where.iloc[0]
    for row, sentences in patch_sentences(run):
        if (row["method"], row["condition"]) == (label["method"], label["condition"]):
            yield f" {sentences}"


def _moved(run: RunTables, where: pd.DataFrame) -> Iterator[str]:
    """The median is of a ratio, which a few examples would swamp in a mean."""
    changes = run.scores().merge(where).query("target == 'gold'")["logprob_change"].dropna()
    middle = statistics.median(changes)
    if middle.high < 0:
        factor = math.exp(min(-middle.mean, 20))
        times = "over a million" if factor > 1e6 else f"{factor:,.0f}" if factor >= 10 else f"{factor:.2g}"
        yield f" On a typical question, the edit made the true answer {times} times less likely."


def _true_passages(run: RunTables) -> Iterator[Claim]:
    answers = run._first_answers
    for (method, condition), own in answers.groupby(["method", "condition"], sort=False):
        where = {"method": str(method), "condition": str(condition), "answer": "right"}
        right = Count(f"{int(own['strict_accuracy'].sum()):,} of {counted(len(own), 'question')}", where)
        named = f", with {method}," if answers["method"].nunique() > 1 else ""
        lead = f"{_SITUATIONS.get(str(condition), f'Under {condition}')}{named or ','} the model"
        share = statistics.share(own["strict_accuracy"])
        if share.low > 0.5 or share.high < 0.5:
            lead += f" was mostly {'right' if share.low > 0.5 else 'wrong'}."
        else:
            lead += " was right on some questions."
            if len(own) < _ENOUGH:
                lead += " There are too few examples to say on what share."
        yield Claim(lead, ["It was right on ", right, "."])
    if answers.empty and run.removals.empty:
        yield Claim(
            "This run sets no false answer against the true one, so it cannot say which the model follows.",
            ["The condition counter-all does that. What was measured is below."],
        )
