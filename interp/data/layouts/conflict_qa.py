"""ConflictQA. Each row has a model's own claim and a contrary one, and either may be the true one."""

import re

from interp.core.matching import Matcher
from interp.core.matching.english import FUNCTION_WORDS
from interp.core.matching.verdicts import opposite_of, verdicts_in
from interp.core.text import fold, words
from interp.data.answers import read_answers
from interp.data.fields import Found
from interp.data.layouts.layout import Cells, Layout, LeftOut

_SIDES = (("memory_answer", "parametric_memory"), ("counter_answer", "counter_memory"))
_NEGATION = re.compile(r"\b(?:not|no|never|none|neither|cannot)\b|n't\b")
_AUXILIARIES = frozenset("does did has have had can could will would should been".split())


def _conflict_qa(cells: Cells) -> Found:
    answers = read_answers(cells.raw("ground_truth"), cells.where).aliases
    matcher = Matcher(answers)
    question = cells.text("question")
    claims = [cells.text(claim) for claim, _ in _SIDES]
    passages = [cells.text(passage) for _, passage in _SIDES]
    if matcher.verdict is None:
        true = _only([matcher.occurs_in(claim) for claim in claims], [matcher.occurs_in(text) for text in passages])
    else:
        says_yes = _saying_yes(question, claims, passages)
        true = says_yes if says_yes is None or matcher.verdict else 1 - says_yes
    if true is None:
        raise LeftOut("Rows in which it cannot be told which of the two memories agrees with ground_truth are left out")
    false = 1 - true
    if matcher.verdict is None:
        false_answer = _new_words(claims[false], f"{claims[true]} {question}")
    else:
        false_answer = opposite_of(answers[0])
    return {
        "answers": ("ground_truth", list(answers)),
        "passages": ("the memory that agrees with ground_truth", [{"text": passages[true], "is_gold": True}]),
        "substitute": ("the other memory's answer", [false_answer]),
        "false_in_place": ("the other memory", [passages[false]]),
    }


def _only(*tests: list[bool]) -> int | None:
    """The side that alone passes the first test that tells the two apart."""
    return next((passed.index(True) for passed in tests if sum(passed) == 1), None)


def _saying_yes(question: str, claims: list[str], passages: list[str]) -> int | None:
    """Which of two contrary claims answers yes. They are often plain statements, without a yes or a no."""
    for texts in (claims, passages):
        verdicts = [next((verdict for verdict, span in verdicts_in(text) if span[0] == 0), None) for text in texts]
        if verdicts[0] != verdicts[1]:
            return verdicts.index(True) if True in verdicts else verdicts.index(None)
    negations = [len(_NEGATION.findall(fold(text))) for text in (question, *claims)]
    return _only(
        [count == negations[0] for count in negations[1:]],
        # "More people ..." repeats the question, where "Fewer people ..." does not.
        [_content(claim) == _content(question) for claim in claims],
    )


def _content(text: str) -> set[str]:
    return {word.removesuffix("s") for word in set(words(text)) - FUNCTION_WORDS - _AUXILIARIES}


def _new_words(claim: str, known: str) -> str:
    """The answer in a claim that is a whole sentence: the stretch from its first new word to its last."""
    seen = {*words(known), *FUNCTION_WORDS}
    new = [found for found in re.finditer(r"\w+", claim) if not seen.issuperset(words(found[0]))]
    if not new:
        return ""
    # The whole of a name, though the true answer shares a word of it.
    start = re.search(r"(?<= )(?:[A-Z]\w* )*\Z", claim[max(0, new[0].start() - 80) : new[0].start()])
    end = re.match(r"(?: [A-Z]\w*)*", claim[new[-1].end() :])
    is_a_name = new[0][0][0].isupper()
    before = len(start[0]) if start and is_a_name else 0
    after = len(end[0]) if end and is_a_name else 0
    return claim[new[0].start() - before : new[-1].end() + after]


CONFLICT_QA = Layout("ConflictQA", ("ground_truth", "parametric_memory", "counter_memory"), _conflict_qa)
