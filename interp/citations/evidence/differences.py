"""The words in which a statement differs from its evidence."""

import regex
from rapidfuzz.distance import Indel

from interp.core.text import Span

_WORD = regex.compile(r"\p{N}+(?:[.,]\p{N}+)*|[\p{L}\p{M}]+")
_MOST_SPARE_WORDS = 2  # a longer stretch of the evidence is other matter, and stands in no word's place


def differing_words(statement: str, evidence: str) -> tuple[list[Span], list[Span]]:
    """The statement's words that its evidence lacks, and the words that the evidence has in their place."""
    own, theirs = (list(_WORD.finditer(text)) for text in (statement, evidence))
    own_words, their_words = ([word[0].casefold() for word in side] for side in (own, theirs))
    only_own = set(own_words) - set(their_words)
    only_theirs = set(their_words) - set(own_words)
    in_their_place: list[int] = []
    start = their_start = 0
    for block in Indel.opcodes(own_words, their_words).as_matching_blocks():
        between = range(their_start, block.b)
        new_count = sum(word in only_own for word in own_words[start : block.a])
        is_an_omission = block.size and start == block.a > 0  # as of a "not", between words that both have
        if (new_count or is_an_omission) and len(between) <= new_count + _MOST_SPARE_WORDS:
            in_their_place += [place for place in between if their_words[place] in only_theirs]
        start = block.a + block.size
        their_start = block.b + block.size
    return (
        [word.span() for word, spelt in zip(own, own_words, strict=True) if spelt in only_own],
        [theirs[place].span() for place in in_their_place],
    )
