"""Filling text templates, and remembering where the passages went."""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import resources

from interp.data.records import Passage
from interp.text import Span

_SLOT = re.compile(r"\{([a-z_]+)\}")


@dataclass(frozen=True)
class PromptText:
    """A message, the `[start, end)` in it of each passage, and the first words of the reply."""

    message: str
    passage_spans: tuple[Span, ...] = ()
    reply: str = ""


@cache
def template(name: str) -> str:
    return (resources.files("interp.prompts") / "texts" / f"{name}.txt").read_text(encoding="utf-8").strip()


def template_hashes(names: Iterable[str]) -> dict[str, str]:
    return {name: hashlib.sha256(template(name).encode()).hexdigest() for name in names}


def fill(text: str, passages: Sequence[Passage], values: Mapping[str, str], reply: str = "") -> PromptText:
    """Fill each `{slot}` in one pass, so that a value which looks like a slot stays as it is."""
    message = ""
    spans: list[Span] = []
    for index, piece in enumerate(_SLOT.split(text)):
        if index % 2 == 0:
            message += piece
        elif piece != "passages":
            message += values[piece]
        else:
            for number, passage in enumerate(passages, 1):
                message += "\n" * (number > 1) + f"Document [{number}]"
                title, body = passage.title.strip(), passage.text.strip()
                message += "(Title: " if title else " "
                shown = f"{title}) {body}".rstrip() if title else body
                spans.append((len(message), len(message) + len(shown)))
                message += shown
    return PromptText(message, tuple(spans), reply)
