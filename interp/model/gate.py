"""How sure the model is of its answer without passages."""

from collections.abc import Sequence


def confidence_of(probabilities: Sequence[float]) -> float:
    """The probability of the least likely token of the closed-book response. An empty response has 0."""
    return min(probabilities, default=0.0)
