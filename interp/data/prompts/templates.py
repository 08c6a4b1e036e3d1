"""Filling text templates, and remembering where the passages and other parts went."""

import copy
import hashlib
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, zip_longest
from pathlib import Path
from typing import NamedTuple, Self

from interp.core.errors import InterpError, first_line, unknown_name
from interp.core.matching import Matcher
from interp.core.text import Span
from interp.data.prompts.places import spans_between
from interp.data.records import USER, Passage, Turn

REPLY = "[[reply]]"  # on a line of its own: what follows it are the first words of the model's reply

PACKAGED = Path(__file__).with_name("texts")
_SLOT = re.compile(r"\{([a-z_]+)\}")
DEMONSTRATIONS = "demonstrations"


HeadFactors = tuple[tuple[int, int, float], ...]  # of a steering: a layer, a head of it, and the factor on its output


class Mentioned(NamedTuple):
    """The spellings of the true answer and of the false one, which count as mentions in the passages."""

    true: tuple[str, ...] = ()
    false: tuple[str, ...] = ()

    @property
    def spellings(self) -> tuple[str, ...]:
        return *self.true, *self.false


@dataclass(frozen=True)
class PromptText:
    """A message, the `[start, end)` in it of each passage and section, and the first words of the reply."""

    message: str
    passage_spans: tuple[Span, ...] = ()
    reply: str = ""
    section_spans: Mapping[str, Span] = field(default_factory=dict)
    shared: int = 0  # how many of the first characters are the same for every question
    earlier_turns: tuple["PromptText", ...] = ()  # demonstrations, each with its whole reply
    blocked: tuple[int, ...] = ()  # indices of passages
    mention_spans: tuple[Span, ...] = ()
    closed_book: "PromptText | None" = None  # the same prompt without its passages, where a decoder may read that
    # If given, the message brings its own frame, with control tokens anywhere but in these spans.
    as_text: tuple[Span, ...] | None = None
    question_spans: tuple[Span, ...] = ()
    substitute_spans: tuple[Span, ...] = ()  # those of the mentions that spell the substitute
    head_factors: HeadFactors = ()  # those that steer the reply
    documents_span: Span | None = None  # all that stands for {passages}
    source_spans: tuple[Span, ...] = ()  # the parts of the passages that can be cited
    history: tuple["PromptText", ...] = ()  # a conversation's exchanges, which follow the demonstrations
    mentioned: Mentioned = field(default_factory=Mentioned)
    takes_interventions: bool = False  # those that act at some positions only, which a method's last stage takes
    turns: tuple[tuple[str, Span], ...] = ()  # if given, the message is a whole conversation: each role with its text

    @property
    def cue(self) -> str:
        """The last line of the reply's opening, or of a message with its own frame. A target continues it."""
        return (self.reply if self.as_text is None else self.message).rpartition("\n")[2]

    @property
    def instruction_spans(self) -> tuple[Span, ...]:
        """The message's own words: what is no passage, no question and no earlier stage's text."""
        parts = [*self.passage_spans, *self.question_spans, *self.section_spans.values()]
        parts += [self.documents_span] if self.documents_span else []
        wholes = [span for _, span in self.turns] or [(0, len(self.message))]
        left = (span for whole in wholes for span in spans_between(whole, parts))
        return tuple(filter(None, map(self.stripped, left)))

    def stripped(self, span: Span) -> Span | None:
        """Without the white space at its ends, or None if that is all that it has."""
        text = self.message[span[0] : span[1]]
        start = span[1] - len(text.lstrip())
        return (start, start + len(text.strip())) if text.strip() else None

    def mentioning(self, mentioned: Mentioned) -> Self:
        """With where the passages spell an answer, or the substitute that an edit has put in its place."""
        return replace(
            self,
            mentioned=mentioned,
            mention_spans=self._in_the_passages(mentioned.spellings),
            substitute_spans=self._in_the_passages(mentioned.false),
        )

    def showing(self, passages: Sequence[Passage]) -> "PromptText":
        """The same prompt with other passages, of which none is blocked or marked as a source."""
        assert self.documents_span
        start, end = self.documents_span
        message, spans = _with_passages(self.message[:start], passages)

        def moved(span: Span) -> Span:
            shift = len(message) - end if span[0] >= end else 0
            return span[0] + shift, span[1] + shift

        return replace(
            self,
            message=message + self.message[end:],
            passage_spans=tuple(spans),
            documents_span=(start, len(message)),
            section_spans={name: moved(span) for name, span in self.section_spans.items()},
            question_spans=tuple(map(moved, self.question_spans)),
            blocked=(),
            source_spans=(),
            closed_book=None,
        ).mentioning(self.mentioned)

    def _in_the_passages(self, spellings: Sequence[str]) -> tuple[Span, ...]:
        if not spellings:
            return ()
        matcher = Matcher(spellings)
        return tuple(
            (start + first, start + last)
            for start, end in self.passage_spans
            for first, last in matcher.spans(self.message[start:end])
        )


