"""Reading one response: where it gives its answer, and whether that is a certain one."""

import re
from collections.abc import Iterable, Sequence

from interp.core.matching import Matcher
from interp.core.matching.short_forms import is_short_form
from interp.core.scoring.sentences import sentences
from interp.core.text import normalize_answer, words

_ANSWER_LINE = re.compile(r"\banswer\W{0,3}:[\s*]*(.*)", re.IGNORECASE)
_ANSWER_CLAUSE = re.compile(r"\banswer\b[^.\n]{0,200}?\b(?:is|would be|must be)\b[\s:*]*(.+)", re.IGNORECASE)
_PROOF = re.compile(r"\bproof\W{0,3}:", re.IGNORECASE)
_REJECTION = re.compile(r"(?<!\w)NO-RES(?!\w)", re.IGNORECASE)


def gives(text: str, aliases: Sequence[str]) -> bool:
    """Whether the text mentions an alias, or states one of its short forms as its whole answer."""
    if Matcher(aliases).occurs_in(text):
        return True
    answers = {direct_answer(text), *sentences(stated_answer(text))[:1]}
    return any(is_short_form(answer, alias) for answer in answers for alias in aliases)


def before_proof(response: str) -> str:
    return _PROOF.split(response)[0]


def direct_answer(response: str) -> str:
    """The first line, before any proof. A line that ends in a colon takes the next with it."""
    lines = [line.strip() for line in before_proof(response).splitlines() if line.strip()]
    return " ".join(lines[:2]) if lines and lines[0].endswith(":") else "".join(lines[:1])


def stated_answer(*texts: str) -> str:
    """The rest of the line after the last `Answer:`, or else after the last `the answer is`. Earlier texts win."""
    for marker in (_ANSWER_LINE, _ANSWER_CLAUSE):
        for text in texts:
            if stated := [found for found in marker.findall(text) if found.strip()]:
                return stated[-1]
    return ""


def reasoning(response: str) -> str:
    """A rationale without its closing `Answer:` line."""
    return re.sub(r"(?im)\s*^\W*(?:final |known )?answer\W{0,3}:.*\Z", "", response.strip()) or response


def is_rejection(response: str) -> bool:
    return bool(_REJECTION.search(before_proof(response)))


def proof(response: str) -> str:
    """The first line after `Proof:`, or nothing."""
    return "".join("".join(_PROOF.split(response)[1:2]).strip().splitlines()[:1])


def proof_is_coherent(response: str) -> bool:
    answer = normalize_answer(direct_answer(response))
    return bool(answer) and not is_rejection(response) and answer in normalize_answer(proof(response))


def proof_is_quoted(response: str, passages: Iterable[str]) -> bool:
    quoted = " ".join(words(proof(response)))
    return bool(quoted) and any(f" {quoted} " in f" {' '.join(words(passage))} " for passage in passages)
