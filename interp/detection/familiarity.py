"""Whether a response is like those that a detector was fitted on. Elsewhere its risks are not calibrated."""

import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from interp.core.text import words
from interp.data.records import Example

OTHER_LANGUAGE = "its words are unlike those of the fit, as another language's are"
MUCH_LONGER = "it is much longer than any response of the fit"

_COMMON_WORDS = 100
_FEWEST_WORDS = 8  # to tell a language by
_LONGER_BY = 1.5


def _hashed_words(text: str) -> list[int]:
    """A detector stores numbers alone, and none of its data's text."""
    return [zlib.crc32(word.encode()) for word in words(text) if not word.isdigit()]


def _texts_of(example: Example) -> tuple[str, str]:
    return example.response or "", " ".join(passage.text for passage in example.passages)


@dataclass(frozen=True)
class Familiar:
    common_words: list[int]
    least_common_share: float  # of a text's words
    most_characters: int

    @classmethod
    def of(cls, examples: Sequence[Example]) -> "Familiar":
        texts = [_hashed_words(text) for text in dict.fromkeys(text for one in examples for text in _texts_of(one))]
        counts = Counter(word for text in texts for word in dict.fromkeys(text))
        common = {word for word, _ in sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))[:_COMMON_WORDS]}
        shares = [np.mean([word in common for word in text]) for text in texts if len(text) >= _FEWEST_WORDS]
        least = float(np.median(shares)) / 3 if shares else 0
        return cls(sorted(common), least, max(len(example.response or "") for example in examples))

    def warning_for(self, example: Example) -> str | None:
        for text in map(_hashed_words, _texts_of(example)):
            if (
                len(text) >= _FEWEST_WORDS
                and np.mean([word in self._common for word in text]) < self.least_common_share
            ):
                return OTHER_LANGUAGE
        return MUCH_LONGER if len(example.response or "") > _LONGER_BY * self.most_characters else None

    @cached_property
    def _common(self) -> set[int]:
        return set(self.common_words)
