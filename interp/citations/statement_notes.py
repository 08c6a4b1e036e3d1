"""What the terminal, the page and a notebook all say about one statement."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from interp.citations.evidence.differences import differing_words
from interp.citations.evidence.findings import CONTRADICTED, ENTAILED, NOT_FOUND

Row = Mapping[Any, Any]
# The columns of `evidence` that a note is made from.
NOTED = ("statement_start", "claim", "declines", "finding", "evidence", "sources", "wrong_markers")


@dataclass(frozen=True)
class StatementNote:
    risk: float | None = None
    remarks: tuple[str, ...] = ()


def notes_on(evidence: Iterable[Row], risks: Iterable[Row]) -> dict[int, StatementNote]:
    """By where each statement starts. Both are one response's rows, and either may be empty."""
    checks = {row["statement_start"]: row for row in evidence}
    judged = {row["start"]: row for row in risks if pd.notna(row["risk"])}
    return {
        start: StatementNote(
            judged[start]["risk"] if start in judged else None,
            tuple(_remarks(checks[start], judged.get(start, {}))) if start in checks else (),
        )
        for start in {*checks, *judged}
    }


def _remarks(check: Row, judged: Row) -> Iterator[str]:
    if not check["claim"]:
        yield "It declines to answer, and makes no claim." if check["declines"] else "It makes no claim."
    elif check["finding"] == CONTRADICTED:
        yield f"The passages contradict it: {check['evidence']}"
    elif judged.get("reason") == NOT_FOUND:
        yield f"The passages do not bear all of it out. The nearest that they come is: {check['evidence']}"
    elif not len(check["sources"]):
        yield "No source carries it."
    for marker in check["wrong_markers"]:
        yield f"Its marker {marker} points at no passage that carries it."


def verdict_on(statement: str, check: Row, judged: Row) -> dict[str, Any] | None:
    """What the page shows of a claim's verdict. Without a detector's, it is what the evidence alone says."""
    if not check["claim"] or not check["evidence"]:
        return None
    verdict, reason = (judged[name] if pd.notna(judged.get(name)) else None for name in ("verdict", "reason"))
    if check["finding"] == CONTRADICTED:
        name = "Unsupported: the passages contradict it."
    elif reason == NOT_FOUND:
        name = "Unsupported: it is not found in the passages."
    elif verdict:
        name = "Supported."
    else:
        name = (
            "The passages bear it out." if check["finding"] == ENTAILED else "The passages do not clearly bear it out."
        )
    own, theirs = ([], []) if check["finding"] == ENTAILED else differing_words(statement, check["evidence"])
    return {"name": name, "evidence": check["evidence"], "own_words": own, "their_words": theirs}
