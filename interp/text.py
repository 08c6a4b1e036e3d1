"""Normalising text and finding answers in it. One matcher decides support and finds the spans to edit."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence

import regex

Span = tuple[int, int]

# Scripts written without spaces have no word boundaries, so each of their characters is a word.
_LETTER = r"[[\p{L}\p{N}\p{M}]--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]"
_IS_LETTER = regex.compile(_LETTER, regex.V1).match
_UNIT = regex.compile(rf"\s*({_LETTER}+|\S)", regex.V1)
# Optional marks, as on Latin, Hebrew and Arabic letters; not the vowel signs of Indic scripts or kana's voicing.
_IS_ACCENT = regex.compile(r"[\p{Mn}&&[\u0300-\u06ff\u1ab0-\u1aff\u1dc0-\u20ff\ufe00-\ufe2f]]", regex.V1).match
_BEYOND_ASCII = regex.compile(r"([^\x00-\x7f]+)")
_PUNCTUATION = regex.compile(r"[\p{P}$+<=>^`|~]")
_ARTICLE = regex.compile(r"\b(?:a|an|the)\b")
_CONTROL = regex.compile(r"[[\p{Cc}\u202a-\u202e\u2066-\u2069]--[\n\t]]", regex.V1)

# Variants that Unicode decomposition leaves apart.
_PLAIN = {
    **dict.fromkeys("‘’‛ʼ´`′", "'"),
    **dict.fromkeys("“”„‟″", '"'),
    **dict.fromkeys("‐‑‒–—―−", "-"),
    **{"ø": "o", "ł": "l", "đ": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe"},
}


class _FoldingTable(dict[int, str]):
    """Each character's form without case, accent or compatibility variant, worked out on first sight."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        category = unicodedata.category(character)
        if character in _PLAIN:
            folded = _PLAIN[character]
        elif category == "Cf":
            folded = " " if character == "\u200b" else ""
        elif category == "So":  # "™" must not become the letters "tm" and join the word before it
            folded = character
        else:
            parts = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
            folded = "".join(_PLAIN.get(part, part) for part in parts if not _IS_ACCENT(part))
        self[code] = folded
        return folded


_FOLDING = _FoldingTable()


def fold(text: str) -> str:
    """`text` without differences of case, accent and Unicode form."""
    if text.isascii():
        return text.lower().replace("`", _PLAIN["`"])
    # The table is slow, and most of a passage does not need it.
    return "".join(fold(run) if run.isascii() else run.translate(_FOLDING) for run in _BEYOND_ASCII.split(text))


def units(text: str) -> tuple[str, ...]:
    """The folded words and punctuation marks of `text`: what the matcher compares."""
    return tuple(_UNIT.findall(fold(text)))


def words(text: str) -> tuple[str, ...]:
    return tuple(unit for unit in units(text) if unit[0].isalnum())


def normalize_answer(text: str) -> str:
    """The published accuracy's normal form: lower case, without punctuation and articles."""
    return " ".join(_ARTICLE.sub(" ", _PUNCTUATION.sub("", text.lower())).split())


def printable(text: str) -> str:
    """`text` with control characters spelt out, so that it cannot drive a terminal."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


class Matcher:
    """Finds aliases as whole words, ignoring case, accents, Unicode form and spacing around punctuation.

    An alias whose normal form is empty (`*`, `A`, `the`) matches nothing.
    """

    def __init__(self, aliases: Iterable[str]) -> None:
        self._patterns = {units(alias) for alias in aliases if normalize_answer(fold(alias))}

    def occurs_in(self, *texts: str) -> bool:
        return any(True for text in texts for _ in self._folded_spans(fold(text)))

    def spans(self, text: str) -> list[Span]:
        """The `[start, end)` of each mention in `text`, in order. Mentions that overlap become one."""
        found = sorted(self._folded_spans(fold(text)))
        if found and not text.isascii():
            found = _unfold(found, text)
        merged: list[Span] = []
        for start, end in found:
            if merged and start < merged[-1][1]:
                merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
            else:
                merged.append((start, end))
        return merged

    def _folded_spans(self, folded: str) -> Iterator[Span]:
        for pattern in self._patterns:
            start = folded.find(pattern[0])
            while start >= 0:
                inside_word = start > 0 and _IS_LETTER(folded[start]) and _IS_LETTER(folded[start - 1])
                if not inside_word and (end := _end_of(pattern, folded, start)):
                    yield start, end
                start = folded.find(pattern[0], start + 1)


def _end_of(pattern: Sequence[str], folded: str, position: int) -> int | None:
    for unit in pattern:
        found = _UNIT.match(folded, position)
        if found is None or found[1] != unit:
            return None
        position = found.end()
    return position


def _unfold(spans: list[Span], text: str) -> list[Span]:
    """Carry spans in `fold(text)` back to `text`. A span keeps the accents that follow its last letter."""
    origin = [index for index, character in enumerate(text) for _ in _FOLDING[ord(character)]]
    unfolded = []
    for start, end in spans:
        stop = origin[end - 1] + 1
        while stop < len(text) and _IS_ACCENT(text[stop]):
            stop += 1
        unfolded.append((origin[start], stop))
    return unfolded
