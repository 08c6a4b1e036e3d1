"""The loss, which falls on the completion's tokens alone."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from interp.core.errors import InterpError

_NO_LABEL = -100


def collate(examples: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """One example, so nothing is padded; and no logits for its prompt, which would be most of the memory."""
    (example,) = examples
    completion = example["completion_ids"]
    return {
        "input_ids": torch.tensor([[*example["prompt_ids"], *completion[:-1]]]),
        "logits_to_keep": len(completion),
        "use_cache": False,
        # The Trainer counts a step's tokens from the second label on.
        "labels": torch.tensor([[_NO_LABEL, *completion]]),
    }


def completion_loss(outputs: Any, labels: Tensor, num_items_in_batch: Tensor | None = None) -> Tensor:
    """This example's part of the mean cross-entropy, in nats, over all completion tokens of an optimiser step."""
    logits = outputs.logits[0].float()
    wanted = labels[0, 1:]
    total = cross_entropy(logits, wanted.to(logits.device), reduction="sum").to(labels.device)
    if not total.isfinite():
        raise InterpError(
            "The loss is not finite. Start again in another --out, with a lower --learning-rate, "
            "or with --dtype bfloat16 or float32."
        )
    return total / (len(wanted) if num_items_in_batch is None else num_items_in_batch)


def example_loss(network: Any, example: Mapping[str, Any]) -> float:
    inputs = collate([example])
    labels = inputs.pop("labels")
    return float(completion_loss(network(inputs.pop("input_ids").to(network.device), **inputs), labels))
