"""From the fields of one row to its example."""

from dataclasses import replace
from typing import Any

import regex

from interp.core.errors import InterpError
from interp.core.matching.verdicts import opposite_of, verdict_of
from interp.core.scoring.thinking import without_thinking
from interp.data import notes
from interp.data.answers import read_answers
from interp.data.cells import as_text, parsed_or_as_it_is, unpacked
from interp.data.fields import Found
from interp.data.finding import LOG_COLUMNS
from interp.data.labels import read_label
from interp.data.log_columns import packed
from interp.data.messages import text_in, unknown_speaker
from interp.data.notes import Notes
from interp.data.passages import read_gold_titles, read_passages
from interp.data.records import NO_QUESTION, Conflict, Example, Passage

# A space, an opening mark, or a sign of a script that is written without spaces.
_TAKES_NO_SPACE = regex.compile(r"[\s\p{Ps}\p{Pi}\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\u3000-\u303f\uff00-\uffef]")


class Row:
    """The fields of one record."""

    def __init__(self, found: Found, where: str, notes: Notes) -> None:
        self._found = found
        self._where = where
        self._notes = notes

    def example(self, number: int) -> Example:
        if "prompt" in self._found:
            return self._raw_example(number)
        written = self._message("response")
        question = self._question(written)
        aliases, parts = self._answers()
        passages, edited = self._clean_and_edited(written)
        substitutes = read_answers(self._value("substitute"), self._where, "the substitute").aliases
        conflict = self._conflict(aliases, substitutes, passages, edited)
        if len(substitutes) > 1 and not conflict:
            self._notes.add(notes.OTHER_SUBSTITUTES, self._where)
        response = without_thinking(written).strip()
        if response != written.strip():
            self._notes.add(notes.THINKING, self._where)
        label = read_label(self._found, written, written.rfind(response), self._where, self._notes)
        if label and response not in written:  # a block in its middle has moved the spans
            label = replace(label, spans=())
        return Example(
            id=self._text("id") or str(number),
            question=question,
            answers=aliases,
            passages=passages,
            substitute=next(iter(substitutes), None),
            response=response or None,
            prepared={"counter-all": edited} if edited else {},
            label=label,
            answer_parts=parts,
            conflict=conflict,
            instruction_source=self._text("instruction_source") or what_is_summed_up(question, passages),
            relation=self._relation(),
            log_columns=packed(self._value(LOG_COLUMNS) or {}),
            history=self._value("history") or (),
        )

    def _question(self, response: str) -> str:
        if question := self._message("question").strip():
            return question
        if not (LOG_COLUMNS in self._found and response.strip()):
            raise InterpError(f"{self._where}: the question is empty. Fill it in, or remove the row.")
        self._notes.add(notes.BLANK_QUESTION, self._where)
        return NO_QUESTION

    def _message(self, field: str) -> str:
        text = text_in(self._value(field))
        if isinstance(text, list) and (speaker := unknown_speaker(text)):
            raise InterpError(f"{self._where}: the speaker {speaker[:40]!r} is not known. Call it user or assistant.")
        if isinstance(text, list) and len(text) > 1:
            raise InterpError(
                f"{self._where}: the {field} is a list of {len(text):,}, which may be several or the parts of one. "
                f"Take the first with --field {field}={self._found[field][0]}.0, or join them."
            )
        return as_text(text, f"the {field}", self._where)

    def _raw_example(self, number: int) -> Example:
        """Its one passage is the whole prompt, with the space that stands before a continuation."""
        aliases, _ = self._answers()
        substitutes = read_answers(self._value("substitute"), self._where, "the substitute").aliases
        for field, given in (("prompt", self._text("prompt")), ("answers", aliases), ("substitute", substitutes)):
            if field in self._found and not given:
                what = "gold answer" if field == "answers" else field
                raise InterpError(f"{self._where}: the {what} is empty. Fill it in, or remove the row.")
        prompt = self._before_a_continuation("prompt")
        corrupted = [Passage("", self._before_a_continuation("corrupted"))] if self._text("corrupted") else []
        return Example(
            id=self._text("id") or str(number),
            question=prompt.strip(),
            answers=aliases,
            passages=(Passage("", prompt),),
            substitute=next(iter(substitutes), None),
            response=self._text("response") or None,
            prepared={"counter-all": tuple(corrupted)} if corrupted else {},
            conflict=Conflict(substitutes, ()),
            is_raw=True,
        )

    def _before_a_continuation(self, field: str) -> str:
        prompt = as_text(self._value(field), f"the {field}", self._where)
        written = unpacked(self._value("answers"), self._where)
        while isinstance(written, list):
            written = next(iter(written), "")
        written = as_text(written, "an answer", self._where)
        prompt += written[: len(written) - len(written.lstrip())]
        if _TAKES_NO_SPACE.match(prompt[-1]):
            return prompt
        if written:
            self._notes.add(notes.SPACE_ADDED, self._where)
        return prompt + " "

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

    def _passages(self, field: str, response: str = "") -> tuple[Passage, ...]:
        column, cell = self._found.get(field, ("", None))
        gold_titles = read_gold_titles(self._value("gold_titles"), self._where) if field == "passages" else set()
        passages, unused = read_passages(cell, self._where, self._text("title"), gold_titles, response)
        self._notes.add_unused(f"{self._found.get('passages', (column,))[0]}.{name}" for name in unused)
        if passages and self._text("title") and not isinstance(unpacked(cell, self._where), str):
            self._notes.add_unused([self._found["title"][0]])  # it is for a row with one passage
        names = parsed_or_as_it_is(self._value("passage_names"))
        if response and isinstance(names, list) and len(names) == len(passages):
            return tuple(replace(passage, name=str(name)) for passage, name in zip(passages, names, strict=True))
        return passages

    def _clean_and_edited(self, response: str) -> tuple[tuple[Passage, ...], tuple[Passage, ...]]:
        """A passage without text leaves both, so that they stay one for one."""
        passages = self._passages("passages", response)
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


def what_is_summed_up(question: str, passages: tuple[Passage, ...]) -> str:
    """Summaries all have one question, so their sources tell them apart in a sample and in folds."""
    return " ".join(passage.text for passage in passages) if question == NO_QUESTION else ""
