"""A user's own conversation as a prompt. Its passages and its question are found in its messages."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from interp.core.errors import InterpError
from interp.core.text import Span
from interp.data.methods.raw import RAW
from interp.data.prompts.places import spans_between
from interp.data.prompts.templates import PromptText
from interp.data.records import ASSISTANT, Passage, Turn

# A reply of any length, which is not cut to a short answer.
CONVERSATION = replace(RAW, new_tokens=128, rationale=True)


@dataclass(frozen=True)
class ConversationText(PromptText):
    """Its `message` is all of the messages, end to end. Each passage keeps its place, also once it is empty."""

    names: tuple[str, ...] = ()  # of the passages, by their places

    def showing(self, passages: Sequence[Passage]) -> "ConversationText":
        texts = {passage.name: passage.text for passage in passages}
        message = ""
        end = 0
        spans: dict[int, Span] = {}
        for index in sorted(range(len(self.names)), key=self.passage_spans.__getitem__):
            message += self.message[end : self.passage_spans[index][0]]
            text = texts.get(self.names[index], "")
            spans[index] = len(message), len(message) + len(text)
            message += text
            end = self.passage_spans[index][1]
        now = tuple(spans[index] for index in range(len(self.names)))

        def moved(span: Span) -> Span:
            start, stop = (self._moved(edge, now) for edge in span)
            return start, stop

        shown = replace(
            self,
            message=message + self.message[end:],
            passage_spans=now,
            turns=tuple((role, moved(span)) for role, span in self.turns),
            question_spans=tuple(map(moved, self.question_spans)),
            source_spans=(),
        )
        return shown.mentioning(self.mentioned)

    def _moved(self, edge: int, now: Sequence[Span]) -> int:
        """Where an edge that lies in no passage stands, once the passages have the spans of `now`."""
        before = zip(self.passage_spans, now, strict=True)
        return edge + sum((new[1] - new[0]) - (old[1] - old[0]) for old, new in before if old[1] <= edge)


def conversation_prompt(turns: Sequence[Turn], question: str, passages: Sequence[Passage]) -> ConversationText:
    """A last message of the assistant's is the beginning of its reply."""
    is_begun = turns[-1].role == ASSISTANT
    message = ""
    located = []
    for turn in turns[:-1] if is_begun else turns:
        located.append((turn.role, (len(message), len(message) + len(turn.text))))
        message += turn.text
    messages = [span for _, span in located]
    passage_spans: list[Span] = []
    for passage in passages:
        free = [part for span in messages for part in spans_between(span, passage_spans)]
        later = [part for part in free if passage_spans and part[0] >= passage_spans[-1][1]]
        passage_spans.append(_found(passage.text, message, [*later, *free], f"Passage {len(passage_spans) + 1}"))
    asked = _found(question, message, messages[::-1], "The question", is_last=True)
    return ConversationText(
        message,
        tuple(passage_spans),
        turns[-1].text.strip() if is_begun else "",
        question_spans=_outside(asked, passage_spans, message),
        documents_span=(0, 0),
        turns=tuple(located),
        names=tuple(passage.name for passage in passages),
    )


def _found(text: str, message: str, places: Sequence[Span], what: str, *, is_last: bool = False) -> Span:
    for start, end in places:
        first = message.rfind(text, start, end) if is_last else message.find(text, start, end)
        if first >= 0:
            return first, first + len(text)
    raise InterpError(f"{what} ({text[:40]!r}) is in none of the messages. Give it exactly as one of them has it.")


def _outside(asked: Span, passage_spans: Sequence[Span], message: str) -> tuple[Span, ...]:
    """A question that is a passage too, as a whole message may be, stays whole."""
    parts = tuple((start, end) for start, end in spans_between(asked, passage_spans) if message[start:end].strip())
    return parts or (asked,)
