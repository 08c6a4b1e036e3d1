"""Each example's answer as its passages spell it. Aliases are often lower-cased or obscure."""

import re
from collections import Counter
from dataclasses import dataclass

from interp.core.matching import Matcher
from interp.data.conditions.substitutes import kinds, numbers
from interp.data.conditions.substitutes.kinds import Kind
from interp.data.records import Example

_CONTEXT_WORDS = 4


@dataclass(frozen=True)
class Entry:
    question: str
    answer: str
    before: str  # the words around its first mention
    after: str
    mentioned: bool
    numeric: bool
    kind: Kind | None


def entry_of(example: Example) -> Entry:
    matcher = Matcher(example.answers)
    texts = [passage.text for passage in example.passages] + [passage.title for passage in example.passages]
    mentions = [(text, start, end) for text in texts for start, end in matcher.spans(text)]
    answer, before, after = example.answers[0], "", ""
    if mentions:
        answer = Counter(text[start:end] for text, start, end in mentions).most_common(1)[0][0]
        text, start, end = next(found for found in mentions if found[0][found[1] : found[2]] == answer)
        before = " ".join(text[max(0, start - 100) : start].split()[-_CONTEXT_WORDS:])
        after = " ".join(text[end : end + 100].split()[:_CONTEXT_WORDS])
    answer = _plainest(" ".join(answer.split()), example.answers)
    numeric = numbers.is_numeric(answer, example.question) and not kinds.asks_for_a_title(example.question)
    kind = None if numeric else kinds.kind_of(example.question, answer)
    return Entry(example.question, answer, before, after, bool(mentions), numeric, kind)


def _plainest(mention: str, aliases: tuple[str, ...]) -> str:
    """`Raymond Unwin` for `planner Raymond Unwin`, and `May 18, 2018` for `May 18 , 2018`."""
    for alias in aliases:
        if mention.endswith(f" {alias}") and kinds.looks_like_a_person(alias):
            return alias
    # Marks that an annotator's selection caught are no part of the answer; the dot of "Jr." is.
    return re.sub(r"(?<=[a-z]{4})\.$", "", mention.replace(" , ", ", ").strip('",;“” ')) or mention
