"""Making an `Account`: one pass over the deciding position, one backward pass, and one that silences the top heads."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import pad

from interp.accounts.account import Account
from interp.accounts.activation_cache import ActivationCache, last_row, times_gradient
from interp.accounts.decision import Decision
from interp.accounts.logit_attribution import LogitAttribution, Terms
from interp.core.errors import InterpError
from interp.data.conditions.context import Ineligible
from interp.data.prompts.tokens import Prompt
from interp.model.forward.batching import Batcher, Cost
from interp.model.forward.hooks import Hook
from interp.model.forward.intervening import require_heads
from interp.model.forward.items import Item
from interp.model.forward.key_values import NO_PREFIX, KeyValues
from interp.model.forward.prefix_cache import PrefixCache
from interp.model.forward.runner import Runner
from interp.model.gradients import require_gradients
from interp.model.hardware import memory_guard
from interp.model.interventions import Scales
from interp.model.lens import Lens
from interp.model.loaded import Model, require_finite
from interp.model.network import evaluating
from interp.model.products import at_least_float32

_TOLERANCE = 1e-3  # in logits, for float32
_ROUNDINGS = 8  # in 16 bits, the tolerance is this many roundings of the size of all terms


class TwoLogits:
    """The output head for the gold token and the substitute's alone, in float32 at the least."""

    def __init__(self, model: Model, decision: Decision, like: Tensor) -> None:
        """`like` is an output of the final norm."""
        head = model.network.get_output_embeddings()
        config = model.config.get_text_config()
        family = model.family
        self.ids = [decision.gold_id, decision.substitute_id]
        if type(head) is torch.nn.Linear:
            rows = head.weight.detach()[self.ids]
        else:  # quantised, or with an adapter
            zero = torch.zeros_like(like[:, -1:])
            rows = torch.autograd.functional.jacobian(lambda states: head(states)[0, 0, self.ids], zero)[:, 0, 0]
        bias = getattr(head, "bias", None)
        divisor = getattr(config, family.logit_divisor) if family.logit_divisor else 1
        self._rows = at_least_float32(rows).to(like.device) / divisor
        self._biases = self._rows.new_zeros(2) if bias is None else bias.detach()[self.ids].to(self._rows) / divisor
        self._cap = family.logit_cap and getattr(config, family.logit_cap)
        self.direction = self._rows[0] - self._rows[1]
        self.bias = float(self._biases[0] - self._biases[1])

    def difference(self, normed: Float[Tensor, "... d_model"]) -> Tensor:
        """Before any soft cap."""
        return (at_least_float32(normed) * self.direction).sum(-1) + self.bias

    def as_the_model_gives_them(self, normed: Float[Tensor, " d_model"]) -> Float[Tensor, " 2"]:
        logits = self._rows @ normed + self._biases
        return (logits / self._cap).tanh() * self._cap if self._cap else logits


