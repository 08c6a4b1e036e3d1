"""The two helper models that read evidence: one embeds a text, and one says whether a text entails another."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from interp.core.helper_models import ENCODER, ENTAILMENT, Helper, load_helper
from interp.model import cpu
from interp.model.hardware import memory_guard

_MOST_TOKENS = {ENCODER: 256, ENTAILMENT: 512}
_TOKENS_IN_A_BATCH = 2_048
_MOST_PADDING = 1.3  # a batch's tokens, as a multiple of those that are text
_FEW_TOKENS = 128  # of padding. They cost less than another batch would


class HubModels:
    """Each is loaded when it is first needed, in float32, so that a verdict does not depend on `--dtype`."""

    def __init__(self, device: str) -> None:
        self._device = device

    def embed(self, texts: Sequence[str]) -> Float[np.ndarray, "text width"]:
        """Unit vectors: the mean of each text's last hidden states."""

        def mean_state(states: Tensor, mask: Tensor) -> Tensor:
            return torch.nn.functional.normalize((states * mask[..., None]).sum(1), dim=-1)

        return self._outputs(ENCODER, self._encoder, [texts], mean_state)

    def entail(self, premises: Sequence[str], hypotheses: Sequence[str]) -> Float[np.ndarray, "pair 2"]:
        """The probabilities that each premise entails its hypothesis, and that it contradicts it."""
        labels = self._entailment[1].config.label2id
        columns = [labels["entailment"], labels["contradiction"]]
        pairs = [premises, hypotheses]
        return self._outputs(ENTAILMENT, self._entailment, pairs, lambda logits, _: logits.softmax(-1)[:, columns])

    @cached_property
    def _encoder(self) -> tuple[Any, Any]:
        return self._loaded(ENCODER)

    @cached_property
    def _entailment(self) -> tuple[Any, Any]:
        return self._loaded(ENTAILMENT)

    def _loaded(self, helper: Helper) -> tuple[Any, Any]:
        tokenizer, network = load_helper(helper, "checks statements against their passages")
        with memory_guard(f"loading {helper.name}"):
            return tokenizer, network.to(self._device)

    def _outputs(
        self,
        helper: Helper,
        loaded: tuple[Any, Any],
        texts: Sequence[Sequence[str]],
        reduce: Callable[[Tensor, Tensor], Tensor],
    ) -> np.ndarray:
        tokenizer, network = loaded
        # A user's "[SEP]" is text, and does not end the premise.
        encoded = tokenizer(
            *map(list, texts), truncation=True, max_length=_MOST_TOKENS[helper], split_special_tokens=True
        )
        found: dict[int, np.ndarray] = {}
        with memory_guard(f"reading with {helper.name}"), torch.inference_mode(), cpu.faster_matmuls(network):
            for batch in _batches([len(ids) for ids in encoded["input_ids"]]):
                rows = {name: [values[index] for index in batch] for name, values in encoded.items()}
                inputs = tokenizer.pad(rows, return_tensors="pt", verbose=False).to(self._device)
                outputs = reduce(network(**inputs)[0], inputs["attention_mask"])
                found |= zip(batch, outputs.cpu().numpy(), strict=True)
        return np.stack([found[index] for index in range(len(found))])


def _batches(lengths: Sequence[int]) -> Iterator[list[int]]:
    """Indices of texts that are about as long as each other."""
    batch: list[int] = []
    text = 0
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        text += lengths[index]
        padded = lengths[index] * (len(batch) + 1)
        if batch and padded > min(_TOKENS_IN_A_BATCH, max(_MOST_PADDING * text, text + _FEW_TOKENS)):
            yield batch
            batch = []
            text = lengths[index]
        batch.append(index)
    yield batch
