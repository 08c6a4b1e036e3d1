"""The method `raw`: a prompt that goes to the model as the file has it, with no template or chat frame."""

from collections.abc import Sequence

from interp.core.errors import InterpError
from interp.data.methods.bound import BoundStage
from interp.data.prompts.templates import PromptText
from interp.data.records import Passage

RAW = BoundStage("raw", "answer", "", new_tokens=15, answers=True)


def raw_prompt(passages: Sequence[Passage]) -> PromptText:
    """A raw example has one passage: its whole prompt, and after it the space before a continuation."""
    require_one_passage(passages)
    message = passages[0].text.rstrip()
    whole = ((0, len(message)),)
    return PromptText(message, whole, as_text=whole)


def raw_gap(passages: Sequence[Passage]) -> str:
    """The space before a continuation. It belongs to that one's first token."""
    text = passages[0].text
    return text[len(text.rstrip()) :]


def require_one_passage(passages: Sequence[Passage]) -> None:
    if len(passages) != 1:
        raise InterpError(
            "A raw prompt is read whole, so it has no form without passages or with more. Leave out closed-book, "
            "noise, --decoder and leave-one-out, or give questions with their passages."
        )
