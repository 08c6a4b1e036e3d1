"""Cutting a passage or a response into what can be cited or checked: sentences, table rows and fields of records."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import regex
import sentencex

from interp.citations.evidence import markdown
from interp.citations.evidence.markers import MARKER, without_markers
from interp.citations.evidence.records import Field, fields_of
from interp.citations.evidence.wrapping import unwrapped
from interp.core.text import Span

# The splitter takes an inch mark for the start of a quotation, and then runs on to the next one.
_INCH_MARK = regex.compile(r'(?<!\w)"(?=\S)[^"\n]{1,1000}(?<=\S)"|(?<=[\d½¼¾] ?)(?P<mark>"|”|\'\')')
_EMPHASIS = regex.compile(r"[*_`]+")
# What belongs to a sentence although it follows the full stop.
_TAIL = regex.compile(rf"(?:[*_`]+(?=\s|$)| *(?:{MARKER.pattern})(?![ :]*(?-i:\p{{Ll}}))\.?)*", MARKER.flags)
_ESCAPE = regex.compile(r"\\(.)")


@dataclass(frozen=True)
class Piece:
    start: int
    end: int
    plain: str  # as the entailment model reads it: on one line, without markup, a row with its header
    field: Field | None = None  # if it is one of a record's
    is_heading: bool = False


def pieces_of(text: str) -> list[Piece]:
    """In the order of the text. A table's header and a record's brackets are in none of them."""
    pieces = list(_of_record(text, 0) or _of_markdown(text))
    if pieces or not text.strip():
        return pieces
    return [Piece(*_trimmed(text, 0, len(text)), text.strip())]


def _of_markdown(text: str) -> Iterator[Piece]:
    for block in markdown.blocks_of(text):
        written = text[block.start : block.end]
        if block.row is not None:
            yield Piece(*_trimmed(text, block.start, block.end), without_markers(block.row))
        elif block.is_heading:
            yield Piece(*_trimmed(text, block.start, block.end), _plain(written), is_heading=True)
        else:
            yield from _of_record(written, block.start) or _of_lines(written, block.start)


def _of_lines(text: str, offset: int) -> Iterator[Piece]:
    joined = unwrapped(text)
    pending = None  # the start of what has no letter, such as a list's number. It joins the next sentence.
    for line in regex.finditer(r"[^\r\n]+", joined):
        if fields := _of_record(line[0], offset + line.start()):
            pending = None
            yield from fields
            continue
        for start, end in _sentence_spans(line[0]):
            first = line.start() + start if pending is None else pending
            last = line.start() + end
            pending = first
            if any(map(str.isalpha, line[0][start:end])) or not joined[last : last + 1000].strip():
                pending = None
                yield Piece(offset + first, offset + last, _plain(text[first:last]))


def _of_record(text: str, offset: int) -> list[Piece]:
    return [piece for field in fields_of(text) for piece in _of_field(field, text, offset)]


def _of_field(field: Field, text: str, offset: int) -> Iterator[Piece]:
    """A value of several sentences, such as a review, gives a piece for each."""
    start, end = field.value_span
    value = _ESCAPE.sub(_as_spaces, text[start + 1 : end - 1]) if field.is_text else ""
    sentences = list(_of_lines(value, offset + start + 1))
    if len(sentences) < 2:
        yield Piece(offset + field.start, offset + end, field.plain, field=field)
        return
    first, *others = sentences
    yield Piece(offset + field.start, first.end, f"{field.name}: {first.plain}")
    yield from others


def _as_spaces(escape: regex.Match[str]) -> str:
    """Of the escape's length, so that spans in the value are spans in the record."""
    return {"n": " \n", "r": "  ", "t": "  ", "u": escape[0]}.get(escape[1], f" {escape[1]}")


def _sentence_spans(line: str) -> Iterator[Span]:
    masked = _INCH_MARK.sub(lambda found: " " * len(found[0]) if found["mark"] else found[0], line)
    for pattern in (MARKER, _EMPHASIS):
        masked = pattern.sub(lambda found: " " * len(found[0]), masked)
    ends = [0]
    # The English rules know the abbreviations, and the full stops of every script.
    for sentence in sentencex.get_sentence_boundaries("en", masked)[1:]:
        start = sentence["start_index"]
        end = ends[-1] + len(masked[ends[-1] : start].rstrip())
        tail = _TAIL.match(line, end)
        if end > ends[-1] and tail:
            ends.append(tail.end())
    for start, end in pairwise([*ends, len(line)]):
        if line[start:end].strip():
            yield _trimmed(line, start, end)


def _trimmed(text: str, start: int, end: int) -> Span:
    piece = text[start:end]
    return end - len(piece.lstrip()), start + len(piece.rstrip())


def _plain(written: str) -> str:
    return markdown.plain_text(without_markers(regex.sub(r"(?<=\p{Ll})-\r?\n(?=\p{Ll})", "", written)))
