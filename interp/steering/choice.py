"""Which settings of a steering are tried, and choosing one by its scores on the questions that were kept apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float

from interp.data.prompts.templates import HeadFactors

ALLOWED_LOSS = 0.03  # in `learns` and in `keeps`. On other questions the loss is likely to be a little larger
LEARNED_HEADS = 96
_SILENCED_COUNTS = (2, 8)
# How many of the learned factors are kept, and how far they are taken: 1 is as they were learned.
_LEARNED_SETTINGS = ((32, 1.0), *((LEARNED_HEADS, strength) for strength in (0.5, 1.0, 1.5, 2.0)))
_THRESHOLDS = tuple(step / 20 for step in range(1, 19))
_DIGITS = 3
_GUARDED = ("learns", "keeps")

Effects = Float[np.ndarray, "layer head"]


@dataclass(frozen=True)
class Candidate:
    factors: HeadFactors
    strength: float | None  # None where the heads are silenced


@dataclass(frozen=True)
class Trial:
    """A candidate, perhaps behind a gate, with its mean in each cell that has questions."""

    candidate: Candidate
    threshold: float | None
    scores: dict[str, float]

    def row(self) -> dict[str, Any]:
        about = {"heads": len(self.candidate.factors), "strength": self.candidate.strength, "threshold": self.threshold}
        return about | self.scores


def ranked(effects: Effects, count: int) -> list[tuple[int, int]]:
    """The layer and the number of the heads with the largest values, the largest first."""
    order = np.argsort(-effects, axis=None, kind="stable")[:count]
    return [divmod(int(index), effects.shape[1]) for index in order]


def candidates(effects: Effects, learned: HeadFactors) -> list[Candidate]:
    """The top heads silenced, and then the learned factors. `effects` are those of silencing, in a conflict."""
    found = [
        Candidate(tuple((layer, head, 0.0) for layer, head in ranked(effects, count)), None)
        for count in _SILENCED_COUNTS
    ]
    by_size = sorted(learned, key=lambda scaled: -abs(scaled[2] - 1))
    for count, strength in _LEARNED_SETTINGS:
        factors = [
            (layer, head, round(1 + strength * (factor - 1), _DIGITS)) for layer, head, factor in by_size[:count]
        ]
        found.append(Candidate(tuple(scaled for scaled in factors if scaled[2] != 1), strength))
    return list({candidate.factors: candidate for candidate in reversed(found) if candidate.factors}.values())[::-1]


def scores_of(outcomes: pd.DataFrame, column: str = "value") -> dict[str, float]:
    return {str(cell): float(mean) for cell, mean in outcomes.groupby("cell", sort=False)[column].mean().items()}


def gated_trials(candidate: Candidate, outcomes: pd.DataFrame) -> list[Trial]:
    """One for each threshold. `outcomes` has each response's `value`, its `plain` value, and its `confidence`."""
    trials = []
    for threshold in _THRESHOLDS:
        gated = outcomes["value"].where(outcomes["confidence"] >= threshold, outcomes["plain"])
        trials.append(Trial(candidate, threshold, scores_of(outcomes.assign(value=gated))))
    return trials


def largest_loss(trial: Trial, plain: dict[str, float]) -> float:
    return round(max(plain[cell] - trial.scores[cell] for cell in _GUARDED if cell in plain), 9)


def best(trials: Sequence[Trial], plain: dict[str, float], goal: str) -> Trial:
    """The highest in the cell `goal` of those that lose little in the others. If all lose more, the least harmful."""

    def merit(trial: Trial) -> tuple[float, ...]:
        loss = largest_loss(trial, plain)
        return -max(loss, ALLOWED_LOSS), trial.scores[goal], -loss, -len(trial.candidate.factors)

    return max(trials, key=merit)
