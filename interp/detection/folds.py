"""Folds that never part the responses to one question."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from interp.core.files import digest

FOLDS = 5


def fold_count(questions: Sequence[str], labels: Sequence[bool]) -> int:
    """Fewer than `FOLDS` where few questions have one of the labels."""
    pairs = set(zip(questions, labels, strict=True))
    return min(FOLDS, *(sum(label == wanted for _, label in pairs) for wanted in (False, True)))


def folds(questions: Sequence[str], labels: Sequence[bool], seed: int) -> np.ndarray:
    """Each response's fold. Questions are dealt out in the order of their labels, so every fold gets both."""
    by_question = defaultdict(list)
    for question, label in zip(questions, labels, strict=True):
        by_question[question].append(label)
    order = sorted(by_question, key=lambda question: (np.mean(by_question[question]), digest([seed, question])))
    count = fold_count(questions, labels)
    fold_of = {question: place % count for place, question in enumerate(order)}
    return np.array([fold_of[question] for question in questions])
