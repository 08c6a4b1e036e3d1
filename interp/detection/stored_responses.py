"""The responses of a detector's run folder with their signals and checks, read a part at a time."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from interp.citations.evidence.findings import Check
from interp.citations.schemas import EVIDENCE
from interp.core.text import Span
from interp.data.conditions.names import CLEAN
from interp.data.records import Example, Label, Passage, Turn
from interp.data.rows import what_is_summed_up
from interp.detection.response_plan import METHOD
from interp.detection.results import read_risks
from interp.detection.schemas import SIGNALS
from interp.detection.signals import Response
from interp.runs.folder import Row, RunFolder


def stored_responses(folder: RunFolder, examples: Mapping[str, Example], features: Sequence[str]) -> Iterator[Response]:
    """Those of the `examples` that have been read and checked, in the order in which they are stored."""
    checks = _stored_checks(folder)
    for row in folder.rows(SIGNALS):
        if (id_ := row["example_id"]) in examples and id_ in checks:
            yield Response.of(examples[id_], row, _checks_at(row["sentence_spans"], checks.pop(id_)), features)


def stored_examples(folder: RunFolder, ids: Collection[str]) -> list[Example]:
    """For rows that the log no longer has. Their labels are those that stand beside their risks."""
    labels = _stored_labels(folder.path)
    return [_example(row, labels.get(row["example_id"])) for row in folder.read("contexts", None, ids).to_pylist()]


def _example(row: Row, label: Label | None) -> Example:
    passages = tuple(Passage(**passage) for passage in row["passages"])
    return Example(
        id=row["example_id"],
        question=row["question"],
        answers=(),
        passages=passages,
        response=row["response"],
        label=label,
        instruction_source=what_is_summed_up(row["question"], passages),
        log_columns=row["log_columns"],
        history=tuple(Turn(**turn) for turn in row["history"] or ()),
    )


def _stored_labels(path: Path) -> dict[str, Label]:
    responses, sentences = read_risks(path)
    spans = defaultdict(list)
    marked = sentences[sentences["label"].astype("boolean").fillna(False)]
    for id_, start, end in marked[["example_id", "start", "end"]].itertuples(index=False):
        spans[id_].append((start, end))
    labelled = responses[["example_id", "label"]].dropna().itertuples(index=False)
    return {id_: Label(bool(label), tuple(spans[id_])) for id_, label in labelled}


def _stored_checks(folder: RunFolder) -> dict[str, dict[int, Check]]:
    """By each response's id, and then by where each statement ends."""
    checks: dict[str, dict[int, Check]] = defaultdict(dict)
    for row in folder.rows(EVIDENCE):
        if (row["method"], row["condition"]) == (METHOD, CLEAN):
            checks[row["example_id"]][row["statement_end"]] = Check.from_row(row)
    return dict(checks)


def _checks_at(spans: Sequence[Span], by_end: dict[int, Check]) -> list[Check]:
    """That of the statement in which each span begins. Signals older than the citations may be cut otherwise."""
    ends = sorted(by_end)
    return [by_end[ends[min(bisect_right(ends, start), len(ends) - 1)]] for start, _ in spans]
