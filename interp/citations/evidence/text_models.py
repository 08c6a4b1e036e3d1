"""What the check of evidence asks of its two helper models. `interp.citations.evidence.hub_models` has them."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from jaxtyping import Float


class TextModels(Protocol):
    def embed(self, texts: Sequence[str]) -> Float[np.ndarray, "text width"]:
        """Unit vectors, which are alike for texts of like meaning."""

    def entail(self, premises: Sequence[str], hypotheses: Sequence[str]) -> Float[np.ndarray, "pair 2"]:
        """The probabilities that each premise entails its hypothesis, and that it contradicts it."""
