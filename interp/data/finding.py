"""Where a record holds each field: by the user's `--field`, by a known layout, or by the table of names."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from interp.core.errors import InterpError
from interp.data.cells import parsed_or_as_it_is, plain
from interp.data.fields import GOLD_FIELDS, LABEL_FIELDS, Fields, Found, column_key, numbered_passages
from interp.data.formats.record import Record
from interp.data.layouts import LAYOUTS, conversations, evaluation, nested, ragtruth, summaries, traces
from interp.data.layouts.layout import Cells
from interp.data.notes import Notes

_FALSE_PASSAGES = {"false_passages", "false_in_place"}
_OF_A_RAW_PROMPT = {"id", "prompt", "corrupted", "answers", "aliases", "substitute", "response"}
_MAY_LIE_INSIDE = ("messages", "question", "passages", "response", "history", "answers")
# Of the rows that `interp contexts` writes.
_OF_CONTEXTS = ("condition", "edits", "substitute_aliases", "passage_names")
_WORKED_OUT_AGAIN = {"baseline", "gold", "supported", "flags", "log_columns"}
_USUAL_CONDITIONS = ("clean", "counter-mix", "counter-all", "control")
_LONGEST_SHORT_CELL = 1_000  # characters
LOG_COLUMNS = "log_columns"  # where `find` puts the cells that a log keeps


class Purpose(Enum):
    """What a file is read for, which decides what its rows must have."""

    QUESTIONS = auto()  # each has an answer, or else a response
    LOG = auto()  # each may have either, both or neither
    RESPONSES = auto()  # each has a response, and perhaps its label


@dataclass(frozen=True)
class FoundRow:
    where: str
    number: int
    found: Found
    short_cells: Mapping[Any, Any]  # among them are the ids that tie several rows together
    is_fact: bool = False


class FieldFinder:
    """Serves one source. `columns` then says where each field was found."""

    def __init__(self, fields: Fields, notes: Notes, purpose: Purpose) -> None:
        self.columns: dict[str, str] = {}
        self._fields = fields
        self._notes = notes
        self._purpose = purpose
        self._is_log = purpose is not Purpose.QUESTIONS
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
        found, paths, used = self._by_layout_or_name(record)
        if "prompt" in found:  # it is all that the model is shown
            found = {field: place for field, place in found.items() if field in _OF_A_RAW_PROMPT}
        else:
            self._look_inside(record, found, paths, used)
        for field in list(self._of_the_users_own(found, record)):
            del found[field]
        paths = {field: path for field, path in paths.items() if field in found}
        used |= {path[0] for path in paths.values()}
        found, unread_turns = conversations.with_turns_read(found)
        if found.keys().isdisjoint({"passages", "prompt"}) and (numbered := numbered_passages(record.values)):
            found["passages"] = f"{numbered[0]} to {numbered[-1]}", _filled(record.values, numbered)
            used.update(numbered)
        if found.keys() == {"id", "passages"} and found["passages"][0].lower() == "text":  # BEIR's queries
            found["question"] = found.pop("passages")
            found["answers"] = "", None
        self._read_as_a_summary(found, record, used)
        self._require_fields(found, record)
        unused = _unused(record, used, paths, is_exported="condition" in found) | unread_turns
        if self._is_log:
            self._notes.add_kept(map(str, unused))
            found[LOG_COLUMNS] = "", _kept_cells(record, found, paths, unused)
        else:
            self._notes.add_unused(map(str, unused))
        return evaluation.with_passages_split(found, record.where)

    def _by_layout_or_name(self, record: Record) -> tuple[Found, dict[str, tuple[Any, ...]], set[Any]]:
        """The fields; the path of each that was found by its name; and the columns that a layout has read."""
        by_layout, used = self._by_layout(record)
        chosen = self._fields.chosen
        by_name, sources = self._fields.find_with_columns(record.values, record.where)
        if "answers" in by_layout and "answers" not in chosen and sources.get("response") in used:
            del by_name["response"]
        by_layout = {field: place for field, place in by_layout.items() if field not in chosen}
        paths = {
            field: (sources[field], *column.removeprefix(str(sources[field])).split(".")[1:])
            for field, (column, _) in by_name.items()
            if field not in by_layout
        }
        return by_name | by_layout, paths, used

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

    def _look_inside(self, record: Record, found: Found, paths: dict[str, tuple[Any, ...]], used: set[Any]) -> None:
        """A field that is lacking, or that is an object where a text should be, may lie inside an object."""
        texts = [field for field in ("question", "response") if field in paths and field not in self._fields.chosen]
        objects = {field for field in texts if isinstance(traces.as_an_object(found[field][1]), dict)}
        whole = found.keys() - objects
        needed = {"question", "passages", "response"} if self._is_log else {"question", "answers"}
        if needed <= whole:
            return
        read = used | {path[0] for field, path in paths.items() if field in whole and len(path) == 1}
        inner = list(traces.inner_values({name: cell for name, cell in record.values.items() if name not in read}))
        for field in (field for field in _MAY_LIE_INSIDE if field not in whole and inner):
            taken = {column_key(column) for column, _ in found.values()}
            free = [one for one in inner if column_key(one.column) not in taken]
            if place := traces.find_inside(field, free, self._fields, record.where, is_log=self._is_log):
                found[field] = place.column, place.value
                paths[field] = place.path
            elif field in objects and "messages" in found and paths[field][0] == paths["messages"][0]:
                del found[field]
        if "messages" in found and isinstance(traces.as_an_object(found.get("question", ("", ""))[1]), dict):
            del found["question"]  # it holds the same turns, but for the reply
        if "messages" in found and "passages" not in found:
            last = traces.values_of_the_last_message(*found["messages"])
            if place := traces.find_inside("passages", last, self._fields, record.where, is_log=self._is_log):
                found["passages"] = place.column, place.value

    def _of_the_users_own(self, found: Found, record: Record) -> Iterator[str]:
        """The fields whose columns only happen to have one of our names."""
        guessed = [field for field in found if field not in self._fields.chosen]
        for field in guessed:
            column, cell = found[field]
            if field in ("messages", "history"):
                is_own = not conversations.is_conversation(field, cell)
            elif field == "title":  # beside a logged response it is rather the ticket's, or the chat's
                is_own = self._is_log and not found.keys().isdisjoint({"response", "messages"})
            elif field == "response":
                is_own = column_key(column) == "result" and Cells(record.values, record.where).has("answer")
            else:
                is_own = field in _OF_CONTEXTS and not _is_exported(found, record)
            if is_own:
                yield field

    def _read_as_a_summary(self, found: Found, record: Record, used: set[Any]) -> None:
        """A log that has no question may hold summaries of sources, or texts that were written from records."""
        has_a_question = "question" in {*found, *self.columns, *self._fields.chosen} or "prompt" in found
        if not self._is_log or has_a_question:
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
        needed = {"question", "answers", *self._fields.chosen} - {"messages"}
        if "prompt" in found:
            needed = needed - {"question"} | {"substitute"}
        may_lack_answers = self._purpose is Purpose.LOG and "answers" not in self._fields.chosen
        if may_lack_answers or ("response" in found and "answers" not in self.columns):
            needed.remove("answers")
        if self._needs_responses:
            needed = needed - {"answers"} | {"passages", "response"}
        if self._is_log and "question" in self.columns:  # it is then read as an empty cell is
            needed.discard("question")
        for field in sorted(needed - found.keys(), key=lambda name: (name != "question", name)):
            wanted = self._fields.chosen.get(field, field)
            raise InterpError(
                f"{record.where}: there is no {wanted!r} among its fields "
                f"({', '.join(map(str, record.values))[:300] or 'none'}). "
                f"Add it, or name its column with --field {field}=COLUMN."
            )
        for field, (column, _) in found.items():
            if column and field not in LABEL_FIELDS:
                self.columns.setdefault("false_passages" if field in _FALSE_PASSAGES else field, column)
        if "passages" not in found and not self._is_log:
            self._first_without_passages = self._first_without_passages or record.where
        if self._first_without_passages and "passages" in self.columns:
            raise InterpError(
                f"{self._first_without_passages}: there is no {self.columns['passages']!r}, which other records "
                "have. Add the passages, or an empty list."
            )


def short_cells(record: Record) -> dict[Any, Any]:
    cells = {name: plain(cell) for name, cell in record.values.items()}
    return {
        name: cell
        for name, cell in cells.items()
        if isinstance(cell, int | float) or (isinstance(cell, str) and len(cell) <= _LONGEST_SHORT_CELL)
    }


def _is_exported(found: Found, record: Record) -> bool:
    """Whether `interp contexts` wrote it. A log may have an `example_id` and a `condition` of its own."""
    if "condition" not in found or found.get("id", ("",))[0] != "example_id":
        return False
    return "baseline" in record.values or "edits" in found or found["condition"][1] in _USUAL_CONDITIONS


def _unused(
    record: Record, used: set[Any], paths: Mapping[str, tuple[Any, ...]], *, is_exported: bool
) -> dict[Any, Any]:
    """In the order of the file. Of an object that holds the question or the response, they are its other values."""
    inside = defaultdict(list)
    for path in paths.values():
        inside[path[0]].append(path[1:])
    opened = {paths[field][0] for field in ("question", "response", "messages") if len(paths.get(field, ())) > 1}
    unused: dict[Any, Any] = {}
    for name, cell in record.values.items():
        if name in opened:
            unused.update(traces.rest_of(name, cell, inside[name]))
        elif name not in used and not (is_exported and name in _WORKED_OUT_AGAIN):
            unused[name] = cell
    return unused


def _kept_cells(
    record: Record, found: Found, paths: Mapping[str, tuple[Any, ...]], unused: Mapping[Any, Any]
) -> dict[Any, Any]:
    """The id and the gold answer stay under their own names too, which is how their owner will look for them."""
    if "condition" in found:
        exported = parsed_or_as_it_is(record.values.get(LOG_COLUMNS))
        return {**(exported if isinstance(exported, dict) else {}), **unused}
    fields = ("id", *(GOLD_FIELDS if "response" in found else ()))
    also = {paths[field][0] for field in fields if len(paths.get(field, ())) == 1} - {"example_id"}
    return {name: cell for name, cell in record.values.items() if name in unused or name in also} | dict(unused)


def _filled(values: Mapping[Any, Any], columns: list[Any]) -> list[Any]:
    cells = Cells(values, "")
    return [cell for column in columns if (cell := cells.raw(str(column))) not in (None, "")]
