"""Arranging gold or retrieved passages among distracting or random ones."""

import random
from collections.abc import Sequence

from interp.core.matching import Matcher
from interp.data.conditions.context import Ineligible
from interp.data.records import Passage
from interp.data.retrieval.corpus import Corpus


def gold_passage(ranked: Sequence[Passage], matcher: Matcher) -> Passage:
    """The passage that the file marks as gold, if it holds the answer; else the best one that does."""
    if matcher.verdict is None:
        holding = [passage for passage in ranked if passage.holds(matcher)]
    else:  # only the file can say which passage bears out a yes or a no
        holding = [passage for passage in ranked if passage.role == "gold"]
    if not holding:
        raise Ineligible("no passage holds the answer")
    best = next((passage for passage in holding if passage.role == "gold"), holding[0])
    return Passage(best.title, best.text, "gold")


def distracting_passages(ranked: Sequence[Passage], matcher: Matcher, count: int) -> list[Passage]:
    found = [Passage(p.title, p.text, "distracting") for p in ranked if p.role != "gold" and not p.holds(matcher)]
    if len(found) < count:
        raise Ineligible("too few ranked passages without the answer")
    return found[:count]


def random_passages(
    corpus: Corpus, matcher: Matcher, count: int, beside: Sequence[Passage], rng: random.Random
) -> list[Passage]:
    """Uniform draws without the answer. With the same `rng`, a larger count contains the smaller."""
    drawn: list[Passage] = []
    tried: set[int] = set()
    shown = {(passage.title, passage.text) for passage in beside}
    while len(drawn) < count:
        if len(tried) == len(corpus):
            raise Ineligible("too few passages without the answer in the corpus")
        if (row := rng.randrange(len(corpus))) in tried:
            continue
        tried.add(row)
        (passage,) = corpus.take([row])
        if passage.text.strip() and (passage.title, passage.text) not in shown and not passage.holds(matcher):
            shown.add((passage.title, passage.text))
            drawn.append(Passage(passage.title, passage.text, "random"))
    return drawn


def placed(core: Sequence[Passage], noise: Sequence[Passage], position: str) -> list[Passage]:
    """The question follows the passages, so `near` is last."""
    index = {"far": 0, "mid": len(noise) // 2, "near": len(noise)}[position]
    return [*noise[:index], *core, *noise[index:]]