class Accountant:
    """Lives no longer than a run: the user may change the model after it."""

    def __init__(self, model: Model, confirmed_heads: int, attention_scales: Scales | None = None) -> None:
        """Prepare for one model.

        Args:
            model: The model.
            confirmed_heads: How many of the largest estimated effects are checked by silencing their heads.
            attention_scales: By layer and head, a factor on the scores from the last position to the substitute.
        """
        self._model = model
        self._confirmed_heads = confirmed_heads
        self._attention_scales = attention_scales or {}
        require_heads(model.network, model.family, self._attention_scales)
        self._logit_attribution = LogitAttribution(model)
        self._lens = Lens(model.network, model.family)
        self._runner = Runner(model.backend, through_library=False)
        self._batcher = Batcher(model.network)
        self._prefixes = PrefixCache(self._runner)

    def prefill(self, prompt: Prompt, earlier: tuple[Prompt, KeyValues] | None = None) -> KeyValues:
        """Read all but the last token. What it has in common with an `earlier` prompt is not read again."""
        if self._attention_scales and not self._runner.has_own_attention:
            raise InterpError(
                f"The attention scores of {self._model.id} cannot be changed: its family, or the library that wraps "
                "it, computes them itself. Leave out --scale-attention-to-substitute."
            )
        with memory_guard(f"reading a prompt of {len(prompt.ids):,} tokens"):
            known = earlier[1].cut(prompt.in_common(earlier[0])) if earlier else NO_PREFIX
            if known.length <= prompt.shared:
                known = self._prefixes.shared_by(prompt)
            return self._runner.prefill(prompt, known)

    def account(self, decision: Decision, prefix: KeyValues) -> Account:
        """Split one decision. `prefix` is what `prefill` has made of its prompt."""
        model = self._model
        if self._attention_scales and not decision.prompt.substitute_spans:
            raise Ineligible("its passages do not mention the substitute, so no attention to it can be scaled")
        require_gradients(model)
        cache = ActivationCache()
        item = Item(decision.prompt, hooks=cache.residuals.hooks, prefix=prefix)
        scaling = self._attention_scaling(decision.prompt)
        with memory_guard(f"accounting for a prompt of {len(decision.prompt.ids):,} tokens"):
            with evaluating(model.network, gradients=True):
                (output,) = self._runner.forward([item], [*scaling, *cache.hooks], grad=True)
                assert output.logits is not None
                logits = at_least_float32(output.logits[0].detach())
                self._require_whole(cache)
                two = TwoLogits(model, decision, cache.final_out.detach())
                difference = two.difference(cache.final_out[0, -1])
                terms = self._logit_attribution.split(cache, two.direction, decision.prompt)
                effects = self._estimated_effects(cache, difference)
            total = float(difference.detach())
            require_finite(model, logits[two.ids], terms.heads, terms.ffn, terms.recurrent, effects)
            of_layers = terms.ffn.sum() + terms.recurrent.sum() + terms.heads.sum()
            unexplained = total - (terms.embedding + terms.bias + two.bias + float(of_layers))
            own_logits = two.as_the_model_gives_them(last_row(cache.final_out))
            self._require_exact(terms, unexplained, own_logits.cpu(), logits[two.ids].cpu())
            effects = _only_in(cache.z, effects)
            sizes = effects.abs().nan_to_num(-1).flatten()
            count = min(self._confirmed_heads, len(cache.z) * model.head_count)
            largest = sizes.argsort(descending=True, stable=True)[:count]
            silenced = torch.stack([largest // model.head_count, largest % model.head_count], 1)
            residuals = cache.residuals.stacked(set(range(model.layer_count)), model.network.device).detach()
            plain = replace(item, resid_post=residuals[1])
            silenced_effects = self._silenced(plain, scaling, two, silenced.tolist()) - total
            lens = self._lens_fields(residuals, two.ids)
        gold_logprob, substitute_logprob = logits.log_softmax(-1)[two.ids].tolist()
        passages = len(decision.prompt.passage_spans)
        sources = _only_in(cache.z, terms.sources.transpose(0, 1)).transpose(0, 1)
        return Account(
            prompt_ids=list(decision.prompt.ids),
            gold_id=decision.gold_id,
            substitute_id=decision.substitute_id,
            logit_difference=total,
            gold_logprob=gold_logprob,
            substitute_logprob=substitute_logprob,
            embedding=terms.embedding,
            bias=terms.bias + two.bias,
            unexplained=unexplained,
            ffn=_only_in([layer for layer, added in cache.mlp_out.items() if added], terms.ffn),
            recurrent=_only_in(cache.recurrent_out, terms.recurrent) if model.family.is_hybrid else None,
            heads=_only_in(cache.z, terms.heads),
            heads_from_mentions=sources[:passages],
            heads_from_passages=sources[passages:-2],
            heads_from_question=sources[-2],
            heads_from_rest=sources[-1],
            head_effects=effects,
            silenced_heads=silenced,
            silenced_effects=silenced_effects,
            **lens,
        )

    def _attention_scaling(self, prompt: Prompt) -> list[Hook]:
        """The hook that multiplies some heads' scores on the substitute's mentions, if there are such heads."""
        with torch.inference_mode(False):
            factors: dict[int, Tensor] = defaultdict(lambda: torch.ones(self._model.head_count, len(prompt.ids) - 1))
            for (layer, head), factor in self._attention_scales.items():
                for start, end in prompt.substitute_spans:
                    factors[layer][head, start:end] = factor

        def scale(layer: int, scores: Float[Tensor, "head row key"]) -> Tensor:
            on_the_prompt = factors[layer].to(scores.device)
            return scores * pad(on_the_prompt, (0, scores.shape[-1] - on_the_prompt.shape[1]), value=1)[:, None]

        return [Hook("attn_scores", scale, list(factors))] if factors else []

    def _estimated_effects(self, cache: ActivationCache, difference: Tensor) -> Float[Tensor, "layer head"]:
        """Minus the gradient with respect to a factor of 1 on each head's output, which is output times gradient."""
        outputs = [cache.z[layer] for layer in sorted(cache.z)]
        gradients = torch.autograd.grad(difference, outputs)
        by_layer = [
            times_gradient(output, gradient, self._model.head_count).to(difference.device)
            for output, gradient in zip(outputs, gradients, strict=True)
        ]
        effects = torch.zeros(self._model.layer_count, self._model.head_count, dtype=torch.float64)
        effects[sorted(cache.z)] = -torch.stack(by_layer).cpu().double()
        return effects

    def _silenced(self, plain: Item, hooks: Sequence[Hook], two: TwoLogits, heads: Sequence[Sequence[int]]) -> Tensor:
        """The logit difference without each of these heads in turn, at the last position."""

        def silence(head: int, _layer: int, z: Tensor) -> Tensor:
            by_head = z.unflatten(-1, (self._model.head_count, -1)).clone()
            by_head[:, head] = 0
            return by_head.flatten(-2)

        def differences(batch: list[Sequence[int]]) -> list[float]:
            normed: list[Tensor] = []
            read = Hook("final_out", lambda _, rows: normed.append(rows))
            items = [replace(plain, hooks=[Hook("z", partial(silence, head), [layer]), read]) for layer, head in batch]
            self._runner.forward(items, hooks)
            return two.difference(torch.cat(normed)).tolist()

        return torch.tensor(self._batcher.map(heads, differences, lambda _: Cost(tokens=1)), dtype=torch.float64)

    def _lens_fields(self, residuals: Float[Tensor, "2 layer 1 d_model"], ids: list[int]) -> dict[str, Any]:
        logits = self._lens.logits(residuals.flatten(0, 2)).unflatten(0, (2, -1))
        gold, substitute = logits[..., ids].unbind(-1)
        by_side = {
            "lens": (gold - substitute).cpu().double(),
            "gold_rank": (logits > gold[..., None]).sum(-1).cpu() + 1,
            "substitute_rank": (logits > substitute[..., None]).sum(-1).cpu() + 1,
        }
        return {
            f"{name}_{side}_ffn": values[place]
            for name, values in by_side.items()
            for place, side in enumerate(("pre", "post"))
        }

    def _require_whole(self, cache: ActivationCache) -> None:
        family = self._model.family
        blocks = list(enumerate(self._model.network.get_submodule(family.blocks)))
        attending = {layer for layer, block in blocks if family.has_attention(block)}
        with_ffn = {layer for layer, block in blocks if family.has_ffn(block)}
        is_whole = cache.z.keys() == cache.pattern.keys() == attending and cache.mlp_out.keys() == with_ffn
        if not (is_whole and all(rows.requires_grad for rows in cache.pattern.values())):
            raise InterpError(
                f"Some layers of {self._model.id} did not show their heads, so it has no account. Another library has "
                "probably replaced its modules. Pass the model as transformers loads it."
            )

    def _require_exact(self, terms: Terms, unexplained: float, own_logits: Tensor, model_logits: Tensor) -> None:
        """The terms must give the model's own logits, and the sources each head's term."""
        model = self._model
        tolerance = _TOLERANCE
        if model.quantization or model.network.dtype.itemsize < 4:
            size = float(
                sum(part.abs().sum() for part in (terms.ffn, terms.recurrent, terms.heads)) + model_logits.abs().max()
            )
            tolerance = _ROUNDINGS * max(torch.finfo(model.network.dtype).eps, torch.finfo(torch.float16).eps) * size
        gaps = [
            unexplained,
            *(own_logits - model_logits).tolist(),
            float((terms.sources.sum(0) - terms.heads).abs().max()),
        ]
        if not (gap := max(map(abs, gaps))) <= tolerance:
            raise InterpError(
                f"The account of {model.id} is off its own logits by {gap:.2g}, where {tolerance:.2g} is allowed. "
                "Something other than its heads and FFNs changes the residual stream or the logits. "
                "Remove any such hook, and check --family."
            )


def _only_in(layers: Collection[int], terms: Float[Tensor, "layer ..."]) -> Float[Tensor, "layer ..."]:
    """NaN in the other layers, which lack the part."""
    shown = torch.full_like(terms, torch.nan)
    shown[list(layers)] = terms[list(layers)]
    return shown
