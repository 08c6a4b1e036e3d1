"""Hooks that scale heads at some positions only: those from the last of the prompt on."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import torch
from jaxtyping import Float, Int
from torch import Tensor

from interp.data.prompts.templates import HeadFactors
from interp.model.forward.hooks import Hook

UNSTEERED = 0
# From the number of positions in a pass, to the set of factors that each takes. The sets count from 1.
Choice = Callable[[int], Int[Tensor, "#row #pos"]]


def steering_hooks(network: Any, sets: Sequence[HeadFactors], choice: Choice) -> list[Hook]:
    """They scale each position's heads by the set of factors that `choice` gives it."""
    if not any(sets):
        return []
    head_count = network.config.get_text_config().num_attention_heads
    # A batch's rows mostly have one set, and this is called for every token.
    distinct = {factors: place for place, factors in enumerate(dict.fromkeys([(), *sets]))}
    by_layer: dict[int, list[list[float]]] = defaultdict(lambda: [[1.0] * head_count for _ in distinct])
    for factors, place in distinct.items():
        for layer, head, factor in factors:
            by_layer[layer][place][head] = factor
    places = [distinct[factors] for factors in ((), *sets)]
    with torch.inference_mode(False):  # an account takes gradients through them
        tables = {layer: torch.tensor(rows, dtype=torch.float64)[places] for layer, rows in by_layer.items()}

    def scale(layer: int, z: Tensor) -> Tensor:
        return scaled_heads(z, tables[layer][choice(z.shape[1])])

    # It comes first, so that any hook that records a head sees it as steered.
    return [Hook("z", scale, tables.keys(), is_first=True)]


def scaled_heads(z: Float[Tensor, "... width"], factors: Float[Tensor, "... head"]) -> Float[Tensor, "... width"]:
    """The heads' outputs, each times its factor."""
    by_head = z.unflatten(-1, (factors.shape[-1], -1))
    return (by_head * factors.to(z.dtype).to(z.device)[..., None]).flatten(-2)


def last_positions(fed: int, count: int) -> Int[Tensor, " pos"]:
    """1 at the last `count` of the positions that a pass is fed, and 0 at the others."""
    return (torch.arange(fed) >= fed - count).long()
