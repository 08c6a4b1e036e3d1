"""Normal forms of text."""

import unicodedata
from collections.abc import Iterator

import regex

Span = tuple[int, int]

# Scripts written without spaces have no word boundaries, so each of their characters is a word.
LETTER = r"[[\p{L}\p{N}\p{M}]--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]"
_UNIT = regex.compile(rf"\s*({LETTER}+|\S)", regex.V1)
# Optional marks, as on Latin, Hebrew and Arabic letters; not the vowel signs of Indic scripts or kana's voicing.
is_accent = regex.compile(r"[\p{Mn}&&[\u0300-\u06ff\u1ab0-\u1aff\u1dc0-\u20ff\ufe00-\ufe2f]]", regex.V1).match
_BEYOND_ASCII = regex.compile(r"([^\x00-\x7f]+)")
_PUNCTUATION = regex.compile(r"[\p{P}$+<=>^`|~]")
_ARTICLE = regex.compile(r"\b(?:a|an|the)\b")
_CONTROL = regex.compile(r"[[\p{Cc}\u202a-\u202e\u2066-\u2069]--[\n\t]]", regex.V1)

# Variants that Unicode decomposition leaves apart.
_PLAIN = {
    **dict.fromkeys("‘’‛ʼ´`′", "'"),
    **dict.fromkeys("“”„‟″", '"'),
    **dict.fromkeys("‐‑‒–—―−", "-"),
    **dict.fromkeys("\u2009\u202f", "\u202f"),  # the thin space in 10 000, which a plain one could not be told from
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
            folded = "".join(_PLAIN.get(part, part) for part in parts if not is_accent(part))
        self[code] = folded
        return folded


_FOLDING = _FoldingTable()


def fold(text: str) -> str:
    """`text` without differences of case, accent and Unicode form."""
    if text.isascii():
        return text.lower().replace("`", _PLAIN["`"])
    # The table is slow, and most of a passage does not need it.
    return "".join(fold(run) if run.isascii() else run.translate(_FOLDING) for run in _BEYOND_ASCII.split(text))


def fold_origins(text: str) -> Iterator[int]:
    """For each character of `fold(text)`, the index in `text` of the one that it comes from."""
    return (index for index, character in enumerate(text) for _ in _FOLDING[ord(character)])


def units(text: str) -> tuple[str, ...]:
    """The folded words and punctuation marks of `text`."""
    return tuple(_UNIT.findall(fold(text)))


def words(text: str) -> tuple[str, ...]:
    return tuple(unit for unit in units(text) if unit[0].isalnum())


def normalize_answer(text: str) -> str:
    """The published accuracy's normal form: lower case, without punctuation and articles."""
    return " ".join(_ARTICLE.sub(" ", _PUNCTUATION.sub("", text.lower())).split())


def printable(text: str) -> str:
    """`text` with control characters spelt out, so that it cannot drive a terminal."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