class Templates:
    """The package's templates, each replaced by its namesake in the user's folder."""

    def __init__(self, folder: str | None = None, *, limit_length: bool = False) -> None:
        texts = {file.stem: read_template(file) for file in PACKAGED.glob("*.txt")}
        if folder is not None:
            files = sorted(Path(folder).expanduser().glob("*.txt"))
            if not files:
                raise InterpError(f"There is no .txt file in {folder}. Copy the ones to change from {PACKAGED}.")
            texts |= {file.stem: _replacement(file, texts) for file in files}
        limit = f" {texts['length-limit']}" if limit_length else ""
        self._texts = {name: re.sub(r" ?\{length_limit\}", lambda _: limit, text) for name, text in texts.items()}

    def with_texts(self, texts: Mapping[str, str]) -> "Templates":
        changed = copy.copy(self)
        changed._texts = {**self._texts, **texts}
        return changed

    @property
    def names(self) -> list[str]:
        return sorted(self._texts)

    def __getitem__(self, name: str) -> str:
        return self._texts[name]

    def hashes(self, names: Iterable[str]) -> dict[str, str]:
        return {name: hashlib.sha256(self[name].encode()).hexdigest() for name in sorted(set(names))}


def slots_of(template: str) -> list[str]:
    return _SLOT.findall(template)


def read_template(file: Path) -> str:
    try:
        return file.expanduser().read_text(encoding="utf-8-sig").strip()
    except (OSError, UnicodeError) as error:
        raise InterpError(
            f"Cannot read {file} ({first_line(error)}). Check the path, and save it as UTF-8 text."
        ) from error


def _replacement(file: Path, packaged: Mapping[str, str]) -> str:
    """A template may use only the slots of the one it replaces: no evaluated prompt can be given `{answer}`."""
    if file.stem not in packaged:
        raise unknown_name(f"template in {file.parent}:", file.stem, sorted(packaged))
    text = read_template(file)
    allowed = set(_SLOT.findall(packaged[file.stem]))
    message, _, reply = text.partition(REPLY)
    used = _SLOT.findall(text)
    if file.stem == "no-knowledge" or f"{file.stem}-demo" in packaged:
        allowed.add(DEMONSTRATIONS)
    if unknown := sorted(set(used) - allowed):
        slots = ", ".join(f"{{{slot}}}" for slot in sorted(allowed)) or "no slots"
        raise InterpError(f"{file} has the slot {{{unknown[0]}}}, but this template takes {slots}. Remove it.")
    if not message.strip() or "{passages}" in reply:
        raise InterpError(f"{file} needs its message, with any passages, before {REPLY}. Move the line.")
    if not file.stem.endswith("-demo"):
        if "passages" in allowed and used.count("passages") != 1:
            raise InterpError(f"{file} must hold {{passages}} exactly once. Mend it.")
        if "question" in allowed - set(used):
            raise InterpError(f"{file} lacks {{question}}. Add it.")
    return text


def fill(
    template: str, passages: Sequence[Passage], values: Mapping[str, str], sections: Collection[str] = ()
) -> PromptText:
    """Fill each `{slot}` in one pass, so that a value which looks like a slot stays as it is."""
    text, _, reply = template.partition(REPLY)
    message = ""
    shared = None
    documents_span = None
    spans: list[Span] = []
    section_spans: dict[str, Span] = {}
    question_spans: list[Span] = []
    for index, piece in enumerate(_SLOT.split(text.rstrip())):
        if index % 2 == 0:
            message += piece
            continue
        if shared is None and piece != DEMONSTRATIONS:
            shared = len(message)
        if piece == "passages":
            start = len(message)
            message, spans = _with_passages(message, passages)
            documents_span = start, len(message)
            continue
        span = len(message), len(message) + len(values[piece])
        if piece in sections:
            section_spans.setdefault(piece, span)
        if piece == "question":
            question_spans.append(span)
        message += values[piece]
    reply = _SLOT.sub(lambda slot: values[slot[1]], reply.strip())
    return PromptText(
        message,
        tuple(spans),
        reply,
        section_spans,
        shared or 0,
        question_spans=tuple(question_spans),
        documents_span=documents_span,
    )


def exchanges(history: Sequence[Turn]) -> tuple[PromptText, ...]:
    """Chat templates want the user first, and then turns that alternate. So a speaker's turns in a row are joined."""
    texts = [] if not history or history[0].role == USER else [""]
    texts += ["\n\n".join(turn.text for turn in turns) for _, turns in groupby(history, lambda turn: turn.role)]
    return tuple(PromptText(asked, reply=said) for asked, said in zip_longest(texts[::2], texts[1::2], fillvalue=""))


def _with_passages(message: str, passages: Sequence[Passage]) -> tuple[str, list[Span]]:
    spans = []
    for number, passage in enumerate(passages, 1):
        title = passage.title.strip()
        body = passage.text.strip()
        if number > 1:
            message += "\n"
        message += f"Document [{number}]" + ("(Title: " if title else " ")
        shown = f"{title}) {body}".rstrip() if title else body
        spans.append((len(message), len(message) + len(shown)))
        message += shown
    return message if passages else message + "(There are no documents.)", spans
