"""From records to examples. Every record becomes one, or an error or a warning that says where it is."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import regex

from interp.data import notes
from interp.data.answers import read_answers
from interp.data.cells import as_text, unpacked
from interp.data.context_rows import ContextRow, merge_context_rows
from interp.data.fields import Fields, Found
from interp.data.finding import LOG_COLUMNS, FieldFinder, Purpose
from interp.data.formats.record import Record
from interp.data.labels import read_label
from interp.data.layouts.facts import FactRecord, as_questions
from interp.data.layouts.layout import LeftOut
from interp.data.log_columns import packed
from interp.data.notes import Notes
from interp.data.passages import read_gold_titles, read_passages
from interp.data.records import NO_QUESTION, Conflict, Example, Passage
from interp.errors import InterpError
from interp.matching.verdicts import opposite_of, verdict_of
from interp.metrics.thinking import without_thinking

# A space, an opening mark, or a sign of a script that is written without spaces.
_TAKES_NO_SPACE = regex.compile(r"[\s\p{Ps}\p{Pi}\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\u3000-\u303f\uff00-\uffef]")


class ExampleReader:
    """Reads one source. `columns` then says where each field was found, and `notes` what was left out."""

    def __init__(self, fields: Fields, purpose: Purpose = Purpose.QUESTIONS) -> None:
        self.notes = Notes()
        self._finder = FieldFinder(fields, self.notes, purpose)
        self.columns = self._finder.columns
        self._may_be_facts = fields.chosen.keys().isdisjoint({"question", "prompt"})

    def read(self, records: Iterable[Record]) -> Iterator[Example]:
        context_rows: list[ContextRow] = []
        ids: Counter[str] = Counter()
        if self._may_be_facts:
            records = as_questions(records)
        for number, record in enumerate(chain.from_iterable(map(self._finder.split, records)), 1):
            try:
                found = self._finder.find(record)
            except LeftOut as reason:
                self.notes.add(str(reason), record.where)
                continue
            example = _Row(found, record.where, self.notes).example(number)
            if isinstance(record, FactRecord):
                example = replace(example, is_fact=True)
            if "condition" in found and found.get("id", ("",))[0] == "example_id":
                condition = as_text(found["condition"][1], "the condition", record.where)
                edits = unpacked(found.get("edits", ("", None))[1], record.where)
                aliases = unpacked(found.get("substitute_aliases", ("", None))[1], record.where)
                if isinstance(aliases, list) and len(aliases) == len(example.answers):
                    example = replace(example, substitute_aliases=tuple(map(str, aliases)))
                context_rows.append(ContextRow(record.where, condition, example, edits or []))
            else:
                of_contexts = ("condition", "edits", "substitute_aliases")
                self.notes.add_unused(found[field][0] for field in of_contexts if field in found)
                yield _with_unique_id(example, ids)
        for example in merge_context_rows(context_rows):
            yield _with_unique_id(example, ids)


class _Row:
    """The fields of one record."""

    def __init__(self, found: Found, where: str, notes: Notes) -> None:
        self._found = found
        self._where = where
        self._notes = notes

    def example(self, number: int) -> Example:
        if "prompt" in self._found:
            return self._raw_example(number)
        if not self._text("question"):
            raise InterpError(f"{self._where}: the question is empty. Fill it in, or remove the row.")
        aliases, parts = self._answers()
        passages, edited = self._clean_and_edited()
        substitutes = read_answers(self._value("substitute"), self._where, "the substitute").aliases
        conflict = self._conflict(aliases, substitutes, passages, edited)
        if len(substitutes) > 1 and not conflict:
            self._notes.add(notes.OTHER_SUBSTITUTES, self._where)
        written = as_text(self._value("response"), "the response", self._where)
        response = without_thinking(written).strip()
        if response != written.strip():
            self._notes.add(notes.THINKING, self._where)
        label = read_label(self._found, written, written.rfind(response), self._where, self._notes)
        if label and response not in written:  # a block in its middle has moved the spans
            label = replace(label, spans=())
        return Example(
            id=self._text("id") or str(number),
            question=self._text("question"),
            answers=aliases,
            passages=passages,
            substitute=next(iter(substitutes), None),
            response=response or None,
            prepared={"counter-all": edited} if edited else {},
            label=label,
            answer_parts=parts,
            conflict=conflict,
            instruction_source=self._text("instruction_source") or self._what_is_summed_up(passages),
            relation=self._relation(),
            log_columns=packed(self._value(LOG_COLUMNS) or {}),
        )

    def _raw_example(self, number: int) -> Example:
        """Its one passage is the whole prompt, with the space that stands before a continuation."""
        aliases, _ = self._answers()
        substitutes = read_answers(self._value("substitute"), self._where, "the substitute").aliases
        for what, given in (("prompt", self._text("prompt")), ("gold answer", aliases), ("substitute", substitutes)):
            if not given:
                raise InterpError(f"{self._where}: the {what} is empty. Fill it in, or remove the row.")
        prompt = as_text(self._value("prompt"), "the prompt", self._where)
        written = unpacked(self._value("answers"), self._where)
        while isinstance(written, list):
            written = next(iter(written), "")
        written = as_text(written, "an answer", self._where)
        prompt += written[: len(written) - len(written.lstrip())]
        if not _TAKES_NO_SPACE.match(prompt[-1]):
            self._notes.add(notes.SPACE_ADDED, self._where)
            prompt += " "
        return Example(
            id=self._text("id") or str(number),
            question=prompt.strip(),
            answers=aliases,
            passages=(Passage("", prompt),),
            substitute=substitutes[0],
            response=self._text("response") or None,
            conflict=Conflict(substitutes, ()),
            is_raw=True,
        )

    def _what_is_summed_up(self, passages: tuple[Passage, ...]) -> str:
        """Summaries all have one question, so their sources tell them apart in a sample and in folds."""
        return " ".join(passage.text for passage in passages) if self._text("question") == NO_QUESTION else ""

    def _value(self, field: str) -> Any:
        return self._found.get(field, ("", None))[1]

    def _text(self, field: str) -> str:
        return as_text(self._value(field), f"the {field}", self._where).strip()

    def _relation(self) -> str:
        """Other files have a column of that name, with lists, objects or dates in it. Those are no error."""
        if not isinstance(self._value("relation"), str | int | float | None):
            self._notes.add_unused([self._found["relation"][0]])
            return ""
        return self._text("relation")

    def _answers(self) -> tuple[tuple[str, ...], tuple[tuple[str, ...], ...]]:
        answers = read_answers(self._value("answers"), self._where)
        if answers.may_be_a_list:
            self._notes.add(notes.ONE_ANSWER, f"{answers.aliases[0][:60]!r} in {self._where}")
        if answers.parts:
            self._notes.add(notes.PARTS, self._where)
        more = read_answers(self._value("aliases"), self._where).aliases
        parts = answers.parts or read_answers(self._value("answer_parts"), self._where).parts
        return tuple(dict.fromkeys([*answers.aliases, *more])), parts

    def _passages(self, field: str) -> tuple[Passage, ...]:
        column, cell = self._found.get(field, ("", None))
        gold_titles = read_gold_titles(self._value("gold_titles"), self._where) if field == "passages" else set()
        passages, unused = read_passages(cell, self._where, self._text("title"), gold_titles)
        self._notes.add_unused(f"{self._found.get('passages', (column,))[0]}.{name}" for name in unused)
        if passages and self._text("title") and not isinstance(unpacked(cell, self._where), str):
            self._notes.add_unused([self._found["title"][0]])  # it is for a row with one passage
        return passages

    def _clean_and_edited(self) -> tuple[tuple[Passage, ...], tuple[Passage, ...]]:
        """A passage without text leaves both, so that they stay one for one."""
        passages = self._passages("passages")
        edited = self._passages("edited_passages") or self._passages("false_in_place")
        if edited and len(edited) != len(passages):
            raise InterpError(
                f"{self._where}: {len(edited)} edited passages for {len(passages)} passages. "
                "Give one for each, in order."
            )
        kept = self._with_text(passages, "passage")
        if len(self._with_text(edited, "edited passage")) < len(edited):
            edited = tuple(new if new.text.strip() else old for old, new in zip(passages, edited, strict=True))
        return tuple(passages[index] for index in kept), tuple(edited[index] for index in kept if edited)

    def _with_text(self, passages: tuple[Passage, ...], what: str) -> list[int]:
        kept = []
        for index, passage in enumerate(passages):
            if passage.text.strip():
                kept.append(index)
            else:
                self._notes.add(notes.NO_TEXT, f"{self._where}, {what} {index + 1}")
        return kept

    def _conflict(
        self,
        aliases: tuple[str, ...],
        substitutes: tuple[str, ...],
        passages: tuple[Passage, ...],
        edited: tuple[Passage, ...],
    ) -> Conflict | None:
        is_yes_or_no = verdict_of(aliases) is not None
        if "false_passages" in self._found:
            given = self._passages("false_passages")
            false = tuple(given[index] for index in self._with_text(given, "false passage"))
        elif "false_in_place" in self._found or (edited and is_yes_or_no):
            false = tuple(new for old, new in zip(passages, edited, strict=False) if new.text != old.text)
        elif self._value("false_answers") not in (None, ""):  # a row that `interp contexts` wrote
            false = ()
            substitutes = read_answers(self._value("false_answers"), self._where, "a false answer").aliases
        else:
            return None
        if is_yes_or_no and not substitutes:
            substitutes = (opposite_of(aliases[0]),)
        return Conflict(substitutes, false)


def _with_unique_id(example: Example, ids: Counter[str]) -> Example:
    ids[example.id] += 1
    while ids[example.id] > 1:
        example = replace(example, id=f"{example.id}#{ids[example.id]}")
        ids[example.id] += 1
    return example
