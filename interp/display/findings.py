"""What findings in plain sentences are made of."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from interp.core.statistics import SIGNIFICANCE
from interp.display.formatting import counted, interval

Sentences = Iterator[tuple[Mapping[str, Any], str]]


def paragraphs_of(found: list[tuple[Mapping[str, Any], str]]) -> dict[str, str]:
    several = len({row["method"] for row, _ in found}) > 1
    targets = {row["target"] for row, _ in found if "target" in row}
    paragraphs: dict[str, list[str]] = {}
    for row, sentence in found:
        name = f"{row['method']}, {row['condition']}" if several else row["condition"]
        prefix = f"Target {row['target']}: " if "target" in row and targets not in ({"gold"}, {"decision"}) else ""
        paragraphs.setdefault(name, []).append(prefix + sentence)
    return {name: " ".join(sentences) for name, sentences in paragraphs.items()}


def rows_where(table: pd.DataFrame, **wanted: str) -> list[dict[str, Any]]:
    return [row for row in table.to_dict("records") if all(row[key] == value for key, value in wanted.items())]


def with_interval(row: Mapping[str, Any], digits: int, scale: float = 1) -> str:
    return interval(row["mean"] * scale, row["low"] * scale, row["high"] * scale, digits)


def in_percent(row: Mapping[str, Any]) -> str:
    centre, _, ends = with_interval(row, 1, 100).partition(" ")
    return f"{centre}% {ends}".strip()


def questions(n: int) -> str:
    return counted(n, "question")


def significance(row: Mapping[str, Any]) -> str:
    if pd.isna(row["p"]):
        return ""
    verdict = "significant" if row["p"] < SIGNIFICANCE[row["test"]] else "not significant"
    return f"; the difference is {verdict}"


@dataclass(frozen=True)
class Count:
    """Some words, and the values that pick out the examples that they count."""

    text: str
    selection: Mapping[str, str]

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Claim:
    lead: str  # the finding itself, in a sentence
    evidence: list[str | Count] = field(default_factory=list)

    def __str__(self) -> str:
        return f"{self.lead} {''.join(map(str, self.evidence))}".strip()
