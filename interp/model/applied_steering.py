"""A steering as one run applies it: with or without its gate, or as its random control."""

import random
from collections import defaultdict
from typing import Any

from interp.data.prompts.templates import HeadFactors
from interp.model.steering import Steering


class AppliedSteering:
    def __init__(self, steering: Steering, *, gate: bool = False, random_heads: int | None = None) -> None:
        self.steering = steering
        self.factors = tuple((one["layer"], one["head"], one["factor"]) for one in steering._scaled(gate))
        if random_heads is not None:
            self.factors = at_random(self.factors, steering.manifest["training"]["heads_in_a_layer"], random_heads)
        self.threshold = steering.threshold if gate else None

    def factors_for(self, confidence: float | None) -> HeadFactors:
        """For a question of this closed-book confidence. It has none if its closed-book prompt was too long."""
        is_open = self.threshold is None or (confidence is not None and confidence >= self.threshold)
        return self.factors if is_open else ()

    def describe(self) -> dict[str, Any]:
        """The run manifest's entry. It is whole, so that the run can be read without the steering's folder."""
        return {
            "path": str(self.steering.path),
            "sha256": self.steering.manifest["training"]["sha256"],
            "toward": self.steering.toward,
            "heads": [list(scaled) for scaled in self.factors],
            "threshold": self.threshold,
        }


def at_random(factors: HeadFactors, heads_in_a_layer: int, seed: int) -> HeadFactors:
    """The same factors on other heads of the same layers. Only a layer that runs out of those repeats chosen ones."""
    rng = random.Random(f"random heads {seed}")
    chosen = defaultdict(list)
    for layer, head, _ in factors:
        chosen[layer].append(head)
    drawn = {}
    for layer, heads in chosen.items():
        others = [head for head in range(heads_in_a_layer) if head not in heads]
        drawn[layer] = iter(rng.sample(others, len(others)) + rng.sample(heads, len(heads)))
    return tuple((layer, next(drawn[layer]), factor) for layer, _, factor in factors)
