"""A log that has changed since its folder was written. Each row counts by its own content, and not by the file's."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from interp.core.errors import DataWarning, InterpError, warn
from interp.data.conditions.context import Context
from interp.data.conditions.names import CLEAN
from interp.data.notes import listed
from interp.data.records import Example
from interp.runs.engine.plan import Plan
from interp.runs.folder import Row, RunFolder, RunWriter

_READ = ("example_id", "condition", "question", "answers", "response", "passages", "history", "passage_names")


@dataclass
class LogChanges:
    """The ids of a folder's rows, by what the log now holds under each."""

    unchanged: set[str] = field(default_factory=set)
    changed: set[str] = field(default_factory=set)
    absent: set[str] = field(default_factory=set)
    own_columns: dict[str, str | None] = field(default_factory=dict)  # the new cells of rows that differ only in those

    @property
    def is_the_same_log(self) -> bool:
        """Most of the rows that the folder and the file have in common must be the same."""
        return len(self.unchanged) >= max(1, len(self.changed)) or not (self.changed or self.absent)


def can_grow(plan: Plan, folder: RunFolder) -> bool:
    """Probes rest on substitutes, which are drawn from the whole file. So their folder stays with one file."""
    of_targets = (table for table in folder.result_tables() if "target" in table.schema.names)
    return plan.dataset.is_log and not any(map(folder.has_rows, of_targets))


def changes_in(plan: Plan, folder: RunFolder) -> LogChanges:
    examples = {example.id: example for example in plan.dataset.examples}
    changes = LogChanges()
    unusable = {row.id for row in plan.dataset.unusable}
    for row in folder.rows("contexts", [*_READ, "log_columns"]):
        id_ = row["example_id"]
        if id_ not in examples:
            (changes.changed if id_ in unusable else changes.absent).add(id_)
            continue
        (changes.unchanged if _is_the_same(row, examples[id_], plan) else changes.changed).add(id_)
        if row["log_columns"] != examples[id_].log_columns:
            changes.own_columns[id_] = examples[id_].log_columns
    changes.unchanged -= changes.changed
    return changes


def _is_the_same(row: Row, example: Example, plan: Plan) -> bool:
    history = [turn._asdict() for turn in example.history]
    if (row["question"], row["response"], row["history"] or []) != (example.question, example.response, history):
        return False
    if row["answers"] and example.answers and row["answers"] != list(example.answers):
        return False
    if context := plan.by_key.get((example.id, row["condition"])):
        return _stored_passages(row) == _passages(context, row)
    if row["condition"] != CLEAN or plan.dataset.retriever:
        return True  # its passages are compared once a command builds them
    return sorted(_stored_passages(row)) == sorted(_passages(example, row))


def _stored_passages(row: Row) -> list[tuple[str, str, str]]:
    names = row["passage_names"] or [""] * len(row["passages"])
    return [(passage["title"], passage["text"], name) for passage, name in zip(row["passages"], names, strict=True)]


def _passages(now: Context | Example, row: Row) -> list[tuple[str, str, str]]:
    """A part that has no column for names is compared without them."""
    return [(one.title, one.text, "" if row["passage_names"] is None else one.name) for one in now.passages]


def require_the_same_log(changes: LogChanges, plan: Plan, folder: RunFolder) -> None:
    if changes.is_the_same_log:
        return
    shared = len(changes.changed) + len(changes.unchanged)
    difference = f"none of its rows is in {plan.dataset.name}"
    if shared:
        difference = (
            f"of the {shared:,} ids that {plan.dataset.name} shares with it, {len(changes.changed):,} now read "
            f"otherwise, such as {min(changes.changed)}"
        )
    raise InterpError(
        f"{folder.path} holds a run made with other data: {difference}. Results must not mix, so give another --out."
    )


def follow_the_log(changes: LogChanges, plan: Plan, writer: RunWriter) -> dict[str, list[Row]]:
    """Leave nothing in the folder that no longer holds. Returns the rows that it then lacks, by table."""
    if changes.changed:
        place = writer.set_aside(changes.changed, plan.files_of_rows)
        warn(
            f"These rows have changed since their results were stored: {listed(sorted(changes.changed))}. "
            f"Their old results are not used, and are kept in {place}.",
            DataWarning,
        )
    if changes.own_columns:
        writer.rewrite("contexts", lambda part: _with_own_columns(part, changes.own_columns))
    stored = writer.folder.keys("contexts", ["example_id", "condition"])
    # Why a row could not be run is told anew each time, since the row may have been mended.
    left_out = [skip.row() for skip in plan.ineligible if (skip.example_id, skip.condition) not in stored]
    planned = {*plan.by_key, *((row["example_id"], row["condition"]) for row in left_out)}
    wanted = {_skip_key(row) for row in left_out}
    known = {example.id for example in plan.dataset.examples} | {row.id for row in plan.dataset.unusable}

    def is_outdated(row: Row) -> bool:
        was_mended = row["detail"] is not None and row["example_id"] not in known  # it has been given an id
        is_told_anew = (row["example_id"], row["condition"]) in planned and _skip_key(row) not in wanted
        return row["method"] is None and (is_told_anew or was_mended)

    def up_to_date(part: pa.Table) -> pa.Table:
        return pa.Table.from_pylist([row for row in part.to_pylist() if not is_outdated(row)], part.schema)

    writer.rewrite("skipped", up_to_date)
    kept = {_skip_key(row) for row in writer.folder.read("skipped").to_pylist() if row["method"] is None}
    return {
        "contexts": [context.row() for key, context in plan.by_key.items() if key not in stored],
        "skipped": [row for row in left_out if _skip_key(row) not in kept],
    }


def _skip_key(row: Row) -> tuple[Any, ...]:
    return row["example_id"], row["condition"], row["reason"], row["detail"]


def _with_own_columns(part: pa.Table, cells: Mapping[str, str | None]) -> pa.Table:
    pairs = zip(part["example_id"].to_pylist(), part["log_columns"].to_pylist(), strict=True)
    column = pa.array([cells.get(id_, stored) for id_, stored in pairs], pa.string())
    return part.set_column(part.schema.get_field_index("log_columns"), "log_columns", column)
