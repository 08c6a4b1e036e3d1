"""Direct logit attribution: what the embedding, each FFN and each head add to a logit difference."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from interp.accounts.activation_cache import ActivationCache, last_row, norm_after_attention, times_gradient
from interp.accounts.frozen_norms import FrozenNorm, Vector
from interp.data.prompts.tokens import Prompt
from interp.model.forward.fed_tokens import Fed, targets_among
from interp.model.forward.intervening import active_on
from interp.model.intervention import ADD, REPLACE, Intervention
from interp.model.loaded import Model
from interp.model.products import at_least_float32


@dataclass(frozen=True)
class Terms:
    """On the CPU, in float64. A part that a layer lacks has a term of 0 here."""

    embedding: float
    bias: float  # without that of the output head, and with what interventions put into the stream
    ffn: Float[Tensor, " layer"]
    recurrent: Float[Tensor, " layer"]
    heads: Float[Tensor, "layer head"]
    sources: Float[Tensor, "source layer head"]  # in the order of `source_of_each_token`


class Affine(NamedTuple):
    """An activation becomes `factor` times itself, plus `shift`."""

    factor: float
    shift: Vector


def source_of_each_token(prompt: Prompt) -> Int[Tensor, " key"]:
    """The sources are the mentions in each passage, then the rest of each passage, the question, and all else."""
    count = len(prompt.passage_spans)
    sources = torch.full((len(prompt.ids),), 2 * count + 1)
    for start, end in prompt.question_spans:
        sources[start:end] = 2 * count
    is_mention = torch.zeros(len(prompt.ids), dtype=torch.bool)
    for start, end in prompt.mention_spans:
        is_mention[start:end] = True
    for passage, (start, end) in enumerate(prompt.passage_spans):
        sources[start:end] = torch.where(is_mention[start:end], passage, count + passage)
    return sources


class LogitAttribution:
    """Carries the direction that gives the logit difference back through the held norms, to each part's output."""

    def __init__(self, model: Model) -> None:
        family = model.family
        self._network = model.network
        self._family = family
        self._head_count = model.head_count
        self._blocks = model.network.get_submodule(family.blocks)
        self._final_norm = model.network.get_submodule(family.final_norm)
        config = model.config.get_text_config()
        self._added_factor = getattr(config, family.added_factor) if family.added_factor else 1
        self._frozen: dict[Any, FrozenNorm] = {}

    def split(self, cache: ActivationCache, direction: Vector, prompt: Prompt) -> Terms:
        """`direction` is what the final norm's output is multiplied with."""
        direction, final_bias = self._through(
            self._final_norm, direction, last_row(cache.final_in), last_row(cache.final_out)
        )
        interventions = list(active_on(self._network).in_order())
        biases = [final_bias]
        ffns = []
        recurrent = []
        heads = []
        by_key = []
        for layer, block in reversed(list(enumerate(self._blocks))):
            on_the_residual = _intervened(interventions, "residual", layer, prompt, direction)
            biases.append(on_the_residual.shift @ direction)
            direction = direction * on_the_residual.factor
            if self._family.output_factor:  # it scales all that the stream holds so far
                direction = direction * getattr(block, self._family.output_factor).detach().to(direction)
            added = direction * self._added_factor
            nothing = added.new_zeros(())
            ffns.append(sum((output.to(added) @ added for output in cache.mlp_out[layer]), nothing))
            recurrent.append(cache.recurrent_out[layer].to(added) @ added if layer in cache.recurrent_out else nothing)
            if not self._family.has_attention(block):
                heads.append(added.new_zeros(self._head_count))
                by_key.append(added.new_zeros(self._head_count, len(prompt.ids)))
                continue
            on_attention = _intervened(interventions, "attention", layer, prompt, direction)
            biases.append(on_attention.shift @ direction)
            added = added * on_attention.factor
            if (norm := norm_after_attention(block, self._family)) is not None and on_attention.factor:
                normed = (
                    cache.attn_out[layer].to(added) - on_attention.shift / self._added_factor
                ) / on_attention.factor
                added, norm_bias = self._through(norm, added, last_row(cache.mixed[layer]), normed)
                biases.append(norm_bias)
            if (bias := getattr(block.get_submodule(self._family.head_mixer), "bias", None)) is not None:
                biases.append(bias.detach().to(added) @ added)
            of_heads, of_keys = self._of_attention(cache, layer, added)
            heads.append(of_heads)
            by_key.append(of_keys)
        keys_first = _gathered(by_key[::-1]).permute(2, 0, 1)
        sources = keys_first.new_zeros(2 * len(prompt.passage_spans) + 2, *keys_first.shape[1:])
        sources.index_add_(0, source_of_each_token(prompt), keys_first)
        by_head = _gathered(heads[::-1])
        for layer, head in self._changed_heads():  # what was put into a head was read from no token
            sources[-1, layer, head] += by_head[layer, head] - sources[:, layer, head].sum()
        return Terms(
            embedding=float(cache.embedding.to(direction) @ direction),
            bias=float(_gathered(biases).sum()),
            ffn=_gathered(ffns[::-1]),
            recurrent=_gathered(recurrent[::-1]),
            heads=by_head,
            sources=sources,
        )

    def _changed_heads(self) -> set[tuple[int, int]]:
        sites = [one.site for one in active_on(self._network).at_sites if one.site.part == "head"]
        return {(site.layer, head) for site in sites for head in site._indices}

    def _through(self, norm: Any, direction: Vector, before: Vector, after: Vector) -> tuple[Vector, Tensor]:
        if norm not in self._frozen:
            self._frozen[norm] = FrozenNorm(norm, before)
        return self._frozen[norm].pull_back(direction, before, after)

    def _of_attention(
        self, cache: ActivationCache, layer: int, direction: Vector
    ) -> tuple[Float[Tensor, " head"], Float[Tensor, "head key"]]:
        """Each head's term, and its part from each key.

        The mixer's output is linear in the heads' outputs, and those are linear in the attention probabilities.
        So a value times its gradient is exactly its term, however the weights are stored and the values are shared.
        """
        outputs = cache.z[layer]
        mixture = cache.mixed[layer]
        probabilities = cache.pattern[layer]
        at_the_end = torch.zeros_like(mixture)
        at_the_end[0, -1] = direction.to(mixture)
        to_outputs, to_probabilities = torch.autograd.grad(
            mixture, (outputs, probabilities), at_the_end, retain_graph=True
        )
        of_heads = times_gradient(outputs, to_outputs, self._head_count)
        of_keys = at_least_float32(probabilities.detach()[..., -1, :]) * at_least_float32(to_probabilities[..., -1, :])
        return of_heads, of_keys.view(self._head_count, -1)


def _intervened(
    interventions: Sequence[tuple[Intervention, int | None]], part: str, layer: int, prompt: Prompt, like: Vector
) -> Affine:
    """All that the interventions do to that part at the prompt's last position."""
    factor = 1.0
    shift = torch.zeros_like(like)
    for intervention, number in interventions:
        if (intervention.site.part, intervention.site.layer) != (part, layer):
            continue
        value = torch.as_tensor(intervention.value).to(like.dtype).to(like.device)
        if number is not None:
            value_rows = targets_among([Fed(prompt.placed, 0, 0, [len(prompt.ids) - 1])], number).value_rows
            if not value_rows:
                continue
            value = value[value_rows[0]] if value.dim() == 2 else value
        if intervention.operation == ADD:
            shift = shift + value
        elif intervention.operation == REPLACE:
            factor = 0.0
            shift = value.expand_as(like)
        else:
            factor *= float(value)
            shift = shift * value
    return Affine(factor, shift)


def _gathered(parts: list[Tensor]) -> Tensor:
    """The layers may lie on several devices."""
    return torch.stack([part.to(parts[0].device) for part in parts]).cpu().double()
