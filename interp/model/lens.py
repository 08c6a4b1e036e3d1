"""The logit lens, and how far an FFN moves it."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

from interp.core.errors import InterpError
from interp.model.families import Family
from interp.model.hardware import require_memory
from interp.model.network import is_plain_linear
from interp.model.products import at_least_float32, product_in_float32

_LOGITS_AT_A_TIME = 2**24  # 64 MB of float32 for each side of the comparison
_LOGITS_IN_CPU_CACHE = 2**19
WORKING_BYTES = 6 * 4 * _LOGITS_AT_A_TIME  # at most: both sides, and the steps of the divergence

Logits = Float[Tensor, "row vocab"]
Residuals = Float[Tensor, "layer pos d_model"]


def jensen_shannon(before: Logits, after: Logits) -> Float[Tensor, " row"]:
    """KL(P || M) / 2 + KL(Q || M) / 2 with M = (P + Q) / 2, in nats, from 0 to ln 2."""
    tiny = torch.finfo(torch.float32).tiny
    p, q = (side.softmax(-1, dtype=torch.float32).clamp_min_(tiny) for side in (before, after))
    # Ratios to M, rather than differences of entropies: exactly 0 for P = Q, and accurate near it.
    m = torch.lerp(p, q, 0.5).clamp_min_(tiny)
    terms = (p / m).log_().mul_(p).addcmul_(torch.div(q, m, out=m).log_(), q)
    return terms.sum(-1).mul_(0.5).clamp_(0, _largest_float32_below(math.log(2)))


def redeep(before: Logits, after: Logits) -> Float[Tensor, " row"]:
    """(KL(M || P) / 2 + KL(M || Q) / 2) / vocabulary size x 10^6, from 0 up: ReDeEP's released score."""
    log_p, log_q = (side.log_softmax(-1, dtype=torch.float32) for side in (before, after))
    log_m = torch.logaddexp(log_p, log_q) - math.log(2)
    return (log_m.exp() * (log_m - (log_p + log_q) / 2)).mean(-1).clamp_min(0) * 1e6


def _largest_float32_below(bound: float) -> float:
    return math.floor(bound * 2**24) / 2**24


DIVERGENCES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {"jsd": jensen_shannon, "redeep": redeep}


