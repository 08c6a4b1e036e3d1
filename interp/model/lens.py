"""The logit lens, and how far an FFN moves it."""

import math
from collections.abc import Callable
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

from interp.model.capture import Capture
from interp.model.families import family_of

_LOGITS_AT_A_TIME = 2**23  # 32 MB of float32 for each side of the comparison
_LOGITS_IN_CPU_CACHE = 2**18

LogProbabilities = Float[Tensor, "row vocab"]


def jensen_shannon(log_p: LogProbabilities, log_q: LogProbabilities) -> Float[Tensor, " row"]:
    """KL(P || M) / 2 + KL(Q || M) / 2 with M = (P + Q) / 2, in nats, from 0 to ln 2."""
    p, q = log_p.exp(), log_q.exp()
    tiny = torch.finfo(p.dtype).tiny
    # Ratios to M, rather than differences of entropies: exactly 0 for P = Q, and accurate near it.
    m = (p + q).mul_(0.5).clamp_min_(tiny)
    terms = (p / m).clamp_min_(tiny).log_().mul_(p).addcmul_((q / m).clamp_min_(tiny).log_(), q)
    return terms.sum(-1).mul_(0.5).clamp_(0, _largest_float32_below(math.log(2)))


def redeep(log_p: LogProbabilities, log_q: LogProbabilities) -> Float[Tensor, " row"]:
    """(KL(M || P) / 2 + KL(M || Q) / 2) / vocabulary size x 10^6, from 0 up: ReDeEP's released score."""
    log_m = torch.logaddexp(log_p, log_q) - math.log(2)
    return (log_m.exp() * (log_m - (log_p + log_q) / 2)).mean(-1).clamp_min(0) * 1e6


def _largest_float32_below(bound: float) -> float:
    return math.floor(bound * 2**24) / 2**24


DIVERGENCES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {"jsd": jensen_shannon, "redeep": redeep}


def lens_logits(network: Any, states: Float[Tensor, "row d_model"]) -> Float[Tensor, "row vocab"]:
    """The logits that the model would give if `states` were its last residuals."""
    final_norm = network.get_submodule(family_of(network.config.model_type).final_norm)
    return network.get_output_embeddings()(final_norm(states))


@torch.inference_mode()
def pks(network: Any, capture: Capture, divergence: str = "jsd") -> Float[Tensor, "layer pos"]:
    """The Parametric Knowledge Score: the divergence between the lens before and after each FFN.

    P = softmax(head(norm(mid))) and Q = softmax(head(norm(out))), over the whole vocabulary.
    """
    vocabulary = network.config.vocab_size
    step = max(1, _LOGITS_AT_A_TIME // vocabulary)
    small_step = max(1, _LOGITS_IN_CPU_CACHE // vocabulary) if capture.mid.device.type == "cpu" else step
    scores = []
    for mid, out in zip(capture.mid.flatten(0, 1).split(step), capture.out.flatten(0, 1).split(step), strict=True):
        # Two products of one shape round alike, so an FFN that adds nothing scores exactly 0.
        before, after = lens_logits(network, mid), lens_logits(network, out)
        for pair in zip(before.split(small_step), after.split(small_step), strict=True):
            scores.append(DIVERGENCES[divergence](*(side.log_softmax(-1, dtype=torch.float32) for side in pair)))
    return torch.cat(scores).view(capture.mid.shape[:2])
