"""RAGTruth: its own two files, and the two layouts in which others have joined them."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from interp.core.errors import InterpError
from interp.data.fields import Found
from interp.data.formats.record import Record
from interp.data.layouts.layout import Cells, Layout
from interp.data.records import NO_QUESTION

RESPONSES = "response"
SOURCES = "source_info"

_PASSAGE_HEADING = re.compile(r"^[ \t]*passage \d+:", re.IGNORECASE | re.MULTILINE)


def file_in(folder: Path, stem: str) -> Path | None:
    """`response.jsonl`, or the same in another format."""
    files = sorted(file for file in folder.glob("*.*") if file.name.lower().split(".")[0] == stem and file.is_file())
    if len(files) > 1:
        raise InterpError(f"Several files could be RAGTruth's {stem}: {', '.join(map(str, files))}. Keep one.")
    return next(iter(files), None)


def both_files(path: Path, first: Record) -> tuple[Path, Path] | None:
    """The responses and the sources, if `path`, whose first record is given, is one of the two."""
    cells = Cells(first.values, first.where)
    has_sources = cells.has("source_id", SOURCES)
    has_responses = cells.has("source_id", RESPONSES, "labels")
    if has_sources == has_responses or cells.has("question"):
        return None
    wanted = RESPONSES if has_sources else SOURCES
    if not (other := file_in(path.parent, wanted)):
        raise InterpError(f"{path} is one of RAGTruth's two files. Put {wanted}.jsonl beside it.")
    return (other, path) if has_sources else (path, other)


def joined(
    responses: Iterable[Record], sources: Iterable[Record], unanswered: Callable[[str], None]
) -> Iterator[Record]:
    """Each response with its source's fields. `unanswered` is told where each source without a response is."""
    by_id: dict[str, Record] = {}
    for source in sources:
        if by_id.setdefault(_source_id(source), source) is not source:
            raise InterpError(f"{source.where}: a second source has the source_id {_source_id(source)}. Keep one.")
    unused = dict(by_id)
    for response in responses:
        source_id = _source_id(response)
        if source_id not in by_id:
            raise InterpError(
                f"{response.where}: no source has the source_id {source_id!r}. Add it, or remove the row."
            )
        unused.pop(source_id, None)
        yield Record(response.where, {**by_id[source_id].values, **response.values})
    for source in unused.values():
        unanswered(source.where)


def one_response_each(record: Record) -> Iterator[Record]:
    """A record for each response, with `question` and `passages`. Records of other layouts stay as they are."""
    cells = Cells(record.values, record.where)
    if cells.has(SOURCES, RESPONSES):
        evidence = _evidence(cells, SOURCES)
        yield Record(record.where, cells.rest() | evidence)
    elif cells.has("source", "responses") and _is_nested(cells):
        evidence = _evidence(cells, "source")
        source_id = cells.text("source_id")
        for number, response in enumerate(cells.items("responses"), 1):
            own = response if isinstance(response, dict) else {"response": response}
            ids = {"id": f"{source_id}-{number}"} if source_id else {}
            yield Record(f"{record.where}, response {number}", cells.rest() | evidence | ids | own)
    else:
        yield record


def _is_nested(cells: Cells) -> bool:
    return isinstance(cells.value("source"), dict | str) and isinstance(cells.value("responses"), list)


def _source_id(record: Record) -> str:
    return Cells(record.values, record.where).text("source_id").strip().removesuffix(".0")


def _evidence(cells: Cells, column: str) -> dict[str, Any]:
    """A text to sum up, or data to describe, is one passage. Its question is the instruction around it."""
    source = cells.value(column)
    source_id = cells.text("source_id")
    inner = Cells(source if isinstance(source, dict) else {}, cells.where)
    if isinstance(source, dict) and (inner.has("question") or inner.has("passages")):
        passages = inner.raw("passages")
        if isinstance(passages, str):
            passages = [text.strip() for text in _PASSAGE_HEADING.split(passages) if text.strip()]
        return inner.rest() | ({} if passages is None else {"passages": passages})
    text = json.dumps(source, ensure_ascii=False) if isinstance(source, dict) else cells.text(column).strip()
    instruction = cells.text("prompt").partition("{" if isinstance(source, dict) else text[:80] or "\n")[0]
    return {"question": instruction or NO_QUESTION, "passages": [text], "instruction_source": source_id or text}


def _one_row_each(cells: Cells) -> Found:
    evidence = _evidence(cells, "context")
    if "instruction_source" in evidence:
        return {}
    cells.raw("input")  # the prompt, which holds the same question and passages
    return {
        "question": ("context.question", Cells(evidence, cells.where).raw("question")),
        "passages": ("context.passages", evidence.get("passages")),
        "response": ("output", cells.raw("output")),
        "hallucinated": ("hall_info", cells.raw("hall_info")),
    }


ONE_ROW_EACH = Layout("RAGTruth", ("context", "output", "hall_info"), _one_row_each)