class Lens:
    """The model's own final norm, output head and scaling of logits, applied to any layer's residuals.

    It computes in float32 whatever the model's dtype: logits that are rounded to bfloat16 move a PKS by up to 2e-3.
    """

    def __init__(self, network: Any, family: Family) -> None:
        config = network.config.get_text_config()
        self.vocabulary: int = config.vocab_size
        self._norm = network.get_submodule(family.final_norm)
        self._head = network.get_output_embeddings()
        self._cap = family.logit_cap and getattr(config, family.logit_cap)
        self._divisor = family.logit_divisor and getattr(config, family.logit_divisor)
        self._dtype = network.dtype
        self._device = next(self._norm.parameters(), network).device
        self._width: int = config.hidden_size
        self._buffer = torch.empty(0)
        self._has_ffn = [family.has_ffn(block) for block in network.get_submodule(family.blocks)]

    def __call__(self, states: Float[Tensor, "... d_model"]) -> Float[Tensor, "... vocabulary"]:
        """Read residuals as if they were the model's last: log_softmax(head(norm(states))).

        Args:
            states: Residuals of any shape that ends in `d_model`, such as a capture's `post_ffn`.

        Returns:
            Log-probabilities in nats and in float32, with `vocabulary` in place of `d_model`. They carry no gradient.
        """
        if states.shape[-1:] != (self._width,):
            raise InterpError(f"The lens reads residuals of width {self._width}, not of shape {list(states.shape)}.")
        rows = states.reshape(-1, self._width)
        doing = f"The lens of {len(rows):,} residuals"
        require_memory(4 * len(rows) * self.vocabulary, states.device, doing, "Give it fewer layers or positions")
        logprobs = torch.empty(len(rows), self.vocabulary, dtype=torch.float32, device=states.device)
        step = max(1, _LOGITS_AT_A_TIME // self.vocabulary)
        for first in range(0, len(rows), step):
            logits = self.logits(rows[first : first + step].detach())
            logprobs[first : first + step] = logits.log_softmax(-1, dtype=torch.float32).to(states.device)
        return logprobs.view(*states.shape[:-1], self.vocabulary)

    def _fingerprint_parts(self) -> list[Any]:
        """Its buffer holds whatever was computed last. See `interp.core.fingerprints`."""
        return [self._norm, self._head, self._cap, self._divisor]

    @torch.inference_mode()
    def logits(self, states: Float[Tensor, "row d_model"], buffer: Logits | None = None) -> Logits:
        """The logits that the model would give if `states` were its last residuals, on the head's device."""
        normed = self._normed(states.to(self._device)[None])
        if is_plain_linear(self._head):
            logits = product_in_float32(self._head, normed[0], None if buffer is None else buffer[: len(states)])
        else:
            logits = at_least_float32(self._head(normed.to(self._dtype))[0])
        if self._divisor:
            logits.div_(self._divisor)
        return logits.div_(self._cap).tanh_().mul_(self._cap) if self._cap else logits

    def _normed(self, states: Tensor) -> Tensor:
        if self._dtype.itemsize > 2:
            return self._norm(states.to(self._dtype))
        weights = {name: value.float() for name, value in self._norm.named_parameters()}
        return torch.func.functional_call(self._norm, weights, states.float())

    @torch.inference_mode()
    def pks(
        self, pre_ffn: Residuals, post_ffn: Residuals, divergence: str = "jsd", layers: Sequence[int] | None = None
    ) -> Float[Tensor, "layer pos"]:
        """The divergence between the lens before and after each FFN. It is NaN in a layer that has none.

        `layers` are the model's at each place of that axis. By default they are its first ones.
        """
        if all(self._has_ffn):
            return self._divergences(pre_ffn, post_ffn, divergence)
        scores = torch.full(pre_ffn.shape[:2], torch.nan, device=pre_ffn.device)
        if having := [place for place, layer in enumerate(layers or range(len(pre_ffn))) if self._has_ffn[layer]]:
            scores[having] = self._divergences(pre_ffn[having], post_ffn[having], divergence)
        return scores

    def _divergences(self, pre_ffn: Residuals, post_ffn: Residuals, divergence: str) -> Float[Tensor, "layer pos"]:
        """Not all of the logits are held at once."""
        rows_before = pre_ffn.flatten(0, 1)
        rows_after = post_ffn.flatten(0, 1)
        most = max(1, _LOGITS_AT_A_TIME // self.vocabulary)
        chunks = math.ceil(len(rows_before) / most)
        step = max(1, _LOGITS_IN_CPU_CACHE // self.vocabulary) if self._device.type == "cpu" else most
        scores: list[Tensor] = []
        for pre, post in zip(rows_before.tensor_split(chunks), rows_after.tensor_split(chunks), strict=True):
            before, after = self.logits(torch.cat([pre, post]), self._buffer_for(2 * len(pre))).chunk(2)
            scores += map(DIVERGENCES[divergence], before.split(step), after.split(step))
        # A product may round its rows differently, and an FFN that adds nothing must score exactly 0.
        is_unchanged = (pre_ffn == post_ffn).all(-1)
        return torch.cat(scores).view(pre_ffn.shape[:2]).to(pre_ffn.device).masked_fill_(is_unchanged, 0)

    def _buffer_for(self, rows: int) -> Logits | None:
        """A GPU's allocator reuses memory by itself."""
        if not (is_plain_linear(self._head) and self._head.weight.is_cpu):
            return None
        if len(self._buffer) < rows:
            self._buffer = torch.empty(0)  # the old one goes before the new one comes
            self._buffer = torch.empty(rows, self.vocabulary, dtype=torch.promote_types(self._dtype, torch.float32))
        return self._buffer
