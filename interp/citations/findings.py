"""What a run's citations come to, in words that need no glossary."""

from collections.abc import Iterator

import pandas as pd

from interp.citations.summaries import LITTLE_RELIANCE
from interp.citations.tables import CitationTables
from interp.display.findings import Claim, Count
from interp.display.formatting import counted


def weakest_reliance(run: CitationTables) -> pd.DataFrame:
    """For each cited response: the `reliance` of its weakest statement, and whether all of them `rely` on passages."""
    least = run._least_reliance
    return least.assign(rely=["all" if value >= LITTLE_RELIANCE else "not all" for value in least["reliance"]])


def citation_claims(run: CitationTables) -> Iterator[Claim]:
    responses = weakest_reliance(run)
    if responses.empty:
        return
    relying = int((responses["rely"] == "all").sum())
    total = counted(len(responses), "response")
    evidence: list[str | Count] = ["Choose a statement below, and the sentences that carry it light up."]
    if others := len(responses) - relying:
        evidence += [" In ", Count(counted(others, "response"), {"rely": "not all"})]
        evidence += [", some statement is about as likely without any passage. It may come from memory, or say little."]
    claims = run.evidence[run.evidence["claim"] != ""]
    if without := int((claims["sources"].map(len) == 0).sum()):
        evidence += [f" No source carries {without:,} of their {counted(len(claims), 'claim')}."]
    if wrong := int(claims["wrong_markers"].map(len).sum()):
        evidence += [f" They have {counted(wrong, 'wrong citation marker')}."]
    yield Claim(f"In {relying:,} of {total}, every statement relies on the passages.", evidence)


def faithfulness_claims(run: CitationTables) -> Iterator[Claim]:
    drops = run.faithfulness().query("measure == 'top_3_drop'")
    if drops.empty:
        return
    if drops["low"].isna().all():
        yield Claim("There are too few examples to say which way of citing is the most faithful.")
        return
    best = drops.loc[drops["mean"].idxmax()]
    yield Claim(
        f"On these responses, citing by {best['cited_by']} found the sources that mattered most.",
        [f"Without its best three, a statement lost {best['mean']:.1f} nats. The table says how near the others came."],
    )
