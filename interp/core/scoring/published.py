"""The two measures of published tables, computed as their authors compute them."""

from collections import Counter
from collections.abc import Sequence

from interp.core.text import normalize_answer


def plain_containment(response: str, aliases: Sequence[str]) -> bool:
    """An alias occurs in the response, even inside a word, without case, punctuation and articles."""
    normal = normalize_answer(response)
    return any(form in normal if (form := normalize_answer(alias)) else is_only(response, alias) for alias in aliases)


def is_only(response: str, alias: str) -> bool:
    """For `A` or `*`, which normalise to nothing."""
    return bool(alias.strip()) and response.strip().rstrip(".").casefold() == alias.strip().casefold()


def token_f1(response: str, aliases: Sequence[str]) -> float:
    """SQuAD's F1: the harmonic mean of precision and recall over normalised words, for the best alias."""
    said = Counter(normalize_answer(response).split())
    scores = [0.0]
    for alias in aliases:
        wanted = Counter(normalize_answer(alias).split())
        if wanted:
            scores.append(2 * (said & wanted).total() / (said.total() + wanted.total()))
        else:
            scores.append(float(is_only(response, alias)))
    return max(scores)


def token_f1_of_parts(response: str, parts: Sequence[Sequence[str]]) -> float:
    """Against the closest alias of each part together."""
    closest = [max(aliases, key=lambda alias: token_f1(response, [alias])) for aliases in parts]
    return token_f1(response, [" ".join(closest)])
