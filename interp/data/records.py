"""A question and its passages, whatever they were read from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from interp.text import Matcher, Span

ROLES = ("gold", "supporting", "edited", "distracting", "random")


@dataclass(frozen=True, slots=True)
class Passage:
    """One retrieved text.

    Args:
        title: Its title, which may be empty.
        text: Its text.
        role: gold, supporting, edited, distracting or random. A condition gives a role to each passage that has none.
    """

    title: str
    text: str
    role: str = ""

    def holds(self, matcher: Matcher) -> bool:
        return matcher.occurs_in(self.title, self.text)


@dataclass(frozen=True, slots=True)
class Label:
    hallucinated: bool
    spans: tuple[Span, ...] = ()  # where in the response, if the file says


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
