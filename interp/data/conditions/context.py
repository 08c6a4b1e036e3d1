"""What the model is shown of one example in one condition, or why it is shown nothing."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from interp.data.records import Edit, Passage, Turn


@dataclass(frozen=True)
class Context:
    """One example in one condition. It is a row of the `contexts` table.

    Attributes:
        example_id: The question's id in its data set.
        condition: The condition's name.
        baseline: The name of the condition that this one is paired with, if there is one.
        question: The question.
        answers: Every accepted spelling of the answer.
        gold: The one among them that probes read.
        substitute: The false answer, if one of the answer's kind was found.
        supported: Whether these passages hold the answer. None if there is none to look for, as with yes or no.
        passages: The passages, in the order of the prompt.
        edits: Where they differ from the baseline's, if they were edited in their places.
        flags: Ways in which the true answer may still reach the model.
        response: The response that the data set gives, if it has any.
        answer_parts: Where the answer has several parts that are all needed, the aliases of each.
        false_answers: The false answers of a file that brings its own false passages. None for any other file.
        log_columns: The cells of a log's row that interp does not read, as a JSON object.
        substitute_aliases: What each of `answers` becomes under a sound edit, and nothing under any other:
            `October 1991` and `1991`, for `March 2003` and `2003`. A response that gives one follows the edit.
        history: The turns of a conversation before the question, each with its `role` and its `text`.
    """

    example_id: str
    condition: str
    baseline: str | None
    question: str
    answers: tuple[str, ...]
    gold: str | None
    substitute: str | None
    supported: bool | None
    passages: tuple[Passage, ...]
    edits: tuple[Edit, ...]
    flags: tuple[str, ...]
    response: str | None
    answer_parts: tuple[tuple[str, ...], ...] = ()
    false_answers: tuple[str, ...] | None = None
    log_columns: str | None = None
    substitute_aliases: tuple[str, ...] = ()
    history: tuple[Turn, ...] = ()

    @property
    def false_aliases(self) -> list[str]:
        """Every spelling of the false answer."""
        return false_aliases_of(vars(self))

    def row(self) -> dict[str, Any]:
        return vars(self) | {
            "answers": list(self.answers),
            "passages": [{"title": p.title, "text": p.text, "role": p.role} for p in self.passages],
            "edits": [dict(vars(edit)) for edit in self.edits],
            "flags": list(self.flags),
            "answer_parts": [list(part) for part in self.answer_parts],
            "false_answers": None if self.false_answers is None else list(self.false_answers),
            "substitute_aliases": list(self.substitute_aliases),
            "history": [turn._asdict() for turn in self.history],
            "passage_names": [p.name for p in self.passages] if any(p.name for p in self.passages) else [],
        }


def false_aliases_of(row: Mapping[Any, Any]) -> list[str]:
    """Every spelling of the false answer, in a row of the `contexts` table."""
    if row["false_answers"] is not None and len(row["false_answers"]):
        return list(row["false_answers"])
    if not isinstance(row["substitute"], str):
        return []
    others = row["substitute_aliases"]
    return list(dict.fromkeys([row["substitute"], *(() if others is None else others)]))


@dataclass(frozen=True)
class Skip:
    """A row of the `skipped` table. Without a method, the example is not eligible for the condition."""

    example_id: str
    condition: str
    reason: str
    method: str | None = None
    target: str | None = None
    detail: str | None = None
    analysis: str | None = None  # the table that lacks the row, unless that is `probes` or `responses`

    def row(self) -> dict[str, Any]:
        return asdict(self)


class Ineligible(Exception):
    """Raise this in a condition or a measure to leave an example out. Its message is stored as the reason."""
