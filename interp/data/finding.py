"""Where a record holds each field: by the user's `--field`, by a known layout, or by the table of names."""

from collections.abc import Iterator, Mapping
from enum import Enum, auto
from typing import Any

from interp.data.fields import LABEL_FIELDS, Fields, Found, column_key, numbered_passages
from interp.data.formats.record import Record
from interp.data.layouts import LAYOUTS, evaluation, nested, ragtruth, summaries
from interp.data.layouts.layout import Cells
from interp.data.notes import Notes
from interp.errors import InterpError

_FALSE_PASSAGES = {"false_passages", "false_in_place"}
_OF_A_RAW_PROMPT = {"id", "prompt", "answers", "aliases", "substitute", "response"}
# Of the rows that `interp contexts` writes.
_WORKED_OUT_AGAIN = {"baseline", "gold", "supported", "flags", "log_columns"}
LOG_COLUMNS = "log_columns"  # where `find` puts the cells that a log keeps


class Purpose(Enum):
    """What a file is read for, which decides what its rows must have."""

    QUESTIONS = auto()  # each has an answer, or else a response
    LOG = auto()  # each may have either, both or neither
    RESPONSES = auto()  # each has a response, and perhaps its label


class FieldFinder:
    """Serves one source. `columns` then says where each field was found."""

    def __init__(self, fields: Fields, notes: Notes, purpose: Purpose) -> None:
        self.columns: dict[str, str] = {}
        self._fields = fields
        self._notes = notes
        self._purpose = purpose
        self._needs_responses = purpose is Purpose.RESPONSES
        self._first_without_passages: str | None = None

    def split(self, record: Record) -> Iterator[Record]:
        """One record for each question, or for each response where those are the examples."""
        for question in nested.one_question_each(record, self._fields.path_of("question")):
            for response in ragtruth.one_response_each(question):
                if self._needs_responses and "response" not in self._fields.chosen:
                    yield from evaluation.right_and_hallucinated(response)
                else:
                    yield response

    def find(self, record: Record) -> Found:
        by_layout, used = self._by_layout(record)
        chosen = self._fields.chosen
        by_name, sources = self._fields.find_with_columns(record.values, record.where)
        if "answers" in by_layout and "answers" not in chosen and sources.get("response") in used:
            del by_name["response"]
        found = by_name | {field: place for field, place in by_layout.items() if field not in chosen}
        if labels := [field for field in LABEL_FIELDS if field in found]:
            kept = next((field for field in labels if field in chosen), labels[0])
            found = {field: place for field, place in found.items() if field == kept or field not in LABEL_FIELDS}
        if "prompt" in found:  # it is all that the model is shown
            found = {field: place for field, place in found.items() if field in _OF_A_RAW_PROMPT}
        used |= {column for field, column in sources.items() if found.get(field) is by_name.get(field, ())}
        if found.keys().isdisjoint({"passages", "prompt"}) and (numbered := numbered_passages(record.values)):
            found["passages"] = f"{numbered[0]} to {numbered[-1]}", _filled(record.values, numbered)
            used.update(numbered)
        if found.keys() == {"id", "passages"} and found["passages"][0].lower() == "text":  # BEIR's queries
            found["question"] = found.pop("passages")
            found["answers"] = "", None
        self._read_as_a_summary(found, record, used)
        self._require_fields(found, record)
        unused = self._unused(record, used, is_exported="condition" in found)
        if self._purpose is Purpose.QUESTIONS:
            self._notes.add_unused(map(str, unused))
        else:
            self._notes.add_kept(map(str, unused))
            # The id stays under its own name too, which is how its owner will look for it.
            own = [name for name in record.values if name in unused or name == sources.get("id", ())]
            found[LOG_COLUMNS] = "", {name: record.values[name] for name in own if name != "example_id"}
        return evaluation.split_at_bars(found, record.where)

    def _by_layout(self, record: Record) -> tuple[Found, set[Any]]:
        """Whoever names the passages' column has said how to read the file."""
        if self._fields.chosen.keys() & {"passages", "edited_passages", "prompt"}:
            return {}, set()
        keys = {column_key(str(name)) for name in record.values}
        for layout in LAYOUTS:
            if not keys.issuperset(map(column_key, layout.marks)):
                continue
            cells = Cells(record.values, record.where)
            found = layout.read(cells)
            if "prompt" in found and (self._needs_responses or "question" in self._fields.chosen):
                continue
            if found:
                self.columns.setdefault("layout", layout.name)
                wanted = self._fields.names | (set() if self._needs_responses else _FALSE_PASSAGES)
                return {field: place for field, place in found.items() if field in wanted}, cells.used
        return {}, set()

    def _read_as_a_summary(self, found: Found, record: Record, used: set[Any]) -> None:
        """A log that has no question may hold summaries of sources, or texts that were written from records."""
        has_a_question = "question" in {*found, *self.columns, *self._fields.chosen} or "prompt" in found
        if self._purpose is Purpose.QUESTIONS or has_a_question:
            return
        cells = Cells(record.values, record.where)
        if summary := summaries.as_a_summary(found, cells, self._fields.chosen):
            found |= summary
            used |= cells.used
            self._notes.say(
                f"There is no question, so each response is read as a summary of its {summary['passages'][0]!r}. "
                "If a column holds the questions, name it with --field question=COLUMN."
            )

    def _require_fields(self, found: Found, record: Record) -> None:
        needed = {"question", "answers", *self._fields.chosen}
        if "prompt" in found:
            needed = needed - {"question"} | {"substitute"}
        is_log = self._purpose is Purpose.LOG and "answers" not in self._fields.chosen
        if is_log or ("response" in found and "answers" not in self.columns):
            needed.remove("answers")
        if self._needs_responses:
            needed = needed - {"answers"} | {"passages", "response"}
        for field in sorted(needed - found.keys(), key=lambda name: (name != "question", name)):
            wanted = self._fields.chosen.get(field, field)
            raise InterpError(
                f"{record.where}: there is no {wanted!r} among its fields "
                f"({', '.join(map(str, record.values))[:300] or 'none'}). "
                f"Add it, or name its column with --field {field}=COLUMN."
            )
        for field, (column, _) in found.items():
            if column:
                self.columns.setdefault("false_passages" if field in _FALSE_PASSAGES else field, column)
        if "passages" not in found:
            self._first_without_passages = self._first_without_passages or record.where
        if self._first_without_passages and "passages" in self.columns:
            raise InterpError(
                f"{self._first_without_passages}: there is no {self.columns['passages']!r}, which other records "
                "have. Add the passages, or an empty list."
            )

    def _unused(self, record: Record, used: set[Any], *, is_exported: bool) -> dict[Any, None]:
        """In the order of the file."""
        ignored = _WORKED_OUT_AGAIN if is_exported else ()
        return dict.fromkeys(name for name in record.values if name not in used and name not in ignored)


def _filled(values: Mapping[Any, Any], columns: list[Any]) -> list[Any]:
    cells = Cells(values, "")
    return [cell for column in columns if (cell := cells.raw(str(column))) not in (None, "")]
