"""WiCE and QuoteSum as logs, with the sources that their annotators marked. Each is split by source."""

import gzip
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

from interp.core.files import digest

LONGEST_PAGE = 6_000  # characters, so that every model's context window holds it
_QUOTATION = re.compile(r"\[ (\d) (.*?) \]")


@dataclass(frozen=True)
class Marked:
    """The response's characters from `start` to `end` come from these characters of a passage."""

    start: int
    end: int
    passage: int
    source_start: int
    source_end: int


Log = list[tuple[dict[str, Any], list[Marked]]]


def wice(folder: Path, *, held_out: bool) -> Log:
    """The supported claims are held out. Choices were made on the partly supported ones, of other pages."""
    rows = [row for row in _rows(folder / "wice-dev.jsonl.gz") if len(_page(row)) <= LONGEST_PAGE]
    supported = [row for row in rows if row["label"] == "supported"]
    pages = set(map(_page, supported))
    others = [row for row in rows if row["label"] == "partially_supported" and _page(row) not in pages]
    log = []
    for row in supported if held_out else others:
        starts = [0, *accumulate(len(line) + 1 for line in row["evidence"])]
        lines = {line for lines in row["supporting_sentences"] for line in lines}
        marks = [Marked(0, len(row["claim"]), 0, starts[line], starts[line + 1] - 1) for line in lines]
        log.append(({"id": row["meta"]["id"], "passages": [_page(row)], "response": row["claim"]}, marks))
    return log


def beside_unrelated_pages(log: Log) -> Log:
    """Each claim with the next one's page, where nothing is marked."""
    pages = [row["passages"] for row, _ in [*log[1:], log[0]]]
    return [
        (row | {"passages": page}, []) for (row, _), page in zip(log, pages, strict=True) if page != row["passages"]
    ]


def quotesum(folder: Path, *, held_out: bool) -> Log:
    """The first answer to each question. Half of the questions are held out."""
    first = {row["qid"]: row for row in reversed(list(_rows(folder / "quotesum-dev.jsonl.gz")))}
    log = []
    for row in first.values():
        if int(digest(row["qid"]), 16) % 2 != held_out:
            continue
        numbers = [number for number in range(1, 9) if row[f"source{number}"]]
        passages = [{"title": row[f"title{number}"], "text": row[f"source{number}"]} for number in numbers]
        marks = []
        for quoted in _QUOTATION.finditer(row["summary"]):
            start = len(_QUOTATION.sub(r"\2", row["summary"][: quoted.start()]))
            passage = numbers.index(int(quoted[1]))
            marks.append(Marked(start, start + len(quoted[2]), passage, 0, len(passages[passage]["text"])))
        response = _QUOTATION.sub(r"\2", row["summary"])
        log.append(({"id": row["qid"], "question": row["question"], "passages": passages, "response": response}, marks))
    return log


def _rows(file: Path) -> Iterator[dict[str, Any]]:
    with gzip.open(file, "rt", encoding="utf-8") as lines:
        yield from map(json.loads, lines)


def _page(row: dict[str, Any]) -> str:
    return "\n".join(row["evidence"])
