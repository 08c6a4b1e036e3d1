"""From records to examples. Every record becomes one, or an error or a warning that says where it is."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import chain, count, islice

from interp.core.errors import InterpError
from interp.data import notes
from interp.data.answers import read_answers
from interp.data.cells import as_text, unpacked
from interp.data.context_rows import ContextRow, merge_context_rows
from interp.data.fields import GOLD_FIELDS, LABEL_FIELDS, Fields, Found
from interp.data.finding import LOG_COLUMNS, FieldFinder, FoundRow, Purpose, short_cells
from interp.data.formats.record import Record
from interp.data.labels import label_field, why_no_labels
from interp.data.layouts.facts import FactRecord, as_questions
from interp.data.layouts.layout import Cells, LeftOut
from interp.data.notes import Notes, TwoReadings, listed
from interp.data.passage_rows import may_have_a_row_per_passage, merge_passage_rows
from interp.data.records import Example, UnusableRow
from interp.data.rows import Row

_MOST_UNUSABLE_AT_THE_START = 1_000  # after so many, the fault lies with the file and not with its rows


class ExampleReader:
    """Reads one source. In a log, a row that cannot be used does not stop the others.

    Attributes:
        columns: Where each field was found.
        notes: What was left out, or read in one of two ways.
        unusable: The rows of a log that gave no example.
        why_no_labels: Where a column is called as a label is, but holds none.
    """

    def __init__(self, fields: Fields, notes: Notes, purpose: Purpose = Purpose.QUESTIONS) -> None:
        self.notes = notes
        self.unusable: list[UnusableRow] = []
        self.why_no_labels = ""
        self._fields = fields
        self._purpose = purpose
        self._finder = FieldFinder(fields, notes, purpose)
        self.columns = self._finder.columns
        self._ids: Counter[str] = Counter()

    def read(self, records: Iterable[Record]) -> Iterator[Example]:
        context_rows: list[ContextRow] = []
        rows = self._one_for_each_example(self._found_rows(records))
        for row in self._with_one_label(list(rows)) if self._purpose is Purpose.RESPONSES else rows:
            if "condition" in row.found:
                context_rows.append(self._context_row(row))
                continue
            with self._leaving_out(row):
                yield self._with_unique_id(self._example(row))
        yield from map(self._with_unique_id, merge_context_rows(context_rows))
        if self.unusable:
            self._report_unusable()

    def _found_rows(self, records: Iterable[Record]) -> Iterator[FoundRow]:
        if self._fields.chosen.keys().isdisjoint({"question", "prompt"}):
            records = as_questions(records)
        numbers = count(1)
        for whole in records:
            for record in self._finder.split(whole):
                row = FoundRow(record.where, next(numbers), {}, short_cells(record), isinstance(record, FactRecord))
                with self._leaving_out(row):
                    row.found.update(self._finder.find(record))
                    yield row
                if len(self.unusable) == row.number == _MOST_UNUSABLE_AT_THE_START:
                    raise InterpError(self.unusable[0].problem)

    def _one_for_each_example(self, rows: Iterator[FoundRow]) -> Iterator[FoundRow]:
        first = list(islice(rows, 1))
        if first and may_have_a_row_per_passage(first[0], self._fields):
            return merge_passage_rows([*first, *rows], self.notes)
        return chain(first, rows)

    def _with_one_label(self, rows: list[FoundRow]) -> list[FoundRow]:
        """Any other column that is called as a label is stays with the log's own."""
        placed = [(row.where, row.found) for row in rows]
        kept = label_field(placed, self._fields.chosen)
        self.why_no_labels = "" if kept else why_no_labels(placed)
        for row in rows:
            for field in [field for field in LABEL_FIELDS if field in row.found]:
                column, cell = row.found[field]
                if field == kept:
                    self.columns.setdefault(field, column)
                    continue
                del row.found[field]
                row.found[LOG_COLUMNS][1][column] = cell
                self.notes.add_kept([column])
        return rows

    def _example(self, row: FoundRow) -> Example:
        found = row.found
        is_logged = LOG_COLUMNS in found and "response" in found and "prompt" not in found
        if is_logged and not _has_readable_gold(found):
            found = {field: cell for field, cell in found.items() if field not in GOLD_FIELDS}
            self.notes.add(notes.NO_GOLD, row.where)
        example = Row(found, row.where, self.notes).example(row.number)
        if is_logged and "id" in self.columns and not self._own_id(row):  # its bare number may be another row's id
            example = replace(example, id=f"row-{row.number}")
            self.notes.add(notes.BLANK_ID, row.where)
        return replace(example, is_fact=True) if row.is_fact else example

    def _context_row(self, row: FoundRow) -> ContextRow:
        found = row.found
        example = self._example(row)
        condition = as_text(found["condition"][1], "the condition", row.where)
        edits = unpacked(found.get("edits", ("", None))[1], row.where)
        aliases = unpacked(found.get("substitute_aliases", ("", None))[1], row.where)
        if isinstance(aliases, list) and len(aliases) == len(example.answers):
            example = replace(example, substitute_aliases=tuple(map(str, aliases)))
        return ContextRow(row.where, condition, example, edits or [])

    @contextmanager
    def _leaving_out(self, row: FoundRow) -> Iterator[None]:
        """Around the reading of one row."""
        try:
            yield
        except LeftOut as reason:
            self.notes.add(str(reason), row.where)
        except InterpError as error:
            if self._purpose is Purpose.QUESTIONS or isinstance(error, TwoReadings):
                raise
            self.unusable.append(UnusableRow(self._own_id(row) or f"row-{row.number}", str(error)))

    def _own_id(self, row: FoundRow) -> str:
        cells = Cells(row.short_cells, row.where)
        names = [*self._fields.path_of("id"), *self._fields.names_of("id")]
        cell = row.found["id"][1] if "id" in row.found else next(map(cells.raw, filter(cells.has, names)), None)
        with suppress(InterpError):
            return as_text(cell, "the id", row.where).strip()
        return ""

    def _report_unusable(self) -> None:
        usable = len(self._ids)
        if not usable:
            raise InterpError(self.unusable[0].problem)
        self.unusable = [replace(row, id=self._unique(row.id)) for row in self.unusable]
        problems = listed([row.problem for row in self.unusable], separator=" ")
        total = usable + len(self.unusable)
        self.notes.say(f"{len(self.unusable):,} of the {total:,} rows cannot be used. {problems}")

    def _with_unique_id(self, example: Example) -> Example:
        id_ = self._unique(example.id)
        return example if id_ == example.id else replace(example, id=id_)

    def _unique(self, id_: str) -> str:
        self._ids[id_] += 1
        while self._ids[id_] > 1:
            id_ = f"{id_}#{self._ids[id_]}"
            self._ids[id_] += 1
        return id_


def _has_readable_gold(found: Found) -> bool:
    """A log's `reference` or `expected` may be anything, and its response does not need it."""
    try:
        for field in found.keys() & {"answers", "aliases", "substitute"}:
            read_answers(found[field][1], "")
    except InterpError:
        return False
    return True
