"""What the model is shown of one example in one condition, or why it is shown nothing."""

from dataclasses import asdict, dataclass
from typing import Any

from interp.conditions.editing import Edit
from interp.data.records import Passage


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
        supported: Whether one of these passages holds an answer.
        passages: The passages, in the order of the prompt.
        edits: Where they differ from the baseline's, if they were edited in their places.
        flags: Ways in which the true answer may still reach the model.
        response: The response that the data set gives, if it has any.
    """

    example_id: str
    condition: str
    baseline: str | None
    question: str
    answers: tuple[str, ...]
    gold: str | None
    substitute: str | None
    supported: bool
    passages: tuple[Passage, ...]
    edits: tuple[Edit, ...]
    flags: tuple[str, ...]
    response: str | None

    def row(self) -> dict[str, Any]:
        return vars(self) | {
            "answers": list(self.answers),
            "passages": [{"title": p.title, "text": p.text, "role": p.role} for p in self.passages],
            "edits": [dict(vars(edit)) for edit in self.edits],
            "flags": list(self.flags),
        }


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
