"""Where sentences end, in any script."""

import re
from collections.abc import Iterator

import sentencex

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_FINISHED = re.compile(r"(?:[.!?。！？।॥؟۔][\"'”’)*」』）]*\s*|\n\s*)\Z")


def _ends(text: str) -> Iterator[int]:
    """A line ends a sentence too, since responses are often lists."""
    for line in _LINE.finditer(text):
        # The English rules know the abbreviations, and the full stops of every script.
        starts = [sentence["start_index"] for sentence in sentencex.get_sentence_boundaries("en", line[0])]
        yield from (line.start() + start for start in starts[1:])
        yield line.end()


def sentences(text: str) -> list[str]:
    ends = list(_ends(text))
    pieces = (text[start:end].strip() for start, end in zip([0, *ends], ends, strict=False))
    return [piece for piece in pieces if piece]


def whole_sentences(text: str) -> str:
    """A text that was cut off, without its unfinished last sentence. If that is its only one, it stays."""
    last_start = [0, 0, *_ends(text)][-2]
    if _FINISHED.search(text, last_start):
        return text.strip()
    return text[:last_start].strip() or text
