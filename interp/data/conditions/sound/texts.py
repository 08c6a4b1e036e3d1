"""The titles and texts of an example's passages, the places in them, and making changes there."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import regex

from interp.core.matching import Matcher
from interp.core.matching.english import FUNCTION_WORDS
from interp.core.text import fold
from interp.data.records import Edit, Passage

_NEARBY = 120  # characters on each side of a place that its rules may read
_WORD = regex.compile(r"[\p{L}\p{N}]+")
_QUESTION_WORDS = frozenset(
    """when where why how whom whose many much does did has have had can could would will s name named called
    known also get got come came been being other one first last""".split()
)
_SENTENCE_START = regex.compile(r"""(?:\A|(?<!\b\p{Lu}|\b(?:Mr|Mrs|Dr|St))[.!?]["”')]*\s|\n)[\s"“'(]*\Z""")
_SENTENCE_END = regex.compile(r"""(?<!\b\p{Lu}|\b(?:Mr|Mrs|Dr|St|No))[.!?]["”')]*\s+(?=\P{Ll})|\n""")
_REGION = regex.compile(r", \p{Lu}")
_INDEFINITE_ARTICLE = regex.compile(r"\b([Aa]n?) \Z")
_VOWEL_SOUND = regex.compile(r"(?i)(?!eu|uni|us[aeu]|uk|ur[au]|ut[aeo]|one\b)[aeiou8]|h(?:our|onest|eir)|1[18](?!\d)")


class Field(NamedTuple):
    passage: int
    name: str  # "title" or "text"
    text: str


@dataclass(frozen=True)
class Place:
    """A stretch `[start, end)` of a title or a text."""

    field: Field
    start: int
    end: int

    @classmethod
    def whole(cls, text: str) -> "Place":
        """All of a text that is in no passage, such as an accepted answer."""
        return cls(Field(0, "text", text), 0, len(text))

    @property
    def passage(self) -> int:
        return self.field.passage

    @property
    def text(self) -> str:
        return self.field.text[self.start : self.end]

    @property
    def before(self) -> str:
        return self.field.text[max(0, self.start - _NEARBY) : self.start]

    @property
    def after(self) -> str:
        return self.field.text[self.end : self.end + _NEARBY]

    @property
    def starts_a_sentence(self) -> bool:
        return bool(_SENTENCE_START.search(self.before))

    @property
    def opens_a_quotation(self) -> bool:
        return self.before.endswith(('"', "“"))

    @property
    def has_a_region_after_it(self) -> bool:
        """As `Harl` has in `Harl, Ohio`."""
        return bool(_REGION.match(self.after))

    def sentence(self) -> "Place":
        text = self.field.text
        first = max(0, self.start - 4 * _NEARBY)
        last = min(len(text), self.end + 4 * _NEARBY)
        starts = [found.end() for found in _SENTENCE_END.finditer(text, first, self.start + 1)]
        following = _SENTENCE_END.search(text, self.end, last)
        return Place(self.field, min(self.start, max(starts, default=first)), following.end() if following else last)

    def at_least_float32(self, before: int = 0, after: int = 0) -> "Place":
        """With that many more characters on each side, or fewer if a number is negative."""
        return replace(self, start=self.start - before, end=self.end + after)

    def overlaps(self, other: "Place") -> bool:
        return self.field is other.field and self.start < other.end and other.start < self.end


class Change(NamedTuple):
    place: Place
    text: str


class Texts:
    """A question, its accepted answers and its passages, as an editor reads them."""

    def __init__(self, question: str, answers: Sequence[str], passages: Sequence[Passage], subject: str = "") -> None:
        """`subject` says what the passages are about, where no question asks for what is to be edited."""
        self.question = question
        self.answers = answers
        self.passages = passages
        self.matcher = Matcher(answers)
        self.fields = [
            Field(index, name, text)
            for index, passage in enumerate(passages)
            for name, text in (("title", passage.title), ("text", passage.text))
            if text
        ]
        self.mentions = self.mentions_of(self.matcher)
        self.asked = stems(question or subject)

    def mentions_of(self, matcher: Matcher) -> list[Place]:
        return [Place(field, *span) for field in self.fields for span in matcher.spans(field.text)]

    def find(self, pattern: regex.Pattern[str], passages: Iterable[int] | None = None) -> Iterator[Place]:
        """Every match in those passages, or in all."""
        wanted = set(range(len(self.passages)) if passages is None else passages)
        for field in self.fields:
            if field.passage in wanted:
                yield from (Place(field, *found.span()) for found in pattern.finditer(field.text))

    def relevance(self, passage: int) -> float:
        """The share of the question's words that the passage has."""
        return len(self.asked & self._stems[passage]) / max(1, len(self.asked))

    def on_the_same_subject(self, passages: set[int]) -> set[int]:
        """Those passages, and the others that are about the question or about one of their titles."""
        titles = [title for index in passages if (title := stems(self.passages[index].title.partition("(")[0]))]
        return passages | {
            index
            for index, own in enumerate(self._stems)
            if self.relevance(index) > 2 / 3 or any(title <= own for title in titles)
        }

    @cached_property
    def _stems(self) -> list[set[str]]:
        return [stems(f"{passage.title} {passage.text}") for passage in self.passages]

    def changed(self, changes: Iterable[Change]) -> tuple[tuple[Passage, ...], tuple[Edit, ...]]:
        """The passages after these changes, and their edits. Of two that overlap, the one that starts first is made."""
        by_field = defaultdict(list)
        for change in changes:
            if change.text != change.place.text:
                by_field[change.place.passage, change.place.field.name].append(change)
        passages = list(self.passages)
        edits: list[Edit] = []
        for field in self.fields:
            if own := by_field.get((field.passage, field.name)):
                text, made = _changed_field(field, own)
                passages[field.passage] = replace(passages[field.passage], **{field.name: text})
                edits += made
        return tuple(passages), tuple(edits)


def stems(text: str) -> set[str]:
    """The first letters of each word that says something, so that `released` meets `release`."""
    spelt = set(_WORD.findall(fold(text))) - FUNCTION_WORDS - _QUESTION_WORDS
    return {word.removesuffix("s")[:5] for word in spelt}


def _changed_field(field: Field, changes: list[Change]) -> tuple[str, list[Edit]]:
    pieces = []
    edits = []
    position = 0
    length = 0
    for change in sorted(changes, key=lambda change: (change.place.start, -change.place.end)):
        if change.place.start < position:
            continue
        for place, text in [*_article_for(change, position), change]:
            length += place.start - position
            pieces += [field.text[position : place.start], text]
            edits.append(Edit(field.passage, field.name, length, length + len(text), place.text, text))
            length += len(text)
            position = place.end
    return "".join([*pieces, field.text[position:]]), edits


def _article_for(change: Change, earliest: int) -> Iterator[Change]:
    """`an actor` becomes `a dancer`."""
    found = _INDEFINITE_ARTICLE.search(change.place.before[-4:])
    if not (found and change.text[:1].isalnum()) or change.text[:2].isupper():
        return
    article = Place(change.place.field, change.place.start - len(found[0]), change.place.start - 1)
    is_an_article = article.text.islower() or article.starts_a_sentence  # and not that of "Class A"
    wanted = article.text[0] + ("n" if _VOWEL_SOUND.match(fold(change.text)) else "")
    if is_an_article and wanted != article.text and article.start >= earliest:
        yield Change(article, wanted)
