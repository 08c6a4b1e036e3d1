"""Putting messages into the model's chat template, or into a plain frame where there is none."""

import bisect
import datetime
from collections.abc import Callable
from contextlib import suppress
from operator import itemgetter
from typing import Any

from interp.core.errors import InterpError, first_line
from interp.core.scoring import thinking
from interp.core.text import Span
from interp.data.prompts.templates import PromptText

# Some chat templates print today's date, and a resumed run must have the same prompts.
# transformers passes a template no functions, so its clock is replaced by a macro.
_PINNED_CLOCK = (
    "{% macro strftime_now(format) %}{{ format | replace('%-d', '26') | replace('%-m', '7')"
    + "".join(f" | replace('%{code}', '{datetime.date(2024, 7, 26):%{code}}')" for code in "aAbBdHIjmMpSyY")
    + " }}{% endmacro %}"
)
NEXT_TURN = "\n====="  # parts the turns where there is no chat template; a base model goes on to write one
_PLACEHOLDER = "\ue000message\ue000"

Messages = list[dict[str, str]]

Framed = tuple[str, list[Span], Callable[[Span], Span]]


class Framer:
    """The template only ever sees placeholders, so nothing in a user's text can act as a part of it."""

    def __init__(self, tokenizer: Any, chat_template: bool) -> None:
        self._tokenizer = tokenizer
        self.uses_chat_template = chat_template and bool(tokenizer.chat_template)
        # What the template puts before a reply, but leaves out when it asks for one: a space, or a channel's name.
        self.reply_opening = self._find_reply_opening() if self.uses_chat_template else ""
        self.gap = " " if self.reply_opening.endswith(" ") else ""  # it belongs to the reply's first token
        self._frames: dict[int, list[str]] = {}

    def framed(self, prompt: PromptText) -> Framed:
        """The whole text, its spans that hold no control token, and where a span of the message stands in it."""
        if prompt.as_text is not None:
            return prompt.message, list(prompt.as_text), lambda span: span
        if prompt.turns:
            return self._framed_conversation(prompt)
        turns = (*prompt.earlier_turns, *prompt.history, prompt)
        contents = [part for turn in turns for part in (turn.message, turn.reply.rstrip())]
        if contents[-1]:
            contents[-1] = self.gap + contents[-1]
        text = ""
        as_text = []
        for piece, content in zip(self.frame(len(contents) - 1), contents, strict=True):
            start = len(text) + len(piece)
            as_text.append((start, start + len(content)))
            text += piece + content
        shift = as_text[-2][0]
        return text, as_text, lambda span: (span[0] + shift, span[1] + shift)

    def _framed_conversation(self, prompt: PromptText) -> Framed:
        """The template is given the white space around each text, which some keep and others drop."""
        if not self.uses_chat_template:
            raise InterpError("messages= needs the model's chat template, and there is none. Give the text as prompt=.")
        cores = [prompt.stripped(span) or (span[1], span[1]) for _, span in prompt.turns]
        messages = [
            {"role": role, "content": prompt.message[start:first] + _PLACEHOLDER + prompt.message[stop:end]}
            for (role, (start, end)), (first, stop) in zip(prompt.turns, cores, strict=True)
        ]
        contents = [prompt.message[first:stop] for first, stop in cores]
        contents.append(self.gap + prompt.reply if prompt.reply else "")
        text = ""
        as_text = []
        for piece, content in zip(self._chat_frame(messages), contents, strict=True):
            start = len(text) + len(piece)
            as_text.append((start, start + len(content)))
            text += piece + content

        def in_the_frame(span: Span) -> Span:
            start, end = prompt.stripped(span) or (span[0], span[0])
            turn = max(0, bisect.bisect_right(cores, start, key=itemgetter(0)) - 1)
            first, stop = as_text[turn]
            start, end = (min(stop, max(first, first + edge - cores[turn][0])) for edge in (start, end))
            return start, end

        return text, as_text, in_the_frame

    def frame(self, messages: int) -> list[str]:
        """What stands before each of that many messages, and before the reply to the last."""
        if messages not in self._frames:
            plain = ["", *["\n", f"{NEXT_TURN}\n"] * messages][: messages + 1]
            self._frames[messages] = self._chat_frame(_in_turn(messages)) if self.uses_chat_template else plain
        return self._frames[messages]

    def _chat_frame(self, messages: Messages) -> list[str]:
        pieces = self._rendered(messages, add_generation_prompt=True)
        pieces[-1] += self.reply_opening.removesuffix(self.gap)
        # Some templates always open a thinking block, where no answer may stand.
        if closing := thinking.missing_closing_tag(pieces[-1]):
            pieces[-1] += f"{closing}\n\n" if closing == "</think>" else closing
        return pieces

    def _find_reply_opening(self) -> str:
        asking = self._rendered(_in_turn(1), add_generation_prompt=True)[-1]
        with suppress(InterpError):  # a template may refuse a chat that ends in a reply
            answered = self._rendered(_in_turn(2), add_generation_prompt=False)[1]
            # Some write an empty thinking block into a finished reply, though their model never writes one.
            if answered.startswith(asking) and not thinking.has_thinking_tag(answered[len(asking) :]):
                return answered[len(asking) :]
        return ""

    def _rendered(self, messages: Messages, *, add_generation_prompt: bool) -> list[str]:
        """The template's own text around the placeholder in each message."""
        try:
            rendered = self._tokenizer.apply_chat_template(
                messages,
                tokenize=False,
                add_generation_prompt=add_generation_prompt,
                enable_thinking=False,
                chat_template=_PINNED_CLOCK + self._tokenizer.get_chat_template(),
            )
            pieces: list[str] = rendered.split(_PLACEHOLDER)
            if len(pieces) != len(messages) + 1:
                raise ValueError("it does not print each message once")
        except Exception as error:  # the template is a program that came with the model
            raise InterpError(
                f"The model's chat template cannot frame the messages ({first_line(error)}). Pass --no-chat-template."
            ) from error
        return pieces


def _in_turn(count: int) -> Messages:
    """That many placeholders, of the user and of the assistant in turn."""
    return [{"role": ("user", "assistant")[index % 2], "content": _PLACEHOLDER} for index in range(count)]
