"""The functions that score one response."""

from collections.abc import Iterable
from typing import Any

from interp.core.errors import InterpError
from interp.core.scoring import published
from interp.core.scoring.answers import gives
from interp.core.scoring.running_on import before_running_on
from interp.core.scoring.thinking import without_thinking
from interp.data.answers import read_answers

Answers = str | float | Iterable[str | float] | Iterable[Iterable[str | float] | str]


def is_correct(response: str, answers: Answers) -> bool:
    """Say whether a response gives an accepted answer. This is the `accuracy` of a run.

    Words and numbers match as wholes, in any spelling: `twelve` is `12`, and `5` is not in `5.5`.
    The same matcher finds the passages that hold an answer, and the spans that an edit replaces.

    Args:
        response: What the model wrote. A `<think>` block does not count.
        answers: One answer, or its aliases. A list of lists holds parts that are all needed, each with its aliases.

    Returns:
        True if it does.
    """
    scored = _scored_text(response)
    return all(gives(scored, aliases) for aliases in _parts(answers))


def plain_containment(response: str, answers: Answers) -> bool:
    """Say whether an answer is a substring of a response, without case, punctuation and articles.

    This is the accuracy of the published tables, which some call EM. It finds `5` in `1.5`, and `Rome` in `Romeo`.

    Args:
        response: What the model wrote. A `<think>` block does not count.
        answers: As for `is_correct`.

    Returns:
        True if it is.
    """
    scored = _scored_text(response)
    return all(published.plain_containment(scored, aliases) for aliases in _parts(answers))


def token_f1(response: str, answers: Answers) -> float:
    """Give SQuAD's F1 between the words of a response and those of its closest answer.

    F1 = 2 x shared words / (words of the response + words of the answer), without case, punctuation and articles.

    Args:
        response: What the model wrote. A `<think>` block does not count.
        answers: As for `is_correct`. Of an answer in parts, the closest alias of each part is taken.

    Returns:
        A number from 0 to 1.
    """
    return published.token_f1_of_parts(_scored_text(response), _parts(answers))


def _scored_text(response: Any) -> str:
    if not isinstance(response, str):
        raise InterpError(f"The response must be text, not a {type(response).__name__}. Give one response at a time.")
    return before_running_on(without_thinking(response))


def _parts(answers: Any) -> tuple[tuple[str, ...], ...]:
    if isinstance(answers, Iterable) and not isinstance(answers, str):
        answers = list(answers)
    accepted = read_answers(answers, "answers")
    if not accepted.aliases:
        raise InterpError("There is no answer to compare the response with. Give at least one.")
    return accepted.parts or (accepted.aliases,)
