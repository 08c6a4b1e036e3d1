"""Finding one spelling of an answer among the tokens of a text."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from interp.core.matching.english import FUNCTION_WORDS
from interp.core.matching.number_words import SCALES
from interp.core.matching.searchable import Index, Searchable
from interp.core.matching.spellings import Spelling
from interp.core.matching.tokens import GLUED, NUMBER_MARK, OPTIONAL, STOP, tokens_of
from interp.core.text import Span, fold

_AFTER_THE = re.compile(r"\bthe\s+\Z")
_ONE_AS_A_PRONOUN = re.compile(r"(?<=\bno[ -])one|one(?= of\b| another\b|'s\b)")
_NEARBY = 40  # characters before a mention, in which its article and marks are looked for


class Pattern:
    def __init__(self, spelling: Spelling) -> None:
        self._spelling = spelling
        folded = fold(spelling.text)
        self._tokens = list(tokens_of(folded))
        self.keys = "".join(token.key for token in self._tokens)
        self._before = folded[: self._tokens[0].start] if self._tokens else ""
        self._after = folded[self._tokens[-1].end :] if self._tokens else ""
        # Words that have no other spelling, as "twelve" and "and" have.
        self._words = [
            token.key
            for token in self._tokens
            if token.key.isalpha() and token.key not in ("and", "per", "cent", "percent", "th") and token.key in folded
        ]

    def spans(self, text: Searchable) -> Iterable[Span]:
        """Each mention's `[start, end)` in the text, with any article and marks that the spelling has around it."""
        return self._spans(text) if self.keys and self._may_occur_in(text) else ()

    def _spans(self, text: Searchable) -> Iterator[Span]:
        index = text.index
        offset = index.keys.find(self.keys)
        while offset >= 0:
            span = self._span_at(index, offset)
            if span and self._is_meant(text, span):
                yield text.unfolded(self._widened(text.folded, span))
                offset += len(self.keys) - 1
            offset = index.keys.find(self.keys, offset + 1)

    def _may_occur_in(self, text: Searchable) -> bool:
        if self._words:
            return all(map(text.alphanumeric.__contains__, self._words))
        digits = self._tokens[0].key.strip(NUMBER_MARK)
        if not (digits.isdecimal() and len(digits) > 2 and text.alphanumeric.isascii()):
            return True
        return digits.rstrip("0") in text.alphanumeric or any(word in text.alphanumeric for word in SCALES)

    def _span_at(self, index: Index, offset: int) -> Span | None:
        """Where the keys that start at `offset` stand in the folded text, if they are whole tokens that fit."""
        first = index.token_at(offset)
        stop = index.token_at(offset + len(self.keys))
        if first is None or stop is None or (index.joints[first] | index.joints[stop]) & GLUED:
            return None
        unmatched = self._joints.copy()
        for place in range(first + 1, stop):
            joint = index.joints[place]
            own = unmatched.pop(index.offsets[place] - offset, None)
            if own is None and not joint & OPTIONAL:
                return None
            if own is not None and joint & STOP and not own & STOP:
                return None
        if not all(joint & OPTIONAL for joint in unmatched.values()):
            return None
        return index.starts[first], index.ends[stop - 1]

    @cached_property
    def _joints(self) -> dict[int, int]:
        """The joint before each token but the first, by its offset in `keys`."""
        joints = {}
        offset = 0
        for token in self._tokens:
            if offset:
                joints[offset] = token.joint
            offset += len(token.key)
        return joints

    def _is_meant(self, text: Searchable, span: Span) -> bool:
        """Case tells `US` from `us`, and `The Office` from an office."""
        start, end = text.unfolded(span)
        written = text.text[start:end]
        last_word = written.split()[-1]
        if self._spelling.lower_case_only and (not last_word.islower() or "'" in fold(last_word)):
            return False
        if written.lower() == "one" and _ONE_AS_A_PRONOUN.match(text.folded, span[0]):
            return False
        if _AFTER_THE.search(text.folded, max(0, span[0] - _NEARBY), span[0]):
            return True
        has_article = self._before.strip(" \"'") == "the"
        own = self._spelling.text
        if self.keys in FUNCTION_WORDS and (has_article or own.isupper() or len(self._tokens) > 1):
            return written.isupper() or "." in written
        is_a_title = has_article or (len(self._tokens) == 1 and self._after.strip() in ("!", "?", '"'))
        if is_a_title and own[len(self._before) :][:1].isupper():
            return text.is_lower_case or not written.islower()
        return True

    def _widened(self, folded: str, span: Span) -> Span:
        start, end = span
        opening = self._before and self._opening.search(folded, max(0, start - _NEARBY), start)
        closing = self._after and self._closing.match(folded, end)
        is_enclosed = self._before.strip()[-1:] in ("(", "[", '"') and self._after
        if is_enclosed and not (opening and closing):  # half of a pair belongs to the text
            return span
        if not closing and folded[end - 2 : end + 1 : 2] == ".." and folded[end - 1].isalpha():  # the last dot of U.S.
            end += 1
        return opening.start() if opening else start, closing.end() if closing else end

    @cached_property
    def _opening(self) -> re.Pattern[str]:
        parts = re.findall(r"the|\S", self._before)
        return re.compile("".join(rf"(?<!\w){re.escape(part)}\s*" for part in parts) + r"\Z")

    @cached_property
    def _closing(self) -> re.Pattern[str]:
        parts = re.findall(r"the|\S", self._after)
        return re.compile("".join(r"\s+the\b" if part == "the" else rf"\s*{re.escape(part)}" for part in parts))
