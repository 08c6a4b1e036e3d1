"""A text that is ready to be searched: its tokens end to end, and the way back from them to its characters."""

from array import array
from bisect import bisect_left
from functools import cached_property, lru_cache
from typing import NamedTuple

import regex

from interp.core.matching.tokens import tokens_of
from interp.core.text import Span, fold, fold_origins, is_accent

_NOT_ALPHANUMERIC = regex.compile(r"[^\p{L}\p{N}\p{M}]+")


class Index(NamedTuple):
    """The arrays have one entry for each token. `offsets` and `joints` have one more, for the end."""

    keys: str  # all the tokens' keys, with nothing between them
    offsets: "array[int]"  # in `keys`
    joints: bytearray
    starts: "array[int]"  # in the folded text
    ends: "array[int]"

    def token_at(self, offset: int) -> int | None:
        """The number of the token whose key starts there, if one does."""
        place = bisect_left(self.offsets, offset)
        return place if self.offsets[place] == offset else None


class Searchable:
    def __init__(self, text: str) -> None:
        self.text = text
        self.folded = fold(text)

    @cached_property
    def alphanumeric(self) -> str:
        """Far cheaper than the index, and enough to rule most texts out."""
        return _NOT_ALPHANUMERIC.sub("", self.folded)

    @cached_property
    def is_lower_case(self) -> bool:
        return self.text.islower()

    @cached_property
    def index(self) -> Index:
        keys = []
        offsets = array("q", [0])
        joints = bytearray()
        starts = array("q")
        ends = array("q")
        for token in tokens_of(self.folded):
            keys.append(token.key)
            offsets.append(offsets[-1] + len(token.key))
            joints.append(token.joint)
            starts.append(token.start)
            ends.append(token.end)
        joints.append(0)
        return Index("".join(keys), offsets, joints, starts, ends)

    def unfolded(self, span: Span) -> Span:
        """Carry a span of the folded text back to the text. It keeps the accents that follow its last letter."""
        if self.text.isascii():
            return span
        end = self._origins[span[1] - 1] + 1
        while end < len(self.text) and is_accent(self.text[end]):
            end += 1
        return self._origins[span[0]], end

    @cached_property
    def _origins(self) -> "array[int]":
        return array("q", fold_origins(self.text))


@lru_cache(maxsize=256)
def searchable(text: str) -> Searchable:
    """Each passage is searched many times in a row: for every condition, and for every candidate substitute."""
    return Searchable(text)
