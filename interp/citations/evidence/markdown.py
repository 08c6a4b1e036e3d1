"""The blocks of a text that may be Markdown, and its words without their markup."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise

import regex
from markdown_it import MarkdownIt
from markdown_it.token import Token

# Indented text is seldom code in a passage, and "[1]: address" is a line like any other.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["code", "reference", "lheading"])
_LINE_END = regex.compile(r"\r\n?|\n")
_LIST_MARK = regex.compile(r"^(?:(?:[#>]+|[•◦▪‣·*+–—-]|\(?\d{1,2}[.)]|step \d{1,2}[.:])\s+|•)+", regex.IGNORECASE)
_PRODUCT = regex.compile(r"(?<=\d)\*(?=\d)")


@dataclass(frozen=True)
class Block:
    start: int
    end: int
    row: str | None = None  # a table's row, with each cell after its column's name
    is_heading: bool = False


def blocks_of(text: str) -> Iterator[Block]:
    """Headings, table rows, and the runs of text between them. A list's item begins a new run."""
    starts = [0, *(found.end() for found in _LINE_END.finditer(text)), len(text)]
    special: dict[int, Block | None] = {}  # by line. None is for a line of markup alone
    cuts = {0, len(starts) - 1}
    tokens = _PARSER.parse(text)
    for token in tokens:
        if not token.map:
            continue
        first, stop = token.map
        if token.type == "heading_open":
            special[first] = Block(starts[first], starts[stop], is_heading=True)
        elif token.type == "hr":
            special[first] = None
        elif token.type == "table_open":
            special[first] = special[first + 1] = None
        elif token.type == "fence":
            fences = (line for line in (first, stop - 1) if token.markup in text[starts[line] : starts[line + 1]])
            special |= dict.fromkeys(fences)
        elif token.type == "list_item_open":
            cuts.add(first)
    for line, row in _rows(tokens):
        if "|" in text[starts[line] : starts[line + 1]]:  # the parser takes a line of prose under a table for a row
            special[line] = Block(starts[line], starts[line + 1], row=row) if row else None
    for first, stop in pairwise(sorted(cuts | {edge for line in special for edge in (line, line + 1)})):
        if block := special.get(first, Block(starts[first], starts[stop])):
            yield block


def _rows(tokens: list[Token]) -> Iterator[tuple[int, str]]:
    """Each row's line and its text."""
    cells = [(before.type, cell) for before, cell in pairwise(tokens) if before.type in ("th_open", "td_open")]
    names: list[str] = []
    for (kind, line), own in groupby(cells, key=lambda pair: (pair[0], (pair[1].map or [0])[0])):
        values = [_words(cell) for _, cell in own]
        if kind == "th_open":
            names = values
            continue
        named = [f"{name}: {value}" if name else value for name, value in zip(names, values, strict=True) if value]
        yield line, ", ".join(named) + "." if named else ""


def plain_text(written: str) -> str:
    """On one line, without emphasis, the addresses of links, or the mark of a list or a heading."""
    line = _LIST_MARK.sub("", " ".join(written.split()))
    (inline,) = _PARSER.parseInline(_PRODUCT.sub(r"\\*", line))
    # Emphasis that spans several sentences is open in each.
    return _LIST_MARK.sub("", _words(inline).replace("**", "").strip())


def _words(inline: Token) -> str:
    return "".join(child.content for child in inline.children or ()).strip()
