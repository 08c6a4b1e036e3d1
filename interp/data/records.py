"""A question and its passages, whatever they were read from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from interp.core.matching import Matcher
from interp.core.text import Span

ROLES = ("gold", "supporting", "edited", "distracting", "random", "unknown")
NO_QUESTION = "What do the documents say?"  # what a summary, or a text written from a record, is read as answering
USER, ASSISTANT, SYSTEM, TOOL = "user", "assistant", "system", "tool"


@dataclass(frozen=True, slots=True)
class Passage:
    """One retrieved text.

    Args:
        title: Its title, which may be empty.
        text: Its text.
        role: gold, supporting, edited, distracting or random; or unknown, where no answer can be looked for.
            A condition gives a role to each passage that has none.
        name: What a log calls it, such as its file or its id. A response's citation markers may use that.
    """

    title: str
    text: str
    role: str = ""
    name: str = field(default="", repr=False)

    def holds(self, matcher: Matcher) -> bool:
        return matcher.occurs_in(self.title, self.text)


class Turn(NamedTuple):
    """A message of a conversation. A history holds those of the user and of the assistant."""

    role: str
    text: str


def said_by_the_user(history: Sequence[Turn]) -> str:
    return " ".join(turn.text for turn in history if turn.role == USER)


@dataclass(frozen=True)
class UnusableRow:
    id: str
    problem: str  # a whole message, with its place and its remedy


@dataclass(frozen=True)
class Edit:
    """`replacement` stands at `[start, end)` of the edited passage's `field`, in place of `original`."""

    passage: int
    field: str
    start: int
    end: int
    original: str
    replacement: str


@dataclass(frozen=True, slots=True)
class Label:
    hallucinated: bool
    spans: tuple[Span, ...] = ()  # where in the response, if the file says


@dataclass(frozen=True, slots=True)
class Conflict:
    """The false answers and false passages that a file brings. interp makes no edit of its own beside them."""

    answers: tuple[str, ...]
    passages: tuple[Passage, ...]


@dataclass(frozen=True, slots=True)
class Example:
    id: str
    question: str
    answers: tuple[str, ...]
    passages: tuple[Passage, ...] = ()
    lower_ranked: tuple[Passage, ...] = ()  # those below the top k that a noise arrangement may need
    substitute: str | None = None
    response: str | None = None
    prepared: Mapping[str, tuple[Passage, ...]] = field(default_factory=dict)  # the file's own, by condition
    label: Label | None = None  # of the response; read only for a detector
    answer_parts: tuple[tuple[str, ...], ...] = ()  # where several are needed, the aliases of each
    conflict: Conflict | None = None
    instruction_source: str = ""  # where `question` is an instruction that many examples share, what it is about
    support_rank: int = 0  # the least top k that keeps its support; 0 if it has none, or none below the usual top k
    is_raw: bool = False  # its one passage is a whole prompt, which the answers continue
    relation: str = ""  # the kind of fact that it asks for, by which a steering holds questions out
    is_fact: bool = False  # it was made from a fact, so its substitute is always an answer of the same relation
    log_columns: str | None = None  # a JSON object of a log's other cells, which results keep
    # Of the rows that `interp contexts` wrote: the edits of each condition that nobody has retyped since.
    exported_edits: Mapping[str, tuple[Edit, ...]] = field(default_factory=dict)
    substitute_aliases: tuple[str, ...] = ()
    history: tuple[Turn, ...] = ()  # the turns of a conversation before the question

    @property
    def asked(self) -> str:
        """What tells its question from others, for keeping training and scoring apart."""
        return f"{self.question} {self.instruction_source} {said_by_the_user(self.history)}"

    def sentence_labels(self, spans: Sequence[Span]) -> list[bool] | None:
        """Whether each span of the response overlaps a labelled one. None where its label does not say which do."""
        label = self.label
        if label is None or (label.hallucinated and not label.spans):
            return None
        return [any(a < end and start < b for a, b in label.spans) for start, end in spans]

    def with_support_rank(self, shown: int) -> "Example":
        """Its support is every passage marked gold, or else the best one that holds an answer."""
        if len(self.passages) <= shown:
            return self
        matcher = Matcher(self.answers)
        ranked = list(enumerate(self.passages, 1))
        rank = max((rank for rank, passage in ranked if passage.role == "gold"), default=0)
        if not rank and matcher.verdict is None:
            rank = next((rank for rank, passage in ranked if passage.holds(matcher)), 0)
        return replace(self, support_rank=rank)

    def cut(self, top_k: int, distractors: int | None) -> "Example":
        """Keep the top k passages. Below them keep the gold ones and, for noise, that many distracting ones."""
        ranked = self.passages + self.lower_ranked
        below = ranked[top_k:]
        kept = {index for index, passage in enumerate(below) if passage.role == "gold"}
        if distractors is not None:
            matcher = Matcher(self.answers)
            holding = [passage.holds(matcher) for passage in below]
            kept.update([index for index, holds in enumerate(holding) if holds][:1])
            kept.update([index for index, holds in enumerate(holding) if not holds and index not in kept][:distractors])
        return replace(self, passages=ranked[:top_k], lower_ranked=tuple(below[index] for index in sorted(kept)))
