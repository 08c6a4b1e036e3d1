"""The numbered sets of scoring rules. A run's manifest says by which it is scored."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from interp.errors import InterpError
from interp.matching import Matcher
from interp.metrics import answers, first_rules, sentences
from interp.metrics.running_on import before_running_on
from interp.metrics.thinking import without_thinking

Judge = Callable[[str, Sequence[str]], bool]  # of a text and the aliases of one answer


@dataclass(frozen=True)
class Rules:
    number: int
    description: str
    scored_text: Callable[[str], str]  # the part of a response that counts
    short_answer: Callable[[str], str]  # the part of that which counts, where no reasoning was asked for
    mentions: Judge
    is_correct: Judge
    concludes_with: Judge
    sentences: Callable[[str], list[str]]
    whole_sentences: Callable[[str], str]

    def conclusion(self, scored_text: str, *, after_reasoning: bool, cut_off: bool = False) -> str:
        if not after_reasoning:
            return answers.direct_answer(scored_text)
        finished = self.whole_sentences(scored_text) if cut_off else scored_text
        if stated := answers.stated_answer(finished, scored_text):
            return self.sentences(stated)[0]
        return "".join(self.sentences(finished)[-1:])


def _mentions(text: str, aliases: Sequence[str]) -> bool:
    return Matcher(aliases).occurs_in(text)


FIRST = Rules(
    number=1,
    description="accuracy is plain containment, and numbers are matched as text",
    scored_text=str,
    short_answer=str,
    mentions=first_rules.mentions,
    is_correct=first_rules.is_correct,
    concludes_with=first_rules.concludes_with,
    sentences=first_rules.sentences,
    whole_sentences=first_rules.whole_sentences,
)
LATEST = Rules(
    number=2,
    description="whole words and whole numbers, in any of their spellings",
    scored_text=without_thinking,
    short_answer=before_running_on,
    mentions=_mentions,
    is_correct=answers.gives,
    concludes_with=answers.gives,
    sentences=sentences.sentences,
    whole_sentences=sentences.whole_sentences,
)
RULES = {rules.number: rules for rules in (FIRST, LATEST)}


def rules_numbered(number: int) -> Rules:
    if number not in RULES:
        raise InterpError(f"This run has scoring rules {number}, which this interp lacks. Upgrade interp to open it.")
    return RULES[number]
